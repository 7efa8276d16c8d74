# Sets CUSHIM_VERSION and CUSHIM_SOVERSION from cushim.h, the one place that states the version.

set(CUSHIM_VERSION "")
foreach(part IN ITEMS MAJOR MINOR PATCH)
  file(STRINGS "${CMAKE_CURRENT_LIST_DIR}/../runtime/include/cushim.h" line
    REGEX "^#define CUSHIM_VERSION_${part} ")
  string(REGEX MATCH "[0-9]+$" number "${line}")
  list(APPEND CUSHIM_VERSION ${number})
endforeach()
list(GET CUSHIM_VERSION 0 CUSHIM_SOVERSION)
list(JOIN CUSHIM_VERSION "." CUSHIM_VERSION)
