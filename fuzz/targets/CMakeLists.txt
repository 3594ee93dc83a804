file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tilediff_targets STATIC ${sources})
target_link_libraries(tilediff_targets PUBLIC tilediff_opt tilediff_oracle tilediff_core
                      ${CMAKE_DL_LIBS})
set_source_files_properties(launch.c PROPERTIES
                            COMPILE_DEFINITIONS TD_SUPPORT_FOLDER="${companions_from_program}")

# A worker without the harness, to build for another CPU or with a sanitizer.
add_executable(tilediff-worker EXCLUDE_FROM_ALL worker/main.c)
target_link_libraries(tilediff-worker PRIVATE tilediff_targets)
tilediff_place(tilediff-worker ${outputs})

if(TILEDIFF_ADAPTERS)
  add_subdirectory(adapters)
endif()
