/* Invariants, kept under the one lock:
 * - At most one mark is listed for a stream, and only while its context lives.
 * - A listed mark is behind all work of each call for which csm_mark_latest has returned, or else
 *   has a recorder. One that replaces it is recorded later, on the same stream.
 * - A sealed mark gets no new recorder, so it is passed in the end. */
#include "marks.h"

#include "../base/thread.h"
#include "../loading/driver.h"
#include "identity.h"

#include <stdlib.h>

enum { PRUNE_EVERY = 64 };

static struct {
    csm_spinlock lock; /* guards the rest, and each context's list */
    struct table table;
    struct link *only_bucket;
} listed_marks;

void csm_marks_start(void)
{
    listed_marks.lock = false;
    csm_table_init(&listed_marks.table, &listed_marks.only_bucket);
}

static struct mark *mark_of(const struct link *by_stream)
{
    return by_stream ? CSM_CONTAINER(by_stream, struct mark, by_stream) : NULL;
}

static uint64_t hash_of_mark(const struct link *by_stream)
{
    return csm_hash(mark_of(by_stream)->stream_id);
}

static struct mark *find_mark(uint64_t stream_id)
{
    struct mark *mark = mark_of(*csm_table_chain(&listed_marks.table, csm_hash(stream_id)));
    while (mark && mark->stream_id != stream_id)
        mark = mark_of(mark->by_stream.next);
    return mark;
}

static void unfile_mark(struct context *context, struct mark *mark)
{
    csm_table_remove(&listed_marks.table, &mark->by_stream, csm_hash(mark->stream_id),
                     hash_of_mark);
    context->mark_count--;
}

/* The list's use becomes the caller's. False if it was not listed. */
static bool unlist_mark(struct context *context, struct mark *mark)
{
    if (!mark->of_context.place)
        return false;
    csm_list_remove(&mark->of_context);
    unfile_mark(context, mark);
    return true;
}

/* `driver` is NULL if the event has died with its context. */
static void put_mark(cushim_driver *driver, struct mark *mark)
{
    csm_spin_lock(&listed_marks.lock);
    bool last = --mark->users == 0;
    csm_spin_unlock(&listed_marks.lock);
    if (!last)
        return;
    if (driver && !csm_worker_must_stop())
        csm_destroy_event(driver, mark->event);
    free(mark);
}

void csm_mark_put(const struct visit *visit, struct mark *mark)
{
    put_mark(visit ? visit->driver : NULL, mark);
}

void csm_mark_abandon(struct context *context, struct mark *mark)
{
    csm_spin_lock(&listed_marks.lock);
    bool is_left = mark->users == 1 && !context->dead;
    if (is_left)
        csm_list_add(&context->abandoned_marks, &mark->of_context);
    bool last = !is_left && --mark->users == 0;
    csm_spin_unlock(&listed_marks.lock);
    if (is_left)
        csm_lane_remind(&context->lanes[LANE_KEEPS], true);
    if (last)
        free(mark);
}

static struct mark *take_abandoned(struct context *context)
{
    csm_spin_lock(&listed_marks.lock);
    struct member *first = csm_list_take(&context->abandoned_marks);
    csm_spin_unlock(&listed_marks.lock);
    return first ? CSM_CONTAINER(first, struct mark, of_context) : NULL;
}

struct mark *csm_mark_blank(cushim_driver *driver, const struct context *context,
                            uint64_t stream_id)
{
    bool push = csm_current_context(driver) != context->handle;
    if (push && csm_push_context(driver, context->handle))
        return NULL;
    uint64_t event;
    struct mark *mark = malloc(sizeof *mark);
    if (mark && csm_create_event(driver, &event) == 0) {
        *mark = (struct mark){.stream_id = stream_id, .event = event, .users = 1};
    } else {
        free(mark);
        mark = NULL;
    }
    if (push)
        csm_pop_context(driver);
    return mark;
}

struct mark *csm_mark_new(cushim_driver *driver, const struct context *context, uint64_t stream,
                          uint64_t stream_id)
{
    struct mark *mark = csm_mark_blank(driver, context, stream_id);
    if (!mark || csm_record_event(driver, mark->event, stream) == 0)
        return mark;
    put_mark(driver, mark);
    return NULL;
}

static struct mark *join_open_mark(uint64_t stream_id)
{
    csm_spin_lock(&listed_marks.lock);
    struct mark *mark = find_mark(stream_id);
    if (mark && !mark->sealed) {
        mark->users++;
        mark->recorders++;
    } else {
        mark = NULL;
    }
    csm_spin_unlock(&listed_marks.lock);
    return mark;
}

CSM_COLD static struct mark *list_new_mark(cushim_driver *driver, struct context *context,
                                           uint64_t stream_id)
{
    struct mark *mark = csm_mark_blank(driver, context, stream_id);
    if (!mark)
        return NULL;

    mark->recorders = 1;
    csm_spin_lock(&listed_marks.lock);
    struct mark *earlier = find_mark(stream_id);
    mark->follows_frees = earlier && earlier->follows_frees;
    bool replaces = earlier && unlist_mark(context, earlier);
    if (!context->dead) {
        csm_table_insert(&listed_marks.table, &mark->by_stream, csm_hash(stream_id), hash_of_mark);
        csm_list_add(&context->marks, &mark->of_context);
        context->mark_count++;
        mark->users++;
    }
    size_t count = context->mark_count;
    csm_spin_unlock(&listed_marks.lock);
    if (replaces)
        put_mark(driver, earlier);
    else if (count == 1 || count % PRUNE_EVERY == 0)
        csm_lane_remind(&context->lanes[LANE_KEEPS], count > 1);
    return mark;
}

static bool record_latest(cushim_driver *driver, struct context *context, uint64_t stream,
                          uint64_t stream_id, bool follows_frees)
{
    if (stream_id == NO_STREAM_ID)
        return false;
    struct mark *mark = join_open_mark(stream_id);
    if (!mark && !(mark = list_new_mark(driver, context, stream_id)))
        return false;
    bool recorded = csm_record_event(driver, mark->event, stream) == 0;
    if (!recorded)
        context->unmarked++; /* before anyone can take the mark for passed */
    csm_spin_lock(&listed_marks.lock);
    mark->recorders--;
    mark->follows_frees |= follows_frees;
    bool last = mark->users == 1;
    mark->users -= !last;
    csm_spin_unlock(&listed_marks.lock);
    if (last)
        put_mark(driver, mark);
    return true;
}

CSM_APART static void mark_stream(cushim_driver *driver, uint64_t stream, bool follows_frees)
{
    uint64_t id;
    struct context *context = csm_owning_context(csm_identify_stream(driver, stream, &id));
    /* Work cannot use an object that is made after it was queued. */
    if (!context || (context->owned_children == 0 && !follows_frees))
        return;
    csm_context_get(context);
    struct access access = {0};
    csm_context_keys(context, access.keys);
    bool admitted = csm_access_try(&access);
    if (!admitted || context->dead || !record_latest(driver, context, stream, id, follows_frees))
        context->unmarked++;
    if (admitted)
        csm_access_end(&access);
    csm_context_put(context);
}

void csm_mark_latest(cushim_driver *driver, uint64_t stream)
{
    mark_stream(driver, stream, false);
}

void csm_mark_frees(cushim_driver *driver, uint64_t stream)
{
    mark_stream(driver, stream, true);
}

bool csm_marks_take(struct context *context, struct marks *marks)
{
    csm_spin_lock(&listed_marks.lock);
    size_t room = marks->count + context->mark_count;
    struct mark **at = room ? realloc(marks->at, room * sizeof(struct mark *)) : NULL;
    for (struct member *each = at ? context->marks : NULL; each; each = each->next) {
        struct mark *mark = at[marks->count++] = CSM_CONTAINER(each, struct mark, of_context);
        mark->users++;
        mark->sealed = true;
    }
    csm_spin_unlock(&listed_marks.lock);
    if (at)
        marks->at = at;
    return at || !room;
}

static bool has_no_recorder(const struct mark *mark)
{
    csm_spin_lock(&listed_marks.lock);
    bool recorded = mark->recorders == 0;
    csm_spin_unlock(&listed_marks.lock);
    return recorded;
}

bool csm_mark_delays(const struct visit *visit, const struct mark *mark, uint64_t stream)
{
    return has_no_recorder(mark) && csm_stream_wait(visit->driver, stream, mark->event) == 0;
}

static bool settle_mark(const struct visit *visit, struct mark *mark, bool prunes)
{
    bool passed = false;
    bool is_lost = has_no_recorder(mark) && csm_query_event(visit->driver, mark->event, &passed);
    if (is_lost)
        visit->context->unmarked++;
    else if (!passed)
        return false;

    csm_spin_lock(&listed_marks.lock);
    bool synchronizes = visit->drains_pools || (prunes && mark->follows_frees);
    if (synchronizes || is_lost || !mark->follows_frees)
        mark->users -= unlist_mark(visit->context, mark); /* the caller is another user */
    csm_spin_unlock(&listed_marks.lock);
    if (synchronizes && !is_lost)
        csm_synchronize_event(visit->driver, mark->event);
    return true;
}

bool csm_mark_is_passed(const struct visit *visit, struct mark *mark)
{
    return !visit || settle_mark(visit, mark, false);
}

bool csm_marks_prune(const struct visit *visit, struct context *context)
{
    for (struct mark *mark; (mark = take_abandoned(context));)
        csm_mark_put(visit, mark);
    while (!visit) {
        csm_spin_lock(&listed_marks.lock);
        struct member *first = csm_list_take(&context->marks);
        struct mark *mark = first ? CSM_CONTAINER(first, struct mark, of_context) : NULL;
        if (mark)
            unfile_mark(context, mark);
        csm_spin_unlock(&listed_marks.lock);
        if (!mark)
            return false;
        put_mark(NULL, mark);
    }

    struct marks marks = {0};
    bool left = !csm_marks_take(context, &marks);
    for (size_t i = 0; i < marks.count; i++) {
        left |= !settle_mark(visit, marks.at[i], true);
        csm_mark_put(visit, marks.at[i]);
    }
    free(marks.at);
    /* One that was listed meanwhile has not reminded the lane, unless it was the only one. */
    csm_spin_lock(&listed_marks.lock);
    left |= context->mark_count > 0;
    csm_spin_unlock(&listed_marks.lock);
    return left;
}
