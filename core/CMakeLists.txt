file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(tilediff_core STATIC ${sources})
target_link_libraries(tilediff_core PUBLIC ${TILEDIFF_CJSON} Threads::Threads m)

# At -O2 gcc vectorises only loops of a known length, and none that selects between floats.
target_compile_options(tilediff_core PRIVATE -ftree-vectorize -fno-trapping-math)

# All that a plug-in needs.
add_library(tilediff_plugin INTERFACE)
target_include_directories(tilediff_plugin INTERFACE
                           $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
