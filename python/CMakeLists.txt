# What a Python process needs to serve as a worker, in build/python.
set(folder ${outputs}/python)

set(worker arena.c call.c float_mode.c serve.c trap.c)
list(TRANSFORM worker PREPEND ${PROJECT_SOURCE_DIR}/fuzz/targets/)
add_library(tilediff_python MODULE bridge.c schema.c ${worker})
tilediff_place(tilediff_python ${folder})
target_link_options(tilediff_python PRIVATE LINKER:--no-undefined)
if(TILEDIFF_SANITIZE)
  # An interpreter has no sanitizer runtime, so the library gets a plain copy of core.
  get_target_property(core_sources tilediff_core SOURCES)
  get_target_property(ref_sources tilediff_ref SOURCES)
  target_sources(tilediff_python PRIVATE ${core_sources} ${ref_sources})
  set_target_properties(tilediff_python PROPERTIES COMPILE_OPTIONS -ffp-contract=off
                                                   LINK_OPTIONS "")
  target_link_libraries(tilediff_python PRIVATE ${TILEDIFF_CJSON} m)
else()
  target_link_libraries(tilediff_python PRIVATE tilediff_core)
endif()

file(GLOB host CONFIGURE_DEPENDS *.py)
set(copies "")
foreach(script ${host})
  cmake_path(GET script FILENAME name)
  add_custom_command(OUTPUT ${folder}/${name} DEPENDS ${script} VERBATIM
                     COMMAND ${CMAKE_COMMAND} -E copy ${script} ${folder}/${name})
  list(APPEND copies ${folder}/${name})
endforeach()
add_custom_target(tilediff_python_files ALL DEPENDS ${copies} tilediff_python)

if(TILEDIFF_INSTALL)
  install(TARGETS tilediff_python DESTINATION ${companions}/python)
  install(FILES ${copies} DESTINATION ${companions}/python)
endif()
