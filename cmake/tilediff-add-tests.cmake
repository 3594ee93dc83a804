cmake_policy(VERSION 3.21)

# Registers a test for each case file of a corpus, and a short campaign for each engine.
#
#   tilediff_add_tests(NAME [TARGET T] [DEFINE D...] [CORPUS PATH...] [CASES N] [TIME TIME]
#                      [ENGINES E...] [FLAGS FLAG...] [FUZZ_FLAGS FLAG...])
#
# docs/install.md describes the arguments.
function(tilediff_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "TARGET;CASES;TIME"
                        "DEFINE;CORPUS;ENGINES;FLAGS;FUZZ_FLAGS")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "tilediff_add_tests: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT DEFINED arg_TARGET)
    set(arg_TARGET ${name})
  endif()
  if(NOT DEFINED arg_ENGINES)
    set(arg_ENGINES builtin)
  endif()
  if(NOT DEFINED arg_CASES AND NOT DEFINED arg_TIME)
    set(arg_CASES 5000)
    set(arg_TIME 30s)
  endif()
  if(DEFINED arg_CASES)
    list(APPEND arg_FUZZ_FLAGS --cases ${arg_CASES})
  endif()
  if(DEFINED arg_TIME)
    list(APPEND arg_FUZZ_FLAGS --time ${arg_TIME})
  endif()
  _tilediff_target(target "${arg_TARGET}")
  foreach(definition IN LISTS arg_DEFINE)
    _tilediff_target(file "${definition}")
    list(APPEND arg_FLAGS --define "${file}")
  endforeach()

  foreach(path IN LISTS arg_CORPUS)
    _tilediff_case_files(files "${path}")
    foreach(file IN LISTS files)
      # A project that asks for CMake before 3.19 cannot have these in a test's name.
      string(REGEX REPLACE "[][ \t\"#$()\\]" "_" test "${name}/${file}")
      _tilediff_add_test("${test}" replay "${file}" --target "${target}" ${arg_FLAGS})
      # A declined case is skipped, but a declined finding fails, with the same status.
      set_tests_properties("${test}" PROPERTIES SKIP_REGULAR_EXPRESSION "nothing was tested")
    endforeach()
  endforeach()
  foreach(engine IN LISTS arg_ENGINES)
    _tilediff_add_test("${name}/fuzz-${engine}" fuzz --target "${target}" --engine ${engine}
                       --out "${CMAKE_CURRENT_BINARY_DIR}/tilediff-out/${name}/${engine}"
                       ${arg_FLAGS} ${arg_FUZZ_FLAGS})
  endforeach()

  # The tests need the program even if its folder was added with EXCLUDE_FROM_ALL.
  if(TARGET tilediff_companions AND NOT TARGET tilediff_for_tests)
    add_custom_target(tilediff_for_tests ALL)
    add_dependencies(tilediff_for_tests tilediff tilediff_companions)
  endif()
endfunction()

function(_tilediff_add_test name)
  add_test(NAME "${name}" COMMAND tilediff::tilediff ${ARGN}
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties("${name}" PROPERTIES LABELS tilediff)
endfunction()

# What --target or --define takes: the file of a CMake target, with any :VARIANT, or else the text
# as it is.
function(_tilediff_target result text)
  set(library "${text}")
  set(variant "")
  if(NOT TARGET "${text}" AND text MATCHES "^(.+)(:[^:]+)$")
    set(library "${CMAKE_MATCH_1}")
    set(variant "${CMAKE_MATCH_2}")
  endif()
  if(TARGET "${library}")
    get_target_property(type "${library}" TYPE)
    if(NOT type MATCHES "^(MODULE|SHARED|UNKNOWN)_LIBRARY$")
      message(FATAL_ERROR "tilediff_add_tests: ${library} must be a MODULE or SHARED library")
    endif()
    set(text "$<TARGET_FILE:${library}>${variant}")
  endif()
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

# The file, or the .json files under the folder, named from the same place as `path`.
function(_tilediff_case_files result path)
  cmake_path(ABSOLUTE_PATH path NORMALIZE OUTPUT_VARIABLE whole)
  if(NOT EXISTS "${whole}")
    message(FATAL_ERROR "tilediff_add_tests: CORPUS ${whole} does not exist")
  endif()
  set(files "${path}")
  if(IS_DIRECTORY "${whole}")
    string(REGEX REPLACE "[][*?]" "[\\0]" pattern "${whole}")
    file(GLOB_RECURSE found CONFIGURE_DEPENDS RELATIVE "${whole}" "${pattern}/*.json")
    set(files "")
    foreach(file IN LISTS found)
      cmake_path(APPEND path "${file}" OUTPUT_VARIABLE file)
      list(APPEND files "${file}")
    endforeach()
  endif()
  set(${result} "${files}" PARENT_SCOPE)
endfunction()
