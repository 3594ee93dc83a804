tilediff_unit_tests(tilediff_pipe tilediff_core)
foreach(function malloc calloc realloc free mprotect munmap)
  target_link_options(opt_pipe_test_allocations PRIVATE -Wl,--wrap=${function})
endforeach()
