# The program carries the HTML report's style sheet and the fixed parts of emitted tests as arrays
# of bytes, which are gathered in the variable `source` and written to embedded.c.
function(tilediff_embed name text)
  string(HEX "${text}" digits)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${digits})
  set(source "${source}const unsigned char ${name}[] = {${bytes}0};\n" PARENT_SCOPE)
endfunction()

# Reads a file into a variable, and has CMake run again whenever the file changes.
macro(tilediff_read path variable)
  file(READ ${path} ${variable})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
endmacro()

set(source "")
tilediff_read(report/style.css style)
tilediff_embed(td_page_style "${style}")

# An emitted C test is one file, so the runner loses its include of types.h.
tilediff_read(emit/c_test/types.h types)
tilediff_read(emit/c_test/test_main.c runner)
string(REGEX REPLACE "#include \"[^\n]*\n" "" runner "${runner}")
tilediff_embed(td_c_test_types "${types}")
tilediff_embed(td_c_test_runner "${runner}")

# An emitted pytest file is the head of runner.py, the case, the worker's own tensor conversions
# and guards without their imports, and the tail of runner.py.
tilediff_read(emit/python_test/runner.py runner)
set(tensors "")
foreach(name tensors importing backward canaries allocators guard)
  tilediff_read(../python/tilediff/${name}.py text)
  string(REGEX REPLACE ".*\n(from|import) [^\n]*\n" "" text "${text}")
  string(APPEND tensors "\n${text}")
endforeach()
string(REGEX REPLACE "  # noqa[^\n]*" "" runner "${runner}")
string(REGEX REPLACE "# The build cuts.*" "" head "${runner}")
string(REGEX REPLACE ".*\nCASE: [^\n]*\n" "" tail "${runner}")
tilediff_embed(td_python_test_head "${head}")
tilediff_embed(td_python_test_tail
               "\n# ---- Tensors. From here on, every test is the same. ----${tensors}${tail}")
file(CONFIGURE OUTPUT embedded.c CONTENT "${source}")

file(GLOB sources CONFIGURE_DEPENDS *.c corpus/*.c emit/*.c export/*.c report/*.c)
add_executable(tilediff ${sources} ${CMAKE_CURRENT_BINARY_DIR}/embedded.c)
target_link_libraries(tilediff PRIVATE tilediff_fuzz tilediff_opt)
add_dependencies(tilediff tilediff_python_files)
target_compile_definitions(tilediff PRIVATE TD_VERSION="${PROJECT_VERSION}")
tilediff_place(tilediff ${outputs})
