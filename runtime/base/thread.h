/* What each thread keeps. */
#ifndef CUSHIM_THREAD_H
#define CUSHIM_THREAD_H

#include "process.h"
#include "refs.h"

CSM_PRIVATE_BEGIN

/* A closure's call or drop, or a dispatch, that this thread is inside. */
struct frame {
    struct frame *outer;
    cushim_client *client;
};

/* What streams.c said of a handle. It holds until a stream comes or goes. */
struct known_stream {
    uint64_t handle, changes;
    cushim_ref ref; /* 0 unless cushim made it */
    uint64_t context_handle, context_id;
};

/* See identity.c. */
struct stream_identity {
    uint64_t handle, id, context_id;
};

enum { KNOWN_STREAM_BITS = 3 };

/* Where a thread remembers it. */
static inline size_t csm_place_of_stream(uint64_t handle)
{
    return handle * UINT64_C(0x9e3779b97f4a7c15) >> (64 - KNOWN_STREAM_BITS);
}

/* Only its own thread touches it. */
struct thread {
    bool watched;
    bool is_worker;
    bool is_ending;            /* its destructors have had their first turn */
    unsigned callback_depth;   /* of calls from the library, where driver calls are unwelcome */
    uint32_t id;               /* 0 until it is needed */
    const char *teardown_call; /* that is ending a context, for check mode */
    struct frame *frames;
    struct context *context;       /* the one last looked up; counted */
    struct context *spare_context; /* memory for one that is only known after a call */
    struct slot_cache caches[POOL_COUNT];

    /* During a lane's turn. */
    uint64_t generation;  /* of the running task, or 0 */
    uint64_t oldest_done; /* the oldest generation of which it has done a release */
    bool defers_drops;
    uint64_t own_stream; /* that the runtime has made; check mode may know its handle as dead */

    uint64_t joining_stream; /* during a call that may draw it into a capture */
    bool joining_is_marked;
    uint64_t uncaptured_stream; /* cushim made it, and the present call has found it so */
    size_t latest_stream;       /* the place that was last looked in */
    struct known_stream streams[1 << KNOWN_STREAM_BITS];
    struct stream_identity identities[1 << KNOWN_STREAM_BITS];
};

/* In a shared library each use of a thread-local variable is a call. Like errno, this lets the
 * compiler make one serve a whole function. */
CSM_CONST struct thread *csm_thread_location(void);
#define csm_this_thread (*csm_thread_location())

CSM_COLD void csm_adopt_thread(struct thread *thread);

/* This thread's state, which will be cleaned up when the thread ends. */
static inline struct thread *csm_thread(void)
{
    struct thread *thread = &csm_this_thread;
    csm_notice_fork();
    if (!thread->watched)
        csm_adopt_thread(thread);
    return thread;
}

/* Whether what would call the driver, or wait for it, is to be put off instead. */
static inline bool csm_must_put_off(void)
{
    return csm_this_thread.callback_depth || csm_holds_loader_lock();
}

CSM_COLD uint32_t csm_this_thread_id(void);

CSM_PRIVATE_END

#endif
