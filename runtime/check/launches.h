/* The latest launches that no wait has yet proved done. */
#ifndef CUSHIM_CHECK_LAUNCHES_H
#define CUSHIM_CHECK_LAUNCHES_H

#include "arguments.h"

CSM_PRIVATE_BEGIN

enum { REMEMBERED_LAUNCHES = 256 };

struct launch {
    uint64_t serial;     /* 0 once it is known to be done */
    uint64_t first_wait; /* the first that began after it was queued; 0 while its call runs */
    const char *call;
    uint64_t stream, context_id, primary_id;
    uint32_t thread, stream_thread; /* the second is 0 unless the stream is per-thread */
    uint32_t grid[3], block[3];
    bool has_context, default_stream, stream_destroyed;
    const struct signature *signature; /* may be NULL */
    cushim_ref exec;                   /* 0 unless it is of a graph that cushim knows */
};

/* This thread's latest, also under capture, for when the driver refuses it. */
struct attempted_launch {
    uint32_t grid[3], block[3];
    uint64_t shared_bytes;
    struct known_kernel kernel;
};

const struct attempted_launch *csm_attempted_launch(void);

/* A graph's launch has none, nor have those of the oldest kind. */
static inline bool csm_has_shape(const uint32_t *grid, const uint32_t *block)
{
    return grid[0] | grid[1] | grid[2] | block[0] | block[1] | block[2];
}

void csm_launches_start(void);
/* Its serial. They count from 1. */
uint64_t csm_latest_launch(void);
/* Whether an open launch has ever had to make room. */
bool csm_launches_overflowed(void);
/* The newest open one with at most this serial. `arguments` is NULL, or has ARGUMENT_BYTES. */
bool csm_launch_up_to(uint64_t serial, struct launch *copy, unsigned char *arguments);
bool csm_has_open_launch(cushim_ref exec);
/* A wait for the next stream at this address proves nothing about this one's launches. */
void csm_launches_lose_stream(uint64_t stream);

/* How many graphs have been launched. */
uint64_t csm_graph_launches(void);

/* After its call has succeeded; and once it is known to be done, or never to have started. */
void csm_launch_note_queued(uint64_t serial);
void csm_launch_close(uint64_t serial);
void csm_wait_end(const cushim_call *call);

/* limits.c. Reports the limit that it broke, if any. */
CSM_COLD void csm_check_limits(const cushim_call *call, int64_t status,
                               const struct attempted_launch *launch);

/* suspects.c. " of NAME, grid (...), block (...)", or what is known of that. */
void csm_say_kernel(struct message *message, const struct signature *signature,
                    const uint32_t *grid, const uint32_t *block);
/* Whether any launch but this one is open. */
bool csm_has_other_suspects(uint64_t serial);
/* Lists the open launches: number `waited_for` unless that is 0, those of the context where the
 * fault surfaced, and the rest. A NULL context stands for all of them. */
void csm_say_suspects(struct message *message, uint64_t waited_for, const uint64_t *context_id);

CSM_PRIVATE_END

#endif
