/* What holds for the whole process: whether the runtime is set up, its mode, and its forks. */
#ifndef CUSHIM_PROCESS_H
#define CUSHIM_PROCESS_H

#include "platform.h"

CSM_PRIVATE_BEGIN

enum check_level { CHECK_OFF, CHECK_ON, CHECK_SYNC };

/* Written once, by the runtime's set-up. */
extern enum check_level csm_check_level;

static inline bool csm_checking(void)
{
    return csm_check_level != CHECK_OFF;
}

/* Comes before any use of a lock. A ref that is not 0 proves that it has run. */
void csm_set_up(void);
bool csm_has_set_up(void);

/* How many forks lie between the first process and this one. */
unsigned csm_fork_depth(void);

extern _Atomic unsigned csm_forks_under_way;
CSM_COLD void csm_catch_up_with_fork(void);

/* In a child, the fork handlers that were registered before cushim's run first, and may call it. So
 * every way into the runtime passes this: the set-up, a thread's state, a ref, the fork depth. */
static inline void csm_notice_fork(void)
{
    if (csm_forks_under_way)
        csm_catch_up_with_fork();
}

CSM_PRIVATE_END

#endif
