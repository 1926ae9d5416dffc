# find_package(tfe) defines the target tfe::tfe.
get_filename_component(tfe_INCLUDE_DIRS "${CMAKE_CURRENT_LIST_DIR}/../../include" ABSOLUTE)
get_filename_component(tfe_LIBRARIES "${CMAKE_CURRENT_LIST_DIR}/../libtfe.so" ABSOLUTE)

if(NOT TARGET tfe::tfe)
  add_library(tfe::tfe SHARED IMPORTED)
  set_target_properties(tfe::tfe PROPERTIES
    IMPORTED_LOCATION "${tfe_LIBRARIES}"
    IMPORTED_SONAME libtfe.so
    INTERFACE_INCLUDE_DIRECTORIES "${tfe_INCLUDE_DIRS}")
endif()
