#include "placement.h"

#include "../base/process.h"
#include "../loading/driver.h"
#include "ownership.h"

#include <stdlib.h>

/* The library may not have retained it yet, if it starts on a thread of its own. Then cushim keeps
 * its count for good, as the library will, since the last release would end the context. */
uint64_t csm_context_primary_here(cushim_driver *driver)
{
    uint64_t current = csm_current_context(driver), primary;
    int device = 0;
    if ((current && csm_device_of_context(driver, current, &device)) ||
        csm_retain_primary(driver, device, &primary))
        return 0;
    if (primary == current)
        csm_release_primary(driver, device);
    const struct context *context = csm_context_at(driver, primary);
    return context ? context->id : 0;
}

uint64_t csm_context_by_default(cushim_driver *driver)
{
    bool active;
    uint64_t primary;
    if (csm_current_context(driver) || csm_primary_state(driver, 0, &active) || !active ||
        csm_primary_context(driver, 0, &primary))
        return 0;
    const struct context *context = csm_context_at(driver, primary);
    return context ? context->id : 0;
}

struct node_survey {
    cushim_driver *driver;
    struct context *first;          /* counted */
    struct other_contexts **others; /* may be NULL */
    uint64_t latest_handle;
    bool has_host_node, has_unplaced_node;
};

static void note_context(struct node_survey *survey, struct context *context)
{
    struct context *owner = csm_owning_context(context);
    if (!survey->first)
        survey->first = csm_context_get(context);
    if (!owner || owner == csm_owning_context(survey->first) || !survey->others)
        return;
    for (const struct other_contexts *each = *survey->others; each; each = each->next)
        if (each->context == owner)
            return;
    struct other_contexts *other = malloc(sizeof *other);
    if (other) {
        *other = (struct other_contexts){*survey->others, csm_context_get(owner)};
        *survey->others = other;
    }
}

static void survey_graph(struct node_survey *survey, uint64_t graph);

static void survey_node(struct node_survey *survey, uint64_t node)
{
    cushim_driver *driver = survey->driver;
    uint64_t handle;
    int type;
    bool known = csm_node_type(driver, node, &type) == 0;
    if (known && type == driver->values.host_node) {
        survey->has_host_node = true;
    } else if (known && type == driver->values.child_node &&
               csm_child_graph(driver, node, &handle) == 0) {
        survey_graph(survey, handle);
    } else if (known && type == driver->values.kernel_node &&
               (handle = csm_context_of_kernel_node(driver, node))) {
        if (handle != survey->latest_handle)
            note_context(survey, csm_context_at(driver, handle));
        survey->latest_handle = handle;
    } else if (!known || type != driver->values.empty_node) {
        survey->has_unplaced_node = true;
    }
}

static void survey_graph(struct node_survey *survey, uint64_t graph)
{
    void *few[32], **nodes = few;
    size_t count = 0;
    bool listed = csm_graph_nodes(survey->driver, graph, NULL, &count) == 0;
    if (listed && count > sizeof few / sizeof *few)
        listed = (nodes = calloc(count, sizeof *nodes)) != NULL;
    if (listed && count)
        listed = csm_graph_nodes(survey->driver, graph, nodes, &count) == 0;
    for (size_t i = 0; listed && i < count; i++)
        survey_node(survey, (uintptr_t)nodes[i]);
    survey->has_unplaced_node |= !listed;
    if (nodes != few)
        free(nodes);
}

static struct cushim_record *lock_by_value(const cushim_kind *kind, uint64_t value)
{
    struct view view;
    return csm_registry_look_up(kind, value, &view) ? csm_record_lock(view.ref) : NULL;
}

static uint64_t context_of_capture(const cushim_kind *graph_kind, uint64_t graph)
{
    struct cushim_record *record = lock_by_value(graph_kind, graph);
    if (!record)
        return 0;
    uint64_t id = csm_has_spare_word(record->kind) ? record->captured_in : 0;
    csm_record_unlock(record);
    return id;
}

/* The driver tells only where a kernel runs. A copy, a fill or an event runs where it was captured;
 * if that is not known, the kernels' context is the best guess, and then the current one. */
uint64_t csm_context_of_nodes(cushim_driver *driver, const cushim_kind *graph_kind, uint64_t graph,
                              uint64_t current_id, struct other_contexts **others)
{
    struct node_survey survey = {.driver = driver, .others = others};
    survey_graph(&survey, graph);
    uint64_t captured_in = survey.has_unplaced_node ? context_of_capture(graph_kind, graph) : 0;
    if (captured_in)
        note_context(&survey, csm_context_with_id(captured_in));
    if (current_id && (survey.has_host_node || (survey.has_unplaced_node && !survey.first)))
        note_context(&survey, csm_context_with_id(current_id));
    uint64_t id = survey.first ? survey.first->id : 0;
    csm_context_put(survey.first);
    return id;
}

static bool awaits_binding(const struct cushim_record *record)
{
    return record->listed && !record->bound && !record->due &&
           record->kind->fate != CUSHIM_CONTEXT_NONE;
}

void cushim_object_bind(const cushim_kind *kind, uint64_t value)
{
    csm_set_up();
    struct cushim_record *record = lock_by_value(kind, value);
    if (!record)
        return;
    cushim_ref ref = awaits_binding(record) ? csm_ref_of(POOL_OBJECTS, &record->slot) : 0;
    csm_record_unlock(record);

    cushim_driver *driver = ref ? csm_driver_of(kind->library) : NULL;
    if (!driver)
        return;
    uint64_t id = csm_context_by_default(driver);
    struct context *context =
        id ? csm_context_with_id(id) : csm_owning_context(csm_context_here(driver, 0));
    if (!context || !(record = csm_record_lock(ref)))
        return;
    if (!awaits_binding(record) || context->dead) {
        csm_record_unlock(record);
        return;
    }
    record->bound = true;
    csm_record_move_and_unlock(record, context);
}
