/* A round is the releases that came to a lane together, with the one fence that they wait for. */
#ifndef CUSHIM_ROUNDS_H
#define CUSHIM_ROUNDS_H

#include "../contexts/fence.h"

CSM_PRIVATE_BEGIN

enum round_state {
    ROUND_READY,    /* the rest of its tasks may run */
    ROUND_WAITS,    /* for the GPU, so a flush waits too */
    ROUND_HELD_BACK /* by a capture */
};

struct round {
    struct round *next;
    struct queue tasks;
    csm_generation generation;
    csm_deadline since;
    struct fence fence;
    enum round_state state;
    unsigned further_fences;
    bool needs_no_calm; /* in this turn */
};

/* Judges a round whose fence is set and up to date. It may do some of the tasks itself. */
typedef enum round_state round_judge(const struct visit *visit, struct round *round,
                                     const struct turn *turn);

/* For a round that has passed its fence, before a call that waits for all the context's work. The
 * driver lets nobody launch meanwhile, and later work may depend on a launch. So unless a flush is
 * waiting, the round gets a few more fences, in the hope of finding the context idle. */
bool csm_round_finds_calm(const struct visit *visit, struct round *round, const struct turn *turn);

/* A turn of a context's lane, whose `state` is its list of rounds. */
void csm_rounds_advance(struct lane *lane, struct turn *turn, round_judge *judge);

void csm_advance_objects(struct lane *lane, struct turn *turn);

CSM_PRIVATE_END

#endif
