/* A hash table from bytes to pointers. Nothing is ever removed. */
#ifndef CUSHIM_SUPPORT_TABLE_H
#define CUSHIM_SUPPORT_TABLE_H

#include "support/arena.h"

/* Starts as {0}. */
struct table {
    struct table_slot *slots;
    size_t count, capacity;
};

/* NULL if the key is absent. */
void *table_get(const struct table *table, const void *key, size_t size);
/* Copies the key, and replaces an earlier value. */
void table_put(struct arena *arena, struct table *table, const void *key, size_t size, void *value);

void *table_get_name(const struct table *table, const char *name);
void table_put_name(struct arena *arena, struct table *table, const char *name, void *value);

#endif
