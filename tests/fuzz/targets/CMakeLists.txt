foreach(name planted minimal empty)
  add_library(targets_${name} MODULE plugins/${name}.c)
  target_compile_options(targets_${name} PRIVATE -fno-sanitize=all)
  target_link_libraries(targets_${name} PRIVATE m)
  list(APPEND plugins targets_${name})
endforeach()

# Clang leaves a shared library's sanitizer runtime to the program, which gcc does not.
add_library(targets_sanitized MODULE plugins/sanitized.c)
if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND NOT TILEDIFF_SANITIZE)
  target_compile_options(targets_sanitized PRIVATE -fsanitize=address)
  target_link_options(targets_sanitized PRIVATE -fsanitize=address)
  set(sanitized_plugin SANITIZED_PLUGIN)
endif()

add_library(targets_fixture STATIC fixture.c)
target_link_libraries(targets_fixture PUBLIC tilediff_targets Threads::Threads)
target_compile_definitions(targets_fixture PUBLIC PLUGINS="${CMAKE_CURRENT_BINARY_DIR}/libtargets_"
                           ${sanitized_plugin})
if(TILEDIFF_SANITIZE)
  target_compile_definitions(targets_fixture PUBLIC SANITIZED)
endif()
add_dependencies(targets_fixture ${plugins} targets_sanitized)

tilediff_unit_tests(targets_fixture)
