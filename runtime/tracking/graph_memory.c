/* Memory that a graph allocates exists from a launch until something frees it, which may be the
 * same graph, another one, or a plain call. It is recorded for that long, and nobody owns it. */
#include "../base/process.h"
#include "../objects/graphs.h"
#include "../objects/registry.h"

#include <stdlib.h>

struct change {
    const cushim_kind *kind;
    uint64_t address, size;
};

void cushim_work_allocates(cushim_work *work, const cushim_kind *kind, uint64_t address,
                           uint64_t size)
{
    csm_work_note_memory(work, kind, address, size);
}

void cushim_work_frees(cushim_work *work, const cushim_kind *kind, uint64_t address)
{
    csm_work_note_memory(work, kind, address, 0);
}

/* With the lock. Counts them if `changes` is NULL. */
static size_t list_changes(const struct holder *exec, struct change *changes)
{
    size_t count = 0;
    CSM_EACH_ENTRY (carried, &exec->bundles) {
        const struct bundle *bundle = csm_bundle_find(carried->value);
        for (struct entry *each = NULL; bundle && (each = csm_map_next(&bundle->memory, each));
             count++)
            if (changes)
                changes[count] = (struct change){bundle->memory_kind, each->key, each->value};
    }
    return count;
}

static void apply_change(const struct change *change)
{
    const int64_t ok = change->kind->library->codes.ok;
    if (change->size) {
        cushim_create create = {.kind = change->kind, .call = "a graph's launch"};
        if (!cushim_create_begin(&create))
            return;
        create.value = change->address;
        create.size = change->size;
        cushim_create_end(&create, ok);
    } else if (csm_registry_has(change->kind, change->address)) {
        cushim_destroy destroy = {
            .kind = change->kind, .call = "a graph's launch", .value = change->address, .count = 1};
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

    for (int frees = 0; frees < 2; frees++)
        for (size_t i = 0; i < count; i++)
            if ((changes[i].size == 0) == frees)
                apply_change(&changes[i]);
    free(changes);
}
