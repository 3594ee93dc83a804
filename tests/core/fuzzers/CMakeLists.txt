# libFuzzer targets for the parsers. They need clang's sanitizer build, which
# `ci/measure/run fuzz-parsers` makes.
if(NOT (TILEDIFF_SANITIZE AND CMAKE_C_COMPILER_ID STREQUAL "Clang"))
  return()
endif()

get_target_property(sources tilediff_core SOURCES)
add_library(fuzzed_core STATIC ${sources})
target_compile_options(fuzzed_core PUBLIC -O1 -fsanitize=fuzzer-no-link)
target_link_libraries(fuzzed_core PUBLIC tilediff_ref ${TILEDIFF_CJSON} m)

foreach(parser case_file profile signature)
  add_executable(fuzz_${parser} ${parser}.c)
  target_link_libraries(fuzz_${parser} PRIVATE fuzzed_core -fsanitize=fuzzer)
  # libFuzzer adds to the first folder that it is given, so each run gets an empty one.
  add_test(NAME fuzz_${parser}
           COMMAND sh -c "rm -rf \"$0\" && mkdir \"$0\" && exec \"$@\"" ${parser}
                   $<TARGET_FILE:fuzz_${parser}> -seed=1 -runs=3000 -verbosity=0
                   -dict=${CMAKE_CURRENT_SOURCE_DIR}/${parser}.dict
                   ${parser} ${CMAKE_CURRENT_SOURCE_DIR}/${parser})
endforeach()
