# The HIP ports as PTX, by a Clang with no SDK; the target lockstep_ports makes all of them.
#   build/corpora/ptx/PROGRAM/FOLDER      a native folder for the cuda and cpu engines
#   build/corpora/twins/PROGRAM/FOLDER    the same on HIP's backing formats, for the tests' HIP mock

find_program(PORTS_CLANG NAMES clang++ clang++-14 clang++-18)
if(NOT PORTS_CLANG)
  message(STATUS "No clang++: the HIP ports are not compiled to PTX")
  # So that installing one later configures again.
  file(GLOB installed CONFIGURE_DEPENDS /usr/bin/clang++*)
  add_custom_target(lockstep_ports)
  return()
endif()

file(GLOB ports CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */hip*/*.hip)
file(GLOB port_headers CONFIGURE_DEPENDS common/hip/*.h common/device_types.h upscaler/hip/*.h
     upscaler/*.cuh upscaler/parameters.h upscaler/engine/fused_layers.h)
set(port_outputs)
foreach(port ${ports})
  cmake_path(REPLACE_EXTENSION port .ptx OUTPUT_VARIABLE ptx)
  string(REPLACE hip-faulty hip original ${port})
  foreach(kind ptx twins)
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${kind}/${ptx})
    cmake_path(GET output PARENT_PATH output_folder)
    file(MAKE_DIRECTORY ${output_folder})
    add_custom_command(OUTPUT ${output}
      COMMAND ${PORTS_CLANG} -x cuda -std=c++17 -O2 -S --cuda-device-only --cuda-gpu-arch=sm_80
              -nocudainc -nocudalib --cuda-path=${output_folder} -Xclang -target-feature -Xclang +ptx70
              -ffp-contract=off -Wall -Wextra $<$<STREQUAL:${kind},twins>:-DCORPUS_BACKING_FORMATS>
              ${CMAKE_CURRENT_SOURCE_DIR}/${port} -o ${output}
      DEPENDS ${port} ${original} ${port_headers}
      COMMAND_EXPAND_LISTS)
    list(APPEND port_outputs ${output})
  endforeach()
endforeach()
add_custom_target(lockstep_ports ALL DEPENDS ${port_outputs})
