add_subdirectory(emit)

# The HTML report's style sheet, as an array of bytes.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/page/style.css)
file(READ report/page/style.css style HEX)
string(REGEX REPLACE ".." "0x\\0," style "${style}")
file(CONFIGURE OUTPUT page_style.c CONTENT "const unsigned char td_page_style[] = {${style}0};\n")

file(GLOB sources CONFIGURE_DEPENDS *.c corpus/*.c export/*.c report/*.c report/page/*.c)
add_executable(tilediff ${sources} ${CMAKE_CURRENT_BINARY_DIR}/page_style.c)
target_link_libraries(tilediff PRIVATE tilediff_emit tilediff_fuzz tilediff_opt)
add_dependencies(tilediff tilediff_python_files)
target_compile_definitions(tilediff PRIVATE TD_VERSION="${PROJECT_VERSION}")
tilediff_place(tilediff ${outputs})
