#include "process.h"

#include "hooks.h"

enum check_level csm_check_level;

/* Written only in a new child, which has one thread. */
static unsigned forks;

static atomic_bool has_set_up;

static void set_up_once(void)
{
    csm_hooks.set_up();
    has_set_up = true;
}

void csm_set_up(void)
{
    csm_once(set_up_once);
}

bool csm_has_set_up(void)
{
    return has_set_up;
}

unsigned csm_fork_depth(void)
{
    return forks;
}

void csm_count_fork(void)
{
    forks++;
}
