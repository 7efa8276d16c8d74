cmake_minimum_required(VERSION 3.20)
project(flat C)

add_executable(cushim::cushim IMPORTED)
set_target_properties(cushim::cushim PROPERTIES IMPORTED_LOCATION "$ENV{CUSHIM}")
include(../../../../cmake/CushimGenerate.cmake)

cushim_generate(awkward STANDALONE SHARED SPEC ../awkward/awkward.json OUTPUT_DIR flat)
cushim_generate(second STANDALONE SPEC ../awkward/second.json OUTPUT_DIR flat)
add_executable(program main.c)
target_link_libraries(program PRIVATE second)
