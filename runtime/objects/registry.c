/* Invariants, each kept under the lock of the shard concerned:
 * - A listed record is in its shard's table, in its totals and, if its context lives, in that
 *   context's list for this shard.
 * - Only counts of counted kinds share a key. counts.c files those, in the range index too.
 * - Any other large range enters the range index before it is listed, and leaves it after it is
 * unlisted but before it is restored or retired. */
#include "registry.h"

#include "../base/process.h"
#include "../closures/closures.h"
#include "counts.h"
#include "shortcuts.h"

struct shard {
    _Alignas(CSM_CACHE_LINE) csm_spinlock lock; /* guards the rest */
    struct table table;
    uint64_t bytes;
    uint32_t allocations, inert;
    struct link *only_bucket;
};

static struct shard shards[OBJECT_SHARDS];

atomic_bool csm_has_per_context_objects;

void csm_registry_start(void)
{
    for (struct shard *shard = shards; shard < shards + OBJECT_SHARDS; shard++) {
        *shard = (struct shard){0};
        csm_table_init(&shard->table, &shard->only_bucket);
    }
    csm_ranges_start();
}

static struct shard *shard_of(uint64_t hash)
{
    return &shards[hash >> (64 - OBJECT_SHARD_BITS)];
}

static struct shard *lock_shard(uint64_t hash)
{
    struct shard *shard = shard_of(hash);
    csm_spin_lock(&shard->lock);
    return shard;
}

/* Relaxed: it changes only under the lock of the shard that it names or comes to name, and
 * csm_record_lock reads it again under that lock. */
static unsigned shard_number(struct cushim_record *record)
{
    return atomic_load_explicit(&record->shard, memory_order_relaxed);
}

static void set_shard(struct cushim_record *record, const struct shard *shard)
{
    atomic_store_explicit(&record->shard, shard ? shard - shards + 1 : 0, memory_order_relaxed);
}

static bool is_count(const struct cushim_record *record)
{
    return record->kind->counted && !record->inert;
}

/* One with this ownership, or else any. */
static struct cushim_record *best_match(struct shard *shard, uint64_t hash, const struct key *key,
                                        enum ownership wanted)
{
    struct cushim_record *first = csm_first_with_key(&shard->table, hash, key);
    return first && first->kind->counted ? csm_counts_pick(&shard->table, first, wanted) : first;
}

static void tally(struct shard *shard, const struct cushim_record *record, int sign)
{
    if (record->inert) {
        shard->inert += sign;
    } else if (record->kind->role == CUSHIM_ROLE_MEMORY) {
        shard->allocations += sign;
        shard->bytes += sign * record->size;
    }
}

static void unlist(struct shard *shard, uint64_t hash, struct cushim_record *record)
{
    if (is_count(record))
        csm_counts_remove(&shard->table, record);
    else
        csm_table_remove(&shard->table, &record->by_value, hash, csm_hash_listed);
    tally(shard, record, -1);
    csm_list_remove(&record->sibling);
    record->listed = false;
    record->taken = true;
    record->had_context = record->context != NULL;
    record->context_id = record->context ? record->context->id : 0;
    if (record->ownership == UNOWNED) {
        /* No ref to it is out, so its detacher can finish it without the lock. */
        record->context = NULL;
        set_shard(record, NULL);
    }
}

void csm_record_unlist(struct cushim_record *record)
{
    uint64_t hash = csm_hash_first(record);
    unlist(shard_of(hash), hash, record);
}

void csm_record_left(struct cushim_record *record)
{
    if (!is_count(record))
        csm_ranges_remove(record);
}

bool csm_record_merge_count(struct cushim_record *record)
{
    const struct key key = csm_key_of(record);
    uint64_t hash = csm_hash_key(&key);
    return is_count(record) &&
           csm_counts_merge(csm_first_with_key(&shard_of(hash)->table, hash, &key), record);
}

void csm_record_set_unowned(struct cushim_record *record)
{
    record->ownership = UNOWNED;
    if (!is_count(record))
        return;
    struct table *table = &shard_of(csm_hash_first(record))->table;
    if (record->follows) {
        csm_counts_remove(table, record);
        csm_counts_add(table, record);
    }
}

/* Memory of another context, or of another known size, has only been given the same address. */
static bool are_counts_of_one(const struct cushim_record *a, const struct cushim_record *b)
{
    bool differ = a->context != b->context || (a->size && b->size && a->size != b->size);
    return a->kind->counted && b->kind->counted && !(a->kind->role == CUSHIM_ROLE_MEMORY && differ);
}

/* With the shard locked. Returns false if the record has no place there after all. */
static bool make_room(struct shard *shard, uint64_t hash, struct cushim_record *record, bool is_new,
                      struct cushim_record **dead)
{
    const struct key key = csm_key_of(record);
    for (struct cushim_record *old; (old = csm_first_with_key(&shard->table, hash, &key));) {
        if (are_counts_of_one(old, record))
            return record->ownership != UNOWNED || !csm_counts_merge(old, record);
        if (!is_new)
            return false;
        unlist(shard, hash, old);
        csm_chain(dead, old);
    }
    return true;
}

static void list_record(struct shard *shard, uint64_t hash, struct cushim_record *record)
{
    if (record->ownership != UNOWNED && !record->inert)
        csm_shortcuts_add(record);
    record->follows = false;
    if (is_count(record))
        csm_counts_add(&shard->table, record);
    else
        csm_table_insert(&shard->table, &record->by_value, hash, csm_hash_listed);
    tally(shard, record, +1);
}

/* With the shard locked: whether a new record would displace an unbeaten one of another context. */
static bool meets_rival(struct shard *shard, uint64_t hash, const struct cushim_record *record,
                        struct contest *contest)
{
    if (!record->context || record->kind->fate != CUSHIM_CONTEXT_DIES)
        return false;
    const struct key key = csm_key_of(record);
    struct cushim_record *old = csm_first_with_key(&shard->table, hash, &key);
    if (!old || old->context == record->context || are_counts_of_one(old, record) ||
        csm_ref_of(POOL_OBJECTS, &old->slot) == contest->beaten)
        return false;
    contest->rival = csm_ref_of(POOL_OBJECTS, &old->slot);
    contest->context = csm_context_get(csm_fatal_context(old));
    return true;
}

/* `contest` is NULL unless the record is new. */
CSM_APART static struct cushim_record *insert(struct cushim_record *record, struct contest *contest,
                                              bool context_died)
{
    uint64_t hash = csm_hash_first(record);
    struct cushim_record *dead = NULL;
    if (!is_count(record))
        csm_ranges_add(record);

    struct shard *shard = lock_shard(hash);
    if (contest && !context_died && meets_rival(shard, hash, record, contest)) {
        csm_spin_unlock(&shard->lock);
        csm_record_left(record);
        return NULL;
    }
    struct context *context = record->context;
    context_died |= context && context->dead;
    bool lives = !(context_died && record->kind->fate == CUSHIM_CONTEXT_DIES) &&
                 (record->inert || make_room(shard, hash, record, contest != NULL, &dead));
    record->listed = lives;
    record->taken = !lives;
    record->sibling.place = NULL;
    if (lives && context && !context_died)
        csm_list_add(&context->objects[shard - shards], &record->sibling);
    else if (record->ownership == UNOWNED)
        record->context = NULL;
    if (lives)
        list_record(shard, hash, record);
    else
        csm_chain(&dead, record);
    set_shard(record, lives || record->ownership != UNOWNED ? shard : NULL);
    bool due = lives && csm_record_falls_due(record);
    csm_spin_unlock(&shard->lock);

    if (due)
        csm_put_off(&record->task);
    return dead;
}

struct cushim_record *csm_registry_add(struct cushim_record *record, struct contest *contest)
{
    return insert(record, contest, contest->lost);
}

/* With the shard locked: any record of this value, whatever its space. */
static struct cushim_record *first_at(const struct shard *shard, uint64_t hash, uint64_t value)
{
    struct cushim_record *record = csm_record_of(*csm_table_chain(&shard->table, hash));
    while (record && record->value != value)
        record = csm_record_of(record->by_value.next);
    return record;
}

bool csm_registry_add_allocation(struct cushim_record *record)
{
    uint64_t hash = csm_hash_address(record->value);
    struct context *context = record->context;
    csm_ranges_add(record);
    struct shard *shard = lock_shard(hash);
    if ((context && context->dead) || first_at(shard, hash, record->value)) {
        csm_spin_unlock(&shard->lock);
        csm_ranges_remove(record);
        return false;
    }
    if (record->ownership != UNOWNED)
        csm_shortcuts_add(record);
    record->listed = true;
    record->taken = record->follows = false;
    record->sibling.place = NULL;
    if (context)
        csm_list_add(&context->objects[shard - shards], &record->sibling);
    shard->allocations++;
    shard->bytes += record->size;
    csm_table_insert(&shard->table, &record->by_value, hash, csm_hash_listed);
    set_shard(record, shard);
    csm_spin_unlock(&shard->lock);
    return true;
}

struct cushim_record *csm_registry_take_allocation(const cushim_kind *kind, uint64_t address)
{
    uint64_t hash = csm_hash_address(address);
    struct shard *shard = lock_shard(hash);
    struct cushim_record *record = first_at(shard, hash, address);
    if (record && (record->inert || record->kind->counted || record->counts != 1 ||
                   !csm_same_text(record->kind->space, kind->space)))
        record = NULL;
    if (record)
        unlist(shard, hash, record);
    csm_spin_unlock(&shard->lock);
    if (record) {
        record->by_value.next = NULL;
        csm_ranges_remove(record);
    }
    return record;
}

struct cushim_record *csm_registry_put_back(struct cushim_record *record)
{
    bool context_died = false;
    if (record->ownership == UNOWNED && record->had_context) {
        record->context = csm_context_with_id(record->context_id);
        context_died = !record->context;
    }
    return insert(record, NULL, context_died);
}

static bool has_died(const struct cushim_record *record)
{
    return record->kind->fate == CUSHIM_CONTEXT_DIES && record->context && record->context->dead;
}

struct cushim_record *csm_registry_fill(cushim_ref ref, uint64_t value)
{
    struct cushim_record *record = csm_record_lock(ref), *dead = NULL;
    if (!record)
        return NULL;
    uint64_t hash = csm_hash_key(&(struct key){record->kind, value, 0});
    struct shard *from = &shards[shard_number(record) - 1], *to = shard_of(hash);
    if (to != from)
        csm_spin_lock(&to->lock);
    /* A sweep may have passed the new shard, but then the context is marked. */
    if (record->listed && !has_died(record)) {
        csm_table_remove(&from->table, &record->by_value, csm_hash_first(record), csm_hash_listed);
        tally(from, record, -1);
        csm_list_remove(&record->sibling);
        record->value = value;
        record->inert = false;
        make_room(to, hash, record, true, &dead);
        list_record(to, hash, record);
        set_shard(record, to);
        if (record->context && !record->context->dead)
            csm_list_add(&record->context->objects[to - shards], &record->sibling);
    }
    if (to != from)
        csm_spin_unlock(&to->lock);
    csm_spin_unlock(&from->lock);
    return dead;
}

void csm_record_set_context(struct cushim_record *record, struct context *context)
{
    csm_list_remove(&record->sibling);
    record->context = context;
    csm_list_add(&context->objects[shard_number(record) - 1], &record->sibling);
}

struct cushim_record *csm_registry_take_ref(cushim_ref ref)
{
    struct cushim_record *record = csm_record_lock(ref), *chain = NULL;
    if (!record)
        return NULL;
    struct shard *shard = &shards[shard_number(record) - 1];
    if (record->listed) {
        csm_record_unlist(record);
        csm_chain(&chain, record);
    }
    csm_spin_unlock(&shard->lock);
    return chain;
}

CSM_APART uint64_t csm_registry_take(const cushim_kind *kind, uint64_t value, uint64_t context_id,
                                     uint64_t counts, struct cushim_record **chain)
{
    const struct key key = {kind, value, context_id};
    uint64_t hash = csm_hash_key(&key), partial = 0;
    struct cushim_record *earlier = *chain;

    struct shard *shard = lock_shard(hash);
    for (struct cushim_record *record;
         counts && (record = best_match(shard, hash, &key, UNOWNED));) {
        if (record->counts > counts) {
            partial = record->ownership == UNOWNED ? counts : 0;
            record->counts -= partial;
            break;
        }
        counts -= record->counts;
        unlist(shard, hash, record);
        csm_chain(chain, record);
    }
    csm_spin_unlock(&shard->lock);

    for (struct cushim_record *each = *chain; each != earlier;
         each = csm_record_of(each->by_value.next))
        csm_record_left(each);
    return partial;
}

void csm_registry_return_counts(const cushim_kind *kind, uint64_t value, uint64_t counts)
{
    const struct key key = {kind, value, 0};
    uint64_t hash = csm_hash_key(&key);
    struct shard *shard = lock_shard(hash);
    struct cushim_record *record = best_match(shard, hash, &key, UNOWNED);
    if (record && record->ownership == UNOWNED)
        record->counts += counts;
    csm_spin_unlock(&shard->lock);
}

bool csm_registry_detach(struct cushim_record *record)
{
    struct shard *shard = &shards[shard_number(record) - 1];
    csm_spin_lock(&shard->lock);
    bool listed = record->listed;
    if (listed) {
        csm_record_unlist(record);
        set_shard(record, NULL); /* nothing has a use for its ref any more */
    }
    csm_spin_unlock(&shard->lock);
    if (listed)
        csm_record_left(record);
    return listed;
}

struct cushim_record *csm_registry_sweep(struct context *context, size_t shard)
{
    struct cushim_record *dead = NULL;
    csm_spin_lock(&shards[shard].lock);
    while (context->objects[shard]) {
        struct cushim_record *record =
            CSM_CONTAINER(context->objects[shard], struct cushim_record, sibling);
        if (record->kind->fate == CUSHIM_CONTEXT_DIES) {
            csm_record_unlist(record);
            csm_chain(&dead, record);
            continue;
        }
        csm_list_remove(&record->sibling);
        if (record->ownership == UNOWNED)
            record->context = NULL;
    }
    csm_spin_unlock(&shards[shard].lock);
    return dead;
}

struct cushim_record *csm_registry_take_children(struct context *context,
                                                 bool (*test)(const struct cushim_record *))
{
    struct cushim_record *chain = NULL;
    for (size_t shard = 0; shard < OBJECT_SHARDS; shard++) {
        csm_spin_lock(&shards[shard].lock);
        for (struct member *each = context->objects[shard], *next; each; each = next) {
            next = each->next;
            struct cushim_record *record = CSM_CONTAINER(each, struct cushim_record, sibling);
            if (test(record)) {
                csm_record_unlist(record);
                csm_chain(&chain, record);
            }
        }
        csm_spin_unlock(&shards[shard].lock);
    }
    return chain;
}

struct cushim_record *csm_record_lock(cushim_ref ref)
{
    struct cushim_record *record = (struct cushim_record *)csm_slot_find(POOL_OBJECTS, ref);
    /* A late result moves its record to another shard. */
    for (unsigned number; record && (number = shard_number(record));) {
        csm_spin_lock(&shards[number - 1].lock);
        bool moved = shard_number(record) != number;
        if (!moved && csm_ref_of(POOL_OBJECTS, &record->slot) == ref)
            return record;
        csm_spin_unlock(&shards[number - 1].lock);
        if (!moved)
            break;
    }
    return NULL;
}

void csm_record_lock_claimed(struct cushim_record *record)
{
    csm_spin_lock(&shards[shard_number(record) - 1].lock);
}

void csm_record_unlock(struct cushim_record *record)
{
    csm_spin_unlock(&shards[shard_number(record) - 1].lock);
}

bool csm_record_unlock_last(struct cushim_record *record)
{
    struct shard *shard = &shards[shard_number(record) - 1];
    bool last = !record->listed && !record->taken && !record->due;
    if (last)
        set_shard(record, NULL);
    csm_spin_unlock(&shard->lock);
    return last;
}

void csm_record_view(struct cushim_record *record, struct view *view)
{
    const struct context *context = record->context;
    bool lives = context && !context->dead;
    *view = (struct view){
        .ref = csm_ref_of(POOL_OBJECTS, &record->slot),
        .ownership = record->ownership,
        .kind = record->kind,
        .value = record->value,
        .size = record->size,
        .driver = lives ? context->driver : NULL,
        .context_handle = lives ? context->handle : 0,
        .context_id = lives ? context->id : 0,
        .creator = record->creator,
        .creator_thread = record->creator_thread,
    };
    if (record->kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT)
        view->context_handle = record->context_handle;
}

bool csm_registry_has(const cushim_kind *kind, uint64_t value)
{
    const struct key key = {kind, value, 0};
    uint64_t hash = csm_hash_key(&key);
    struct shard *shard = lock_shard(hash);
    bool has = csm_first_with_key(&shard->table, hash, &key) != NULL;
    csm_spin_unlock(&shard->lock);
    return has;
}

bool csm_registry_look_up(const cushim_kind *kind, uint64_t value, struct view *view)
{
    const struct key key = {kind, value, 0};
    uint64_t hash = csm_hash_key(&key);
    struct shard *shard = lock_shard(hash);
    struct cushim_record *record = best_match(shard, hash, &key, OWNED);
    if (record)
        csm_record_view(record, view);
    csm_spin_unlock(&shard->lock);
    return record != NULL;
}

static bool is_handle(const struct cushim_record *record, uint64_t value, uint64_t context_id)
{
    const cushim_kind *kind = record->kind;
    return record->value == value && kind->role == CUSHIM_ROLE_HANDLE && !record->inert &&
           !record->follows &&
           (kind->per_context ? csm_key_of(record).context_id : 0) == context_id;
}

bool csm_registry_find_handle(uint64_t value, uint64_t context_id, struct view *view)
{
    if (!value)
        return false;
    uint64_t hash = context_id ? csm_hash_aside(csm_hash(value), context_id) : csm_hash(value);
    struct shard *shard = lock_shard(hash);
    struct cushim_record *record = csm_record_of(*csm_table_chain(&shard->table, hash));
    while (record && !is_handle(record, value, context_id))
        record = csm_record_of(record->by_value.next);
    if (record && record->kind->counted)
        record = csm_counts_pick(&shard->table, record, OWNED);
    if (record)
        csm_record_view(record, view);
    csm_spin_unlock(&shard->lock);
    return record != NULL;
}

bool csm_record_offer(struct cushim_record *record, record_taker *take, void *state)
{
    return take(record, state) ||
           (is_count(record) &&
            csm_counts_offer(&shards[shard_number(record) - 1].table, record, take, state));
}

bool csm_registry_look_in_cell(const char *space, uint64_t cell, uint64_t address,
                               record_taker *take, void *state)
{
    uint64_t hash = csm_hash(cell);
    struct shard *shard = lock_shard(hash);
    struct cushim_record *record = csm_record_of(*csm_table_chain(&shard->table, hash));
    while (record && (record->inert || !csm_record_holds(record, space, address) ||
                      !csm_record_offer(record, take, state)))
        record = csm_record_of(record->by_value.next);
    csm_spin_unlock(&shard->lock);
    return record != NULL;
}

void csm_registry_visit(void (*visit)(struct cushim_record *, void *), void *state)
{
    for (struct shard *shard = shards; shard < shards + OBJECT_SHARDS; shard++) {
        csm_spin_lock(&shard->lock);
        for (size_t i = 0; i <= shard->table.mask; i++)
            for (const struct link *link = shard->table.buckets[i]; link; link = link->next)
                visit(csm_record_of(link), state);
        csm_spin_unlock(&shard->lock);
    }
}

void cushim_count(cushim_counts *counts)
{
    if (!counts)
        return;
    csm_set_up();
    *counts = (cushim_counts){0};
    for (struct shard *shard = shards; shard < shards + OBJECT_SHARDS; shard++) {
        csm_spin_lock(&shard->lock);
        counts->objects += shard->table.count - shard->inert;
        counts->allocations += shard->allocations;
        counts->bytes += shard->bytes;
        csm_spin_unlock(&shard->lock);
    }
    csm_closures_count(counts);
}
