#include "allocations.h"

#include "../base/errors.h"
#include "../base/process.h"
#include "ranges.h"

#include <inttypes.h>

enum { TOP_LEVEL = (64 - CELL_BITS) / LEVEL_BITS };

/* Offers each record that holds the address, until one is taken. */
struct range_walk {
    const char *space;
    uint64_t address;
    record_taker *take;
    void *state;
};

static bool offer_if_listed(cushim_ref ref, const struct range_walk *walk)
{
    struct cushim_record *record = csm_record_lock(ref);
    if (!record)
        return false;
    bool is_taken = record->listed && csm_record_offer(record, walk->take, walk->state);
    csm_record_unlock(record);
    return is_taken;
}

static bool look_in_cell(uint64_t cell, unsigned level, const struct range_walk *walk)
{
    if (level == 0)
        return csm_registry_look_in_cell(walk->space, cell, walk->address, walk->take, walk->state);

    /* When the first count of a range leaves, another takes its place in the index. */
    for (cushim_ref tried = 0, refs[RANGE_CANDIDATES];; tried = refs[0]) {
        size_t count = csm_ranges_in_cell(walk->space, cell, level, walk->address, refs);
        for (size_t i = 0; i < count; i++)
            if (offer_if_listed(refs[i], walk))
                return true;
        if (!count || refs[0] == tried)
            return false;
    }
}

static void walk_ranges(const struct range_walk *walk)
{
    uint32_t levels = csm_range_levels() | 1;
    for (uint64_t back = 0; back <= LEVEL_SPAN; back++)
        for (unsigned level = 0; level <= TOP_LEVEL; level++)
            if ((levels >> level & 1) && csm_cell_of(walk->address, level) >= back &&
                look_in_cell(csm_cell_of(walk->address, level) - back, level, walk))
                return;
}

struct likeliest {
    struct view *view; /* if `found` */
    bool found;
    enum threat threat;
};

/* That of the context least threatened, or of equals the newest. */
static bool take_likeliest(struct cushim_record *record, void *state)
{
    struct likeliest *best = state;
    const struct context *context = csm_fatal_context(record);
    enum threat threat = context ? csm_context_threat(context) : THREAT_NONE;
    if (context && csm_context_is_gone(context))
        return false;
    if (!best->found || threat < best->threat ||
        (context && threat == best->threat && context->id > best->view->context_id)) {
        csm_record_view(record, best->view);
        best->found = true;
        best->threat = threat;
    }
    return threat == THREAT_NONE;
}

enum finding csm_find_holder(const char *space, uint64_t address, struct view *view)
{
    struct likeliest best = {.view = view};
    walk_ranges(&(struct range_walk){space, address, take_likeliest, &best});
    if (!best.found)
        return FOUND_NOTHING;
    uint64_t context_id = view->context_id;
    if (view->kind->counted && view->ownership != OWNED)
        csm_registry_look_up(view->kind, view->value, view); /* which prefers an owned count */
    bool is_certain = best.threat == THREAT_NONE && view->context_id == context_id;
    return is_certain ? FOUND_FOR_CERTAIN : FOUND_LIKELIEST;
}

struct claimant {
    uint64_t least, place;
    cushim_ref ref;
};

/* Ranges of one context do not overlap, so its id gives each a place in the order. */
static bool note_claimant(struct cushim_record *record, void *state)
{
    struct claimant *next = state;
    const struct context *context = csm_fatal_context(record);
    uint64_t place = context ? context->id + 1 : 0;
    bool is_better = place < next->place || (place == next->place && record->ownership == OWNED);
    if (record->ownership != UNOWNED && place >= next->least && is_better) {
        next->place = place;
        next->ref = csm_ref_of(POOL_OBJECTS, &record->slot);
    }
    return false;
}

cushim_ref csm_next_claimant(uint64_t address, uint64_t *cursor)
{
    struct claimant next = {.least = *cursor, .place = UINT64_MAX};
    walk_ranges(&(struct range_walk){NULL, address, note_claimant, &next});
    *cursor = next.place + 1;
    return next.ref;
}

cushim_status cushim_find_allocation(uint64_t address, cushim_allocation *allocation)
{
    csm_set_up();
    struct view view = {0};
    bool found = csm_find_holder(NULL, address, &view);
    if (allocation)
        *allocation = (cushim_allocation){.base = view.value,
                                          .size = view.size,
                                          .kind = found ? view.kind->name : "",
                                          .ref = view.ownership == OWNED ? view.ref : 0};
    if (!found)
        return csm_explain(CUSHIM_GONE, "no allocation that cushim knows holds 0x%" PRIx64,
                           address);
    return CUSHIM_OK;
}
