# A project that tests its kernels with tilediff. With tilediff installed:
#
#     cmake -S docs/examples -B build-examples && cmake --build build-examples
#     ctest --test-dir build-examples
#
# With -DTILEDIFF_URL=... (and -DTILEDIFF_TAG=...), it fetches and builds tilediff instead.
cmake_minimum_required(VERSION 3.21)
project(examples LANGUAGES C)
enable_testing()

set(TILEDIFF_URL "" CACHE STRING "The git repository to fetch tilediff from")
set(TILEDIFF_TAG main CACHE STRING "Its branch, tag or commit")
set(ENGINES builtin CACHE STRING "Any of builtin;libfuzzer;afl")

if(TILEDIFF_URL)
  include(FetchContent)
  FetchContent_Declare(tilediff GIT_REPOSITORY "${TILEDIFF_URL}" GIT_TAG "${TILEDIFF_TAG}")
  FetchContent_MakeAvailable(tilediff)
else()
  find_package(tilediff 0.1 REQUIRED)
endif()

add_library(conv MODULE tail_fault.c)
target_compile_definitions(conv PRIVATE FIXED)
target_link_libraries(conv PRIVATE tilediff::plugin)
tilediff_add_tests(conv CORPUS corpus CASES 300 ENGINES ${ENGINES})

add_library(pipe_kernel MODULE pipe_kernel.c)
target_link_libraries(pipe_kernel PRIVATE tilediff::pipe)
tilediff_add_tests(pipe_kernel CASES 300)

tilediff_add_tests(numpy TARGET numpy_conv.py CORPUS corpus CASES 300)
