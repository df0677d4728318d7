# The loader puts the auditor into every process of a recording, in a linker namespace of its own. It is C with no
# library at all: a second libc would cost each process time and static TLS, and no sanitizer's runtime is there.

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(lockstep_auditor MODULE ${sources})
target_link_libraries(lockstep_auditor PRIVATE lockstep_options)
target_compile_definitions(lockstep_auditor PRIVATE _GNU_SOURCE)
# dlmopen.c needs -O2 for a tail call.
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS
  "-O2;-ffreestanding;-fno-stack-protector;-fno-sanitize=all")
set_target_properties(lockstep_auditor PROPERTIES
  OUTPUT_NAME auditor PREFIX "" C_VISIBILITY_PRESET hidden
  LINK_OPTIONS "-nostdlib;LINKER:--no-undefined"
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/lockstep/interposer)
add_dependencies(lockstep_interposer lockstep_auditor)
