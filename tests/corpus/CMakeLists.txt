# Every corpus file is a test of its own, with no list to edit. It fails if opt declines it.
file(GLOB_RECURSE cases CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     ${PROJECT_SOURCE_DIR}/corpus/*.json)
foreach(case ${cases})
  add_test(NAME ${case} COMMAND tilediff replay ${case} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  if(case MATCHES "^corpus/models/")
    set_tests_properties(${case} PROPERTIES LABELS large)
  endif()
endforeach()

# In a build with sanitizers, this is their campaign.
add_test(NAME short_campaign
         COMMAND tilediff fuzz --cases 5000 --timeout 60s --out ${CMAKE_CURRENT_BINARY_DIR}/out)

# `ci/measure/run pick-seeds` builds this with the edges of opt and ref instrumented. Every other
# build of the tests makes it too, to show that it still links.
add_executable(pick_seeds pick_seeds.c ${PROJECT_SOURCE_DIR}/cli/corpus/naming.c)
target_link_libraries(pick_seeds PRIVATE tilediff_fuzz tilediff_opt)
