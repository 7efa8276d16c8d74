/* An exec cannot be asked for its nodes, and its graph may go. So they are written down when it is
 * made or updated, and kept under its ref for as long as it lives or a launch of it is remembered.
 */
#include "execs.h"

#include "../base/map.h"
#include "../loading/driver.h"
#include "../objects/allocations.h"
#include "../objects/holders.h"
#include "launches.h"

#include <stdlib.h>

enum { FEW_EXECS = 16 };

struct kept_step {
    struct step step;
    unsigned char *bytes;
};

struct outline {
    struct link link;
    struct outline *next;
    cushim_ref exec;
    uint64_t cleared_at; /* csm_burials() plus 1, or 0 */
    uint64_t changed_at; /* the serial of the latest launch before its latest change */
    struct map nodes;    /* the steps of each: the first in the upper half, the end in the lower */
    size_t count, room;
    struct kept_step *steps;
};

static struct {
    csm_lock
        lock; /* guards the rest, and the outlines; is taken before a shard's, or the launches' */
    struct table table;
    struct link *only_bucket;
    struct outline *all;
    size_t next_sweep; /* a number of outlines */
} outlines;

void csm_execs_start(void)
{
    csm_lock_init(&outlines.lock);
    csm_table_init(&outlines.table, &outlines.only_bucket);
    outlines.all = NULL;
    outlines.next_sweep = FEW_EXECS;
}

static uint64_t hash_of_outline(const struct link *link)
{
    return csm_hash(CSM_CONTAINER(link, struct outline, link)->exec);
}

/* With the lock. */
static struct outline *find_outline(cushim_ref exec)
{
    struct link *link = *csm_table_chain(&outlines.table, csm_hash(exec));
    while (link && CSM_CONTAINER(link, struct outline, link)->exec != exec)
        link = link->next;
    return link ? CSM_CONTAINER(link, struct outline, link) : NULL;
}

static void empty_outline(struct outline *outline)
{
    for (size_t i = 0; i < outline->count; i++)
        free(outline->steps[i].bytes);
    free(outline->steps);
    csm_map_free(&outline->nodes);
}

cushim_ref csm_exec_with_handle(uint64_t handle)
{
    struct view view;
    return csm_registry_find_handle(handle, 0, &view) ? view.ref : 0;
}

static void note_code(struct step *step, uint64_t part)
{
    csm_holders_lock();
    cushim_ref whole = csm_whole_of(part);
    bool is_watched = whole && csm_holder_get(whole); /* its end then counts as a burial */
    csm_holders_unlock();
    struct cushim_record *record = is_watched ? csm_record_lock(whole) : NULL;
    if (!record)
        return;
    step->code = whole;
    step->code_kind = record->kind;
    step->code_handle = record->value;
    csm_record_unlock(record);
}

static struct kept_step kernel_step(cushim_driver *driver, const struct kernel_node *node,
                                    uint64_t (*function_of)(uint64_t))
{
    struct known_kernel kernel =
        csm_know_kernel(driver, node->function ? node->function : node->kernel, function_of, true);
    struct kept_step kept = {{.type = STEP_KERNEL, .signature = kernel.signature}, NULL};
    if (kernel.handle)
        note_code(&kept.step, kernel.handle);
    if (!kept.step.code && node->kernel)
        note_code(&kept.step, node->kernel);
    if (!kernel.signature)
        return kept;
    if (!kept.step.code && kernel.is_function)
        note_code(&kept.step, csm_module_of_function(driver, kernel.handle));
    if ((kept.bytes = calloc(1, (size_t)kernel.signature->size + 1))) {
        kept.step.size = kernel.signature->size;
        csm_pack_arguments(driver, kernel.signature, node->parameters, node->extra, kept.bytes);
    }
    return kept;
}

/* The host's ordinary memory may lie where an allocation once did. */
static struct kept_step memory_step(enum step_type type, const struct node_address *sides,
                                    uint32_t count)
{
    uint64_t(*ends)[2] = calloc(count, sizeof *ends);
    for (uint32_t i = 0; ends && i < count; i++) {
        if (sides[i].is_on_device || csm_find_holder(NULL, sides[i].first, &(struct view){0})) {
            ends[i][0] = sides[i].first;
            ends[i][1] = sides[i].last;
        }
    }
    return (struct kept_step){{.type = type, .size = ends ? count * sizeof *ends : 0},
                              (unsigned char *)ends};
}

static void add_step(struct outline *outline, struct kept_step kept)
{
    if (outline->count == outline->room) {
        size_t room = 2 * outline->room + 4;
        struct kept_step *steps = realloc(outline->steps, room * sizeof *steps);
        if (!steps) {
            free(kept.bytes);
            return;
        }
        outline->steps = steps;
        outline->room = room;
    }
    outline->steps[outline->count++] = kept;
}

static void outline_values(cushim_driver *driver, struct outline *outline, uint64_t node)
{
    const void *operations;
    unsigned count;
    struct node_address target;
    if (csm_value_node(driver, node, &operations, &count) == 0)
        for (unsigned i = 0; i < count; i++)
            if (csm_value_target(operations, i, &target))
                add_step(outline, memory_step(STEP_VALUE, &target, 1));
}

static void outline_graph(cushim_driver *driver, struct outline *outline, uint64_t graph);

static void outline_node(cushim_driver *driver, struct outline *outline, uint64_t node)
{
    uint64_t first = outline->count, child;
    struct kernel_node kernel;
    struct node_address sides[2];
    int type;
    if (csm_node_type(driver, node, &type))
        return;
    if (type == driver->values.kernel_node && csm_kernel_node(driver, node, &kernel) == 0)
        add_step(outline, kernel_step(driver, &kernel, NULL));
    else if (type == driver->values.copy_node && csm_copy_node(driver, node, sides) == 0)
        add_step(outline, memory_step(STEP_COPY, sides, 2));
    else if (type == driver->values.fill_node && csm_fill_node(driver, node, sides) == 0)
        add_step(outline, memory_step(STEP_FILL, sides, 1));
    else if (type == VALUE_NODE)
        outline_values(driver, outline, node);
    else if (type == driver->values.child_node && csm_child_graph(driver, node, &child) == 0)
        outline_graph(driver, outline, child);
    struct map_entry *entry = csm_map_add(&outline->nodes, node);
    if (entry)
        entry->value = first << 32 | outline->count;
}

static void outline_graph(cushim_driver *driver, struct outline *outline, uint64_t graph)
{
    size_t count = 0;
    if (csm_graph_nodes(driver, graph, NULL, &count) || !count)
        return;
    void **nodes = (void **)calloc(count, sizeof *nodes);
    if (nodes && csm_graph_nodes(driver, graph, nodes, &count) == 0)
        for (size_t i = 0; i < count; i++)
            outline_node(driver, outline, (uintptr_t)nodes[i]);
    free((void *)nodes);
}

/* With the lock. */
static void sweep_outlines(void)
{
    for (struct outline **place = &outlines.all, *outline; (outline = *place);) {
        struct cushim_record *record = csm_record_lock(outline->exec);
        if (record)
            csm_record_unlock(record);
        if (record || csm_has_open_launch(outline->exec)) {
            place = &outline->next;
            continue;
        }
        *place = outline->next;
        csm_table_remove(&outlines.table, &outline->link, csm_hash(outline->exec), hash_of_outline);
        empty_outline(outline);
        free(outline);
    }
    outlines.next_sweep = outlines.table.count + outlines.table.count / 2 + FEW_EXECS;
}

static void note_change(struct outline *outline)
{
    outline->cleared_at = 0;
    outline->changed_at = csm_latest_launch();
}

/* With the lock. An update pairs the nodes in a way of its own, and leaves disabled ones so. */
static void replace_outline(struct outline *known, const struct outline *fresh)
{
    bool has_disabled = false;
    for (size_t i = 0; i < known->count; i++)
        has_disabled |= known->steps[i].step.is_disabled;
    empty_outline(known);
    known->nodes = fresh->nodes;
    known->steps = fresh->steps;
    known->count = fresh->count;
    note_change(known);
    for (size_t i = 0; has_disabled && i < known->count; i++)
        known->steps[i].step.is_outdated = known->steps[i].step.is_disabled = true;
}

void csm_exec_made(cushim_library *library, cushim_ref exec, uint64_t graph)
{
    cushim_driver *driver = csm_driver_of(library);
    struct outline *fresh = driver ? calloc(1, sizeof *fresh) : NULL;
    if (!fresh)
        return;
    fresh->exec = exec;
    outline_graph(driver, fresh, graph);

    csm_acquire(&outlines.lock);
    struct outline *known = find_outline(exec);
    if (known) {
        replace_outline(known, fresh);
        free(fresh);
    } else {
        fresh->next = outlines.all;
        outlines.all = fresh;
        csm_table_insert(&outlines.table, &fresh->link, csm_hash(exec), hash_of_outline);
    }
    if (outlines.table.count >= outlines.next_sweep)
        sweep_outlines();
    csm_unlock(&outlines.lock);
}

struct step_span {
    struct kept_step *first;
    size_t count;
};

/* Takes the lock, for a change to a node. One that is not known may be any, so then all the steps
 * are outdated. That follows an update, since nodes keep the handles of the first graph. */
static struct step_span lock_node(uint64_t handle, uint64_t node, bool disables)
{
    cushim_ref exec = csm_exec_with_handle(handle);
    csm_acquire(&outlines.lock);
    struct outline *outline = find_outline(exec);
    if (!outline || !outline->count)
        return (struct step_span){0};
    note_change(outline);
    const struct map_entry *entry = node ? csm_map_find(&outline->nodes, node) : NULL;
    if (entry)
        return (struct step_span){outline->steps + (entry->value >> 32),
                                  (uint32_t)entry->value - (entry->value >> 32)};
    for (size_t i = 0; i < outline->count; i++) {
        outline->steps[i].step.is_outdated = true;
        outline->steps[i].step.is_disabled |= disables;
    }
    return (struct step_span){0};
}

void csm_exec_node_changes(uint64_t exec, uint64_t node)
{
    struct step_span span = lock_node(exec, node, false);
    for (size_t i = 0; i < span.count; i++)
        span.first[i].step.is_outdated = true;
    csm_unlock(&outlines.lock);
}

void csm_exec_node_launches(const cushim_work *work, uint64_t kernel, const void *parameters,
                            const void *extra, uint64_t (*function_of)(uint64_t))
{
    struct kernel_node node = {.function = kernel, .parameters = parameters, .extra = extra};
    struct kept_step kept = kernel_step(work->driver, &node, function_of);
    struct step_span span = lock_node(work->graph, work->node, false);
    if (span.count == 1) {
        unsigned char *old = span.first->bytes;
        kept.step.is_disabled = span.first->step.is_disabled;
        *span.first = kept;
        kept.bytes = old;
    }
    csm_unlock(&outlines.lock);
    free(kept.bytes);
}

void cushim_check_switch(uint64_t exec, uint64_t node, bool enabled)
{
    struct step_span span = lock_node(exec, node, !enabled);
    for (size_t i = 0; i < span.count; i++)
        span.first[i].step.is_disabled = !enabled;
    csm_unlock(&outlines.lock);
}

bool csm_exec_step(cushim_ref exec, size_t index, struct step_copy *copy)
{
    csm_acquire(&outlines.lock);
    const struct outline *outline = find_outline(exec);
    const struct kept_step *kept =
        outline && index < outline->count ? &outline->steps[index] : NULL;
    if (kept)
        copy->step = kept->step;
    if (kept && kept->step.size)
        memcpy(copy->bytes, kept->bytes, kept->step.size);
    csm_unlock(&outlines.lock);
    return kept != NULL;
}

bool csm_exec_has_changed_since(cushim_ref exec, uint64_t launch)
{
    csm_acquire(&outlines.lock);
    const struct outline *outline = find_outline(exec);
    bool has_changed = outline && outline->changed_at >= launch;
    csm_unlock(&outlines.lock);
    return has_changed;
}

bool csm_exec_is_cleared(cushim_ref exec, uint64_t burials)
{
    csm_acquire(&outlines.lock);
    const struct outline *outline = find_outline(exec);
    bool is_cleared = !outline || outline->cleared_at == burials + 1;
    csm_unlock(&outlines.lock);
    return is_cleared;
}

void csm_exec_clear(cushim_ref exec, uint64_t burials)
{
    csm_acquire(&outlines.lock);
    struct outline *outline = find_outline(exec);
    if (outline)
        outline->cleared_at = burials + 1;
    csm_unlock(&outlines.lock);
}
