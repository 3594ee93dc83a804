include("${CMAKE_CURRENT_LIST_DIR}/tilediff-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/tilediff-add-tests.cmake")
