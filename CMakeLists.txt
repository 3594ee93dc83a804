cmake_minimum_required(VERSION 3.21)
project(tilediff VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Differential verification and fuzzing for tensor kernels")

option(TILEDIFF_TESTS "Build the tests" OFF)
option(TILEDIFF_WERROR "Treat warnings as errors" OFF)
option(TILEDIFF_ENGINES "Build for libFuzzer and AFL++, where they are installed" ON)
option(TILEDIFF_ADAPTERS "Build the targets oneDNN and XNNPACK, where they are installed" ON)
option(TILEDIFF_INSTALL "Have install rules" ${PROJECT_IS_TOP_LEVEL})
set(TILEDIFF_FUZZING_ENGINE "" CACHE STRING "Link tilediff_fuzzers to this, as $LIB_FUZZING_ENGINE")
set(TILEDIFF_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

if(TILEDIFF_FUZZING_ENGINE)
  enable_language(CXX)
endif()

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_C_FLAGS_RELEASE "-O2")
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
else()
  include(cmake/subproject.cmake)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)

# The program finds its companions (engines, adapters, Python files) beside itself in `outputs`,
# or where they are installed.
set(outputs ${PROJECT_BINARY_DIR})
get_property(several_configurations GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
if(several_configurations)
  string(APPEND outputs /$<CONFIG>)
endif()
set(companions libexec/tilediff)
set(companions_from_program ../${companions})
if(TILEDIFF_INSTALL)
  include(GNUInstallDirs)
  set(companions ${CMAKE_INSTALL_LIBEXECDIR}/tilediff)
  file(RELATIVE_PATH companions_from_program
       ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBEXECDIR}/tilediff)
endif()
add_custom_target(tilediff_companions ALL)

# Builds a program or a module into `folder`, whatever a parent project chose for its own.
function(tilediff_place target folder)
  foreach(kind RUNTIME LIBRARY)
    set_property(TARGET ${target} PROPERTY ${kind}_OUTPUT_DIRECTORY ${folder})
    foreach(configuration ${CMAKE_BUILD_TYPE} ${CMAKE_CONFIGURATION_TYPES})
      string(TOUPPER ${configuration} configuration)
      set_property(TARGET ${target} PROPERTY ${kind}_OUTPUT_DIRECTORY_${configuration})
    endforeach()
  endforeach()
endfunction()

# Fills and bounds must round the same everywhere, so only explicit FMAs fuse.
add_compile_options(-Wall -Wextra -Wshadow -Wvla -ffp-contract=off -fno-math-errno
                    $<$<BOOL:${TILEDIFF_WERROR}>:-Werror>)
add_compile_definitions(_GNU_SOURCE)
if(TILEDIFF_SANITIZE)
  add_compile_options(-g -fsanitize=${TILEDIFF_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TILEDIFF_SANITIZE})
endif()
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/core/include)

find_package(Threads REQUIRED)
find_library(TILEDIFF_CJSON cjson)
find_library(TILEDIFF_SLEEF sleef)
if(NOT TILEDIFF_CJSON OR NOT TILEDIFF_SLEEF)
  message(FATAL_ERROR "tilediff needs cJSON and SLEEF: install libcjson-dev and libsleef-dev")
endif()

foreach(part core ref oracle opt fuzz python cli cmake)
  add_subdirectory(${part})
endforeach()

if(TILEDIFF_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
