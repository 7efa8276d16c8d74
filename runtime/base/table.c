#include "table.h"

#include <stdlib.h>

void csm_table_init(struct table *table, struct link **only)
{
    *only = NULL;
    *table = (struct table){.buckets = only};
}

void csm_table_resize(struct table *table, size_t buckets, table_hash_fn *hash_of)
{
    struct table resized = {calloc(buckets, sizeof *resized.buckets), buckets - 1, table->count};
    if (!resized.buckets)
        return;
    for (size_t i = 0; i <= table->mask; i++) {
        for (struct link *link = table->buckets[i], *next; link; link = next) {
            next = link->next;
            struct link **chain = csm_table_chain(&resized, hash_of(link));
            link->next = *chain;
            *chain = link;
        }
    }
    if (table->mask)
        free(table->buckets);
    *table = resized;
}
