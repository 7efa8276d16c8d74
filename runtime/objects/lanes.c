/* An object goes in a lane of its context. Pool memory has its own, since freeing it never blocks.
 * What has no context goes by its library, and a primary context's count by its device. */
#include "lanes.h"

#include "release.h"

enum { OTHER_LANES = 64, BYTES_PER_WEIGHT = 1 << 20 };

static struct {
    _Atomic uint64_t key; /* 0 until it is taken, and then for good */
    struct lane lane;
} other_lanes[OTHER_LANES];

void csm_lanes_start(void)
{
    for (size_t i = 0; i < OTHER_LANES; i++) {
        other_lanes[i].key = 0;
        other_lanes[i].lane = (struct lane){0};
    }
}

/* If there are too many keys, the rest share the last lane. */
static struct lane *lane_with_key(uint64_t key)
{
    size_t i = 0;
    for (; i < OTHER_LANES - 1; i++) {
        uint64_t found = other_lanes[i].key;
        if (!found && atomic_compare_exchange_strong(&other_lanes[i].key, &found, key))
            break;
        if (found == key)
            break;
    }
    return &other_lanes[i].lane;
}

struct lane *csm_lane_of(struct task *task)
{
    if (task->run != csm_release_task)
        return NULL;
    const struct cushim_record *record = CSM_CONTAINER(task, struct cushim_record, task);
    if (record->inert && record->kind->role == CUSHIM_ROLE_HANDLE && record->closure)
        return NULL; /* own data, whose destroy is a drop */
    struct context *context = csm_owning_context(record->context);
    if (record->kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT)
        return lane_with_key(record->value + 1);
    if (!context)
        return lane_with_key((uintptr_t)record->kind->library);
    if (!record->kind->destroy_on_stream || !csm_is_ordered(record))
        return &context->lanes[LANE_OBJECTS];

    /* Relaxed, and a racing addition may be lost: it only decides when an allocation lends a hand.
     */
    size_t backlog = atomic_load_explicit(&context->pool_backlog, memory_order_relaxed);
    atomic_store_explicit(&context->pool_backlog, backlog + 1 + record->size / BYTES_PER_WEIGHT,
                          memory_order_relaxed);
    return &context->lanes[LANE_POOL];
}
