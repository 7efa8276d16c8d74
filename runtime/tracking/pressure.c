/* What a create does before it reports that it is out of memory: it waits for the put-off releases,
 * has the bindings collect their garbage, and waits again. Other threads may take what a collection
 * has freed and make garbage of it at once, so only a collection during which nothing happened
 * proves the shortage.
 *
 * The GPU may itself be waiting for this thread, through a lock that a host function wants or a
 * value that is yet to be written. So a wait ends when nothing that it waits for has been freed
 * for a while. */
#include "../base/errors.h"
#include "../base/thread.h"
#include "../closures/clients.h"
#include "../contexts/linked.h"
#include "../deferred/worker.h"
#include "../objects/bundles.h"
#include "../objects/registry.h"
#include "../objects/shortcuts.h"
#include "drain.h"
#include "precedence.h"

#include <inttypes.h>
#include <stdlib.h>

enum { PATIENCE_MS = 5000, MOST_COLLECTIONS = 16 };

/* A wait is repeated if its releases were done and the create still fails. After a claim, the
 * creates that had begun can cost two more. Later repeats share one deadline, so that other
 * threads' releases do not prolong a true shortage. */
enum { REPEATS_BEFORE_CLAIM = 2, PATIENT_REPEATS = REPEATS_BEFORE_CLAIM + 3, MOST_REPEATS = 32 };

/* While one of its releases is stalled a wait is never repeated, but rivals can still win. */
enum { LOSSES_BEFORE_CLAIM = 8 };

/* Nothing announces that a stream has reached a free, and a wait for all of them may never end. So
 * it is cut into spells, after each of which the pools give what they can. Spells grow, so that a
 * stream that is never idle can reach its mark within one. */
enum { FIRST_SPELL_NS = 4000000, SPELL_GROWTH = 4 };

/* Never removed: a client is never freed either, and a closed one's are passed over. */
struct pressure_handler {
    struct pressure_handler *next;
    cushim_client *client;
    void (*collect)(void *);
    void *data;
};

static _Atomic(struct pressure_handler *) pressure_handlers;

enum stage { NOT_BEGUN, BEFORE_COLLECTION, COLLECTION, AFTER_COLLECTION, EXHAUSTED };

/* Of the create that this thread is retrying. */
struct pressure {
    struct press press;
    csm_deadline deadline;
    int64_t spell_ns;
    unsigned repeats, collections;
    unsigned losses;   /* attempts that failed although something had been freed */
    uint64_t edition;  /* as the latest collection began */
    uint32_t progress; /* likewise */
    bool has_trimmed, timed_out, collecting;
    bool met_stuck_collection; /* which may want a lock that this thread holds */
    uint64_t
        overlapped; /* the last of other threads' collections that outlasted the latest, or 0 */
};

CSM_PER_THREAD(struct pressure, pressure)

cushim_status cushim_on_pressure(cushim_client *client, void (*collect)(void *), void *user_data)
{
    csm_set_up();
    if (!collect || csm_client_is_closed(client))
        return csm_fail(0, "cushim_on_pressure: %s",
                        collect ? "its client is closed" : "the function is NULL");
    struct pressure_handler *handler = malloc(sizeof *handler);
    if (!handler)
        return csm_fail(0, "cushim_on_pressure: out of memory");
    *handler = (struct pressure_handler){pressure_handlers, client, collect, user_data};
    while (!atomic_compare_exchange_weak(&pressure_handlers, &handler->next, handler))
        continue;
    return CUSHIM_OK;
}

/* A close waits for a handler as it does for a closure. Returns whether any ran. */
static bool collect_garbage(void)
{
    struct thread *thread = csm_thread();
    bool ran = false;
    unsigned fork_depth = csm_fork_depth();
    struct collection *collection = csm_collection_begin();
    pressure()->collecting = true;
    pressure()->collections++;
    pressure()->edition = csm_edition();
    pressure()->progress = csm_worker_progress();
    for (const struct pressure_handler *each = pressure_handlers; each; each = each->next) {
        if (each->client && !csm_client_add_closure(each->client))
            continue;
        struct frame frame = {thread->frames, each->client};
        thread->frames = &frame;
        if (!csm_client_is_closed(each->client)) {
            each->collect(each->data);
            ran = true;
        }
        thread->frames = frame.outer;
        if (each->client)
            csm_client_remove_closure(each->client);
    }
    pressure()->collecting = false;
    pressure()->overlapped = fork_depth == csm_fork_depth() ? csm_collection_end(collection) : 0;
    return ran;
}

/* Whether an owned object has been made, or a put-off release done, since the latest began. */
static bool may_collect_more(void)
{
    return pressure()->collections && pressure()->collections < MOST_COLLECTIONS &&
           !pressure()->timed_out &&
           (csm_edition() != pressure()->edition || csm_worker_progress() != pressure()->progress);
}

static void next_stage(cushim_create *create)
{
    create->stage++;
    csm_precedence_drop(); /* a collector may have to stop the threads that are giving way */
    pressure()->press.generation = 0;
    pressure()->repeats = pressure()->losses = 0;
    pressure()->spell_ns = FIRST_SPELL_NS;
    pressure()->has_trimmed = false;
}

static csm_deadline end_of_patience(void)
{
    const char *text = csm_environment("CUSHIM_PRESSURE_WAIT_MS");
    char *end = NULL;
    long milliseconds = text ? strtol(text, &end, 10) : 0;
    bool is_given = text && !*end && milliseconds >= -1 && milliseconds <= INT32_MAX;
    /* Once the GPU has proved stuck, only what needs no more of it is worth a moment. */
    int patience = is_given ? (int)milliseconds : PATIENCE_MS;
    return csm_deadline_after(pressure()->timed_out ? patience / 10 : patience);
}

/* Returns whether anything has been freed since the last attempt. Moves on once none is left. */
static bool await_releases(cushim_create *create)
{
    /* An earlier wait's generation lacks what was released before the latest attempt. */
    bool is_outdated = pressure()->press.generation != 0;
    bool starts_afresh =
        pressure()->repeats < PATIENT_REPEATS && (!is_outdated || pressure()->press.was_helped);
    if (starts_afresh)
        pressure()->deadline = end_of_patience();
    bool keeps_losing =
        pressure()->repeats >= REPEATS_BEFORE_CLAIM || pressure()->losses >= LOSSES_BEFORE_CLAIM;
    if (keeps_losing && (starts_afresh || !csm_has_precedence()))
        csm_precedence_claim(pressure()->deadline);
    /* What the pools can give at once comes before any wait. */
    bool is_first = !pressure()->has_trimmed;
    pressure()->has_trimmed = true;
    if (is_first && csm_drain_pools(create, 0))
        return true;

    csm_deadline until = csm_now() + pressure()->spell_ns;
    if (until > pressure()->deadline)
        until = pressure()->deadline;
    cushim_status status = csm_worker_press(&pressure()->press, create->progress, until);
    bool drained = csm_drain_pools(create, status == CUSHIM_OK ? until : 0);
    if (csm_has_passed(until)) {
        status = CUSHIM_GONE; /* cut short, as by progress */
        pressure()->spell_ns *= SPELL_GROWTH;
    }
    bool is_late = csm_has_passed(pressure()->deadline);
    pressure()->timed_out |= is_late;
    uint32_t seen = create->progress;
    create->progress = csm_worker_progress();
    bool has_freed = drained || create->progress != seen;
    pressure()->losses += create->progress != seen;

    /* Other threads may take what was freed, and release it in their turn. */
    if (status == CUSHIM_OK && (has_freed || is_outdated) && !is_late &&
        pressure()->repeats++ < MOST_REPEATS)
        pressure()->press.generation = 0;
    else if (status != CUSHIM_GONE || is_late)
        next_stage(create);
    return has_freed;
}

struct shortage {
    struct map in_graphs;
    uint64_t live, pending, kept;
};

static void note_bundle(const struct bundle *bundle, void *shortage)
{
    CSM_EACH_ENTRY (entry, &bundle->contents)
        csm_map_add(&((struct shortage *)shortage)->in_graphs, entry->key);
}

static void note_record(struct cushim_record *record, void *state)
{
    struct shortage *shortage = state;
    uint64_t size = record->kind->role == CUSHIM_ROLE_MEMORY ? record->size : 0;
    if (record->ownership != RELEASED)
        shortage->live += size;
    else if (csm_map_find(&shortage->in_graphs, csm_ref_of(POOL_OBJECTS, &record->slot)))
        shortage->kept += size;
    else
        shortage->pending += size;
}

static void explain_shortage(const cushim_create *create, int64_t status, const char *remark)
{
    struct shortage shortage = {0};
    csm_holders_lock();
    csm_bundles_visit(note_bundle, &shortage);
    csm_holders_unlock();
    csm_registry_visit(note_record, &shortage);
    csm_map_free(&shortage.in_graphs);
    csm_fail(status,
             "%s: out of memory, with %" PRIu64 " bytes live, %" PRIu64
             " bytes pending release and %" PRIu64 " bytes kept by graphs%s",
             create->call, shortage.live, shortage.pending, shortage.kept, remark);
}

static const char *what_was_given_up(void)
{
    if (pressure()->timed_out)
        return "; cushim gave up waiting for the GPU";
    return pressure()->met_stuck_collection
               ? "; cushim gave up waiting for another thread's collection"
               : "";
}

static bool find_room(cushim_create *create, int64_t status)
{
    if (pressure()->collecting || csm_is_in_callback()) {
        explain_shortage(create, status, "; a callback cannot wait for releases");
        return false;
    }
    if (create->stage == NOT_BEGUN) {
        pressure()->timed_out = pressure()->met_stuck_collection = false;
        pressure()->overlapped = 0;
        pressure()->collections = 0;
        next_stage(create);
    }

    bool has_collected = false;
    while (create->stage != EXHAUSTED || pressure()->overlapped || may_collect_more()) {
        if (create->stage == EXHAUSTED && pressure()->overlapped) {
            csm_deadline deadline = pressure()->met_stuck_collection ? 0 : end_of_patience();
            pressure()->met_stuck_collection |=
                !csm_await_collections(pressure()->overlapped, deadline);
            pressure()->overlapped = 0;
            has_collected = true;
            create->stage = AFTER_COLLECTION;
        } else if (create->stage == COLLECTION || create->stage == EXHAUSTED) {
            if (!(has_collected = collect_garbage()))
                break;
            create->stage = AFTER_COLLECTION;
        } else if (await_releases(create) || has_collected) {
            return true;
        }
    }
    explain_shortage(create, status, what_was_given_up());
    return false;
}

bool cushim_create_retry(cushim_create *create, int64_t status)
{
    cushim_library *library = create->kind->library;
    if (status != library->codes.out_of_memory || status == library->codes.ok)
        return false;
    /* The releases that it waits for may be of such kinds too. */
    bool bars_releases = create->record && csm_is_linked(create->kind);
    if (bars_releases)
        cushim_linked_end();
    bool may_fit = find_room(create, status);
    if (bars_releases)
        cushim_linked_begin(library);
    return may_fit;
}
