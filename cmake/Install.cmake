# cmake --install, the wheel and the .deb. The program finds the rest at ../lib/lockstep, so an installed tree
# can be moved, and the folder is lib/ on every distribution.

set(support lib/lockstep)
if(SKBUILD)
  # In a wheel, the Python package holds the program.
  set(package .)
else()
  set(package ${support}/python/lockstep)
endif()

install(TARGETS lockstep EXPORT lockstep RUNTIME DESTINATION bin)
install(TARGETS lockstep_auditor LIBRARY DESTINATION ${support}/interposer)
install(TARGETS lockstep_cpu_driver LIBRARY DESTINATION ${support}/cpu NAMELINK_SKIP)
install(DIRECTORY ${PROJECT_BINARY_DIR}/${support}/python/lockstep/ DESTINATION ${package}
        FILES_MATCHING PATTERN *.py PATTERN *.pyi PATTERN py.typed PATTERN __pycache__ EXCLUDE)
if(LOCKSTEP_PYTHON_MODULE)
  install(TARGETS lockstep_python_core LIBRARY DESTINATION ${package})
endif()
install(DIRECTORY include/ DESTINATION include)

if(SKBUILD)
  # A wheel holds no links, and a copy would be a second interposer. So libcuda.so is an empty library that
  # needs libcuda.so.1, whose symbols are then found through it.
  file(CONFIGURE OUTPUT ${LOCKSTEP_GENERATED}/empty.c CONTENT "typedef int empty;\n")
  add_library(lockstep_interposer_alias MODULE ${LOCKSTEP_GENERATED}/empty.c)
  target_link_libraries(lockstep_interposer_alias PRIVATE -Wl,--no-as-needed $<TARGET_FILE:lockstep_interposer>)
  set_target_properties(lockstep_interposer_alias PROPERTIES OUTPUT_NAME cuda INSTALL_RPATH $ORIGIN)
  add_dependencies(lockstep_interposer_alias lockstep_interposer)
  add_dependencies(lockstep_python lockstep_interposer_alias)
  install(TARGETS lockstep_interposer lockstep_interposer_alias
          LIBRARY DESTINATION ${support}/interposer NAMELINK_SKIP)
  return()
endif()
install(TARGETS lockstep_interposer LIBRARY DESTINATION ${support}/interposer)

# Where Debian's Python looks.
set(site lib/python3/dist-packages)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/install)
file(CREATE_LINK ../../lockstep/python/lockstep ${PROJECT_BINARY_DIR}/install/lockstep SYMBOLIC)
install(FILES ${PROJECT_BINARY_DIR}/install/lockstep DESTINATION ${site})

install(DIRECTORY schemas/ DESTINATION share/lockstep/schemas FILES_MATCHING PATTERN *.json PATTERN *.fbs)

# The manual and all that it links to, laid out as in the checkout.
file(GLOB manual CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  *.md docs/* */README.md engine/*/README.md tools/*/README.md schemas/*.json schemas/*.fbs)
foreach(file ${manual})
  cmake_path(GET file PARENT_PATH folder)
  install(FILES ${file} DESTINATION share/doc/lockstep/${folder} COMPONENT manual)
endforeach()

# lockstep_completion(SHELL FOLDER NAME)
function(lockstep_completion shell folder name)
  set(script ${PROJECT_BINARY_DIR}/install/completion.${shell})
  install(CODE "execute_process(COMMAND \"$<TARGET_FILE:lockstep>\" completion ${shell}
                                OUTPUT_FILE \"${script}\" COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${script} DESTINATION share/${folder} RENAME ${name})
endfunction()
lockstep_completion(bash bash-completion/completions lockstep)
lockstep_completion(zsh zsh/vendor-completions _lockstep)
lockstep_completion(fish fish/vendor_completions.d lockstep.fish)

# find_package(lockstep) gives lockstep::lockstep, the program, and lockstep::headers.
add_library(headers INTERFACE)
install(TARGETS headers EXPORT lockstep INCLUDES DESTINATION include)
install(EXPORT lockstep NAMESPACE lockstep:: FILE lockstep-config.cmake DESTINATION lib/cmake/lockstep)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(install/lockstep-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/install/lockstep-config-version.cmake DESTINATION lib/cmake/lockstep)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Lockstep developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "record a CUDA program, replay it anywhere, and compare every output")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "Lockstep holds every step of a recorded program against what NVIDIA computed,\nand names the first kernel to go wrong.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
if(LOCKSTEP_PYTHON_MODULE)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "python3-numpy, libpython${LOCKSTEP_PYTHON_VERSION}")
endif()
include(CPack)
