/* A library on top of the driver, with the habits that the toolkit's own have on a GPU. */
#ifndef HABITS_H
#define HABITS_H

#include <stddef.h>

typedef enum {
    HABITS_OK,
    HABITS_BUSY,
    HABITS_MISSING,
    HABITS_INVALID,
    HABITS_FAILED
} habits_status;

typedef struct CUstream_st *cudaStream_t;
typedef struct habits_plan_st *habits_plan;
typedef struct habits_hub_st *habits_hub;
typedef struct habits_link_st *habits_link;

/* How many objects of any kind have not been destroyed, and how many links were aborted. */
int habits_live(void);
int habits_aborted(void);

/* A plan needs no context until it is first run, which takes memory in the current one. If none
 * is current it takes the primary one's, and leaves none current. The second create runs it too. */
habits_status habits_plan_create(habits_plan *plan);
habits_status habits_plan_create_ready(habits_plan *plan);
habits_status habits_plan_run(habits_plan plan);
habits_status habits_plan_destroy(habits_plan plan);

/* There is one hub, which counts its users. */
habits_status habits_hub_create(habits_hub *hub);
habits_status habits_hub_destroy(habits_hub hub);

/* A link takes memory in the primary context. Its create stores one whatever its first state, which
 * it returns, unless that is HABITS_INVALID. Destroying one that is not HABITS_OK aborts the
 * process. Ending one waits for the graphs that captured a send on it. */
habits_status habits_link_create(habits_link *link, habits_status state);
habits_status habits_link_state(habits_link link, habits_status *state);
habits_status habits_link_set_state(habits_link link, habits_status state);
habits_status habits_link_send(habits_link link, cudaStream_t stream);
habits_status habits_link_destroy(habits_link link);
habits_status habits_link_abort(habits_link link);

/* Stores NULL. The next of the two calls below stores a link there, or NULL again if `none`. The
 * spec knows only of the first, so the second stands for a thread of the library's. */
habits_status habits_link_split(habits_link *link, int none);
habits_status habits_finish(void);
habits_status habits_finish_unseen(void);

/* Pool memory, which outlives a context, unless `plain`. The free selects the primary context. */
habits_status habits_alloc(void **memory, size_t size, int plain);
habits_status habits_free(void *memory);

/* One address at a time, which may be NULL. It stays registered when its context ends, but has a
 * stream of that context. */
habits_status habits_register(const void *address);
habits_status habits_deregister(const void *address);

#endif
