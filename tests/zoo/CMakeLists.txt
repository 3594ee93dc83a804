file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(zoo MODULE ${sources})
target_link_libraries(zoo PRIVATE m)
# Campaigns run real layers on the zoo, so its loops are vectorised.
target_compile_options(zoo PRIVATE $<$<CONFIG:Release>:-O3>)

add_library(zoo_pipe MODULE pipe/hazard.c)
target_link_libraries(zoo_pipe PRIVATE tilediff_pipe)
