#include "spec/places.h"

#include <stdint.h>
#include <string.h>

enum { BUCKETS = 1 << 14 };

/* The arena never reuses an address, so one names its node for good. */
struct place {
    struct place *next;
    const json_t *node;
    const char *key;
    struct location at;
};

struct places {
    struct arena *arena;
    const char *file;
    struct place *buckets[BUCKETS]; /* the latest place of a key comes first */
};

struct places *places_new(struct arena *arena, const char *file)
{
    struct places *places = arena_alloc(arena, sizeof *places);
    places->arena = arena;
    places->file = file;
    return places;
}

static size_t bucket_of(const json_t *node, const char *key)
{
    uint64_t hash = (uintptr_t)node;
    for (; key && *key; key++)
        hash = hash * 131 + (unsigned char)*key;
    return (size_t)((hash * UINT64_C(0x9e3779b97f4a7c15)) >> 32) % BUCKETS;
}

static bool is_shared(const json_t *node)
{
    return json_is_boolean(node) || json_is_null(node);
}

void places_set(struct places *places, const json_t *node, const char *key, struct location at)
{
    if (is_shared(node))
        return;
    struct place **bucket = &places->buckets[bucket_of(node, key)];
    struct place *place = arena_alloc(places->arena, sizeof *place);
    *place = (struct place){*bucket, node, key ? arena_strdup(places->arena, key) : NULL, at};
    *bucket = place;
}

static const struct place *find(const struct places *places, const json_t *node, const char *key)
{
    const struct place *place = places->buckets[bucket_of(node, key)];
    for (; place; place = place->next)
        if (place->node == node &&
            (key && place->key ? strcmp(key, place->key) == 0 : key == place->key))
            break;
    return place;
}

struct location places_get(const struct places *places, const json_t *node, const char *key)
{
    const struct place *place = find(places, node, key);
    if (!place)
        place = find(places, node, NULL);
    return place ? place->at : (struct location){.file = places->file};
}

struct location places_get_value(const struct places *places, const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    if (!value || is_shared(value))
        return places_get(places, object, key);
    return places_get(places, value, NULL);
}
