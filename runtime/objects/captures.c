#include "captures.h"

#include "../base/errors.h"
#include "../base/thread.h"
#include "../closures/closures.h"
#include "../contexts/streams.h"
#include "../loading/driver.h"
#include "holders.h"
#include "ownership.h"

#include <stdlib.h>

/* Each thread has a per-thread stream in each context, and all have one handle. */
struct stream_name {
    uint64_t handle;
    uint32_t thread;  /* of a default stream, else 0 */
    uint64_t context; /* likewise */
};

/* While it is listed, the table's lock guards it. Otherwise it belongs to one thread. */
struct cushim_capture {
    struct link by_stream;
    struct member of_context; /* if that lived when it was listed */
    cushim_driver *driver;
    struct stream_name stream;
    bool stream_released;   /* whose destroy is waiting for this capture */
    uint64_t earlier_waits; /* it is in the way of each later one */
    bool stream_is_marked;
    struct member *marked_streams; /* guarded by the lock in streams.c */
    uint64_t id;
    struct context *context; /* counted; NULL if it is not known */
    uint64_t graph;
    cushim_ref held_graph; /* the driver refuses to destroy a graph that is being captured into */
    cushim_ref closure;    /* that ends with it */
    struct barrier captures_barrier, stream_barrier;
};

static struct {
    csm_lock lock; /* guards the rest */
    struct table table;
    struct link *only_bucket;
    uint64_t waits;          /* how often a release has had to wait for a capture */
    size_t released_streams; /* of the listed captures */
    bool stream_kept;        /* perhaps one of those is in nobody's way yet */
} open_captures;

void csm_captures_start(void)
{
    csm_lock_init(&open_captures.lock);
    csm_table_init(&open_captures.table, &open_captures.only_bucket);
    open_captures.released_streams = 0;
    open_captures.stream_kept = false;
}

static struct stream_name name_stream(cushim_driver *driver, cushim_stream stream)
{
    uint64_t handle = csm_stream_handle(driver, stream);
    if (!csm_is_default_stream(driver, handle))
        return (struct stream_name){.handle = handle};
    return (struct stream_name){handle, csm_this_thread_id(), csm_current_context(driver)};
}

/* All the default streams of a thread share a chain. */
static uint64_t hash_of_stream(const struct stream_name *name)
{
    return csm_hash(name->thread ? name->thread : name->handle);
}

static struct cushim_capture *capture_of(const struct link *by_stream)
{
    return by_stream ? CSM_CONTAINER(by_stream, struct cushim_capture, by_stream) : NULL;
}

static uint64_t hash_of_capture(const struct link *by_stream)
{
    return hash_of_stream(&capture_of(by_stream)->stream);
}

/* With the lock held. A name without a handle finds any capture of its thread. */
static struct cushim_capture *find_capture(const struct stream_name *wanted)
{
    const struct link *link = *csm_table_chain(&open_captures.table, hash_of_stream(wanted));
    for (; link; link = link->next) {
        const struct stream_name *name = &capture_of(link)->stream;
        if (name->thread == wanted->thread &&
            (!wanted->handle ||
             (name->handle == wanted->handle && name->context == wanted->context)))
            break;
    }
    return capture_of(link);
}

static void list_capture(struct cushim_capture *capture, bool is_new)
{
    struct context *context = capture->context;
    csm_acquire(&open_captures.lock);
    csm_table_insert(&open_captures.table, &capture->by_stream, hash_of_stream(&capture->stream),
                     hash_of_capture);
    if (context && !context->dead)
        csm_list_add(&context->captures, &capture->of_context);
    if (is_new)
        capture->earlier_waits = open_captures.waits;
    open_captures.released_streams += capture->stream_released;
    open_captures.stream_kept |= capture->stream_released;
    csm_unlock(&open_captures.lock);
}

/* Takes it out, unless it is NULL, and unlocks. */
static struct cushim_capture *unlist_and_unlock(struct cushim_capture *capture)
{
    if (capture) {
        csm_table_remove(&open_captures.table, &capture->by_stream,
                         hash_of_stream(&capture->stream), hash_of_capture);
        csm_list_remove(&capture->of_context);
        open_captures.released_streams -= capture->stream_released;
    }
    csm_unlock(&open_captures.lock);
    return capture;
}

static struct cushim_capture *take_capture(struct stream_name name)
{
    csm_acquire(&open_captures.lock);
    return unlist_and_unlock(find_capture(&name));
}

static struct cushim_capture *take_capture_in(struct context *context)
{
    csm_acquire(&open_captures.lock);
    struct member *first = csm_list_take(&context->captures);
    return unlist_and_unlock(first ? CSM_CONTAINER(first, struct cushim_capture, of_context)
                                   : NULL);
}

static void discard(struct cushim_capture *capture)
{
    csm_streams_leave_capture(&capture->marked_streams);
    csm_barrier_lift(&capture->captures_barrier);
    csm_unhold(capture->held_graph);
    csm_closure_kill(capture->closure);
    csm_context_put(capture->context);
    free(capture);
}

/* The driver destroys the graph then, even one that the caller supplied. No release can have run in
 * the meantime, since the record is held; and if its address is taken already, the ref is stale. */
static void discard_with_graph(struct cushim_capture *capture)
{
    csm_record_end(capture->held_graph, "the failure of a capture into it");
    discard(capture);
}

static uint64_t context_id_of(const struct cushim_capture *capture)
{
    return capture->context ? capture->context->id : 0;
}

static void note_capture_context(const struct cushim_capture *capture)
{
    struct cushim_record *graph = csm_record_lock(capture->held_graph);
    if (!graph)
        return;
    if (csm_has_spare_word(graph->kind))
        graph->captured_in = context_id_of(capture);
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
    capture->context = csm_context_get(csm_context_here(driver, capture->stream.handle));
    capture->captures_barrier.key = csm_captures_key(capture->context);
    capture->stream_barrier.key = (struct gate_key){GATE_STREAM, capture->stream.handle};
    if (!csm_barrier_raise(&capture->captures_barrier, driver) ||
        !csm_barrier_raise(&capture->stream_barrier, driver)) {
        csm_barrier_lift(&capture->stream_barrier);
        discard(capture);
        return csm_barrier_refuse(start->library, start->call);
    }
    capture->stream_is_marked =
        csm_stream_before_capture(csm_marking_driver(), capture->stream.handle);
    start->capture = capture;
    return true;
}

void cushim_start_end(cushim_start *start, int64_t status)
{
    struct cushim_capture *capture = start->capture;
    if (!capture)
        return;
    struct capture_state state = {0};
    if (status == start->library->codes.ok)
        csm_capture_state(capture->driver, capture->stream.handle, &state);
    capture->id = state.id;
    if (capture->stream_is_marked)
        csm_stream_in_capture(capture->stream.handle, &capture->marked_streams);
    csm_barrier_lift(&capture->stream_barrier);
    if (status != start->library->codes.ok) {
        discard(capture);
        return;
    }

    /* A new graph is a part of nothing, whatever had its address before. */
    if (!start->graph) {
        csm_holders_lock();
        csm_part_forget(state.graph);
        csm_holders_unlock();
    }
    struct view graph;
    if (start->graph && csm_registry_look_up(start->graph_kind, start->graph, &graph) &&
        csm_hold(graph.ref, &graph))
        capture->held_graph = graph.ref;
    note_capture_context(capture);

    /* One that is still listed for this stream was ended by code that bypasses cushim. */
    struct cushim_capture *stale = take_capture(capture->stream);
    if (stale)
        discard(stale);
    list_capture(capture, true);
}

void csm_capture_before_join(cushim_driver *driver, uint64_t stream)
{
    struct thread *thread = csm_thread();
    csm_acquire(&open_captures.lock);
    bool any = open_captures.table.count > 0;
    csm_unlock(&open_captures.lock);
    thread->joining_stream = any ? stream : 0;
    thread->joining_is_marked = any && csm_stream_before_capture(driver, stream);
}

/* With the lock held. */
static struct cushim_capture *capture_with_id(uint64_t id)
{
    for (size_t i = 0; i <= open_captures.table.mask; i++)
        for (const struct link *link = open_captures.table.buckets[i]; link; link = link->next)
            if (capture_of(link)->id == id)
                return capture_of(link);
    return NULL;
}

static void add_marked_stream(uint64_t id, uint64_t stream)
{
    csm_acquire(&open_captures.lock);
    struct cushim_capture *capture = capture_with_id(id);
    csm_stream_in_capture(stream, capture ? &capture->marked_streams : NULL);
    csm_unlock(&open_captures.lock);
}

/* Returns whether the capture was another context's alone. */
static bool spread_capture(uint64_t id, struct gate_key joined)
{
    csm_acquire(&open_captures.lock);
    struct cushim_capture *capture = capture_with_id(id);
    uint64_t tally = capture ? capture->captures_barrier.key.which : 0;
    bool spreads = tally && tally != joined.which;
    if (spreads)
        csm_barrier_widen(&capture->captures_barrier);
    csm_unlock(&open_captures.lock);
    return spreads;
}

void csm_capture_after_join(cushim_driver *driver, uint64_t stream, uint64_t capture_id)
{
    struct thread *thread = csm_thread();
    bool has_joined = capture_id && thread->joining_stream == stream;
    thread->joining_stream = 0;
    if (!has_joined)
        return;
    if (thread->joining_is_marked)
        add_marked_stream(capture_id, stream);

    struct context *context = csm_context_get(csm_stream_context(driver, csm_known_stream(stream)));
    struct barrier barrier = {.key = csm_captures_key(context)};
    if (csm_any_capture_elsewhere(barrier.key) && spread_capture(capture_id, barrier.key)) {
        csm_barrier_raise(&barrier, driver); /* for the releases in flight there */
        csm_barrier_lift(&barrier);
    }
    csm_context_put(context);
}

bool csm_capture_adopt(cushim_driver *driver, cushim_stream stream, cushim_ref closure)
{
    struct stream_name name = name_stream(driver, stream);
    csm_acquire(&open_captures.lock);
    struct cushim_capture *capture = find_capture(&name);
    if (capture)
        capture->closure = closure;
    csm_unlock(&open_captures.lock);
    return capture != NULL;
}

struct cushim_capture *csm_capture_take(cushim_driver *driver, cushim_stream stream)
{
    csm_set_up();
    return take_capture(name_stream(driver, stream));
}

void csm_capture_settle(struct cushim_capture *capture, bool call_succeeded)
{
    /* A failed call ends an invalidated capture, but not one that belongs to another thread. */
    bool goes_on = false;
    if (!call_succeeded)
        csm_is_capturing(capture->driver, capture->stream.handle, &goes_on);
    if (goes_on)
        list_capture(capture, false);
    else
        discard_with_graph(capture);
}

struct captured_graph csm_capture_complete(struct cushim_capture *capture)
{
    struct captured_graph graph = {capture->graph != 0, capture->id, context_id_of(capture)};
    discard(capture);
    return graph;
}

void csm_captures_forget_context(struct context *context)
{
    for (struct cushim_capture *capture; (capture = take_capture_in(context));)
        discard_with_graph(capture);
}

void csm_captures_forget_thread(uint32_t id)
{
    for (struct cushim_capture *capture;
         (capture = take_capture((struct stream_name){.thread = id}));)
        discard_with_graph(capture);
}

void csm_captures_note_waiting(void)
{
    csm_acquire(&open_captures.lock);
    bool abandons_one = open_captures.stream_kept && open_captures.released_streams;
    open_captures.stream_kept = false;
    open_captures.waits++;
    csm_unlock(&open_captures.lock);
    if (abandons_one)
        csm_retry_parked();
}

void csm_captures_judge_again(void)
{
    csm_acquire(&open_captures.lock);
    bool any = open_captures.released_streams > 0;
    csm_unlock(&open_captures.lock);
    if (any)
        csm_retry_parked();
}

enum capture_verdict csm_capture_judge(cushim_driver *driver, uint64_t stream,
                                       const struct context *context)
{
    csm_acquire(&open_captures.lock);
    struct cushim_capture *capture = find_capture(&(struct stream_name){.handle = stream});
    bool in_the_way = capture && capture->earlier_waits != open_captures.waits;
    bool is_newly_kept = capture && !in_the_way && !capture->stream_released;
    if (capture) {
        open_captures.released_streams += !capture->stream_released;
        open_captures.stream_kept |= !in_the_way;
        capture->stream_released = true;
    }
    cushim_ref graph = capture ? capture->held_graph : 0;
    csm_unlock(&open_captures.lock);

    if (!capture)
        return CAPTURE_FOREIGN;
    if (is_newly_kept)
        csm_retry_parked(); /* a release that was parked before it began may wait for it now */
    bool abandoned = in_the_way || (context && context->waiting) || csm_is_released(graph, false) ||
                     csm_lacks_valid_capture(driver, stream);
    return abandoned ? CAPTURE_ABANDONED : CAPTURE_KEPT;
}
