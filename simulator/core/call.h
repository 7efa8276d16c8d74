/* What the generated entry points need from the hand-written half. */
#ifndef SIM_CALL_H
#define SIM_CALL_H

#include "cushim_cuda_sim.h"

#include <stdbool.h>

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
extern volatile bool symbol_hidden[SYMBOL_COUNT] __attribute__((visibility("hidden")));

#if defined(__clang__)
#define UNINSTRUMENTED \
    __attribute__((disable_sanitizer_instrumentation, no_sanitize("address", "undefined")))
#else
#define UNINSTRUMENTED __attribute__((no_sanitize("address", "thread", "undefined")))
#endif

/* Exports entry_NAME as NAME; the label gets round cuda.h's macros and prototypes. glibc asks an
 * indirect function's resolver at every dlsym, which is what lets a test hide it. */
#ifdef __GLIBC__
#define EXPORT(name)                                                                           \
    UNINSTRUMENTED __attribute__((used)) static __typeof__(&entry_##name) resolve_##name(void) \
    {                                                                                          \
        return symbol_hidden[SYMBOL_##name] ? NULL : entry_##name;                             \
    }                                                                                          \
    __typeof__(entry_##name) export_##name __asm__(#name)                                      \
        __attribute__((ifunc("resolve_" #name), visibility("default")))
#else
#define EXPORT(name)                                      \
    __typeof__(entry_##name) export_##name __asm__(#name) \
        __attribute__((alias("entry_" #name), visibility("default")))
#endif

#endif
