/* A record says that it has a holder before the holder exists, and its object's end then
 * takes the lock. So no holder outlives its record. */
#include "holders.h"

#include "../base/intervals.h"
#include "registry.h"

#include <stdlib.h>

struct part {
    struct link by_handle;
    struct member of_holder;
    uint64_t handle;
    struct interval range; /* its size is 0 unless it is among the ranges */
    struct holder *whole;
};

static struct {
    csm_lock lock;
    struct table by_ref, parts;
    struct link *only_buckets[2];
    struct interval *ranges; /* of the parts that have a size */
} holders;

void csm_holders_start(void)
{
    csm_lock_init(&holders.lock);
    csm_table_init(&holders.by_ref, &holders.only_buckets[0]);
    csm_table_init(&holders.parts, &holders.only_buckets[1]);
    holders.ranges = NULL;
}

void csm_holders_lock(void)
{
    csm_acquire(&holders.lock);
}

void csm_holders_unlock(void)
{
    csm_unlock(&holders.lock);
}

static struct holder *holder_at(const struct link *by_ref)
{
    return by_ref ? CSM_CONTAINER(by_ref, struct holder, by_ref) : NULL;
}

static uint64_t hash_of_holder(const struct link *by_ref)
{
    return csm_hash(holder_at(by_ref)->ref);
}

static struct part *part_at(const struct link *by_handle)
{
    return by_handle ? CSM_CONTAINER(by_handle, struct part, by_handle) : NULL;
}

static uint64_t hash_of_part(const struct link *by_handle)
{
    return csm_hash(part_at(by_handle)->handle);
}

static struct part *find_part(uint64_t handle)
{
    struct part *part = part_at(*csm_table_chain(&holders.parts, csm_hash(handle)));
    while (part && part->handle != handle)
        part = part_at(part->by_handle.next);
    return part;
}

static void give_part(struct part *part, struct holder *whole)
{
    csm_list_remove(&part->of_holder);
    csm_list_add(&whole->parts, &part->of_holder);
    part->whole = whole;
}

static struct part *overlapping_part(uint64_t address, uint64_t size)
{
    struct interval *found = csm_intervals_find(holders.ranges, address, size);
    return found ? CSM_CONTAINER(found, struct part, range) : NULL;
}

static void forget_size(struct part *part)
{
    if (part->range.size)
        csm_intervals_remove(&holders.ranges, &part->range);
    part->range.size = 0;
}

/* Whatever it overlaps has gone unseen. */
static void set_size(struct part *part, uint64_t size)
{
    if (part->range.size == size)
        return;
    forget_size(part);
    if (!size)
        return;
    for (struct part *stale; (stale = overlapping_part(part->handle, size));)
        forget_size(stale);
    part->range = (struct interval){.base = part->handle, .size = size};
    csm_intervals_add(&holders.ranges, &part->range);
}

static void add_part(uint64_t handle, uint64_t size, struct holder *whole)
{
    struct part *part = find_part(handle);
    if (!part && (part = calloc(1, sizeof *part))) {
        part->handle = handle;
        csm_table_insert(&holders.parts, &part->by_handle, csm_hash(handle), hash_of_part);
    }
    if (!part)
        return;
    give_part(part, whole);
    set_size(part, size);
}

static void delete_part(struct part *part)
{
    csm_list_remove(&part->of_holder);
    csm_table_remove(&holders.parts, &part->by_handle, csm_hash(part->handle), hash_of_part);
    forget_size(part);
    free(part);
}

void csm_part_forget(uint64_t handle)
{
    struct part *part = find_part(handle);
    if (part)
        delete_part(part);
}

struct holder *csm_holder_find(cushim_ref ref)
{
    struct holder *holder = holder_at(*csm_table_chain(&holders.by_ref, csm_hash(ref)));
    while (holder && holder->ref != ref)
        holder = holder_at(holder->by_ref.next);
    return holder;
}

struct holder *csm_holder_get(cushim_ref ref)
{
    struct holder *holder = csm_holder_find(ref);
    struct cushim_record *record = holder ? NULL : csm_record_lock(ref);
    if (!record)
        return holder;
    bool listed = record->listed;
    uint64_t handle =
        record->kind->role == CUSHIM_ROLE_HANDLE && !record->inert ? record->value : 0;
    cushim_ref own_data =
        record->kind->role == CUSHIM_ROLE_HANDLE && record->inert ? record->closure : 0;
    if (listed)
        record->has_holder = true;
    csm_record_unlock(record);
    if (!listed || !(holder = calloc(1, sizeof *holder)))
        return NULL;

    holder->ref = ref;
    holder->handle = handle >= SMALLEST_ADDRESS ? handle : 0;
    holder->own_data = own_data;
    csm_table_insert(&holders.by_ref, &holder->by_ref, csm_hash(ref), hash_of_holder);
    /* So it is still found during the call that moves it into another, when it is not listed. */
    if (holder->handle)
        add_part(handle, 0, holder);
    return holder;
}

struct holder *csm_holder_take(cushim_ref ref)
{
    struct holder *holder = csm_holder_find(ref);
    if (!holder)
        return NULL;
    csm_table_remove(&holders.by_ref, &holder->by_ref, csm_hash(ref), hash_of_holder);
    for (struct member *each = holder->parts, *next; each; each = next) {
        next = each->next;
        delete_part(CSM_CONTAINER(each, struct part, of_holder));
    }
    return holder;
}

cushim_ref csm_whole_of(uint64_t handle)
{
    struct view view;
    if (csm_registry_find_handle(handle, 0, &view))
        return view.ref;
    const struct part *part = find_part(handle);
    return part ? part->whole->ref : 0;
}

cushim_ref csm_whole_around(uint64_t address)
{
    const struct part *part = overlapping_part(address, 1);
    return part ? part->whole->ref : 0;
}

void csm_part_add(uint64_t part, uint64_t size, cushim_ref whole)
{
    struct holder *holder = part && whole ? csm_holder_get(whole) : NULL;
    if (!holder)
        return;
    /* An object that is moved into another brings its parts along. */
    const struct part *known = find_part(part);
    struct holder *moved = known && known->whole->handle == part ? known->whole : holder;
    while (moved != holder && moved->parts)
        give_part(CSM_CONTAINER(moved->parts, struct part, of_holder), holder);
    add_part(part, size, holder);
}
