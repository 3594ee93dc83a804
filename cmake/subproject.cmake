# Keeps a parent project's settings out of tilediff, which is its tool and not a part of it. The
# parent's -ffast-math would spoil the references, and its -O0 or sanitizers would slow every test.
# All of this ends with tilediff's folder.

foreach(property COMPILE_OPTIONS COMPILE_DEFINITIONS INCLUDE_DIRECTORIES LINK_OPTIONS
                 LINK_LIBRARIES)
  set_property(DIRECTORY PROPERTY ${property} "")
endforeach()
# What add_definitions gave can only be taken back by name.
remove_definitions(-ffast-math -funsafe-math-optimizations -ffinite-math-only -Werror)
add_compile_options(-O2)

# Flags that say where things are, such as --sysroot, -isystem and -L, still hold.
foreach(flags CMAKE_C_FLAGS CMAKE_EXE_LINKER_FLAGS CMAKE_MODULE_LINKER_FLAGS)
  string(REGEX REPLACE " -(O|f|W[^lpa]|Wall|Wpedantic|pedantic|std=|march=|-coverage)[^ ]*" ""
         ${flags} " ${${flags}}")
endforeach()

foreach(configuration ${CMAKE_BUILD_TYPE} ${CMAKE_CONFIGURATION_TYPES})
  string(TOUPPER ${configuration} configuration)
  foreach(flags C_FLAGS EXE_LINKER_FLAGS MODULE_LINKER_FLAGS)
    set(CMAKE_${flags}_${configuration} "")
  endforeach()
  set(CMAKE_${configuration}_POSTFIX "") # the program looks for its companions by name
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION_${configuration} OFF)
endforeach()
set(CMAKE_SHARED_MODULE_PREFIX lib)

set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF) # clang links the engines, whoever compiled the objects
set(CMAKE_UNITY_BUILD OFF)
set(CMAKE_COMPILE_WARNING_AS_ERROR OFF)
set(CMAKE_C_CLANG_TIDY "")
