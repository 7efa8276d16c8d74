/* The ends of contexts, and forks. */
#include "torture.h"

#include <sys/wait.h>
#include <unistd.h>

static void open_arena(struct arena *arena)
{
    CUcontext context;
    if (arena == &arenas[0]) {
        INSIST(cushim_cuDevicePrimaryCtxRetain_owned(&context, 0, &arena->context));
        return;
    }
    INSIST(random_below(2) ? any_context_create(&context, &arena->context)
                           : cushim_cuCtxCreate_v2_owned(&context, 0, 0, &arena->context));
    INSIST(cushim_cuCtxPopCurrent(&context));
}

void open_arenas(void)
{
    pthread_rwlockattr_t attributes;
    pthread_rwlockattr_init(&attributes);
#ifdef __GLIBC__
    /* Readers overlap all the time, and would keep a writer out until the round's end. */
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
#endif
    for (struct arena *arena = arenas; arena < arenas + ARENAS; arena++) {
        pthread_rwlock_init(&arena->lock, &attributes);
        open_arena(arena);
    }
    pthread_rwlockattr_destroy(&attributes);
}

void close_arenas(void)
{
    for (struct arena *arena = arenas; arena < arenas + ARENAS; arena++) {
        release_somehow(arena->context);
        pthread_rwlock_destroy(&arena->lock);
    }
}

/* The end of a context is refused while another thread shares one of its objects. */
static bool has_ended(CUresult status)
{
    return status != CUDA_ERROR_NOT_PERMITTED && TRY(status);
}

static void end_primary(cushim_ref ref)
{
    if (random_below(2)) {
        EXPECT(cushim_disown(ref) == CUSHIM_OK);
        while (!has_ended(random_below(2) ? cushim_cuDevicePrimaryCtxRelease(0)
                                          : cushim_cuDevicePrimaryCtxRelease_v1(0)))
            continue;
        return;
    }
    /* A green context whose release is still to come prevents a reset too. */
    has_ended(cushim_cuDevicePrimaryCtxReset(0));
    release_somehow(ref);
}

static void end_created(cushim_ref ref)
{
    cushim_scope scope;
    EXPECT(cushim_enter(ref, CUSHIM_HOLD_ONLY, &scope) == CUSHIM_OK);
    CUcontext context = (CUcontext)(uintptr_t)scope.handle;
    while (!has_ended(random_below(2) ? cushim_cuCtxDestroy(context)
                                      : cushim_cuCtxDestroy_v1(context)))
        continue;
    cushim_leave(&scope);
    EXPECT(cushim_release(ref) == CUSHIM_GONE);
}

static void replace_context(struct arena *arena)
{
    if (!random_below(3)) {
        release_somehow(arena->context);
        clear_shelves(arena);
    } else if (arena == &arenas[0]) {
        end_primary(arena->context);
    } else {
        end_created(arena->context);
    }
    open_arena(arena);
}

/* A GPU ends and makes one context at a time, and each can take a second. Threads that queued up
 * for that would soon be all there are, and the round would last until each had had its turn. */
void end_context(void)
{
    static atomic_bool upheaval;
    if (!this_round.ends_contexts || (!sim && atomic_exchange(&upheaval, true)))
        return;
    struct arena *arena = &arenas[random_below(ARENAS)];
    pthread_rwlock_wrlock(&arena->lock);
    if (!round_is_over)
        replace_context(arena);
    pthread_rwlock_unlock(&arena->lock);
    if (!sim)
        upheaval = false;
}

static bool inherits_nothing(cushim_ref ref, cushim_client *client)
{
    cushim_scope scope;
    cushim_counts counts;
    cushim_count(&counts);
    return counts.objects == 0 && counts.closures == 0 && cushim_release(ref) == CUSHIM_GONE &&
           cushim_release_later(ref) == CUSHIM_GONE && cushim_disown(ref) == CUSHIM_GONE &&
           cushim_enter(ref, 0, &scope) == CUSHIM_GONE && cushim_flush(-1) == CUSHIM_OK &&
           cushim_client_dispatch(client, -1) == -1 && cushim_client_close(client, -1) == CUSHIM_OK;
}

void fork_and_check(void)
{
    cushim_ref ref = pick(&arenas[random_below(ARENAS)], MEMORY);
    cushim_client *client = any_tenant()->client;
    pid_t child = fork();
    EXPECT(child >= 0);
    if (child == 0) {
        alarm(60); /* a child that hangs must not outlive the watchdog */
        _exit(!inherits_nothing(ref, client));
    }
    int status;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
}
