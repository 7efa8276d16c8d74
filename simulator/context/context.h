/* Devices and contexts. */
#ifndef SIM_CONTEXT_H
#define SIM_CONTEXT_H

#include "core/object.h"

enum { MULTIPROCESSORS = 132, MAX_BLOCK_THREADS = 1024, MAX_SHARED_BYTES = 232448 };

struct device {
    struct context *primary; /* keeps its slot for ever */
    unsigned primary_retains, primary_flags;
    struct pool *default_pool, *current_pool;
    size_t bytes_used;
    _Atomic CUresult fault; /* sticky: nothing clears it */
};

/* A context keeps its slot while it is on any thread's stack, so a thread may read the constant
 * and atomic fields of its current one without the lock. */
struct context {
    struct object object;
    CUdevice device;
    struct context *owner; /* of what is made in it: the primary for a green context, else itself */
    _Atomic uint64_t id;
    _Atomic CUresult fault; /* if the device's fault happened in this context */
    unsigned flags, stacked, attachments, greens, multiprocessors;
    uint64_t freeing; /* the ticket of the last work that a cuMemFree has waited for */
    struct stream *legacy_stream;
    struct list views; /* textures and surfaces by handle - 1, with holes */
    struct list peers; /* the ids of the contexts that it may access */
    size_t limits[CU_LIMIT_MAX];
    CUfunc_cache cache_config;
};

extern struct device devices[MAX_DEVICES];
extern struct type context_type;

CUresult device_check(CUdevice device);
int device_attribute(CUdevice device, CUdevice_attribute attribute);
size_t device_room(CUdevice device);

struct context *context_create(CUdevice device, int kind, struct context *owner);
void context_revive(struct context *context);
/* Waits for the context's work, then ends it unless another thread did meanwhile. */
void context_destroy(struct context *context);
/* Waits for the context's work, then frees an object that the work may use. */
CUresult context_free_child(const struct context *context, void *child);
/* Once a cuMemFree has announced itself, other calls wait for the same work as it does. */
void context_announce_free(struct context *context);
void context_wait_for_frees(const struct context *context);
void context_pop(void);

/* Whether work can be done in it. These need no lock for the current context. */
CUresult context_check(const struct context *context);
/* The context of a handle, or the current one for NULL; it may have ended. */
CUresult context_find(CUcontext handle, struct context **context);
/* The same, checked. */
CUresult context_get(CUcontext handle, struct context **context);
/* The owner of the current context, checked. */
CUresult context_current(struct context **context);

bool context_is_green(const struct context *context);

CUresult primary_retain(CUdevice ordinal);
CUresult primary_release(CUdevice ordinal);

#endif
