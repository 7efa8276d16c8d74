/* How the cost of each operation grows with the number of things that exist. */
#ifndef GROWTH_H
#define GROWTH_H

#include "../bench.h"

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* While this is set, DRIVER passes the shims by, which shows the simulator's own share. */
extern bool direct;
#define DRIVER(function, ...) MUST(direct ? function(__VA_ARGS__) : cushim_##function(__VA_ARGS__))
/* The owned form, unless `ref` is NULL. */
#define CREATE(function, ref, ...)                            \
    MUST(direct ? function(__VA_ARGS__)                       \
         : ref  ? cushim_##function##_owned(__VA_ARGS__, ref) \
                : cushim_##function(__VA_ARGS__))

/* What makes a measurement impossible or meaningless. */
enum {
    NO_DRIVER = 1,          /* it has no counterpart without cushim */
    WAITS_FOR_CAPTURES = 2, /* its releases are held back while any capture is open */
    FLUSHES = 4,            /* and so tries each release that is held back once more */
};

/* Makes `count` things and ends them, between start_clock() and stop_clock(). */
struct operation {
    const char *name;
    void (*run)(size_t count, const void *argument);
    const void *argument;
    unsigned traits;
    size_t count; /* N, if the system allows fewer than usual; else 0 */
};

/* Makes `count` things that stay, in the current context. */
struct population {
    const char *name;
    void (*make)(size_t count);
    size_t count;
    unsigned excludes; /* operations with one of these traits */
};

void start_clock(void);
void stop_clock(void);
/* Zeroed, and freed after the operation. */
void *scratch(size_t count, size_t size);
/* A permutation of 0 to count - 1 that suits neither a stack nor a queue. */
size_t scattered(size_t index, size_t count);

void add_operation(struct operation operation);
void add_population(struct population population);

/* One for each file. */
void add_objects(void);
void add_closures(void);
void add_captures(void);
void add_holds(void);
void add_threads(void);

/* From kinds.c. A new context, which is current. */
CUcontext push_new_context(void);
CUstream new_stream(void);

#endif
