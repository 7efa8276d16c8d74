#include "captures.h"

#include "../base/errors.h"
#include "../base/thread.h"
#include "../contexts/contexts.h"
#include "../loading/driver.h"
#include "ownership.h"

#include <stdlib.h>

struct cushim_capture {
    struct cushim_capture *next;
    cushim_driver *driver;
    uint64_t stream;
    uint32_t thread; /* of a per-thread stream, else 0 */
    bool knows_context;
    uint64_t context_id;
    uint64_t graph;
    cushim_ref held_graph; /* the driver refuses to destroy a graph that is being captured into */
    struct barrier captures_barrier, stream_barrier;
};

static struct {
    csm_lock lock; /* guards the rest */
    struct cushim_capture *first;
} open_captures;

void csm_captures_start(void)
{
    csm_lock_init(&open_captures.lock);
    open_captures.first = NULL;
}

static uint32_t thread_of(const cushim_driver *driver, uint64_t stream)
{
    return csm_is_default_stream(driver, stream) ? csm_this_thread_id() : 0;
}

static void list_capture(struct cushim_capture *capture)
{
    csm_acquire(&open_captures.lock);
    capture->next = open_captures.first;
    open_captures.first = capture;
    csm_unlock(&open_captures.lock);
}

/* Removes the first capture of a stream, or, if that is 0, of a context. */
static struct cushim_capture *take_capture(uint64_t stream, uint32_t thread, uint64_t context_id)
{
    csm_acquire(&open_captures.lock);
    struct cushim_capture **place = &open_captures.first, *capture;
    for (; (capture = *place); place = &capture->next) {
        if (stream ? capture->stream == stream && capture->thread == thread
                   : capture->knows_context && capture->context_id == context_id) {
            *place = capture->next;
            break;
        }
    }
    csm_unlock(&open_captures.lock);
    return capture;
}

static void discard(struct cushim_capture *capture)
{
    csm_barrier_lift(&capture->captures_barrier);
    csm_unhold(capture->held_graph);
    free(capture);
}

bool cushim_start_begin(cushim_start *start)
{
    cushim_driver *driver = csm_driver_of(start->library);
    if (!driver)
        return true;
    struct cushim_capture *capture = calloc(1, sizeof *capture);
    if (!capture || !csm_context_reserve()) {
        free(capture);
        return csm_out_of_memory(start->library, start->call);
    }
    capture->driver = driver;
    capture->stream = csm_stream_handle(driver, start->stream);
    capture->thread = thread_of(driver, capture->stream);
    capture->graph = start->graph;
    capture->captures_barrier.key = (struct gate_key){GATE_CAPTURES, 0};
    capture->stream_barrier.key = (struct gate_key){GATE_STREAM, capture->stream};
    if (!csm_barrier_raise(&capture->captures_barrier, driver) ||
        !csm_barrier_raise(&capture->stream_barrier, driver)) {
        csm_barrier_lift(&capture->stream_barrier);
        discard(capture);
        return csm_barrier_refuse(start->library, start->call);
    }
    start->capture = capture;
    return true;
}

void cushim_start_end(cushim_start *start, int64_t status)
{
    struct cushim_capture *capture = start->capture;
    if (!capture)
        return;
    csm_barrier_lift(&capture->stream_barrier);
    if (status != start->library->codes.ok) {
        discard(capture);
        return;
    }

    const struct context *context = csm_context_here(capture->driver, capture->stream);
    capture->knows_context = context != NULL;
    capture->context_id = context ? context->id : 0;
    struct view graph;
    if (start->graph && csm_registry_look_up(start->graph_kind, start->graph, &graph) &&
        csm_hold(graph.ref, &graph))
        capture->held_graph = graph.ref;

    /* One that is still listed for this stream was ended by code that bypasses cushim. */
    csm_capture_settle(take_capture(capture->stream, capture->thread, 0), true);
    list_capture(capture);
}

struct cushim_capture *csm_capture_take(cushim_driver *driver, cushim_stream stream)
{
    csm_set_up();
    uint64_t handle = csm_stream_handle(driver, stream);
    return take_capture(handle, thread_of(driver, handle), 0);
}

uint64_t csm_capture_settle(struct cushim_capture *capture, bool call_succeeded)
{
    if (!capture)
        return 0;
    /* A failed call ends an invalidated capture, but not one that belongs to another thread. */
    bool goes_on = false;
    if (!call_succeeded)
        csm_is_capturing(capture->driver, capture->stream, &goes_on);
    uint64_t graph = capture->graph;
    if (goes_on)
        list_capture(capture);
    else
        discard(capture);
    return graph;
}

void csm_captures_forget_context(uint64_t id)
{
    for (struct cushim_capture *capture; (capture = take_capture(0, 0, id));)
        discard(capture);
}
