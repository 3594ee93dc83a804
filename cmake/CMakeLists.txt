# What another project sees, through FetchContent or find_package alike: see docs/install.md.
add_executable(tilediff::tilediff ALIAS tilediff)
foreach(name plugin pipe)
  add_library(tilediff::${name} ALIAS tilediff_${name})
  set_target_properties(tilediff_${name} PROPERTIES EXPORT_NAME ${name})
endforeach()
include(tilediff-add-tests.cmake)

if(NOT TILEDIFF_INSTALL)
  return()
endif()

install(TARGETS tilediff tilediff_plugin tilediff_pipe EXPORT tilediff
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/core/include/tilediff TYPE INCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/corpus DESTINATION ${CMAKE_INSTALL_DATADIR}/tilediff)

set(manual ${CMAKE_INSTALL_DATAROOTDIR}/doc/tilediff)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${manual})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${manual} PATTERN __pycache__ EXCLUDE)

if(NOT CMAKE_CROSSCOMPILING)
  set(page ${outputs}/tilediff.1)
  add_custom_command(OUTPUT ${page} DEPENDS tilediff man.cmake tilediff.1.in VERBATIM
                     COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:tilediff> -DPAGE=${page}
                             -P ${CMAKE_CURRENT_SOURCE_DIR}/man.cmake)
  add_custom_target(tilediff_man_page ALL DEPENDS ${page})
  install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

include(CMakePackageConfigHelpers)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/tilediff)
write_basic_package_version_file(tilediff-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT tilediff FILE tilediff-targets.cmake NAMESPACE tilediff:: DESTINATION ${package})
install(FILES tilediff-config.cmake tilediff-add-tests.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/tilediff-config-version.cmake DESTINATION ${package})

# Paths start from the .pc file's own folder, so the installed tree can move.
foreach(folder BINDIR INCLUDEDIR DATADIR)
  file(RELATIVE_PATH to_${folder} ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
       ${CMAKE_INSTALL_FULL_${folder}})
endforeach()
foreach(name tilediff tilediff-pipe)
  configure_file(${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  include(debian.cmake)
endif()
