file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(tilediff_ref STATIC ${sources})
target_link_libraries(tilediff_ref PUBLIC tilediff_core)
target_compile_options(tilediff_ref PRIVATE $<TARGET_PROPERTY:tilediff_core,COMPILE_OPTIONS>)

# core declares the lists of built-in operators, and ref defines them.
target_link_libraries(tilediff_core INTERFACE tilediff_ref)
