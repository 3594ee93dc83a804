file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(tilediff_oracle STATIC ${sources})
target_link_libraries(tilediff_oracle PUBLIC tilediff_core)

# Vectorised as core is. No quad crosses a call, so it does not matter how one would be passed.
target_compile_options(tilediff_oracle PRIVATE -Wno-psabi
                       $<TARGET_PROPERTY:tilediff_core,COMPILE_OPTIONS>)
set_source_files_properties(blocked/product.c PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
