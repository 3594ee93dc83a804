# ci/threads builds this with ThreadSanitizer, which must report it.
add_executable(racy-worker EXCLUDE_FROM_ALL overlap.c
               ${PROJECT_SOURCE_DIR}/fuzz/targets/worker/main.c)
target_link_libraries(racy-worker PRIVATE tilediff_targets)
target_link_options(racy-worker PRIVATE LINKER:--wrap=tdp_run_phase)
set_target_properties(racy-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
