# The linker puts the test between `opt` and its checker and allocator.
add_link_options(LINKER:--wrap=tdp_check_instruction,--wrap=malloc,--wrap=calloc,--wrap=realloc
                 LINKER:--wrap=aligned_alloc)
tilediff_unit_tests(tilediff_opt tilediff_targets tilediff_ref)
