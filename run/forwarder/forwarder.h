/* The library that stands in for the driver under `cushim run`.
 *
 * It holds a private copy of the runtime and of the driver's shims, and exports each shim under the
 * driver's own symbol. The real driver is a dependency of it, so the dynamic loader finds every
 * other symbol there. Its constructor writes all that is shared here, before another thread can
 * call. */
#ifndef CUSHIM_RUN_FORWARDER_H
#define CUSHIM_RUN_FORWARDER_H

#include "../tables.h"

#include <cushim_shim.h>

#include <string.h>

#define RUN_EXPORT __attribute__((visibility("default")))
#define RUN_IS_PLAIN __builtin_expect(run_is_plain, true)

#pragma GCC visibility push(hidden)

/* Generated, in the order of run_functions. */
struct run_entry {
    cushim_fn entry;
    cushim_fn shim; /* NULL for a function that hands out others: those must be entries */
};

extern const struct run_entry run_entries[];
extern cushim_fn run_real_functions[];
extern const int run_not_found;
cushim_status run_load_shims(const char *path);

/* Whether an entry has only to jump to its shim. */
extern bool run_is_plain;

struct run_call {
    cushim_fn target;
    int status;

    const struct run_function *function;
    const uint64_t *words; /* one for each argument */
    bool is_counted;       /* in its thread's depth */
    bool is_injected;
    struct line *line; /* NULL unless it is traced */
    int64_t start;     /* in nanoseconds */
};

/* If true, the entry calls `target` and stores the status. Either way it returns run_end's. */
bool run_begin(struct run_call *call, size_t function, const uint64_t *words);
int run_end(struct run_call *call);

/* Shows check mode the failure of a call that went past this shim. Returns the status. */
int run_explain(cushim_fn shim, int status);

/* The entry for a function of the real driver, or else the address itself. */
void *run_redirect(void *address, const char *name);

static inline uint64_t run_bits_of(const void *number, size_t size)
{
    uint64_t bits = 0;
    memcpy(&bits, number, size);
    return bits;
}

/* failures.c. The start returns whether any are planned. */
bool run_failures_start(void);
/* Counts the call, and returns the status that it is to fail with, or 0. */
int run_failure_of(const struct run_function *function);

/* trace.c. The start returns whether calls are traced. */
bool run_trace_start(void);
void run_trace_begin(struct run_call *call);
void run_trace_end(struct run_call *call);

/* symbols.c */
/* Takes the functions that the driver lacks out of this library's symbol table. */
void run_withdraw_symbols(void *driver);
/* Whether the driver reaches any function of its own through the loader, and so through an entry.
 */
bool run_binds_itself(void *driver);

#pragma GCC visibility pop

#endif
