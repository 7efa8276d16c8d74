#include "map.h"

#include "table.h"

#include <stdlib.h>

/* Where the key is, or would go. The map is never more than half full. */
static struct map_entry *place_of(const struct map *map, uint64_t key)
{
    size_t index = csm_hash(key) >> 32;
    for (;; index++) {
        struct map_entry *entry = &map->entries[index & (map->room - 1)];
        if (!entry->key || entry->key == key)
            return entry;
    }
}

struct map_entry *csm_map_find(const struct map *map, uint64_t key)
{
    struct map_entry *entry = map->room ? place_of(map, key) : NULL;
    return entry && entry->key ? entry : NULL;
}

static bool grow_map(struct map *map)
{
    struct map larger = {.room = map->room ? 2 * map->room : 4, .count = map->count};
    larger.entries = calloc(larger.room, sizeof *larger.entries);
    if (!larger.entries)
        return false;
    CSM_EACH_ENTRY (entry, map)
        *place_of(&larger, entry->key) = *entry;
    free(map->entries);
    *map = larger;
    return true;
}

struct map_entry *csm_map_add(struct map *map, uint64_t key)
{
    struct map_entry *entry = csm_map_find(map, key);
    if (entry)
        return entry;
    if (2 * map->count >= map->room && !grow_map(map))
        return NULL;
    entry = place_of(map, key);
    entry->key = key;
    map->count++;
    return entry;
}

void csm_map_free(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

struct map_entry *csm_map_next(const struct map *map, const struct map_entry *entry)
{
    for (size_t i = entry ? (size_t)(entry - map->entries) + 1 : 0; i < map->room; i++)
        if (map->entries[i].key)
            return &map->entries[i];
    return NULL;
}
