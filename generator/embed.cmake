# Writes OUTPUT, a C file that holds FILES (relative to ROOT) in the array NAME, as
# support/embedded.h declares.
cmake_minimum_required(VERSION 3.20)

set(arrays "")
set(table "")
set(index 0)
foreach(path IN LISTS FILES)
  file(READ "${ROOT}/${path}" bytes HEX)
  string(REGEX REPLACE "(................................................)" "\\1\n" bytes "${bytes}")
  string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${bytes}")
  string(APPEND arrays "static const unsigned char file${index}[] = {\n${bytes}0};\n")
  string(APPEND table "    {\"${path}\", (const char *)file${index}, sizeof file${index} - 1},\n")
  math(EXPR index "${index} + 1")
endforeach()
file(WRITE "${OUTPUT}" "#include \"support/embedded.h\"\n\n${arrays}
const struct embedded_file ${NAME}[] = {\n${table}    {0},\n};\n")
