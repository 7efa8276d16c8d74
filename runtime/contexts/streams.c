/* Invariants:
 * - A stream's last mark is listed before the stream leaves the table. So whoever marks the streams
 *   first, and takes the listed marks afterwards, misses no work.
 * - It leaves the table before its barrier is raised, and is destroyed only after that. */
#include "streams.h"

#include "../base/thread.h"
#include "../loading/driver.h"
#include "living.h"
#include "marks.h"

#include <stdlib.h>

struct stream_entry {
    struct link by_handle;
    struct member of_owner, of_capture;
    struct context *context; /* counted; a green one, or the owner itself */
    cushim_ref ref;
    struct made_stream stream;
};

static struct {
    csm_lock lock; /* guards the rest, and each context's and capture's list */
    struct table table;
    struct link *only_bucket;
} made_streams;

/* Rises as a stream comes or goes, and so voids what threads remember. Each launch reads it. */
static struct {
    _Alignas(CSM_CACHE_LINE) _Atomic uint64_t count;
} stream_changes;

bool csm_streams_are_shared;

void csm_streams_start(void)
{
    const char *shared = csm_environment("CUSHIM_SHARED_STREAMS");
    csm_streams_are_shared = shared && strcmp(shared, "0") != 0;
    csm_lock_init(&made_streams.lock);
    csm_table_init(&made_streams.table, &made_streams.only_bucket);
    stream_changes.count++;
}

static struct stream_entry *entry_of_stream(const struct link *by_handle)
{
    return by_handle ? CSM_CONTAINER(by_handle, struct stream_entry, by_handle) : NULL;
}

static uint64_t hash_of_made_stream(const struct link *by_handle)
{
    return csm_hash(entry_of_stream(by_handle)->stream.handle);
}

static struct stream_entry *find_stream(uint64_t handle)
{
    struct stream_entry *entry =
        entry_of_stream(*csm_table_chain(&made_streams.table, csm_hash(handle)));
    while (entry && entry->stream.handle != handle)
        entry = entry_of_stream(entry->by_handle.next);
    return entry;
}

static void delete_stream(struct stream_entry *entry)
{
    if (!entry)
        return;
    stream_changes.count++;
    csm_table_remove(&made_streams.table, &entry->by_handle, csm_hash(entry->stream.handle),
                     hash_of_made_stream);
    csm_list_remove(&entry->of_owner);
    csm_list_remove(&entry->of_capture);
    csm_owning_context(entry->context)->stream_count--;
    csm_context_put(entry->context);
    free(entry);
}

/* Its context may have ended since the create, and the driver crashes when asked about a dead
 * stream. */
static bool ask_new_stream(cushim_driver *driver, struct stream_entry *entry)
{
    struct access access = {0};
    csm_context_keys(entry->context, access.keys);
    if (!csm_access_try(&access))
        return true;
    bool lives = !csm_context_is_gone(entry->context) &&
                 csm_stream_id(driver, entry->stream.handle, &entry->stream.id) == 0;
    csm_access_end(&access);
    return lives;
}

/* An entry at a new stream's handle usually went unseen, or is dying with its context. But if the
 * new one has died so already, that is its successor's. Returns with the lock, and whether the
 * handle is free. */
static bool lock_and_vacate(const struct context *context, uint64_t handle)
{
    csm_acquire(&made_streams.lock);
    for (struct stream_entry *rival; (rival = find_stream(handle));) {
        cushim_ref asked_for = rival->ref;
        struct context *of_rival = csm_context_get(rival->context);
        csm_unlock(&made_streams.lock);
        bool has_lost = csm_context_yields(context, of_rival);
        csm_context_put(of_rival);
        csm_acquire(&made_streams.lock);
        if (has_lost)
            return false;
        if ((rival = find_stream(handle)) && rival->ref == asked_for)
            delete_stream(rival);
    }
    return !csm_context_is_gone(context);
}

void csm_streams_add(cushim_driver *driver, struct context *context, uint64_t handle,
                     cushim_ref ref)
{
    csm_context_get(context);
    struct context *owner = csm_owning_context(context);
    struct stream_entry *entry = malloc(sizeof *entry);
    if (entry)
        *entry =
            (struct stream_entry){.context = context,
                                  .ref = ref,
                                  .stream = {.handle = handle, .id = ref, .owner_id = owner->id}};
    bool usable = entry && ask_new_stream(driver, entry);
    usable = lock_and_vacate(context, handle) && usable;
    if (usable) {
        stream_changes.count++;
        csm_table_insert(&made_streams.table, &entry->by_handle, csm_hash(handle),
                         hash_of_made_stream);
        csm_list_add(&owner->streams, &entry->of_owner);
        owner->stream_count++;
    }
    csm_unlock(&made_streams.lock);
    if (usable)
        return;
    free(entry);
    csm_context_put(context);
}

/* Before fences lose sight of it. Frees may be queued there even if no owned object is left. */
static void mark_last(cushim_driver *driver, uint64_t handle)
{
    csm_acquire(&made_streams.lock);
    const struct stream_entry *entry = find_stream(handle);
    bool may_have_frees = entry && csm_has_undrained_frees(csm_owning_context(entry->context));
    csm_unlock(&made_streams.lock);
    (may_have_frees ? csm_mark_frees : csm_mark_latest)(driver, handle);
}

bool csm_streams_remove(cushim_driver *driver, uint64_t handle)
{
    if (!csm_stream_is_made(handle))
        return true;
    bool capturing = false;
    bool marked = driver && csm_is_capturing(driver, handle, &capturing) == 0 && !capturing;
    if (marked)
        mark_last(driver, handle);

    csm_acquire(&made_streams.lock);
    struct stream_entry *entry = find_stream(handle);
    if (entry && !marked && !(capturing && entry->of_capture.place))
        csm_owning_context(entry->context)->unmarked++;
    delete_stream(entry);
    csm_unlock(&made_streams.lock);

    struct barrier barrier = {.key = {GATE_STREAM, handle}};
    bool clear = csm_barrier_raise(&barrier, csm_marking_driver());
    csm_barrier_lift(&barrier);
    return clear;
}

void csm_streams_forget_context(struct context *context)
{
    csm_acquire(&made_streams.lock);
    for (struct member *each = csm_owning_context(context)->streams, *next; each; each = next) {
        struct stream_entry *entry = CSM_CONTAINER(each, struct stream_entry, of_owner);
        next = each->next;
        if (entry->context == context || !context->primary)
            delete_stream(entry);
    }
    csm_unlock(&made_streams.lock);
}

bool csm_streams_look_up(uint64_t handle, struct made_stream *stream)
{
    csm_acquire(&made_streams.lock);
    const struct stream_entry *entry = find_stream(handle);
    bool lives = entry && !entry->context->dead;
    if (lives) {
        *stream = entry->stream;
        stream->is_marked = entry->of_capture.place != NULL;
    }
    csm_unlock(&made_streams.lock);
    return lives;
}

uint64_t csm_stream_learn_id(cushim_driver *driver, const struct made_stream *stream)
{
    uint64_t id;
    if (!csm_ref_in(POOL_OBJECTS, stream->id) || csm_stream_id(driver, stream->handle, &id))
        return stream->id;
    csm_acquire(&made_streams.lock);
    struct stream_entry *entry = find_stream(stream->handle);
    if (entry && entry->ref == stream->id)
        entry->stream.id = id;
    csm_unlock(&made_streams.lock);
    return id;
}

CSM_APART static void get_to_know(struct known_stream *known, uint64_t handle)
{
    csm_acquire(&made_streams.lock);
    const struct stream_entry *entry = find_stream(handle);
    *known = (struct known_stream){.handle = handle, .changes = stream_changes.count};
    if (entry && !entry->context->dead)
        *known = (struct known_stream){handle, known->changes, entry->ref, entry->context->handle,
                                       entry->context->id};
    csm_unlock(&made_streams.lock);
}

bool csm_is_still_known(const struct known_stream *known)
{
    return known->changes == stream_changes.count;
}

bool csm_is_known_as_made(const struct thread *thread, uint64_t handle)
{
    const struct known_stream *known = &thread->streams[csm_place_of_stream(handle)];
    return known->handle == handle && known->ref && csm_is_still_known(known);
}

const struct known_stream *csm_known_stream(uint64_t handle)
{
    struct thread *thread = csm_thread();
    thread->latest_stream = csm_place_of_stream(handle);
    struct known_stream *known = &thread->streams[thread->latest_stream];
    if (known->handle != handle || !csm_is_still_known(known))
        get_to_know(known, handle);
    return known;
}

const struct known_stream *csm_known_stream_of(cushim_ref ref)
{
    const struct thread *thread = csm_thread();
    for (size_t i = 0; ref && i < 1 << KNOWN_STREAM_BITS; i++) {
        const struct known_stream *known = &thread->streams[i ^ thread->latest_stream];
        if (known->ref == ref && csm_is_still_known(known))
            return known;
    }
    return NULL;
}

/* The driver names the current context several times faster than a stream's. The remembered one
 * must be current: the handle may be another stream's by now, and that context half destroyed. */
struct context *csm_stream_context(cushim_driver *driver, const struct known_stream *known)
{
    uint64_t handle = known->handle, id = known->context_id;
    if (known->ref && csm_context_is_current(driver, known->context_handle, id))
        return csm_context_with_id(id);
    return csm_context_here(driver, handle);
}

bool csm_streams_list(struct context *context, uint64_t **handles, size_t *count)
{
    csm_acquire(&made_streams.lock);
    size_t room = context->stream_count;
    *handles = room ? malloc(room * sizeof **handles) : NULL;
    *count = 0;
    for (struct member *each = *handles ? context->streams : NULL; each; each = each->next)
        (*handles)[(*count)++] = CSM_CONTAINER(each, struct stream_entry, of_owner)->stream.handle;
    csm_unlock(&made_streams.lock);
    return *count == room;
}

bool csm_stream_before_capture(cushim_driver *driver, uint64_t handle)
{
    bool capturing;
    if (!csm_can_mark(driver) || !csm_stream_is_made(handle) ||
        csm_is_capturing(driver, handle, &capturing) || capturing)
        return false;
    mark_last(driver, handle);
    return true;
}

void csm_stream_in_capture(uint64_t handle, struct member **streams_of_capture)
{
    csm_acquire(&made_streams.lock);
    struct stream_entry *entry = find_stream(handle);
    if (entry)
        csm_list_remove(&entry->of_capture);
    if (entry && streams_of_capture)
        csm_list_add(streams_of_capture, &entry->of_capture);
    csm_unlock(&made_streams.lock);
}

void csm_streams_leave_capture(struct member **streams_of_capture)
{
    csm_acquire(&made_streams.lock);
    while (csm_list_take(streams_of_capture))
        continue;
    csm_unlock(&made_streams.lock);
}

void csm_stream_be_wary(uint64_t handle, csm_deadline until)
{
    csm_acquire(&made_streams.lock);
    struct stream_entry *entry = find_stream(handle);
    if (entry)
        entry->stream.wary_until = until;
    csm_unlock(&made_streams.lock);
}
