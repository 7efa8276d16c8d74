/* A record says that it has a holder before the holder exists, and the record's retirement then
 * takes the lock. So no holder outlives its record. */
#include "holders.h"

#include "registry.h"

#include <stdlib.h>

struct part {
    struct link by_handle;
    struct member of_holder;
    uint64_t handle;
    struct holder *whole;
};

static struct {
    csm_lock lock;
    struct table by_ref, parts;
    struct link *only_buckets[2];
} holders;

void csm_holders_start(void)
{
    csm_lock_init(&holders.lock);
    csm_table_init(&holders.by_ref, &holders.only_buckets[0]);
    csm_table_init(&holders.parts, &holders.only_buckets[1]);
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

static void add_part(uint64_t handle, struct holder *whole)
{
    struct part *part = find_part(handle);
    if (!part && (part = calloc(1, sizeof *part))) {
        part->handle = handle;
        csm_table_insert(&holders.parts, &part->by_handle, csm_hash(handle), hash_of_part);
    }
    if (part)
        give_part(part, whole);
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
    record->has_holder |= listed;
    csm_record_unlock(record);
    if (!listed || !(holder = calloc(1, sizeof *holder)))
        return NULL;

    holder->ref = ref;
    csm_table_insert(&holders.by_ref, &holder->by_ref, csm_hash(ref), hash_of_holder);
    /* So it is still found during the call that moves it into another, when it is not listed. */
    if (handle >= SMALLEST_ADDRESS)
        add_part(handle, holder);
    return holder;
}

struct holder *csm_holder_take(cushim_ref ref)
{
    struct holder *holder = csm_holder_find(ref);
    if (!holder)
        return NULL;
    csm_table_remove(&holders.by_ref, &holder->by_ref, csm_hash(ref), hash_of_holder);
    for (struct member *each = holder->parts, *next; each; each = next) {
        struct part *part = CSM_CONTAINER(each, struct part, of_holder);
        next = each->next;
        csm_table_remove(&holders.parts, &part->by_handle, csm_hash(part->handle), hash_of_part);
        free(part);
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

void csm_part_add(uint64_t part, cushim_ref whole)
{
    struct holder *holder = part && whole ? csm_holder_get(whole) : NULL;
    if (holder)
        add_part(part, holder);
}
