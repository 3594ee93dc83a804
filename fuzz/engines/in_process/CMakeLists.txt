# The programs in which libFuzzer and AFL++ call a target. Both link tilediff's ordinary libraries
# as they are; only opt is compiled again, once, with sanitizers and coverage.
set(harness harness.c features.c local_worker.c)

# For a service such as ClusterFuzzLite, which instruments the whole build and links a C++ engine.
if(TILEDIFF_FUZZING_ENGINE)
  separate_arguments(engine UNIX_COMMAND "${TILEDIFF_FUZZING_ENGINE}")
  add_executable(tilediff-fuzz-opt ${harness} libfuzzer.c)
  foreach(parser case_file profile signature)
    add_executable(tilediff-fuzz-${parser} ${PROJECT_SOURCE_DIR}/tests/core/fuzzers/${parser}.c)
  endforeach()
  # Instrumentation slows hot loops. The branches of the reference and the oracle are not under
  # test, and only the parsers' fuzzers use traced comparisons.
  target_compile_options(tilediff_ref PRIVATE -fno-sanitize=fuzzer-no-link)
  target_compile_options(tilediff_oracle PRIVATE -fno-sanitize=fuzzer-no-link)
  foreach(library opt pipe targets fuzz)
    target_compile_options(tilediff_${library} PRIVATE -fno-sanitize-coverage=trace-cmp)
  endforeach()
  add_custom_target(tilediff_fuzzers)
  foreach(fuzzer tilediff-fuzz-opt tilediff-fuzz-case_file tilediff-fuzz-profile
                 tilediff-fuzz-signature)
    target_link_libraries(${fuzzer} PRIVATE tilediff_fuzz ${engine})
    set_target_properties(${fuzzer} PROPERTIES LINKER_LANGUAGE CXX)
    tilediff_place(${fuzzer} ${outputs})
    add_dependencies(tilediff_fuzzers ${fuzzer})
  endforeach()
  return()
endif()

if(NOT TILEDIFF_ENGINES OR TILEDIFF_SANITIZE)
  return()
endif()

set(sanitize -fsanitize=address,undefined -fno-sanitize-recover=all)

# Sets `result` if the compiler is there, with the runtimes that the flags ask for.
function(tilediff_links result compiler)
  set(probe ${CMAKE_CURRENT_BINARY_DIR}/probe)
  if(compiler AND NOT ${result})
    # It links with libFuzzer's main or without it.
    file(WRITE ${probe}.c "int main(void) { return 0; }\nint LLVMFuzzerTestOneInput;\n")
    execute_process(COMMAND ${compiler} ${ARGN} ${probe}.c -o ${probe}
                    RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
    if(status EQUAL 0)
      set(${result} ON CACHE INTERNAL "")
    endif()
  endif()
endfunction()

find_program(TILEDIFF_CLANG clang)
find_program(TILEDIFF_AFL_CC afl-clang-fast)
tilediff_links(TILEDIFF_HAS_LIBFUZZER ${TILEDIFF_CLANG} ${sanitize} -fsanitize=fuzzer -Wl,-z,muldefs)
tilediff_links(TILEDIFF_HAS_AFL ${TILEDIFF_AFL_CC} ${sanitize})
if(NOT TILEDIFF_HAS_LIBFUZZER)
  message(STATUS "No libFuzzer or AFL++ engine: they need clang, g++ and libclang-rt-dev")
  return()
endif()

set(common -std=c11 -D_GNU_SOURCE -O1 -gline-tables-only -fPIC -fvisibility=hidden
           -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/core/include ${sanitize})

# The 16-lane kernels come from the ordinary library: they share their source with the others, and
# instrumenting them would double the time of the build.
get_target_property(opt_sources tilediff_opt SOURCES)
get_target_property(pipe_sources tilediff_pipe SOURCES)
list(FILTER opt_sources EXCLUDE REGEX "/(avx512|generic16)\\.c$")
set(instrumented "")
foreach(source ${opt_sources} ${pipe_sources})
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${source})
  string(MAKE_C_IDENTIFIER ${name} object)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${object}.o)
  get_source_file_property(own ${source} TARGET_DIRECTORY tilediff_opt COMPILE_OPTIONS)
  list(REMOVE_ITEM own NOTFOUND)
  if(name MATCHES "^opt/(simd|pipe)/")
    list(APPEND own -fno-sanitize-coverage=trace-cmp) # hot loops that compare no parameter
  endif()
  add_custom_command(OUTPUT ${object} DEPENDS ${source} DEPFILE ${object}.d VERBATIM
                     COMMENT "Instrumenting ${name}"
                     COMMAND ${CMAKE_C_COMPILER_LAUNCHER} ${TILEDIFF_CLANG} ${common}
                             -fsanitize=fuzzer-no-link ${own} -w
                             -fno-sanitize-coverage=stack-depth,indirect-calls
                             -ffp-contract=off -fno-math-errno -fno-unroll-loops -DOPT_ROLLED=1
                             -DOPT_VERSION="${PROJECT_VERSION}" -MD -MF ${object}.d
                             -c ${source} -o ${object})
  list(APPEND instrumented ${object})
endforeach()
add_custom_target(tilediff_opt_instrumented DEPENDS ${instrumented})

add_library(tilediff_harness OBJECT ${harness} hooks.c wrappers.c)
add_library(tilediff_harness_libfuzzer OBJECT libfuzzer.c)
add_library(tilediff_harness_afl OBJECT afl.c)

set(archives tilediff_fuzz tilediff_targets tilediff_opt tilediff_oracle tilediff_core tilediff_ref)
list(TRANSFORM archives REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archive_files)

# hooks.c defines functions that the engines' runtimes have too: the linker takes the first.
function(tilediff_engine name)
  set(program ${outputs}/tilediff-${name})
  set(objects $<TARGET_OBJECTS:tilediff_harness> $<TARGET_OBJECTS:tilediff_harness_${name}>
              ${instrumented})
  add_custom_command(OUTPUT ${program} DEPENDS ${objects} ${archives} VERBATIM COMMAND_EXPAND_LISTS
                     COMMENT "Linking tilediff-${name}"
                     COMMAND ${ARGN} ${sanitize} ${objects}
                             -Wl,--start-group ${archive_files} -Wl,--end-group ${TILEDIFF_CJSON}
                             ${TILEDIFF_SLEEF} ${runtime} -lm -o ${program} -Wl,-z,muldefs
                             -Wl,--wrap=memcpy,--wrap=memset,--wrap=__sanitizer_cov_pcs_init
                             -Wl,--export-dynamic-symbol=__sanitizer_cov_*
                             -Wl,--export-dynamic-symbol=__sancov_*
                             -Wl,--export-dynamic-symbol=__cmplog_*
                             -Wl,--export-dynamic-symbol=__afl_*)
  add_custom_target(tilediff_engine_${name} DEPENDS ${program})
  add_dependencies(tilediff_engine_${name} tilediff_opt_instrumented tilediff_harness
                   tilediff_harness_${name})
  add_dependencies(tilediff_companions tilediff_engine_${name})
  if(TILEDIFF_INSTALL)
    install(PROGRAMS ${program} DESTINATION ${companions})
  endif()
endfunction()

# libFuzzer's runtime is linked by its path, as -fsanitize=fuzzer would put it before our objects.
execute_process(COMMAND ${TILEDIFF_CLANG} -fsanitize=fuzzer "-###" -xc /dev/null
                ERROR_VARIABLE link_line)
string(REGEX MATCH "[^\"]*libclang_rt\\.fuzzer(-[^\"]*)?\\.a" runtime "${link_line}")
list(APPEND runtime -lstdc++)
tilediff_engine(libfuzzer ${TILEDIFF_CLANG})

if(NOT TILEDIFF_HAS_AFL)
  message(STATUS "No AFL++ engine: it needs afl++")
  return()
endif()
set(runtime "")
tilediff_engine(afl ${CMAKE_COMMAND} -E env AFL_QUIET=1 ${TILEDIFF_AFL_CC})

add_library(tilediff-afl-mutator MODULE afl_mutator.c)
target_link_libraries(tilediff-afl-mutator PRIVATE tilediff_fuzz)
set_target_properties(tilediff-afl-mutator PROPERTIES PREFIX "")
tilediff_place(tilediff-afl-mutator ${outputs})
add_dependencies(tilediff_engine_afl tilediff-afl-mutator)
if(TILEDIFF_INSTALL)
  install(TARGETS tilediff-afl-mutator DESTINATION ${companions})
endif()
