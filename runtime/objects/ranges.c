/* A range that holds an address starts in that address's cell or one of the LEVEL_SPAN before it.
 * Ranges of one level are wider than its cells, so few share a cell. The index reads only a
 * record's immutable fields, and the registry has the last word on whether it is live. */
#include "ranges.h"

struct range_shard {
    _Alignas(CSM_CACHE_LINE) csm_spinlock lock; /* guards the rest */
    struct table table;
    struct link *only_bucket;
};

static struct range_shard range_shards[OBJECT_SHARDS];

/* A bit for each level that has ever been used. Set before the first insertion there. */
static _Atomic uint32_t levels_used;

void csm_ranges_start(void)
{
    for (struct range_shard *shard = range_shards; shard < range_shards + OBJECT_SHARDS; shard++) {
        shard->lock = false;
        csm_table_init(&shard->table, &shard->only_bucket);
    }
}

static unsigned level_of(uint64_t size)
{
    unsigned bits = csm_bit_width(size - 1);
    return (bits - CELL_BITS - 1) / LEVEL_BITS;
}

static uint64_t hash_of_cell(uint64_t cell, unsigned level)
{
    return csm_hash(cell ^ (uint64_t)level << 56);
}

static struct cushim_record *record_of(const struct link *link)
{
    return CSM_CONTAINER(link, struct cushim_record, by_range);
}

static uint64_t hash_of_range(const struct link *link)
{
    const struct cushim_record *record = record_of(link);
    unsigned level = level_of(record->size);
    return hash_of_cell(csm_cell_of(record->value, level), level);
}

static struct range_shard *lock_range_shard(uint64_t hash)
{
    struct range_shard *shard = &range_shards[hash >> (64 - OBJECT_SHARD_BITS)];
    csm_spin_lock(&shard->lock);
    return shard;
}

void csm_ranges_add_large(struct cushim_record *record)
{
    uint32_t level_bit = UINT32_C(1) << level_of(record->size);
    if (!(levels_used & level_bit))
        levels_used |= level_bit;
    uint64_t hash = hash_of_range(&record->by_range);
    struct range_shard *shard = lock_range_shard(hash);
    csm_table_insert(&shard->table, &record->by_range, hash, hash_of_range);
    csm_spin_unlock(&shard->lock);
}

void csm_ranges_remove_large(struct cushim_record *record)
{
    uint64_t hash = hash_of_range(&record->by_range);
    struct range_shard *shard = lock_range_shard(hash);
    csm_table_remove(&shard->table, &record->by_range, hash, hash_of_range);
    csm_spin_unlock(&shard->lock);
}

uint32_t csm_range_levels(void)
{
    return levels_used;
}

size_t csm_ranges_in_cell(const char *space, uint64_t cell, unsigned level, uint64_t address,
                          cushim_ref refs[RANGE_CANDIDATES])
{
    size_t count = 0;
    uint64_t hash = hash_of_cell(cell, level);
    struct range_shard *shard = lock_range_shard(hash);
    for (struct link *link = *csm_table_chain(&shard->table, hash);
         link && count < RANGE_CANDIDATES; link = link->next)
        if (csm_record_holds(record_of(link), space, address))
            refs[count++] = csm_ref_of(POOL_OBJECTS, &record_of(link)->slot);
    csm_spin_unlock(&shard->lock);
    return count;
}
