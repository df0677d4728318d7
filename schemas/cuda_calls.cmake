# lockstep_cuda_calls: link it to include cuda/driver.h or cuda/calls.h.

set(outputs cuda/driver.h cuda/calls.inc capture/exports.inc capture/hooks.inc cpu_driver/calls.inc
  cpu_driver/exports.inc)
list(TRANSFORM outputs PREPEND ${LOCKSTEP_GENERATED}/)
set(generator ${CMAKE_CURRENT_LIST_DIR}/generate_cuda_calls.py)
set(table ${CMAKE_CURRENT_LIST_DIR}/cuda_calls.txt)
add_custom_command(OUTPUT ${outputs}
  COMMAND Python3::Interpreter ${generator} ${table} ${LOCKSTEP_GENERATED}
  DEPENDS ${generator} ${table})
add_custom_target(lockstep_generate_cuda_calls DEPENDS ${outputs})

add_library(lockstep_cuda_calls INTERFACE)
target_link_libraries(lockstep_cuda_calls INTERFACE lockstep_options)
add_dependencies(lockstep_cuda_calls lockstep_generate_cuda_calls)
