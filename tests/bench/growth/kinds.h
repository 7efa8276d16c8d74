/* One kind of object for each way in which the runtime records and releases them. */
#ifndef GROWTH_KINDS_H
#define GROWTH_KINDS_H

#include "growth.h"

struct thing {
    union {
        uint64_t number;
        void *pointer;
    };
    void *context; /* of a kind that has one for each object */
    cushim_ref ref;
};

struct kind {
    const char *name;
    void (*create)(struct thing *thing, cushim_ref *ref); /* `ref` may be NULL */
    void (*destroy)(const struct thing *thing);
    unsigned traits; /* of its releases */
    size_t count;    /* as in an operation */
};

extern const struct kind memory_kind, large_memory_kind, stream_kind, primary_kind, context_kind,
    green_kind, link_kind;
extern const struct kind *const all_kinds[];

#endif
