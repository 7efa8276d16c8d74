/* Injected failures and held threads.
 *
 * hook_lock guards everything here, and nothing is locked inside it. A thread is held for as long
 * as the hold that its call has claimed is in the list. */
#include "core/core.h"

#include <stdlib.h>

enum action { FAIL, FAIL_RANDOMLY, HOLD_BEFORE, HOLD_AFTER };

struct hook {
    enum action action;
    uint64_t countdown; /* calls until it fires; for FAIL, 0 means all of them */
    CUresult status;
    uint64_t random_state;
    uint32_t one_in;
    int id;
    const struct call *claimant;
    bool holding;
    bool applies[SYMBOL_COUNT];
};

atomic_bool hooks_armed;

static mutex_t hook_lock = MUTEX_INITIALIZER;
static condition_t changed = CONDITION_INITIALIZER;
static struct list hooks;
static int last_id;

static int add(const char *function, struct hook settings)
{
    if (!symbol_exists(function))
        return -1;
    struct hook *hook = allocate(sizeof *hook);
    *hook = settings;
    for (size_t id = 0; id < SYMBOL_COUNT; id++)
        hook->applies[id] = symbol_matches(&symbols[id], function);
    mutex_lock(&hook_lock);
    int id = hook->id = hook->action >= HOLD_BEFORE ? ++last_id : 0;
    list_add(&hooks, hook);
    hooks_armed = true;
    mutex_unlock(&hook_lock);
    return id;
}

static void discard(struct hook *hook)
{
    list_remove(&hooks, hook);
    free(hook);
    hooks_armed = hooks.count > 0;
    condition_broadcast(&changed);
}

static struct hook *find_hold(int id)
{
    for (size_t i = 0; id > 0 && i < hooks.count; i++)
        if (((struct hook *)hooks.items[i])->id == id)
            return hooks.items[i];
    return NULL;
}

static struct hook *claimed_by(const struct call *call, enum action action)
{
    for (size_t i = 0; i < hooks.count; i++) {
        struct hook *hook = hooks.items[i];
        if (hook->claimant == call && hook->action == action)
            return hook;
    }
    return NULL;
}

static void stay_held(const struct call *call, enum action action)
{
    for (struct hook *hook; (hook = claimed_by(call, action));) {
        if (!hook->holding)
            condition_broadcast(&changed);
        hook->holding = true;
        wait_until(&changed, &hook_lock, NO_DEADLINE);
    }
}

/* SplitMix64 */
static uint64_t next_random(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

static bool fires(struct hook *hook)
{
    if (hook->action == FAIL_RANDOMLY)
        return next_random(&hook->random_state) % hook->one_in == 0;
    return !hook->claimant && (hook->countdown == 0 || hook->countdown-- == 1);
}

CUresult hooks_before(struct call *call)
{
    CUresult status = CUDA_SUCCESS;
    mutex_lock(&hook_lock);
    for (size_t i = hooks.count; i-- > 0;) {
        struct hook *hook = hooks.items[i];
        bool last_shot = hook->countdown == 1;
        if (!hook->applies[call->symbol - symbols] || !fires(hook))
            continue;
        if (hook->action >= HOLD_BEFORE) {
            hook->claimant = call;
            call->held_after |= hook->action == HOLD_AFTER;
            continue;
        }
        status = hook->status;
        if (last_shot)
            discard(hook);
    }
    stay_held(call, HOLD_BEFORE);
    mutex_unlock(&hook_lock);
    return status;
}

void hooks_after(const struct call *call)
{
    mutex_lock(&hook_lock);
    stay_held(call, HOLD_AFTER);
    mutex_unlock(&hook_lock);
}

void hooks_before_fork(void)
{
    mutex_lock(&hook_lock);
}

void hooks_after_fork(bool child)
{
    if (child) {
        /* The waiters and the held threads stayed in the parent. */
        condition_init(&changed);
        for (size_t i = hooks.count; i-- > 0;)
            if (((struct hook *)hooks.items[i])->claimant)
                discard(hooks.items[i]);
    }
    mutex_unlock(&hook_lock);
}

int cushim_sim_fail(const char *function, uint64_t nth, int status)
{
    if (status == CUDA_SUCCESS)
        return -1;
    return add(function, (struct hook){.action = FAIL, .countdown = nth, .status = status});
}

int cushim_sim_fail_randomly(const char *function, uint64_t seed, uint32_t one_in, int status)
{
    if (status == CUDA_SUCCESS || one_in == 0)
        return -1;
    struct hook hook = {
        .action = FAIL_RANDOMLY, .status = status, .random_state = seed, .one_in = one_in};
    return add(function, hook);
}

int cushim_sim_hold(const char *function, uint64_t nth, int when)
{
    if (nth == 0 || (when != CUSHIM_SIM_BEFORE && when != CUSHIM_SIM_AFTER))
        return -1;
    enum action action = when == CUSHIM_SIM_BEFORE ? HOLD_BEFORE : HOLD_AFTER;
    return add(function, (struct hook){.action = action, .countdown = nth});
}

int cushim_sim_wait_held(int hold, int timeout_ms)
{
    int64_t deadline = deadline_in(timeout_ms);
    mutex_lock(&hook_lock);
    struct hook *hook = find_hold(hold);
    for (bool in_time = true; hook && !hook->holding && in_time; hook = find_hold(hold))
        in_time = wait_until(&changed, &hook_lock, deadline);
    int result = hook ? hook->holding : -1;
    mutex_unlock(&hook_lock);
    return result;
}

int cushim_sim_resume(int hold)
{
    mutex_lock(&hook_lock);
    struct hook *hook = find_hold(hold);
    int result = hook ? 0 : -1;
    if (hook)
        discard(hook);
    mutex_unlock(&hook_lock);
    return result;
}

void cushim_sim_clear_hooks(void)
{
    mutex_lock(&hook_lock);
    while (hooks.count > 0)
        discard(hooks.items[hooks.count - 1]);
    mutex_unlock(&hook_lock);
}
