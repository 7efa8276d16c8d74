# A reader's project, with the targets and files that the manual's samples name.
cmake_minimum_required(VERSION 3.20)
project(reader C)
enable_testing()
find_package(cushim REQUIRED)

add_library(my_binding OBJECT binding.c)
add_executable(my_tests)
target_link_libraries(my_tests PRIVATE my_binding)
add_executable(old_program EXCLUDE_FROM_ALL old_program.c)

include(./sample)

# A sample that links the program wants it built.
get_target_property(libraries old_program LINK_LIBRARIES)
if(libraries)
  set_target_properties(old_program PROPERTIES EXCLUDE_FROM_ALL OFF)
endif()
