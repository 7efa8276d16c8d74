/* Where a record is filed in its shard of the registry, and which records have one key. */
#ifndef CUSHIM_KEYS_H
#define CUSHIM_KEYS_H

#include "ranges.h"

CSM_PRIVATE_BEGIN

struct key {
    const cushim_kind *kind;
    uint64_t value, context_id; /* the id matters only for a per-context kind */
};

static inline struct key csm_key_of(const struct cushim_record *record)
{
    return (struct key){record->kind, record->value, record->context ? record->context->id : 0};
}

static inline bool csm_has_key(const struct cushim_record *record, const struct key *key)
{
    return record->value == key->value && !record->inert &&
           csm_same_text(record->kind->space, key->kind->space) &&
           (!key->kind->per_context || csm_key_of(record).context_id == key->context_id);
}

/* Another bucket of the same shard. */
static inline uint64_t csm_hash_aside(uint64_t hash, uint64_t number)
{
    return hash ^ csm_hash(number) >> OBJECT_SHARD_BITS;
}

static inline uint64_t csm_hash_address(uint64_t address)
{
    return csm_hash(address >> CELL_BITS);
}

static inline uint64_t csm_hash_key(const struct key *key)
{
    const cushim_kind *kind = key->kind;
    if (csm_is_ranged(kind))
        return csm_hash_address(key->value);
    /* Every context has the same few values. Only what dies with it keeps its id while listed. */
    if (kind->per_context && kind->fate == CUSHIM_CONTEXT_DIES)
        return csm_hash_aside(csm_hash(key->value), key->context_id);
    return csm_hash(key->value);
}

/* As if it were the first record of its key. */
static inline uint64_t csm_hash_first(const struct cushim_record *record)
{
    /* Inert records are never looked for, and all null results would share one chain. */
    if (record->inert)
        return csm_hash((uintptr_t)record);
    if (csm_is_ranged(record->kind))
        return csm_hash_address(record->value);
    const struct key key = csm_key_of(record);
    return csm_hash_key(&key);
}

static inline uint64_t csm_hash_listed(const struct link *by_value)
{
    const struct cushim_record *record = csm_record_of(by_value);
    uint64_t hash = csm_hash_first(record);
    return record->follows ? csm_hash_aside(hash, record->follower.number) : hash;
}

static inline struct cushim_record *csm_first_with_key(const struct table *table, uint64_t hash,
                                                       const struct key *key)
{
    for (const struct link *link = *csm_table_chain(table, hash); link; link = link->next)
        if (csm_has_key(csm_record_of(link), key) && !csm_record_of(link)->follows)
            return csm_record_of(link);
    return NULL;
}

CSM_PRIVATE_END

#endif
