#include "captures.h"

#include "../base/errors.h"
#include "../base/thread.h"
#include "../contexts/contexts.h"
#include "../loading/driver.h"
#include "ownership.h"

#include <stdlib.h>

/* Each thread has a per-thread stream in each context, and all have one handle. */
struct stream_name {
    uint64_t handle;
    uint32_t thread;  /* of a default stream, else 0 */
    uint64_t context; /* likewise */
};

/* While it is listed, the list's lock guards it. Otherwise it belongs to one thread. */
struct cushim_capture {
    struct cushim_capture *next;
    cushim_driver *driver;
    struct stream_name stream;
    bool stream_released; /* whose destroy is waiting for this capture */
    bool in_the_way;      /* of some other release */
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

static struct stream_name name_stream(cushim_driver *driver, cushim_stream stream)
{
    uint64_t handle = csm_stream_handle(driver, stream);
    if (!csm_is_default_stream(driver, handle))
        return (struct stream_name){.handle = handle};
    return (struct stream_name){handle, csm_this_thread_id(), csm_current_context(driver)};
}

typedef bool capture_test_fn(const struct cushim_capture *capture, const void *key);

static bool is_of_stream(const struct cushim_capture *capture, const void *key)
{
    const struct stream_name *a = &capture->stream, *b = key;
    return a->handle == b->handle && a->thread == b->thread && a->context == b->context;
}

static bool is_of_context(const struct cushim_capture *capture, const void *id)
{
    return capture->knows_context && capture->context_id == *(const uint64_t *)id;
}

static bool is_of_thread(const struct cushim_capture *capture, const void *id)
{
    return capture->stream.thread == *(const uint32_t *)id;
}

/* With the lock held: what points to the first that passes the test, or else to NULL. */
static struct cushim_capture **find_capture(capture_test_fn *test, const void *key)
{
    struct cushim_capture **place = &open_captures.first;
    while (*place && !test(*place, key))
        place = &(*place)->next;
    return place;
}

static void list_capture(struct cushim_capture *capture)
{
    csm_acquire(&open_captures.lock);
    capture->next = open_captures.first;
    open_captures.first = capture;
    csm_unlock(&open_captures.lock);
}

static struct cushim_capture *take_capture(capture_test_fn *test, const void *key)
{
    csm_acquire(&open_captures.lock);
    struct cushim_capture **place = find_capture(test, key), *capture = *place;
    if (capture)
        *place = capture->next;
    csm_unlock(&open_captures.lock);
    return capture;
}

static void discard(struct cushim_capture *capture)
{
    csm_barrier_lift(&capture->captures_barrier);
    csm_unhold(capture->held_graph);
    free(capture);
}

/* The driver destroys the graph then, even one that the caller supplied. No release can have run in
 * the meantime, since the record is held; and if its address is taken already, the ref is stale. */
static void discard_with_graph(struct cushim_capture *capture)
{
    csm_record_end(capture->held_graph, "the failure of a capture into it");
    discard(capture);
}

static void note_capture_context(const struct cushim_capture *capture)
{
    struct cushim_record *graph = csm_record_lock(capture->held_graph);
    if (!graph)
        return;
    if (csm_has_spare_word(graph->kind))
        graph->captured_in = capture->context_id;
    csm_record_unlock(graph);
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
    capture->stream = name_stream(driver, start->stream);
    capture->graph = start->graph;
    capture->captures_barrier.key = (struct gate_key){GATE_CAPTURES, 0};
    capture->stream_barrier.key = (struct gate_key){GATE_STREAM, capture->stream.handle};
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

    const struct context *context = csm_context_here(capture->driver, capture->stream.handle);
    capture->knows_context = context != NULL;
    capture->context_id = context ? context->id : 0;
    struct view graph;
    if (start->graph && csm_registry_look_up(start->graph_kind, start->graph, &graph) &&
        csm_hold(graph.ref, &graph))
        capture->held_graph = graph.ref;
    note_capture_context(capture);

    /* One that is still listed for this stream was ended by code that bypasses cushim. */
    struct cushim_capture *stale = take_capture(is_of_stream, &capture->stream);
    if (stale)
        discard(stale);
    list_capture(capture);
}

struct cushim_capture *csm_capture_take(cushim_driver *driver, cushim_stream stream)
{
    csm_set_up();
    struct stream_name name = name_stream(driver, stream);
    return take_capture(is_of_stream, &name);
}

void csm_capture_settle(struct cushim_capture *capture, bool call_succeeded)
{
    /* A failed call ends an invalidated capture, but not one that belongs to another thread. */
    bool goes_on = false;
    if (!call_succeeded)
        csm_is_capturing(capture->driver, capture->stream.handle, &goes_on);
    if (goes_on)
        list_capture(capture);
    else
        discard_with_graph(capture);
}

struct captured_graph csm_capture_complete(struct cushim_capture *capture)
{
    struct captured_graph graph = {capture->graph != 0, capture->context_id};
    discard(capture);
    return graph;
}

void csm_captures_forget_context(uint64_t id)
{
    for (struct cushim_capture *capture; (capture = take_capture(is_of_context, &id));)
        discard_with_graph(capture);
}

void csm_captures_forget_thread(uint32_t id)
{
    for (struct cushim_capture *capture; (capture = take_capture(is_of_thread, &id));)
        discard_with_graph(capture);
}

void csm_captures_note_waiting(void)
{
    bool abandons_one = false;
    csm_acquire(&open_captures.lock);
    for (struct cushim_capture *capture = open_captures.first; capture; capture = capture->next) {
        abandons_one |= capture->stream_released && !capture->in_the_way;
        capture->in_the_way = true;
    }
    csm_unlock(&open_captures.lock);
    if (abandons_one)
        csm_retry_parked();
}

static bool has_released_stream(const struct cushim_capture *capture, const void *unused)
{
    (void)unused;
    return capture->stream_released;
}

void csm_captures_judge_again(void)
{
    csm_acquire(&open_captures.lock);
    bool any = *find_capture(has_released_stream, NULL) != NULL;
    csm_unlock(&open_captures.lock);
    if (any)
        csm_retry_parked();
}

static bool is_released(cushim_ref ref)
{
    struct cushim_record *record = csm_record_lock(ref);
    if (!record)
        return false;
    bool released = record->ownership == RELEASED;
    csm_record_unlock(record);
    return released;
}

static bool is_ruined(cushim_driver *driver, uint64_t stream)
{
    uint64_t graph;
    return csm_capture_graph(driver, stream, &graph) == 0 && !graph;
}

enum capture_verdict csm_capture_judge(cushim_driver *driver, uint64_t stream,
                                       const struct context *context)
{
    csm_acquire(&open_captures.lock);
    struct cushim_capture *capture =
        *find_capture(is_of_stream, &(struct stream_name){.handle = stream});
    if (capture)
        capture->stream_released = true;
    bool in_the_way = capture && capture->in_the_way;
    cushim_ref graph = capture ? capture->held_graph : 0;
    csm_unlock(&open_captures.lock);

    if (!capture)
        return CAPTURE_FOREIGN;
    bool abandoned = in_the_way || (context && context->waiting) || is_released(graph) ||
                     is_ruined(driver, stream);
    return abandoned ? CAPTURE_ABANDONED : CAPTURE_KEPT;
}
