/* What a shim does after a call that has put work on a stream or in a graph. */
#include "../base/thread.h"
#include "../check/check.h"
#include "../contexts/marks.h"
#include "../contexts/streams.h"
#include "../loading/driver.h"
#include "../objects/captures.h"
#include "../objects/graphs.h"
#include "../objects/kernels.h"
#include "../objects/ownership.h"
#include "../objects/registry.h"
#include "../objects/shortcuts.h"

/* Between cushim_use_begin and cushim_use_end. */
struct further_use {
    cushim_ref ref;
    bool is_in_graph;
};

CSM_PER_THREAD(struct further_use, also_used)

void cushim_use_begin(cushim_ref ref)
{
    also_used()->ref = csm_ref_in(POOL_OBJECTS, ref) ? ref : 0;
    also_used()->is_in_graph = false;
}

int cushim_use_end(void)
{
    bool is_in_graph = also_used()->is_in_graph;
    cushim_use_begin(0);
    return is_in_graph;
}

static cushim_driver *driver_for_work(const cushim_library *library)
{
    cushim_driver *driver = csm_driver_of(library);
    return csm_can_mark(driver) ? driver : NULL;
}

/* A texture's handle is a small number, which means something only within a context. */
CSM_COLD static bool prepare_work(cushim_work *work)
{
    const struct context *context =
        csm_has_per_context_objects ? csm_context_here(work->driver, work->stream) : NULL;
    work->context_id = context ? csm_owning_context((struct context *)context)->id : 0;
    return true;
}

CSM_APART static void mark_unless_made(cushim_driver *driver, uint64_t stream)
{
    if (csm_ends_in_progress || csm_is_default_stream(driver, stream) ||
        !csm_stream_is_made(stream))
        csm_mark_latest(driver, stream);
}

CSM_HOT bool cushim_work_on_stream(cushim_work *work, cushim_library *library, cushim_stream stream)
{
    cushim_driver *driver = csm_work_matters ? driver_for_work(library) : NULL;
    if (!driver)
        return false;
    uint64_t handle = csm_stream_handle(driver, stream);
    const struct thread *thread = &csm_this_thread;
    if (thread->uncaptured_stream == handle)
        return false;
    struct capture_state capture;
    csm_capture_state(driver, handle, &capture);
    if (thread->joining_stream)
        csm_capture_after_join(driver, handle, capture.id);
    if (capture.graph) {
        csm_work_begin_captured(work, driver, handle, &capture);
        return !csm_has_per_context_objects || prepare_work(work);
    }
    if (!capture.is_open && (csm_ends_in_progress || !csm_is_known_as_made(thread, handle)))
        mark_unless_made(driver, handle);
    return false;
}

void cushim_stream_may_join(cushim_library *library, cushim_stream stream)
{
    cushim_driver *driver = csm_work_matters ? driver_for_work(library) : NULL;
    if (driver)
        csm_capture_before_join(driver, csm_stream_handle(driver, stream));
}

static bool begin_in_node(cushim_work *work, const cushim_library *library, enum work_target target,
                          uint64_t graph, uint64_t node)
{
    csm_set_up();
    cushim_driver *driver = driver_for_work(library);
    if (!driver)
        return false;
    csm_work_in_node(work, driver, target, graph, node);
    return prepare_work(work);
}

bool cushim_work_in_graph(cushim_work *work, cushim_library *library, uint64_t graph, uint64_t node)
{
    return begin_in_node(work, library, graph ? INTO_GRAPH : INTO_NODE, graph, node);
}

bool cushim_work_in_exec(cushim_work *work, cushim_library *library, uint64_t exec, uint64_t node)
{
    if (csm_checking())
        csm_exec_node_changes(exec, node);
    return begin_in_node(work, library, INTO_EXEC, exec, node);
}

void cushim_work_uses(cushim_work *work, uint64_t value)
{
    csm_work_use(work, &value, sizeof value, false);
}

void cushim_work_uses_words(cushim_work *work, const void *data, size_t size)
{
    csm_work_use(work, data, size, true);
}

CSM_APART static void keep_code(cushim_work *work, uint64_t kernel, bool is_function)
{
    csm_holders_lock();
    cushim_ref whole = csm_whole_of(kernel);
    if (!whole && is_function) {
        csm_holders_unlock();
        uint64_t module = csm_module_of_function(work->driver, kernel);
        csm_holders_lock();
        whole = module ? csm_whole_of(module) : 0;
    }
    csm_work_hold(work, whole);
    csm_holders_unlock();
}

CSM_HOT void cushim_work_launches(cushim_work *work, uint64_t kernel, const void *parameters,
                                  const void *extra, uint64_t (*function_of)(uint64_t))
{
    if (work->target == INTO_EXEC && csm_checking())
        csm_exec_node_launches(work, kernel, parameters, extra, function_of);
    if (!kernel || !csm_work_matters)
        return;
    struct known_kernel known = csm_know_kernel_in(work->bundle, work->driver, kernel, function_of);
    if (known.handle && !known.is_in_bundle)
        keep_code(work, known.handle, known.is_function);

    if (!parameters) {
        size_t size;
        const char *buffer = csm_argument_buffer(work->driver, extra, &size);
        cushim_work_uses_words(work, buffer, size);
    } else if (known.signature) {
        csm_work_use_arguments(work, known.signature, parameters);
    }
}

void cushim_work_end(cushim_work *work)
{
    if (also_used()->ref) {
        csm_holders_lock();
        csm_work_hold(work, also_used()->ref);
        csm_holders_unlock();
        also_used()->is_in_graph = true;
    }
    if (work->is_first || work->target != INTO_CAPTURE)
        csm_work_finish(work, &(uint64_t){0});
}

/* Like a create, the handing out of a part proves an earlier object with its handle dead. */
CSM_COLD static void end_namesake(uint64_t part)
{
    struct view view;
    if (!csm_registry_find_handle(part, 0, &view) || view.kind->fate != CUSHIM_CONTEXT_DIES)
        return;
    const struct context *context = view.driver ? csm_context_with_id(view.context_id) : NULL;
    if (!context || csm_context_threat(context) != THREAT_NONE || csm_context_is_gone(context))
        csm_record_end(view.ref, NULL);
}

void cushim_part_of(cushim_library *library, uint64_t part, uint64_t size, uint64_t whole)
{
    (void)library;
    csm_set_up();
    if (!size && csm_may_list_the_dead())
        end_namesake(part);
    csm_holders_lock();
    cushim_ref ref = csm_whole_of(whole);
    /* Libraries ask for a kernel again before each launch, which must not outdate what is known. */
    if (size || !ref || csm_whole_of(part) != ref) {
        csm_part_add(part, size, ref);
        csm_next_edition();
        csm_kernel_handed_out(part, ref); /* before another thread can find that it is no news */
    }
    csm_holders_unlock();
}
