#include "fence.h"

#include "../loading/driver.h"
#include "streams.h"

#include <stdlib.h>

enum { SOONEST_LOOK_NS = 20000, URGENT_LOOK_NS = 1000000, LATEST_LOOK_NS = 10000000 };

enum { WARY_MS = 1000 };

enum marking { MARKED, MARKING_BARRED, MARKING_CAPTURED };

/* Other code may begin a capture on the stream at any moment. To record into that can crash the
 * driver, and to ask about such an event ruins the capture. So the record follows the question at
 * once, the stream is asked again, and one that has lately been found capturing is left alone. */
static enum marking mark_made(const struct visit *visit, const struct made_stream *stream,
                              struct marks *marks)
{
    cushim_driver *driver = visit->driver;
    bool is_wary = stream->wary_until && !csm_has_passed(stream->wary_until), is_recorded = false;
    struct mark *mark = is_wary ? NULL : csm_mark_blank(driver, visit->context, stream->id);
    bool is_capturing, is_marked = stream->is_marked;
    if (csm_is_capturing(driver, stream->handle, &is_capturing) == 0 && !is_capturing) {
        if (is_marked)
            csm_stream_in_capture(stream->handle, NULL); /* other code may have ended that one */
        is_marked = false;
        if (mark)
            mark->stream_id = csm_stream_learn_id(driver, stream);
        is_recorded = mark && csm_record_event(driver, mark->event, stream->handle) == 0;
        if (is_recorded)
            csm_is_capturing(driver, stream->handle, &is_capturing);
        else
            visit->context->unmarked++;
    }
    if (is_recorded && !is_capturing)
        marks->at[marks->count++] = mark;
    else if (mark)
        csm_mark_put(visit, mark);

    if (!is_capturing || is_marked)
        return MARKED;
    csm_stream_be_wary(stream->handle, csm_deadline_after(WARY_MS));
    return MARKING_CAPTURED;
}

static enum marking mark_if_made(const struct visit *visit, uint64_t handle, struct marks *marks)
{
    struct access access = {.keys = {{GATE_STREAM, handle}}};
    if (!csm_access_try(&access))
        return MARKING_BARRED;
    /* One that has gone has left its last mark in the list. */
    struct made_stream stream;
    bool lives = csm_streams_look_up(handle, &stream) && stream.owner_id == visit->context->id;
    enum marking marking = lives ? mark_made(visit, &stream, marks) : MARKED;
    csm_access_end(&access);
    return marking;
}

static bool reserve_marks(struct marks *marks, size_t more)
{
    struct mark **at =
        more ? realloc(marks->at, (marks->count + more) * sizeof(struct mark *)) : NULL;
    if (at)
        marks->at = at;
    return at || !more;
}

/* Each stream is marked as soon as it can be, so captures that overlap do not starve the fence.
 * Returns false if another thread's call was in the way of one. */
static bool mark_streams(const struct visit *visit, struct fence *fence)
{
    size_t count = fence->capturing;
    bool has_room = reserve_marks(&fence->pending, count), is_clear = true;
    fence->capturing = 0;
    for (size_t i = 0; has_room && i < count; i++) {
        enum marking marking = mark_if_made(visit, fence->streams[i], &fence->pending);
        is_clear &= marking != MARKING_BARRED;
        if (marking != MARKED)
            fence->streams[fence->capturing++] = fence->streams[i];
    }
    bool has_changed = !fence->is_set || fence->capturing < count;
    if (!has_room || (has_changed && !csm_marks_take(visit->context, &fence->pending)))
        visit->context->unmarked++;
    return is_clear;
}

static void set_fence(const struct visit *visit, struct fence *fence)
{
    csm_fence_clear(visit, fence);
    if (!csm_streams_list(visit->context, &fence->streams, &fence->capturing))
        visit->context->unmarked++;
    fence->is_set = mark_streams(visit, fence);
}

void csm_fence_update(const struct visit *visit, struct fence *fence)
{
    if (!fence->is_set)
        set_fence(visit, fence);
    else if (fence->capturing)
        mark_streams(visit, fence);
    struct marks *pending = &fence->pending;
    for (size_t i = pending->count; i-- > 0;) {
        if (csm_mark_is_passed(visit, pending->at[i])) {
            csm_mark_put(visit, pending->at[i]);
            pending->at[i] = pending->at[--pending->count];
        }
    }
}

void csm_fence_clear(const struct visit *visit, struct fence *fence)
{
    for (size_t i = 0; i < fence->pending.count; i++)
        csm_mark_put(visit, fence->pending.at[i]);
    free(fence->pending.at);
    free(fence->streams);
    *fence = (struct fence){0};
}

void csm_fence_abandon(struct context *context, struct fence *fence)
{
    while (fence->pending.count)
        csm_mark_abandon(context, fence->pending.at[--fence->pending.count]);
    csm_fence_clear(NULL, fence);
}

bool csm_has_unmarked_work(const struct context *context)
{
    return context->unmarked > context->unmarked_awaited;
}

/* It would ruin any capture in the context. */
static bool await_context_mark(const struct visit *visit)
{
    struct access access = {.keys = {csm_captures_key(visit->context)}};
    if (!csm_access_try(&access))
        return false;
    uint64_t mark;
    int status = csm_mark_work(visit->driver, visit->context->handle, &mark);
    csm_access_end(&access);
    if (!status)
        csm_await_mark(visit->driver, mark);
    return true;
}

/* A free waits for the context, and is the only such call that leaves every capture valid. It is
 * one of host memory, since the device may be full. */
bool csm_await_all_work(const struct visit *visit, const struct fence *fence)
{
    struct context *context = visit->context;
    uint64_t unmarked = context->unmarked;
    if (csm_allocate_and_free(visit->driver) && (fence->capturing || !await_context_mark(visit)))
        return false;
    context->unmarked_awaited = unmarked; /* a racing, lower value only costs another wait */
    return true;
}

csm_deadline csm_next_look(csm_deadline since, bool is_urgent)
{
    csm_deadline now = csm_now();
    int64_t pause = (now - since) / 8, latest = is_urgent ? URGENT_LOOK_NS : LATEST_LOOK_NS;
    return now + (pause < SOONEST_LOOK_NS ? SOONEST_LOOK_NS : pause > latest ? latest : pause);
}
