add_subdirectory(targets)

file(GLOB sources CONFIGURE_DEPENDS
     generate/*.c trial/*.c triage/*.c triage/*/*.c engines/*.c engines/guided/*.c)
add_library(tilediff_fuzz STATIC ${sources})
target_link_libraries(tilediff_fuzz
                      PUBLIC tilediff_targets tilediff_ref tilediff_oracle Threads::Threads)

add_subdirectory(engines/in_process)
