/* A small hash map from one 64-bit number to another, guarded by its user. Starts as {0}. */
#ifndef CUSHIM_MAP_H
#define CUSHIM_MAP_H

#include "platform.h"

CSM_PRIVATE_BEGIN

struct map_entry {
    uint64_t key; /* 0 in a vacant one */
    uint64_t value;
};

struct map {
    struct map_entry *entries;
    size_t room, count;
};

/* NULL if it has no such key. Keys are never 0, and never leave. */
struct map_entry *csm_map_find(const struct map *map, uint64_t key);
/* A new entry's value is 0. NULL if out of memory. */
struct map_entry *csm_map_add(struct map *map, uint64_t key);
void csm_map_free(struct map *map);

/* The first entry after `entry`, or the first of all after NULL; NULL at the end. */
struct map_entry *csm_map_next(const struct map *map, const struct map_entry *entry);

#define CSM_EACH_ENTRY(entry_, map) \
    for (struct map_entry * (entry_) = NULL; ((entry_) = csm_map_next(map, entry_));)

CSM_PRIVATE_END

#endif
