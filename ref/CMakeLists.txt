file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tilediff_ref STATIC ${sources})
target_link_libraries(tilediff_ref PUBLIC tilediff_core)

# core declares the table of operators, and ref defines it.
target_link_libraries(tilediff_core INTERFACE tilediff_ref)
