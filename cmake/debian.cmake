# `cpack` makes a .deb of what this build holds.
set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "The tilediff maintainers" CACHE STRING "Who made the .deb")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "tilediff runs a kernel on fuzzed cases, compares each output with a naive
reference within a derived error bound, and shrinks every failure to a tiny
regression test. A kernel is a C plug-in, a Python module or a library.")

# The files of `outputs` add their shared libraries to these, in debian-libraries.cmake.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "python3, python3-numpy")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "c-compiler, cmake, pkgconf, python3-torch, python3-torchvision")
if(TARGET tilediff_engine_libfuzzer)
  string(APPEND CPACK_DEBIAN_PACKAGE_SUGGESTS ", clang")
endif()
if(TARGET tilediff_engine_afl)
  string(APPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS ", afl++")
endif()
set(CPACK_TILEDIFF_OUTPUTS ${outputs})
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/debian-libraries.cmake)

file(CONFIGURE OUTPUT prerm CONTENT "#!/bin/sh
# Python leaves these behind when root runs a campaign.
find '/usr/@companions@/python' -name __pycache__ -prune -exec rm -rf {} +
")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_BINARY_DIR}/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

include(CPack)
