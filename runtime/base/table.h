/* An intrusive hash table, guarded by its user. Inserting never fails: if the table cannot grow,
 * its chains get longer. */
#ifndef CUSHIM_TABLE_H
#define CUSHIM_TABLE_H

#include "platform.h"

#include <string.h>

CSM_PRIVATE_BEGIN

struct link {
    struct link *next;
};

struct table {
    struct link **buckets;
    uint32_t mask, count;
};

typedef uint64_t table_hash_fn(const struct link *link);

enum { TABLE_SMALLEST = 16 };

/* The top bits are left for choosing among tables. */
static inline uint64_t csm_hash(uint64_t key)
{
    key *= UINT64_C(0x9e3779b97f4a7c15);
    return (key ^ key >> 32) * UINT64_C(0xd6e8feb86659fd93);
}

static inline uint64_t csm_hash_text(const char *text)
{
    uint64_t hash = 0;
    while (*text)
        hash = csm_hash(hash + (unsigned char)*text++);
    return hash;
}

static inline bool csm_same_text(const char *a, const char *b)
{
    return a == b || strcmp(a, b) == 0;
}

/* `only` is the single bucket of a table that has not grown yet. */
void csm_table_init(struct table *table, struct link **only);
CSM_COLD void csm_table_resize(struct table *table, size_t buckets, table_hash_fn *hash_of);

static inline struct link **csm_table_chain(const struct table *table, uint64_t hash)
{
    return &table->buckets[(hash >> 24) & table->mask];
}

static inline void csm_table_insert(struct table *table, struct link *link, uint64_t hash,
                                    table_hash_fn *hash_of)
{
    struct link **chain = csm_table_chain(table, hash);
    link->next = *chain;
    *chain = link;
    size_t buckets = (size_t)table->mask + 1;
    if (++table->count > buckets + buckets / 2)
        csm_table_resize(table, buckets == 1 ? TABLE_SMALLEST : 2 * buckets, hash_of);
}

static inline void csm_table_remove(struct table *table, struct link *link, uint64_t hash,
                                    table_hash_fn *hash_of)
{
    struct link **place = csm_table_chain(table, hash);
    while (*place != link)
        place = &(*place)->next;
    *place = link->next;
    size_t buckets = (size_t)table->mask + 1;
    if (--table->count < buckets / 8 && buckets > TABLE_SMALLEST)
        csm_table_resize(table, buckets / 2, hash_of);
}

CSM_PRIVATE_END

#endif
