#include "allocations.h"

#include "../base/errors.h"
#include "../base/process.h"
#include "ranges.h"

#include <inttypes.h>

enum { TOP_LEVEL = (64 - CELL_BITS) / LEVEL_BITS };

static bool view_if_listed(cushim_ref ref, struct view *view)
{
    struct cushim_record *record = csm_record_lock(ref);
    if (!record)
        return false;
    bool listed = record->listed;
    if (listed)
        csm_record_view(record, view);
    csm_record_unlock(record);
    return listed;
}

static bool look_in_cell(const char *space, uint64_t cell, unsigned level, uint64_t address,
                         struct view *view)
{
    if (level == 0)
        return csm_registry_look_in_cell(space, cell, address, view);

    /* When the first count of a range leaves, another takes its place in the index. */
    for (cushim_ref tried = 0, refs[RANGE_CANDIDATES];; tried = refs[0]) {
        size_t count = csm_ranges_in_cell(space, cell, level, address, refs);
        for (size_t i = 0; i < count; i++)
            if (view_if_listed(refs[i], view))
                return true;
        if (!count || refs[0] == tried)
            return false;
    }
}

static bool find_range(const char *space, uint64_t address, struct view *view)
{
    uint32_t levels = csm_range_levels() | 1;
    for (uint64_t back = 0; back <= LEVEL_SPAN; back++)
        for (unsigned level = 0; level <= TOP_LEVEL; level++)
            if ((levels >> level & 1) && csm_cell_of(address, level) >= back &&
                look_in_cell(space, csm_cell_of(address, level) - back, level, address, view))
                return true;
    return false;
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
