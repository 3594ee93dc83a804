# Puts the `tilediff` package in build/python, beside the C library that it loads.
set(folder ${outputs}/python)

set(worker call.c call_stack.c cpu_state.c far_view.c crash_site.c serve.c serve_references.c shared_memory.c)
list(TRANSFORM worker PREPEND ${PROJECT_SOURCE_DIR}/fuzz/targets/)
add_library(tilediff_python MODULE bridge.c standalone.c ${worker})
tilediff_place(tilediff_python ${folder})
target_link_options(tilediff_python PRIVATE LINKER:--no-undefined)
if(TILEDIFF_SANITIZE)
  # An interpreter has no sanitizer runtime, so the library gets plain copies of the others.
  get_target_property(core_sources tilediff_core SOURCES)
  get_target_property(ref_sources tilediff_ref SOURCES)
  get_target_property(oracle_sources tilediff_oracle SOURCES)
  target_sources(tilediff_python PRIVATE ${core_sources} ${ref_sources} ${oracle_sources})
  set_target_properties(tilediff_python PROPERTIES COMPILE_OPTIONS "-ffp-contract=off;-Wno-psabi"
                                                   LINK_OPTIONS "")
  target_link_libraries(tilediff_python PRIVATE ${TILEDIFF_CJSON} m)
else()
  target_link_libraries(tilediff_python PRIVATE tilediff_oracle tilediff_core)
endif()

file(GLOB_RECURSE package CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} tilediff/*.py)
set(copies "")
foreach(name ${package})
  set(script ${CMAKE_CURRENT_SOURCE_DIR}/${name})
  add_custom_command(OUTPUT ${folder}/${name} DEPENDS ${script} VERBATIM
                     COMMAND ${CMAKE_COMMAND} -E copy ${script} ${folder}/${name})
  list(APPEND copies ${folder}/${name})
endforeach()
add_custom_target(tilediff_python_files ALL DEPENDS ${copies} tilediff_python)

if(TILEDIFF_INSTALL)
  install(TARGETS tilediff_python DESTINATION ${companions}/python)
  install(DIRECTORY tilediff DESTINATION ${companions}/python PATTERN __pycache__ EXCLUDE)
endif()
