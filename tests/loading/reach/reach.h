/* Between the test, the generated callers and the generated recording library. */
#ifndef REACH_H
#define REACH_H

#define CUSHIM_COMPANION_TYPES
#include <cushim_cuda.h>
#include <stdbool.h>
#include <stddef.h>

/* One way to call one function. */
struct call {
    const char *name;
    const char *form;
    const char *symbol; /* what cuda.h's macros make of the name: the generator has no say in it */
    CUresult (*make)(void);
};

/* The same calls, compiled in each stream mode. They end with a null name. */
extern const struct call legacy_calls[], per_thread_calls[];

/* Storage that holds a distinct value for that argument; `kind` is its type's, from the model. */
void *argument(int index, const char *kind);

struct received {
    const void *value;
    size_t size;
};

/* The body of every function of the recording library. The arguments end with a null value. */
CUresult record(const char *symbol, const struct received *arguments);

/* Every symbol of the recording library, then NULL. */
extern const char *const recorded_symbols[];

#endif
