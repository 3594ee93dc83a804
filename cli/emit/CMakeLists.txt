# Appends to `source` an array that holds a text.
function(tilediff_embed name text)
  string(HEX "${text}" digits)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${digits})
  set(source "${source}const unsigned char ${name}[] = {${bytes}0};\n" PARENT_SCOPE)
endfunction()

# The same for these files of c_test/, less their includes of each other.
function(tilediff_embed_c_test name)
  foreach(part ${ARGN})
    file(READ c_test/${part} content)
    string(APPEND text "${content}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS c_test/${part})
  endforeach()
  string(REGEX REPLACE "#include \"[^\n]*\n" "" text "${text}")
  tilediff_embed(${name} "${text}")
  set(source "${source}" PARENT_SCOPE)
endfunction()

set(source "")
tilediff_embed_c_test(td_c_test_types types.h)
tilediff_embed_c_test(td_c_test_runner values.h memory.h main.c)

# A pytest file takes results by the same code as the worker does.
set(parts python_test/runner.py ../../python/tilediff/tensors.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${parts})
file(READ python_test/runner.py runner)
file(READ ../../python/tilediff/tensors.py tensors)
string(REGEX REPLACE "  # noqa[^\n]*" "" runner "${runner}")
string(REGEX REPLACE "# The build cuts.*" "" head "${runner}")
string(REGEX REPLACE ".*\nCASE: [^\n]*\n" "" tail "${runner}")
string(REGEX REPLACE ".*\nfrom [^\n]*\n" "" tensors "${tensors}")
tilediff_embed(td_python_test_head "${head}")
tilediff_embed(td_python_test_tail
               "\n# ---- Tensors. From here on, every test is the same. ----\n${tensors}${tail}")
file(CONFIGURE OUTPUT templates.c CONTENT "${source}")

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tilediff_emit STATIC ${sources} ${CMAKE_CURRENT_BINARY_DIR}/templates.c)
target_link_libraries(tilediff_emit PUBLIC tilediff_fuzz)
