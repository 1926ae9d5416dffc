# find_package(TensorFlow) gives tfe. Its target and variables are spelt as the caller spelt the
# package: TensorFlow::TensorFlow, tensorflow_LIBRARIES and so on.
include("${CMAKE_CURRENT_LIST_DIR}/tfe-config.cmake")
set(${CMAKE_FIND_PACKAGE_NAME}_INCLUDE_DIRS "${tfe_INCLUDE_DIRS}")
set(${CMAKE_FIND_PACKAGE_NAME}_LIBRARIES "${tfe_LIBRARIES}")

if(NOT TARGET ${CMAKE_FIND_PACKAGE_NAME}::${CMAKE_FIND_PACKAGE_NAME})
  add_library(${CMAKE_FIND_PACKAGE_NAME}::${CMAKE_FIND_PACKAGE_NAME} INTERFACE IMPORTED)
  set_target_properties(${CMAKE_FIND_PACKAGE_NAME}::${CMAKE_FIND_PACKAGE_NAME} PROPERTIES
    INTERFACE_LINK_LIBRARIES tfe::tfe)
endif()
