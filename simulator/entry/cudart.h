/* What the CUDA runtime's generated entry points need from the hand-written half. */
#ifndef SIM_ENTRY_CUDART_H
#define SIM_ENTRY_CUDART_H

#define NOTHING_IS_HIDDEN

#include "cushim_cudart_sim.h"
#include "entry/tables.h"
#include "platform/exports.h"

enum symbol_id {
#define SYMBOL(name, ...) SYMBOL_##name,
#include "cushim_cudart_sim_symbols.h"
#undef SYMBOL
    SYMBOL_COUNT
};

/* One call in progress. */
struct call {
    enum symbol_id id;
    void (*twin)(void); /* the driver's function, if that serves the call as it is */
    bool was_per_thread;
};

/* Two calls, since mingw-w64 keeps a function weak only if it is called by name. */
#define BEHAVIOUR(call, written, arguments)                                                      \
    ((call).twin ? ((__typeof__(&(written)))(call).twin)arguments : written arguments) /* NOLINT \
                                                                                        */

/* A modelled function runs between call_begin and call_end, and only if call_begin succeeds. */
cudaError_t call_begin(struct call *call, enum symbol_id id, bool written);
cudaError_t call_end(const struct call *call, cudaError_t status);

#endif
