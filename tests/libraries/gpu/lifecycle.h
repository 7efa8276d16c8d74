/* Puts a library's objects through what a garbage collector does to them. A library's file lists
 * its kinds, and lifecycle.c has the tests:
 *
 *     LIBRARY(cublas, ON_GPU, {"handle", make_handle, multiply, DIES});
 */
#ifndef CUSHIM_TEST_LIFECYCLE_H
#define CUSHIM_TEST_LIFECYCLE_H

#include "../real.h"

#include <cushim_cuda.h>

struct kind {
    const char *name;
    cushim_ref (*make)(void);  /* may be the process's first call */
    void (*use)(void *handle); /* with a context current; checks its result. May be NULL */
    enum { DIES, SURVIVES, ENDS_FIRST } at_reset;
};

struct library {
    cushim_status (*load)(const char *path);
    enum { ON_GPU, ANYWHERE } runs;
    const struct kind *kinds;
    int kind_count;
};

extern const struct library library;

#define LIBRARY(name, where, ...)                     \
    static const struct kind kinds[] = {__VA_ARGS__}; \
    const struct library library = {cushim_##name##_load, where, kinds, LENGTH(kinds)}

/* Skips the test unless the library can run here. For the BEFORE_EACH of a library's own tests. */
void need_this_library(void);

CUcontext use_new_context(void);

/* Device memory that the shims do not know, and that is never freed. */
void *upload(const void *values, size_t size);
void download(void *values, const void *memory, size_t size);

/* Resets the primary context behind the shims' back, and releases the ref once the old addresses
 * are in use again. Fails if that frees any of them. */
cushim_status release_after_reset(cushim_ref ref);

#endif
