/* Makes an owned object of each kind, together with the parents that it needs. */
#ifndef OBJECTS_FAMILIES_H
#define OBJECTS_FAMILIES_H

#include "fixture.h"

enum { FAMILY_COUNT = 9, FAMILY_LIMIT = 4, NO_PARENT = -1 };

struct member {
    cushim_ref ref;
    uint64_t handle, identity;
    int sim_kind;
    int parent; /* an earlier member that must outlive it, or NO_PARENT */
};

struct family {
    const char *name;
    int size;
    struct member members[FAMILY_LIMIT];
};

/* In the current context. */
struct family make_family(size_t index);

bool dies_with_context(const struct member *member);

/* Where the driver can tell. */
void expect_live(const struct family *family, int index);
void expect_freed(const struct family *family);

#endif
