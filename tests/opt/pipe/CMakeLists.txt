tilediff_unit_tests(tilediff_pipe tilediff_core)
foreach(function malloc calloc realloc free mprotect munmap)
  target_link_options(opt_pipe_test_allocations PRIVATE -Wl,--wrap=${function})
endforeach()

add_test(NAME opt_pipe_header_as_cxx
         COMMAND ${CMAKE_C_COMPILER} -x c++ -std=c++11 -Wall -Wextra -Werror -fsyntax-only
                 -include ${PROJECT_SOURCE_DIR}/core/include/tilediff/pipe.h /dev/null)
