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
  set_target_properties(tilediff-${name} PROPERTIES PREFIX "" INSTALL_RPATH_USE_LINK_PATH ON
                        LIBRARY_OUTPUT_DIRECTORY ${outputs})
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
  # XNNPACK has no version numbers. Its operators' signatures changed when they gained caches.
  file(STRINGS ${TILEDIFF_XNNPACK_INCLUDE}/xnnpack.h caches REGEX "xnn_.*caches?_t")
  if(caches)
    message(STATUS "Target xnnpack: left out, as this XNNPACK has a later API than February 2022's")
  else()
    tilediff_adapter(xnnpack ${TILEDIFF_XNNPACK_INCLUDE} ${TILEDIFF_XNNPACK_LIBRARY}
                     ${TILEDIFF_PTHREADPOOL_LIBRARY})
    set(version "")
    if(TILEDIFF_XNNPACK_LIBRARY MATCHES "^/usr/lib/")
      execute_process(COMMAND dpkg-query --show [[--showformat=${Version}]] libxnnpack0
                      OUTPUT_VARIABLE version ERROR_QUIET)
    endif()
    if(NOT version)
      set(version "of unknown version")
    endif()
    target_compile_definitions(tilediff-xnnpack PRIVATE TD_XNNPACK_VERSION="${version}")
  endif()
endif()
