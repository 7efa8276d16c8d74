/* The latest objects to have been destroyed, in two rings of fixed size: addresses apart, since
 * an interior one takes a scan. A table finds either by value, and has one entry for each key.
 *
 * Nearly every question is about something that lives, so two tallies answer it without the lock:
 * of the graves by their values' hashes, and of those of addresses by the zones that they touch.
 *
 * A context's children are buried late, after the driver has freed them. By then a value may have
 * been handed out again. A create leaves a record, which outranks the grave; a loan and a graph's
 * allocation leave none, so they are remembered here, and keep the grave from being made. */
#include "launches.h"

#include "../base/hooks.h"
#include "../base/thread.h"
#include "../objects/registry.h"

#include <inttypes.h>

enum { DEAD_ADDRESSES = 4096, DEAD_HANDLES = 16384, LOAN_BITS = 12 };
enum { VALUE_TALLY_BITS = 16, ZONE_TALLIES = 8192, ZONE_BITS = 26 };

struct grave {
    struct link link;
    struct dead dead;        /* its kind is NULL if the grave is empty */
    uint64_t graph_launches; /* before the burial */
    bool is_unconfirmed;
};

struct ring {
    struct grave *graves;
    size_t size, used; /* `used` keeps counting */
};

static struct grave address_graves[DEAD_ADDRESSES], handle_graves[DEAD_HANDLES];

static struct {
    csm_lock lock; /* guards the rest, and the graves */
    struct table table;
    struct link *only_bucket;
    struct ring addresses, handles;
    uint32_t lulls;                 /* how often no late burial was found to be due */
    uint32_t loans[1 << LOAN_BITS]; /* by hash: `lulls` plus 1, at the latest while one was */
    bool graph_zones[ZONE_TALLIES]; /* that a graph's allocation has touched */
} yard;

/* Written with the lock held. A forked child keeps its parent's, which only makes it look more. */
static _Atomic uint32_t value_tallies[1 << VALUE_TALLY_BITS], zone_tallies[ZONE_TALLIES];

static _Atomic uint64_t burials;

uint64_t csm_burials(void)
{
    return burials;
}

static _Atomic uint32_t *tally_of_value(uint64_t value)
{
    return &value_tallies[csm_hash(value) >> (64 - VALUE_TALLY_BITS)];
}

/* Zones that lie ZONE_TALLIES apart share their place in a table. */
static size_t nth_zone(uint64_t address, size_t n)
{
    return ((address >> ZONE_BITS) + n) % ZONE_TALLIES;
}

static size_t zone_count(uint64_t address, uint64_t size)
{
    uint64_t further = ((address + size) >> ZONE_BITS) - (address >> ZONE_BITS);
    return further < ZONE_TALLIES ? further + 1 : ZONE_TALLIES;
}

static void tally_grave(const struct dead *dead, int change)
{
    *tally_of_value(dead->value) += change;
    if (!csm_is_ranged(dead->kind))
        return;
    for (size_t n = 0; n < zone_count(dead->value, dead->size); n++)
        zone_tallies[nth_zone(dead->value, n)] += change;
}

bool csm_may_be_dead(uint64_t value, bool interior)
{
    return value && (interior ? zone_tallies[nth_zone(value, 0)] : *tally_of_value(value));
}

void csm_dead_start(void)
{
    csm_lock_init(&yard.lock);
    csm_table_init(&yard.table, &yard.only_bucket);
    yard.addresses = (struct ring){address_graves, DEAD_ADDRESSES, 0};
    yard.handles = (struct ring){handle_graves, DEAD_HANDLES, 0};
}

static struct grave *grave_of(const struct link *link)
{
    return CSM_CONTAINER(link, struct grave, link);
}

static uint64_t hash_of_grave(const struct link *link)
{
    return csm_hash(grave_of(link)->dead.value);
}

static struct ring *ring_for(const cushim_kind *kind)
{
    return csm_is_ranged(kind) ? &yard.addresses : &yard.handles;
}

/* The newest is number 0. NULL past the oldest. */
static struct grave *nth_newest(const struct ring *ring, size_t n)
{
    return n < ring->used && n < ring->size ? &ring->graves[(ring->used - 1 - n) % ring->size]
                                            : NULL;
}

/* A NULL kind finds a stream. */
static struct grave *exact(const cushim_kind *kind, uint64_t value)
{
    for (struct link *link = *csm_table_chain(&yard.table, csm_hash(value)); link;
         link = link->next) {
        const struct dead *dead = &grave_of(link)->dead;
        if (dead->value == value && (kind ? csm_same_text(dead->kind->space, kind->space)
                                          : dead->kind->role == CUSHIM_ROLE_STREAM))
            return grave_of(link);
    }
    return NULL;
}

static void empty(struct grave *grave)
{
    if (!grave || !grave->dead.kind)
        return;
    csm_table_remove(&yard.table, &grave->link, hash_of_grave(&grave->link), hash_of_grave);
    tally_grave(&grave->dead, -1);
    grave->dead.kind = NULL;
}

static bool overlaps(const struct dead *dead, uint64_t address, uint64_t size)
{
    return dead->value - address < size || address - dead->value < dead->size;
}

/* With the lock. */
static bool may_be_a_graphs(const struct dead *dead)
{
    for (size_t n = 0; n < zone_count(dead->value, dead->size); n++)
        if (yard.graph_zones[nth_zone(dead->value, n)])
            return true;
    return false;
}

static uint32_t *loan_of(uint64_t value)
{
    return &yard.loans[csm_hash(value) >> (64 - LOAN_BITS)];
}

static bool is_from_a_graph(const char *creator)
{
    return creator && csm_same_text(creator, CSM_GRAPH_LAUNCH);
}

/* With the lock. A launch frees only a graph's memory, so any other record there was stale. */
static bool may_live_again(const struct dead *dead)
{
    if (csm_same_text(dead->destroyer, CSM_GRAPH_LAUNCH))
        return dead->creator && !is_from_a_graph(dead->creator);
    return csm_same_text(dead->destroyer, CSM_CONTEXT_END) &&
           (*loan_of(dead->value) == yard.lulls + 1 ||
            (dead->kind->role == CUSHIM_ROLE_MEMORY && may_be_a_graphs(dead)));
}

void csm_dead_add(struct dead dead)
{
    /* Other counts of a handle may be held where cushim cannot see them. */
    if (!dead.value || (dead.kind->counted && !csm_is_ranged(dead.kind)))
        return;
    dead.destroyer = csm_sign(dead.destroyer);
    dead.destroyer_thread = csm_this_thread_id();
    dead.launches = csm_latest_launch();
    csm_acquire(&yard.lock);
    yard.lulls += !csm_may_list_the_dead();
    if (may_live_again(&dead)) {
        csm_unlock(&yard.lock);
        return;
    }
    empty(exact(dead.kind, dead.value));
    struct ring *ring = ring_for(dead.kind);
    struct grave *grave = &ring->graves[ring->used % ring->size];
    if (ring->used++ >= ring->size)
        empty(grave);
    grave->dead = dead;
    grave->is_unconfirmed = is_from_a_graph(dead.creator);
    tally_grave(&dead, 1);
    grave->graph_launches = csm_graph_launches();
    csm_table_insert(&yard.table, &grave->link, hash_of_grave(&grave->link), hash_of_grave);
    csm_unlock(&yard.lock);
    if (dead.kind->role == CUSHIM_ROLE_MEMORY)
        burials++;
    if (dead.kind->role == CUSHIM_ROLE_STREAM)
        csm_launches_lose_stream(dead.value);
}

void csm_dead_add_record(const struct cushim_record *record, const char *destroyer,
                         const char *through)
{
    if (record->has_holder) {
        csm_code_edition++;
        burials++;
    }
    if (!record->inert)
        csm_dead_add((struct dead){.kind = record->kind,
                                   .value = record->value,
                                   .size = record->size,
                                   .context_id = record->context_id,
                                   .creator = record->creator,
                                   .creator_thread = record->creator_thread,
                                   .destroyer = destroyer,
                                   .through = through});
}

void csm_dead_confirm(const struct cushim_record *record)
{
    if (!is_from_a_graph(record->creator))
        return;
    csm_acquire(&yard.lock);
    struct grave *grave = exact(record->kind, record->value);
    if (grave)
        grave->is_unconfirmed = false;
    csm_unlock(&yard.lock);
}

void csm_dead_forget(const cushim_kind *kind, uint64_t value, uint64_t size)
{
    if (!size && !csm_may_be_dead(value, false))
        return;
    csm_acquire(&yard.lock);
    empty(exact(kind, value));
    struct grave *grave;
    for (size_t n = 0; size && (grave = nth_newest(ring_for(kind), n)); n++) {
        const struct dead *dead = &grave->dead;
        if (dead->kind && csm_same_text(dead->kind->space, kind->space) &&
            overlaps(dead, value, size))
            empty(grave);
    }
    csm_unlock(&yard.lock);
}

void csm_dead_yield_to_graph(const cushim_kind *kind, uint64_t address, uint64_t size)
{
    csm_acquire(&yard.lock);
    for (size_t n = 0; n < zone_count(address, size); n++)
        yard.graph_zones[nth_zone(address, n)] = true;
    csm_unlock(&yard.lock);
    csm_dead_forget(kind, address, size);
}

void csm_dead_swept(void)
{
    csm_acquire(&yard.lock);
    yard.lulls += !csm_may_list_the_dead();
    csm_unlock(&yard.lock);
}

void cushim_check_loan(const cushim_kind *kind, uint64_t value)
{
    if (csm_may_list_the_dead()) {
        csm_acquire(&yard.lock);
        *loan_of(value) = yard.lulls + 1;
        csm_unlock(&yard.lock);
    }
    csm_dead_forget(kind, value, 0);
}

void cushim_check_hidden_loan(const cushim_kind *kind)
{
    csm_dead_forget(kind, 0, UINT64_MAX);
}

static struct grave *holding(const cushim_kind *kind, uint64_t address)
{
    struct grave *grave;
    for (size_t n = 0; (grave = nth_newest(&yard.addresses, n)); n++) {
        const struct dead *dead = &grave->dead;
        if (dead->kind && (address == dead->value || address - dead->value < dead->size) &&
            (kind ? csm_same_text(dead->kind->family, kind->family)
                  : dead->kind->role == CUSHIM_ROLE_MEMORY))
            break;
    }
    return grave;
}

/* A graph's memory comes back at each launch, with no create for cushim to see. So a launch revives
 * all dead memory that cushim did not see created. */
static bool may_be_revived(const struct grave *grave)
{
    return grave->dead.kind->role == CUSHIM_ROLE_MEMORY && !grave->dead.creator &&
           grave->graph_launches != csm_graph_launches();
}

bool csm_dead_find(const cushim_kind *kind, uint64_t value, bool interior, struct dead *dead)
{
    csm_acquire(&yard.lock);
    const struct grave *grave = interior ? holding(kind, value) : exact(kind, value);
    bool found = grave && !grave->is_unconfirmed && !may_be_revived(grave);
    if (found)
        *dead = grave->dead;
    csm_unlock(&yard.lock);
    return found;
}

void csm_say_dead(struct message *message, const struct dead *dead, uint64_t value)
{
    const cushim_kind *kind = dead->kind;
    if (value != dead->value)
        csm_say(message, "at offset %" PRIu64 " in ", value - dead->value);
    if (kind->role == CUSHIM_ROLE_MEMORY)
        csm_say(message, "freed %s memory 0x%" PRIx64, kind->name, dead->value);
    else
        csm_say(message, "a destroyed %s", kind->name);
    if (dead->size)
        csm_say(message, " (%" PRIu64 " bytes)", dead->size);
    csm_say(message, ", ");
    csm_say_origin(message, dead->creator, dead->creator_thread);
    csm_say(message, " and destroyed by %s", dead->destroyer);
    if (dead->through)
        csm_say(message, " (%s)", dead->through);
    csm_say(message, " on thread %u", dead->destroyer_thread);
}

void csm_say_places_of_dead(struct message *message, int indent, const struct dead *dead)
{
    csm_say_place(message, indent, "created", dead->creator);
    csm_say_place(message, indent, "destroyed", dead->destroyer);
}
