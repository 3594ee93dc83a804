add_subdirectory(pipe)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/opt/pipe/[^/]*$")
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(FILTER sources EXCLUDE REGEX "/avx[0-9]+\\.c$")
endif()
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  list(FILTER sources EXCLUDE REGEX "/neon\\.c$")
endif()
set_source_files_properties(simd/isa/avx2.c PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma;-mf16c")
set_source_files_properties(simd/isa/avx512.c PROPERTIES COMPILE_OPTIONS "-mavx512f;-mavx512bw")
# gcc would hoist a tile's loads before it allocates registers, and then spill sums.
set_source_files_properties(simd/isa/neon.c PROPERTIES
                            COMPILE_OPTIONS $<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>)
# Its wide vectors pass only between static functions, so their calling convention is private.
set_source_files_properties(simd/isa/generic16.c PROPERTIES COMPILE_OPTIONS -Wno-psabi)

add_library(tilediff_opt STATIC ${sources})
target_compile_definitions(tilediff_opt PRIVATE OPT_VERSION="${PROJECT_VERSION}")
# Unrolled micro-kernels with a check on every access take five times as long to compile.
if(TILEDIFF_SANITIZE OR TILEDIFF_FUZZING_ENGINE)
  target_compile_definitions(tilediff_opt PRIVATE OPT_ROLLED=1)
endif()
target_link_libraries(tilediff_opt PUBLIC tilediff_pipe PRIVATE ${TILEDIFF_SLEEF} m)
