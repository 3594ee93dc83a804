find_library(TILEDIFF_CJSON cjson)
if(NOT TILEDIFF_CJSON)
  message(FATAL_ERROR "cJSON is missing: run ci/setup, or install libcjson-dev")
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(tilediff_core STATIC ${sources})
target_link_libraries(tilediff_core PUBLIC ${TILEDIFF_CJSON} m)

# At -O2 gcc vectorises only loops of a known length, and none that selects between floats.
target_compile_options(tilediff_core PRIVATE -ftree-vectorize -fno-trapping-math)
