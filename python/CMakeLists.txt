# The package lies in lib/lockstep/python/, where the program finds it for the user's metrics and kernels.
# That needs only its Python files. build/python/lockstep links to it.
set(package ${PROJECT_BINARY_DIR}/lib/lockstep/python/lockstep)
file(MAKE_DIRECTORY ${package})
file(CREATE_LINK ../lib/lockstep/python/lockstep ${CMAKE_CURRENT_BINARY_DIR}/lockstep SYMBOLIC)
file(CONFIGURE OUTPUT ${package}/_version.py CONTENT "VERSION = \"${PROJECT_VERSION}\"\n")

file(GLOB sources CONFIGURE_DEPENDS lockstep/*.py lockstep/*.pyi lockstep/py.typed)
foreach(source ${sources})
  get_filename_component(name ${source} NAME)
  add_custom_command(OUTPUT ${package}/${name} COMMAND ${CMAKE_COMMAND} -E copy ${source} ${package} DEPENDS ${source})
  list(APPEND copies ${package}/${name})
endforeach()
add_custom_target(lockstep_python_files DEPENDS ${copies})
add_dependencies(lockstep lockstep_python_files)

add_custom_target(lockstep_python)
add_dependencies(lockstep_python lockstep lockstep_interposer lockstep_cpu_driver)
if(NOT LOCKSTEP_PYTHON_MODULE)
  return()
endif()

# Unless Python_EXECUTABLE says otherwise, it is for the distribution's Python, which has NumPy.
find_program(Python_EXECUTABLE python3 HINTS /usr/bin REQUIRED)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 2.10 CONFIG REQUIRED)

Python_add_library(lockstep_python_core MODULE WITH_SOABI browser.cpp core.cpp)
target_link_libraries(lockstep_python_core PRIVATE lockstep_tools lockstep_report pybind11::headers)
target_link_options(lockstep_python_core PRIVATE LINKER:--exclude-libs,ALL,--as-needed)
set_target_properties(lockstep_python_core PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
set_source_files_properties(core.cpp PROPERTIES COMPILE_OPTIONS -O0)
add_dependencies(lockstep_python lockstep_python_core)
# For the .deb's dependencies.
set(LOCKSTEP_PYTHON_VERSION ${Python_VERSION_MAJOR}.${Python_VERSION_MINOR} PARENT_SCOPE)
