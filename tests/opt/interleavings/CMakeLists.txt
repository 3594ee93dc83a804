add_executable(interleavings compare.c generate.c interpret.c search.c)
target_link_libraries(interleavings PRIVATE tilediff_pipe)
add_test(NAME opt_interleavings COMMAND interleavings 4000)

tilediff_unit_tests(tilediff_pipe)
