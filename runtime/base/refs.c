#include "refs.h"

#include "process.h"

#include <stdlib.h>
#include <string.h>

enum {
    CHUNK_SLOTS = 1024,
    CHUNK_LIMIT = (1 << STAMP_SHIFT) / CHUNK_SLOTS,
    BATCH = SLOT_CACHE_SIZE / 2
};

#define LAST_GENERATION ((UINT32_C(1) << (TAG_SHIFT - GENERATION_SHIFT)) - 1)
#define INDEX_BITS ((UINT64_C(1) << STAMP_SHIFT) - 1)
#define STAMP_BITS ((UINT64_C(1) << GENERATION_SHIFT) - 1 - INDEX_BITS)
#define NO_SLOT UINT32_MAX

struct pool {
    uint32_t first;       /* lower indexes are a parent process's; written only in a new child */
    _Atomic uint32_t end; /* written under the lock, after the chunks that it covers */
    _Alignas(CSM_CACHE_LINE) csm_lock lock;
    uint32_t free; /* guarded by the lock */
    _Alignas(CSM_CACHE_LINE) char *chunks[CHUNK_LIMIT];
};

static struct pool pools[POOL_COUNT];

uint64_t csm_ref_stamp;

/* Its lowest bit is set, as it is in no ref of release 0.1, which had no stamp. */
void csm_refs_set_stamp(unsigned copy)
{
    csm_ref_stamp = ((uint64_t)copy << 1 | 1) << STAMP_SHIFT & STAMP_BITS;
}

void csm_refs_start(void)
{
    for (struct pool *pool = pools; pool < pools + POOL_COUNT; pool++) {
        csm_lock_init(&pool->lock);
        pool->first = pool->end;
        pool->free = NO_SLOT;
    }
}

static struct slot *slot_at(enum pool_id pool, uint32_t index)
{
    char *chunk = pools[pool].chunks[index / CHUNK_SLOTS];
    return (struct slot *)(void *)(chunk + (size_t)(index % CHUNK_SLOTS) * SLOT_SIZE);
}

struct slot *csm_slot_find(enum pool_id pool, cushim_ref ref)
{
    csm_notice_fork();
    uint32_t index = ref & INDEX_BITS;
    if (!csm_ref_in(pool, ref) || index >= pools[pool].end || index < pools[pool].first ||
        (ref & STAMP_BITS) != csm_ref_stamp)
        return NULL;
    return slot_at(pool, index);
}

/* The index of a slot that has never been used, or NO_SLOT. */
static uint32_t grow(struct pool *pool)
{
    uint32_t index = pool->end;
    if (index % CHUNK_SLOTS == 0) {
        size_t size = (size_t)CHUNK_SLOTS * SLOT_SIZE;
        char *chunk = index / CHUNK_SLOTS < CHUNK_LIMIT ? csm_aligned_alloc(SLOT_SIZE, size) : NULL;
        if (!chunk)
            return NO_SLOT;
        pool->chunks[index / CHUNK_SLOTS] = memset(chunk, 0, size);
    }
    pool->end = index + 1;
    return index;
}

CSM_COLD static void refill(struct slot_cache *cache, enum pool_id id)
{
    struct pool *pool = &pools[id];
    csm_acquire(&pool->lock);
    while (cache->count < BATCH) {
        bool reused = pool->free != NO_SLOT;
        uint32_t index = reused ? pool->free : grow(pool);
        if (index == NO_SLOT)
            break;
        struct slot *slot = slot_at(id, index);
        if (reused)
            pool->free = slot->index;
        atomic_store_explicit(&slot->index, index, memory_order_relaxed); /* see csm_ref_of */
        cache->slots[cache->count++] = slot;
    }
    csm_unlock(&pool->lock);
}

CSM_COLD static void drain(struct slot_cache *cache, enum pool_id id, unsigned keep)
{
    struct pool *pool = &pools[id];
    csm_acquire(&pool->lock);
    while (cache->count > keep) {
        struct slot *slot = cache->slots[--cache->count];
        uint32_t index = slot->index;
        atomic_store_explicit(&slot->index, pool->free, memory_order_relaxed); /* under the lock */
        pool->free = index;
    }
    csm_unlock(&pool->lock);
}

void csm_refs_return_caches(struct slot_cache caches[POOL_COUNT])
{
    for (int pool = 0; pool < POOL_COUNT; pool++)
        drain(&caches[pool], pool, 0);
}

struct slot *csm_slot_take(struct slot_cache caches[POOL_COUNT], enum pool_id pool)
{
    struct slot_cache *cache = &caches[pool];
    if (cache->count == 0)
        refill(cache, pool);
    /* A closure's slot was last written by the driver's thread. */
    if (pool == POOL_CLOSURES && cache->count > 1) {
        csm_prefetch_to_write(cache->slots[cache->count - 2]);
        csm_prefetch_to_write((char *)cache->slots[cache->count - 2] + CSM_CACHE_LINE);
    }
    return cache->count ? cache->slots[--cache->count] : NULL;
}

void csm_slot_free(struct slot_cache caches[POOL_COUNT], enum pool_id pool, struct slot *slot)
{
    /* Relaxed: only the slot's user writes it, and the next user publishes it under a lock. */
    uint32_t generation = atomic_load_explicit(&slot->generation, memory_order_relaxed);
    if (generation == LAST_GENERATION || slot->index < pools[pool].first)
        return;
    atomic_store_explicit(&slot->generation, generation + 1, memory_order_relaxed);

    struct slot_cache *cache = &caches[pool];
    if (cache->count == SLOT_CACHE_SIZE)
        drain(cache, pool, BATCH);
    cache->slots[cache->count++] = slot;
}
