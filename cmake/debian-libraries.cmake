# Read by cpack. Its own use of dpkg-shlibdeps would make the package depend on oneDNN and XNNPACK.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()

string(REPLACE "$<CONFIG>" "${CPACK_BUILD_CONFIG}" outputs "${CPACK_TILEDIFF_OUTPUTS}")
set(folder ${CPACK_PACKAGE_DIRECTORY}/_CPack_Packages/shlibdeps)
file(WRITE ${folder}/debian/control "")

set(Depends tilediff python/libtilediff_python.so)
set(Recommends tilediff-libfuzzer tilediff-afl tilediff-afl-mutator.so)
set(Suggests tilediff-onednn.so tilediff-xnnpack.so)
set(arguments "")
foreach(field Depends Recommends Suggests)
  list(APPEND arguments -d${field})
  foreach(file ${${field}})
    if(EXISTS ${outputs}/${file})
      list(APPEND arguments -e${outputs}/${file})
    endif()
  endforeach()
endforeach()

execute_process(COMMAND dpkg-shlibdeps -O --warnings=0 ${arguments} WORKING_DIRECTORY ${folder}
                OUTPUT_VARIABLE found ERROR_VARIABLE complaint RESULT_VARIABLE status)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "dpkg-shlibdeps, of the package dpkg-dev, failed: ${status}\n${complaint}")
endif()

foreach(field Depends Recommends Suggests)
  string(TOUPPER CPACK_DEBIAN_PACKAGE_${field} variable)
  if(found MATCHES "shlibs:${field}=([^\n]+)")
    string(JOIN ", " ${variable} ${CMAKE_MATCH_1} ${${variable}})
  endif()
endforeach()
