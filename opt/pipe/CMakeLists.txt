# Depends on nothing else of tilediff's, so that a user's plug-in can link it.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tilediff_pipe STATIC ${sources})
target_link_libraries(tilediff_pipe PUBLIC tilediff_plugin -pthread)
