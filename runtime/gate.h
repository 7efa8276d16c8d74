/* Keeps the runtime's own driver calls clear of the user's calls that would make them fatal: the
 * end of a context, the destroy of a stream, the start of a capture.
 *
 * The runtime's calls run inside a passage, and the user's behind a barrier. A passage never
 * waits: if a barrier stands, its work is parked until that lifts. A barrier waits only for the
 * passages that were open before it, so the two can neither deadlock nor starve a barrier. */
#ifndef CUSHIM_GATE_H
#define CUSHIM_GATE_H

#include "platform.h"

#pragma GCC visibility push(hidden)

struct gate_key {
    enum { GATE_NOTHING, GATE_CONTEXT, GATE_DEVICE, GATE_STREAM, GATE_CAPTURES } what;
    uint64_t which; /* a context's id, a device or CUSHIM_ANY_DEVICE, a stream, or 0 */
};

enum { PASSAGE_KEYS = 4 };

struct passage {
    struct gate_key keys[PASSAGE_KEYS];
    bool ends_context; /* it will raise barriers itself, so others like it must not wait for it */

    /* Guarded by the gate's lock. */
    struct passage *next;
    const struct thread *thread;
};

struct barrier {
    struct gate_key key;
    bool in_passage; /* raised inside a passage that ends a context */

    /* Guarded by the gate's lock. */
    struct barrier *next;
    bool turned_away;
};

void csm_gate_start(void);

bool csm_passage_open(struct passage *passage);
void csm_passage_close(struct passage *passage);

/* A barrier whose key is GATE_NOTHING does nothing. Any thread may lift one. */
void csm_barrier_raise(struct barrier *barrier, cushim_driver *driver);
void csm_barrier_lift(struct barrier *barrier);

#pragma GCC visibility pop

#endif
