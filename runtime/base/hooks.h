/* The only way up. A file calls only its own layer and those below it; what a lower layer must tell
 * a higher one and cannot return, it tells through this table, which lifecycle.c fills in. */
#ifndef CUSHIM_HOOKS_H
#define CUSHIM_HOOKS_H

#include "platform.h"

CSM_PRIVATE_BEGIN

struct context;
struct cushim_record;
struct lane;
struct task;
struct turn;

/* The destroyer that object_dies is told of, mostly after the event. */
#define CSM_CONTEXT_END "the end of its context"

enum context_lane { LANE_OBJECTS, LANE_POOL, LANE_KEEPS, CONTEXT_LANES };

extern const struct hooks {
    /* Starts every layer. Runs once, at the runtime's first use. */
    void (*set_up)(void);
    /* Starts every layer afresh, on the thread that forked. */
    void (*in_child)(void);
    /* Ends what belonged to a dead context. May run drops. */
    void (*context_ended)(struct context *context);
    /* Lets go of what a record held. May run drops. */
    void (*holder_retired)(cushim_ref ref, bool destroyed);

    /* NULL for the lane of drops. */
    struct lane *(*lane_of)(struct task *task);
    void (*advance[CONTEXT_LANES])(struct lane *lane, struct turn *turn);

    /* Only in check mode. A death is told before the call that causes it, where there is one. */
    void (*object_dies)(const struct cushim_record *record, const char *destroyer,
                        const char *through);
    void (*object_lives)(const cushim_kind *kind, uint64_t value);
    bool (*is_dead_stream)(uint64_t stream);
    /* An exec now does what a graph does. */
    void (*exec_made)(cushim_library *library, cushim_ref exec, uint64_t graph);
} csm_hooks;

CSM_PRIVATE_END

#endif
