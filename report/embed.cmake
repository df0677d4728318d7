# cmake -D FOLDER=... -D OUTPUT=... -P embed.cmake: defines page_sources() as the files of FOLDER.

file(GLOB names RELATIVE ${FOLDER} ${FOLDER}/*.css ${FOLDER}/*.js)
set(entries "")
# The page comes last, so that it exists only once all that it needs does.
foreach(name ${names} index.html)
  file(READ ${FOLDER}/${name} text)
  string(APPEND entries "      {\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"report/page.h\"

std::span<const lockstep::report::PageSource> lockstep::report::page_sources() {
  static constexpr PageSource sources[] = {  // NOLINT(modernize-avoid-c-arrays)
${entries}  };
  return sources;
}
")
