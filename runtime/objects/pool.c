/* Such memory may go once the work on every other stream is done. Its own stream is dealt with in
 * the first way that is open:
 * 1. cushim knows that stream, or an allocation on it is lending a hand: the free goes on it.
 * 2. cushim made it, and it is gone or capturing: its last mark is passed.
 * 3. It is a default stream: the legacy stream is seen idle, which covers the per-thread ones.
 * 4. All the context's work is awaited. Other code may have queued work there since the last mark.
 *
 * A flush does not wait for the GPU where it need not: a stream of cushim's own then waits for the
 * marks, and the free goes on that. */
#include "pool.h"

#include "../base/thread.h"
#include "../contexts/identity.h"
#include "../contexts/living.h"
#include "../contexts/streams.h"
#include "../loading/driver.h"
#include "ownership.h"
#include "release.h"
#include "rounds.h"

enum { SMALLEST_BATCH = 64, BATCH_PER_STREAM = 64, LARGEST_BATCH = 1024 };
enum { HOPE_FOR_A_HAND_NS = 50000000, HOPE_FOR_IDLE_NS = 1000000000 };

#define DEFAULT_STREAM (UINT64_C(1) << (TAG_SHIFT - 1))

struct lent_stream {
    uint64_t handle, name;
};

uint64_t csm_pool_name_stream(cushim_driver *driver, uint64_t stream, uint64_t id)
{
    if (id == NO_STREAM_ID && (!csm_can_mark(driver) || csm_stream_id(driver, stream, &id)))
        return 0;
    return (id & (DEFAULT_STREAM - 1)) |
           (csm_is_default_stream(driver, stream) ? DEFAULT_STREAM : 0);
}

static struct cushim_record *record_of_task(const struct task *task)
{
    return CSM_CONTAINER(task, struct cushim_record, task);
}

static bool is_behind_the_fence(const struct fence *fence, uint64_t stream_id)
{
    for (size_t i = 0; i < fence->pending.count; i++)
        if (fence->pending.at[i]->stream_id != stream_id)
            return false;
    return true;
}

/* Frees the tasks at the head of the queue whose stream has that name, as far as it can. */
static void free_on(uint64_t stream, uint64_t name, struct queue *tasks, const struct round *round,
                    const struct turn *turn)
{
    while (tasks->first && record_of_task(tasks->first)->stream == name &&
           csm_turn_goes_on(turn, round->generation)) {
        struct task *task = csm_queue_pop(tasks);
        if (csm_release_on_stream(task, stream))
            continue;
        struct queue rest = *tasks;
        *tasks = (struct queue){0};
        csm_queue_push(tasks, task);
        csm_queue_move(tasks, &rest);
        return;
    }
}

static void free_on_recorded(const struct visit *visit, cushim_ref ref, struct queue *tasks,
                             const struct round *round, const struct turn *turn)
{
    struct view stream;
    if (!csm_hold(ref, &stream))
        return;
    struct access access = {.keys = {{GATE_STREAM, stream.value}}};
    if (csm_access_try(&access)) {
        /* A plain destroy ignores holds. It detaches first, and then waits for accesses. */
        if (csm_hold(ref, &stream)) {
            struct made_stream made = {0}; /* to ask for its id would ruin a capture on it */
            bool capturing;
            csm_streams_look_up(stream.value, &made);
            if (is_behind_the_fence(&round->fence, made.id) &&
                csm_is_capturing(visit->driver, stream.value, &capturing) == 0 && !capturing)
                free_on(stream.value, ref, tasks, round, turn);
            csm_unhold(ref);
        }
        csm_access_end(&access);
    }
    csm_unhold(ref);
}

/* For an allocation that has to wait for them. A drain before the mark has missed them. */
static void announce_frees(const struct visit *visit, uint64_t stream)
{
    csm_mark_frees(visit->driver, stream);
    csm_note_frees(visit->context);
}

static void free_on_lent(const struct visit *visit, struct queue *tasks, const struct round *round,
                         const struct turn *turn)
{
    const struct lent_stream *lent = turn->guest;
    free_on(lent->handle, lent->name, tasks, round, turn);
    announce_frees(visit, lent->handle);
}

/* 0 if it cannot be had. */
static uint64_t stream_behind(const struct visit *visit, const struct fence *fence)
{
    uint64_t stream;
    if (csm_create_stream(visit->driver, &stream))
        return 0;
    for (size_t i = 0; i < fence->pending.count; i++) {
        if (!csm_mark_delays(visit, fence->pending.at[i], stream)) {
            csm_destroy_stream(visit->driver, stream);
            return 0;
        }
    }
    return stream;
}

/* The first way, and a flush's. Returns whether any is left whose stream cushim has no record of.
 */
static bool free_in_order(const struct visit *visit, struct round *round, const struct turn *turn)
{
    const struct lent_stream *lent = turn->guest;
    const struct fence *fence = &round->fence;
    bool hurries = round->generation <= turn->hurried && fence->pending.count && !turn->pressed;
    bool any_unknown = false;
    uint64_t own_stream = 0;
    struct queue tasks = round->tasks;
    round->tasks.first = NULL;
    while (tasks.first) {
        uint64_t name = record_of_task(tasks.first)->stream;
        bool has_record = csm_ref_in(POOL_OBJECTS, name);
        bool can_go = is_behind_the_fence(fence, name & ~DEFAULT_STREAM);
        if (has_record)
            free_on_recorded(visit, name, &tasks, round, turn);
        else if (name && can_go && lent && lent->name == name)
            free_on_lent(visit, &tasks, round, turn);
        else if (name && can_go)
            visit->context->wanted_stream = name;

        bool is_left = tasks.first && record_of_task(tasks.first)->stream == name;
        if (is_left && has_record && hurries &&
            (own_stream || (own_stream = stream_behind(visit, fence)))) {
            csm_this_thread.own_stream = own_stream;
            free_on(own_stream, name, &tasks, round, turn);
        }
        for (; tasks.first && record_of_task(tasks.first)->stream == name;
             any_unknown |= !has_record)
            csm_queue_push(&round->tasks, csm_queue_pop(&tasks));
    }
    if (own_stream) {
        announce_frees(visit, own_stream);
        csm_this_thread.own_stream = 0;
        csm_destroy_stream(visit->driver, own_stream);
    }
    return any_unknown;
}

static bool all_are_of_default_streams(const struct round *round)
{
    for (const struct task *task = round->tasks.first; task; task = task->next) {
        uint64_t name = record_of_task(task)->stream;
        if (!csm_ref_in(POOL_OBJECTS, name) && !(name & DEFAULT_STREAM))
            return false;
    }
    return true;
}

static enum round_state await_all(const struct visit *visit, struct round *round,
                                  const struct turn *turn)
{
    if (round->fence.pending.count || turn->guest || !csm_round_finds_calm(visit, round, turn))
        return ROUND_WAITS;
    return csm_await_all_work(visit, &round->fence) ? ROUND_READY : ROUND_HELD_BACK;
}

/* The last two ways. Asking the legacy stream would ruin a capture that begins on a blocking one
 * just then, so it is given up in a context where other code has been seen to begin one. */
static enum round_state await_unknown_streams(const struct visit *visit, struct round *round,
                                              const struct turn *turn)
{
    struct context *context = visit->context;
    struct access access = {.keys = {csm_captures_key(context)}};
    if (!context->has_hidden_captures && all_are_of_default_streams(round) &&
        csm_access_try(&access)) {
        bool idle;
        int status = csm_query_legacy_stream(visit->driver, &idle);
        csm_access_end(&access);
        if (status)
            context->has_hidden_captures = true;
        else if (idle || csm_now() - round->since < HOPE_FOR_IDLE_NS)
            return idle ? ROUND_READY : ROUND_WAITS;
    }
    return await_all(visit, round, turn);
}

static enum round_state judge_pool(const struct visit *visit, struct round *round,
                                   const struct turn *turn)
{
    const struct fence *fence = &round->fence;
    bool hurries = round->generation <= turn->flushed;
    if (fence->capturing && !turn->pressed)
        return ROUND_HELD_BACK;
    if (fence->capturing || csm_has_unmarked_work(visit->context))
        return await_all(visit, round, turn);
    if (fence->pending.count > 2 && !hurries) /* a stream has at most two */
        return ROUND_WAITS;

    bool any_unknown = free_in_order(visit, round, turn);
    if (fence->pending.count)
        return ROUND_WAITS;
    if (any_unknown && (turn->guest || (!hurries && csm_now() - round->since < HOPE_FOR_A_HAND_NS)))
        return ROUND_WAITS;
    return any_unknown ? await_unknown_streams(visit, round, turn) : ROUND_READY;
}

void csm_advance_pool(struct lane *lane, struct turn *turn)
{
    struct context *context = lane->owner;
    context->pool_backlog = 0;
    context->wanted_stream = 0;
    csm_rounds_advance(lane, turn, judge_pool);
}

CSM_APART static void take_pool_turn(cushim_driver *driver, struct context *context,
                                     uint64_t stream, uint64_t wanted)
{
    csm_context_get(context);
    struct lent_stream lent = {stream, csm_pool_name_stream(driver, stream, NO_STREAM_ID)};
    if (!wanted || lent.name == wanted)
        csm_lane_borrow(&context->lanes[LANE_POOL], &lent);
    csm_context_put(context);
}

void csm_pool_lend_a_hand(cushim_driver *driver, struct context *context, uint64_t stream)
{
    size_t batch = SMALLEST_BATCH + BATCH_PER_STREAM * context->stream_count;
    bool is_full = context->pool_backlog >= (batch < LARGEST_BATCH ? batch : LARGEST_BATCH);
    uint64_t wanted = context->wanted_stream;
    if (is_full || wanted)
        take_pool_turn(driver, context, stream, is_full ? 0 : wanted);
}
