# The linker puts hook.c or audit.c between kernels and the checker, so `opt` itself needs no switch.
function(tilediff_wrap target scope)
  foreach(name run_phase run_mixed_phase ${ARGN})
    target_link_options(${target} ${scope} LINKER:--wrap=tdp_${name})
  endforeach()
endfunction()

add_library(tilediff_event_hook OBJECT hook.c cores.c)
target_link_libraries(tilediff_event_hook PUBLIC tilediff_pipe)
tilediff_wrap(tilediff_event_hook INTERFACE
              flag_alloc_at queue_flag check_set check_wait signal_at await_at barrier_cores_at)
tilediff_unit_tests(tilediff_event_hook)

if(TARGET tilediff_opt)
  add_library(tilediff_opt_hooked MODULE $<TARGET_OBJECTS:tilediff_opt>)
  target_link_libraries(tilediff_opt_hooked PRIVATE tilediff_event_hook tilediff_opt)

  add_library(tilediff_opt_audited MODULE audit.c cores.c $<TARGET_OBJECTS:tilediff_opt>)
  target_link_libraries(tilediff_opt_audited PRIVATE tilediff_opt)
  tilediff_wrap(tilediff_opt_audited PRIVATE
                alloc_at check_instruction writes clobbers accumulates)
endif()
