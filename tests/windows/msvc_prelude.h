/* Stands in for Microsoft's headers, which are not here, when clang plays MSVC. Those of mingw-w64
 * want a GNU compiler, so they are read first as by one. What follows then sees only MSVC. */
#pragma push_macro("_MSC_VER")
#undef _MSC_VER
#define __GNUC__ 12
#define __GNUC_MINOR__ 0
#define __MINGW32__ 1
#define __MINGW64__ 1

#include <intrin.h>
#define __INTRIN_H /* clang's own would declare them again */

#include <inttypes.h>
#include <limits.h>
#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#define WIN32_LEAN_AND_MEAN
#define NOMINMAX
#include <windows.h>

#undef __GNUC__
#undef __MINGW32__
#undef __MINGW64__
#pragma pop_macro("_MSC_VER")
