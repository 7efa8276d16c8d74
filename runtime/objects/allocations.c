#include "allocations.h"

#include "../base/errors.h"
#include "../base/process.h"
#include "ranges.h"

#include <inttypes.h>

enum { TOP_LEVEL = (64 - CELL_BITS) / LEVEL_BITS };

struct range_search {
    const char *space;
    uint64_t address;
    struct view *view; /* of the best so far, if `found` */
    bool found;
    enum threat threat;
};

/* The driver hands out an ending context's addresses before its records are swept, so ranges can
 * overlap. The living one is that of the context least threatened, or of equals the newest.
 * Returns whether there can be no better. */
static bool consider_range(struct cushim_record *record, void *state)
{
    struct range_search *search = state;
    const struct context *context =
        record->kind->fate == CUSHIM_CONTEXT_DIES ? record->context : NULL;
    enum threat threat = context ? csm_context_threat(context) : THREAT_NONE;
    if (context && csm_context_is_gone(context))
        return false;
    if (!search->found || threat < search->threat ||
        (context && threat == search->threat && context->id > search->view->context_id)) {
        csm_record_view(record, search->view);
        search->found = true;
        search->threat = threat;
    }
    return threat == THREAT_NONE;
}

static bool consider_if_listed(cushim_ref ref, struct range_search *search)
{
    struct cushim_record *record = csm_record_lock(ref);
    if (!record)
        return false;
    bool is_best = record->listed && consider_range(record, search);
    csm_record_unlock(record);
    return is_best;
}

static bool look_in_cell(uint64_t cell, unsigned level, struct range_search *search)
{
    if (level == 0)
        return csm_registry_look_in_cell(search->space, cell, search->address, consider_range,
                                         search);

    /* When the first count of a range leaves, another takes its place in the index. */
    for (cushim_ref tried = 0, refs[RANGE_CANDIDATES];; tried = refs[0]) {
        size_t count = csm_ranges_in_cell(search->space, cell, level, search->address, refs);
        for (size_t i = 0; i < count; i++)
            if (consider_if_listed(refs[i], search))
                return true;
        if (!count || refs[0] == tried)
            return false;
    }
}

static bool find_range(const char *space, uint64_t address, struct view *view)
{
    struct range_search search = {space, address, view, false, THREAT_NONE};
    uint32_t levels = csm_range_levels() | 1;
    for (uint64_t back = 0; back <= LEVEL_SPAN; back++)
        for (unsigned level = 0; level <= TOP_LEVEL; level++)
            if ((levels >> level & 1) && csm_cell_of(address, level) >= back &&
                look_in_cell(csm_cell_of(address, level) - back, level, &search))
                return true;
    return search.found;
}

bool csm_find_holder(const char *space, uint64_t address, struct view *view)
{
    if (!find_range(space, address, view))
        return false;
    if (view->kind->counted && view->ownership != OWNED)
        csm_registry_look_up(view->kind, view->value, view); /* which prefers an owned count */
    return true;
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
