/* Bookkeeping before a call that may be captured with an object that its graph must keep. */
#include "../base/errors.h"
#include "../base/process.h"
#include "../loading/driver.h"
#include "../objects/ownership.h"

static void graph_lets_go(void *ref)
{
    csm_unhold((uintptr_t)ref);
}

bool cushim_capture_keeps(const cushim_kind *kind, uint64_t value, cushim_stream stream,
                          const char *call)
{
    csm_set_up();
    cushim_driver *driver = csm_driver_of(kind->library);
    if (!driver)
        return true;
    uint64_t handle = csm_stream_handle(driver, stream), graph = 0, object = 0;
    bool capturing;
    struct view view;
    if (csm_is_capturing(driver, handle, &capturing) == 0 && capturing)
        csm_capture_graph(driver, handle, &graph);
    if (!graph || !csm_registry_look_up(kind, value, &view) || view.ownership == UNOWNED ||
        !csm_hold(view.ref, &view))
        return true;

    int status =
        csm_attach_to_graph(driver, graph, graph_lets_go, (void *)(uintptr_t)view.ref, &object);
    if (!status)
        return true;
    if (!object)
        csm_unhold(view.ref);
    csm_fail(kind->library->codes.invalid, "%s: cannot tie the %s to its graph: %s", call,
             kind->name, csm_code_text(driver->library, status).text);
    return false;
}
