/* Memory that a graph allocates exists from a launch until something frees it, which may be the
 * same graph, another one, or a plain call. It is recorded for that long, and nobody owns it. */
#include "../base/process.h"
#include "../check/check.h"
#include "../objects/graphs.h"
#include "../objects/registry.h"

#include <stdlib.h>

struct change {
    const cushim_kind *kind;
    uint64_t address, size, order;
};

void cushim_work_allocates(cushim_work *work, const cushim_kind *kind, uint64_t address,
                           uint64_t size)
{
    if (csm_checking())
        csm_dead_yield_to_graph(kind, address, size);
    csm_work_note_memory(work, kind, address, size);
}

void cushim_work_frees(cushim_work *work, const cushim_kind *kind, uint64_t address)
{
    csm_work_note_memory(work, kind, address, 0);
}

/* Adds to the `count` that there are, and returns the sum. Only counts if `changes` is NULL. */
static size_t list_changes_of(const struct bundle *bundle, struct change *changes, size_t count)
{
    if (!bundle || !bundle->changes_memory)
        return count;
    CSM_EACH_ENTRY (each, &bundle->memory) {
        if (changes)
            changes[count] =
                (struct change){bundle->memory_kind, each->key, each->value, bundle->memory_order};
        count++;
    }
    CSM_EACH_ENTRY (each, &bundle->contents)
        count = list_changes_of(csm_bundle_find(each->key), changes, count);
    return count;
}

/* With the lock. */
static size_t list_changes(const struct holder *exec, struct change *changes)
{
    size_t count = 0;
    CSM_EACH_ENTRY (carried, &exec->bundles)
        count = list_changes_of(csm_bundle_find(carried->value), changes, count);
    return count;
}

static int compare_changes(const void *first, const void *second)
{
    const struct change *a = first, *b = second;
    return (a->order > b->order) - (a->order < b->order);
}

static void apply_change(const struct change *change)
{
    const int64_t ok = change->kind->library->codes.ok;
    if (change->size) {
        cushim_create create = {.kind = change->kind, .call = CSM_GRAPH_LAUNCH};
        if (!cushim_create_begin(&create))
            return;
        create.value = change->address;
        create.size = change->size;
        cushim_create_end(&create, ok);
    } else if (csm_registry_has(change->kind, change->address)) {
        cushim_destroy destroy = {
            .kind = change->kind, .call = CSM_GRAPH_LAUNCH, .value = change->address, .count = 1};
        if (cushim_destroy_begin(&destroy))
            cushim_destroy_end(&destroy, ok);
    }
}

void cushim_graph_launched(cushim_library *library, uint64_t exec)
{
    (void)library;
    if (!csm_any_graph_memory)
        return;
    csm_holders_lock();
    const struct holder *holder = csm_holder_find(csm_whole_of(exec));
    size_t count = holder && holder->allocates ? list_changes(holder, NULL) : 0;
    struct change *changes = count ? malloc(count * sizeof *changes) : NULL;
    count = changes ? list_changes(holder, changes) : 0;
    csm_holders_unlock();

    /* One address may be allocated, freed and allocated again. */
    if (count)
        qsort(changes, count, sizeof *changes, compare_changes);
    for (size_t i = 0; i < count; i++)
        apply_change(&changes[i]);
    free(changes);
}
