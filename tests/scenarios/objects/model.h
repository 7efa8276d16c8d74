/* What should be alive after a sequence of operations, worked out naively from the documented
 * rules. It shares nothing with the runtime. */
#ifndef OBJECTS_MODEL_H
#define OBJECTS_MODEL_H

#include "fixture.h"

enum { OBJECT_LIMIT = 1024 };

struct object {
    int kind; /* the simulator's */
    uint64_t handle, identity;
    cushim_ref ref;
    struct object *context, *parent, *stream; /* each may be NULL */
    int holds;
    bool alive, capturing, seen_gone;
    bool in_the_way; /* another release has had to wait during its capture */
    bool owned, released;
    bool died_unseen; /* so its ref may not be known to be gone yet */
};

struct model {
    struct object objects[OBJECT_LIMIT];
    int size;
    uint64_t reclaimed; /* by the end of their context */
};

/* By its own destroy. A context takes its children along. */
void model_destroy(struct model *model, struct object *object, bool unseen);
/* Destroys what has been released and has nothing more to wait for. */
void model_settle(struct model *model);

#endif
