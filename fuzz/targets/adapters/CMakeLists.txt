# Plug-ins for the libraries that are installed. Each configuration looks for them afresh, so that
# a new prefix takes effect in an old build folder.
set(TILEDIFF_ONEDNN_ROOT "" CACHE PATH "Prefix of the oneDNN to test, instead of the system's")
foreach(found ONEDNN_INCLUDE ONEDNN_LIBRARY XNNPACK_INCLUDE XNNPACK_LIBRARY PTHREADPOOL_LIBRARY)
  unset(TILEDIFF_${found} CACHE)
endforeach()

function(tilediff_adapter name include)
  file(GLOB sources CONFIGURE_DEPENDS ${name}*.c)
  add_library(tilediff-${name} MODULE ${sources})
  target_include_directories(tilediff-${name} SYSTEM PRIVATE ${include})
  target_link_libraries(tilediff-${name} PRIVATE ${ARGN})
  set_target_properties(tilediff-${name} PROPERTIES PREFIX "" INSTALL_RPATH_USE_LINK_PATH ON)
  tilediff_place(tilediff-${name} ${outputs})
  add_dependencies(tilediff_companions tilediff-${name})
  if(TILEDIFF_INSTALL)
    install(TARGETS tilediff-${name} DESTINATION ${companions})
  endif()
  message(STATUS "Target ${name}: ${ARGV2}")
endfunction()

# Not find_package(dnnl): Debian's asks for OpenCL's headers, which the CPU engine does not need.
set(only "")
if(TILEDIFF_ONEDNN_ROOT)
  set(only PATHS ${TILEDIFF_ONEDNN_ROOT} PATH_SUFFIXES include lib lib64 NO_DEFAULT_PATH REQUIRED)
endif()
find_path(TILEDIFF_ONEDNN_INCLUDE oneapi/dnnl/dnnl.h ${only})
find_library(TILEDIFF_ONEDNN_LIBRARY dnnl ${only})
if(TILEDIFF_ONEDNN_INCLUDE AND TILEDIFF_ONEDNN_LIBRARY)
  tilediff_adapter(onednn ${TILEDIFF_ONEDNN_INCLUDE} ${TILEDIFF_ONEDNN_LIBRARY})
endif()

find_path(TILEDIFF_XNNPACK_INCLUDE xnnpack.h)
find_library(TILEDIFF_XNNPACK_LIBRARY XNNPACK)
find_library(TILEDIFF_PTHREADPOOL_LIBRARY pthreadpool)
if(TILEDIFF_XNNPACK_INCLUDE AND TILEDIFF_XNNPACK_LIBRARY AND TILEDIFF_PTHREADPOOL_LIBRARY)
  # XNNPACK has no version numbers, and its signatures change. The adapter is tried with each API.
  set(api "")
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS xnnpack.c)
  foreach(year 2024 2022)
    try_compile(TILEDIFF_XNNPACK_FITS ${CMAKE_CURRENT_BINARY_DIR}/xnnpack_api
                ${CMAKE_CURRENT_SOURCE_DIR}/xnnpack.c
                COMPILE_DEFINITIONS -DTD_XNNPACK_API=${year} -Werror=implicit-function-declaration
                                    -Werror=incompatible-pointer-types -Werror=int-conversion
                CMAKE_FLAGS
                "-DINCLUDE_DIRECTORIES=${PROJECT_SOURCE_DIR}/core/include;${TILEDIFF_XNNPACK_INCLUDE}")
    if(TILEDIFF_XNNPACK_FITS)
      set(api ${year})
      break()
    endif()
  endforeach()
  if(NOT api)
    message(STATUS "Target xnnpack: left out, as this XNNPACK has neither the API of February 2022 "
                   "nor that of November 2024")
  else()
    tilediff_adapter(xnnpack ${TILEDIFF_XNNPACK_INCLUDE} ${TILEDIFF_XNNPACK_LIBRARY}
                     ${TILEDIFF_PTHREADPOOL_LIBRARY})
    target_compile_definitions(tilediff-xnnpack PRIVATE TD_XNNPACK_API=${api})
    if(TILEDIFF_XNNPACK_LIBRARY MATCHES "^/usr/lib/")
      execute_process(COMMAND dpkg-query --show [[--showformat=${Version}]] libxnnpack-dev
                      OUTPUT_VARIABLE version ERROR_QUIET)
      if(version)
        target_compile_definitions(tilediff-xnnpack PRIVATE TD_XNNPACK_VERSION="${version}")
      endif()
    endif()
  endif()
endif()
