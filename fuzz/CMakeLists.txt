add_subdirectory(targets)

file(GLOB sources CONFIGURE_DEPENDS
     generate/*.c trial/*.c minimise/*.c findings/*.c corpus/*.c engines/*.c engines/guided/*.c report/*.c
     report/page/*.c diagnose/*.c offline/*.c)

# The HTML report's style sheet, as an array of bytes.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/page/style.css)
file(READ report/page/style.css style HEX)
string(REGEX REPLACE ".." "0x\\0," style "${style}")
file(CONFIGURE OUTPUT page_style.c CONTENT "const unsigned char td_page_style[] = {${style}0};\n")

add_library(tilediff_fuzz STATIC ${sources} ${CMAKE_CURRENT_BINARY_DIR}/page_style.c)
target_link_libraries(tilediff_fuzz
                      PUBLIC tilediff_targets tilediff_ref tilediff_oracle Threads::Threads)

add_subdirectory(emit)

file(GLOB sources CONFIGURE_DEPENDS cli/*.c)
add_executable(tilediff ${sources})
target_link_libraries(tilediff PRIVATE tilediff_emit tilediff_fuzz tilediff_opt)
add_dependencies(tilediff tilediff_python_files)
target_compile_definitions(tilediff PRIVATE TD_VERSION="${PROJECT_VERSION}")
tilediff_place(tilediff ${outputs})

add_subdirectory(engines/inside)
