/* The streams that cushim made and has not seen go, which it may therefore mark at any time. */
#ifndef CUSHIM_STREAMS_H
#define CUSHIM_STREAMS_H

#include "../base/thread.h"
#include "contexts.h"

CSM_PRIVATE_BEGIN

struct made_stream {
    uint64_t handle;
    uint64_t id;             /* or for now its ref, if a teardown was in the way of asking */
    uint64_t owner_id;       /* of its context, or of that one's primary if it is green */
    bool is_marked;          /* just before it entered a capture that cushim believes open */
    csm_deadline wary_until; /* a capture has lately begun on it unannounced */
};

/* Other code may destroy the streams that nobody owns, so they count as made by it. Written only by
 * the start. */
extern bool csm_streams_are_shared;

void csm_streams_start(void);

/* If this fails, the stream is treated like any that cushim did not make. */
void csm_streams_add(cushim_driver *driver, struct context *context, uint64_t handle,
                     cushim_ref ref);
/* Before it is destroyed; with no driver, before other code gets it. Returns what csm_barrier_raise
 * does. */
bool csm_streams_remove(cushim_driver *driver, uint64_t handle);
void csm_streams_forget_context(struct context *context);

/* These usually take no lock. A result is borrowed from the thread's cache, as a context is. The
 * second looks only there, and may give NULL. */
const struct known_stream *csm_known_stream(uint64_t handle);
const struct known_stream *csm_known_stream_of(cushim_ref ref);
bool csm_is_still_known(const struct known_stream *known);
/* Looks only in the cache too, so false proves nothing. */
bool csm_is_known_as_made(const struct thread *thread, uint64_t handle);
/* As csm_context_here. */
struct context *csm_stream_context(cushim_driver *driver, const struct known_stream *known);

static inline bool csm_stream_is_made(uint64_t handle)
{
    return csm_known_stream(handle)->ref != 0;
}

/* To use the stream, ask inside an access with its key. */
bool csm_streams_look_up(uint64_t handle, struct made_stream *stream);
/* Its id. Inside that access and one of its context, for a stream that is not capturing. */
uint64_t csm_stream_learn_id(cushim_driver *driver, const struct made_stream *stream);
/* Those of a context and its green contexts. The caller frees `*handles`. False if out of memory.
 */
bool csm_streams_list(struct context *context, uint64_t **handles, size_t *count);

/* Around a call that may make the stream capture. Its earlier work cannot be marked after that. The
 * second is for when the first has returned true, and moves it to that capture's list, or to none.
 */
bool csm_stream_before_capture(cushim_driver *driver, uint64_t handle);
void csm_stream_in_capture(uint64_t handle, struct member **streams_of_capture);
void csm_streams_leave_capture(struct member **streams_of_capture);

void csm_stream_be_wary(uint64_t handle, csm_deadline until);

CSM_PRIVATE_END

#endif
