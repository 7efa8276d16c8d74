/* What the driver's generated entry points need from the hand-written half. */
#ifndef SIM_ENTRY_CUDA_H
#define SIM_ENTRY_CUDA_H

#include "cushim_cuda_sim.h"
#include "entry/tables.h"
#include "platform/exports.h"

enum symbol_id {
#define SYMBOL(name, ...) SYMBOL_##name,
#include "cushim_cuda_sim_symbols.h"
#undef SYMBOL
    SYMBOL_COUNT
};

/* One call in progress. */
struct call {
    const struct symbol *symbol;
    bool locked, held_after;
};

#define BEHAVIOUR(call, written, arguments) written arguments

/* A modelled function runs between call_begin and call_end, and only if call_begin succeeds. */
CUresult call_begin(struct call *call, enum symbol_id id, bool modelled);
CUresult call_finish(struct call *call, CUresult status);

static inline CUresult call_end(struct call *call, CUresult status)
{
    bool done = status == CUDA_SUCCESS && !call->locked && !call->held_after;
    return done ? status : call_finish(call, status);
}

/* Written under the driver lock. Not atomic, because the resolvers that read it may run before a
 * sanitizer's runtime is ready. */
extern volatile bool symbol_hidden[SYMBOL_COUNT] INTERNAL;

#endif
