/* The baseline: std::map behind one mutex, as bindings write it. */
#ifndef LOCKED_MAP_H
#define LOCKED_MAP_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

void locked_map_insert(uint64_t address, uint64_t size);
void locked_map_erase(uint64_t address);

#ifdef __cplusplus
}
#endif

#endif
