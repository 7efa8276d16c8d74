#include "support/table.h"

#include <stdint.h>
#include <string.h>

enum { FIRST_CAPACITY = 16 };

struct table_slot {
    const void *key; /* NULL while vacant */
    size_t size;
    uint64_t hash;
    void *value;
};

/* The well-mixed high half is folded into the low one, which picks the slot. */
static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ (hash >> 32);
}

static uint64_t hash_bytes(const unsigned char *bytes, size_t size)
{
    uint64_t hash = size;
    for (uint64_t word; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = mix(hash, word);
    }
    uint64_t rest = 0;
    for (size_t i = 0; i < size; i++)
        rest = rest << 8 | bytes[i];
    return mix(hash, rest);
}

static struct table_slot *find_slot(const struct table *table, const void *key, size_t size,
                                    uint64_t hash)
{
    for (size_t i = hash;; i++) {
        struct table_slot *slot = &table->slots[i & (table->capacity - 1)];
        if (!slot->key ||
            (slot->hash == hash && slot->size == size && memcmp(slot->key, key, size) == 0))
            return slot;
    }
}

static void grow(struct arena *arena, struct table *table)
{
    struct table old = *table;
    table->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
    table->slots = arena_alloc(arena, table->capacity * sizeof *table->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].key)
            *find_slot(table, old.slots[i].key, old.slots[i].size, old.slots[i].hash) =
                old.slots[i];
}

void *table_get(const struct table *table, const void *key, size_t size)
{
    return table->count ? find_slot(table, key, size, hash_bytes(key, size))->value : NULL;
}

void table_put(struct arena *arena, struct table *table, const void *key, size_t size, void *value)
{
    if (2 * table->count >= table->capacity)
        grow(arena, table);
    uint64_t hash = hash_bytes(key, size);
    struct table_slot *slot = find_slot(table, key, size, hash);
    if (!slot->key) {
        *slot = (struct table_slot){arena_strndup(arena, key, size), size, hash, NULL};
        table->count++;
    }
    slot->value = value;
}

void *table_get_name(const struct table *table, const char *name)
{
    return table_get(table, name, strlen(name));
}

void table_put_name(struct arena *arena, struct table *table, const char *name, void *value)
{
    table_put(arena, table, name, strlen(name), value);
}
