/* Read before the runtime: an allocation and its free each become one function. CUSHIM_FLATTEN does
 * that for every hot path, and would add 370 KB to each of the package's two copies. */
#include <cushim_shim.h>

__attribute__((flatten)) __typeof__(cushim_create_begin) cushim_create_begin;
__attribute__((flatten)) __typeof__(cushim_create_end) cushim_create_end;
__attribute__((flatten)) __typeof__(cushim_destroy_begin) cushim_destroy_begin;
__attribute__((flatten)) __typeof__(cushim_destroy_end) cushim_destroy_end;
