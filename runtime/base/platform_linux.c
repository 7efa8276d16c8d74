/* Linux: locks, time, threads and the process. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "platform.h"

#ifndef _WIN32

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { NANOSECONDS = 1000000000 };

/* Written once, inside csm_once. */
static pthread_key_t thread_key;
static bool has_thread_key;

void csm_lock_init(csm_lock *lock)
{
    pthread_mutex_init(lock, NULL);
}

void csm_signal_init(csm_signal *signal)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(signal, &attributes);
    pthread_condattr_destroy(&attributes);
}

void csm_spin_wait(csm_spinlock *lock)
{
    enum { SPINS = 200, YIELDS = 20, NAP_NANOSECONDS = 50000 };
    /* Relaxed: the load only tells when the exchange is worth trying. */
    for (unsigned tries = 0; atomic_load_explicit(lock, memory_order_relaxed) ||
                             atomic_exchange_explicit(lock, true, memory_order_acquire);
         tries++) {
        /* Yielding would never let a holder of lower priority run. */
        if (tries >= SPINS + YIELDS)
            syscall(SYS_nanosleep, &(struct timespec){0, NAP_NANOSECONDS}, NULL);
        else if (tries >= SPINS)
            sched_yield();
    }
}

csm_deadline csm_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * NANOSECONDS + time.tv_nsec;
}

bool csm_wait(csm_signal *signal, csm_lock *lock, csm_deadline deadline)
{
    if (deadline == 0)
        return false;

    /* A cancelled waiter would die holding the lock. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    const struct timespec until = {deadline / NANOSECONDS, deadline % NANOSECONDS};
    int result = deadline == CSM_NEVER ? pthread_cond_wait(signal, lock) /* NOLINT: callers loop */
                                       : pthread_cond_timedwait(signal, lock, &until);
    pthread_setcancelstate(cancel_state, NULL);
    return result != ETIMEDOUT;
}

void csm_pause_until(csm_deadline deadline)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    const struct timespec until = {deadline / NANOSECONDS, deadline % NANOSECONDS};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    pthread_setcancelstate(cancel_state, NULL);
}

void csm_wake_one(csm_signal *signal)
{
    pthread_cond_signal(signal);
}

void csm_wake_all(csm_signal *signal)
{
    pthread_cond_broadcast(signal);
}

void csm_once(void (*set_up)(void))
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
}

void csm_watch_forks(void (*before)(void), void (*in_parent)(void), void (*in_child)(void))
{
    pthread_atfork(before, in_parent, in_child);
}

void csm_watch_threads(void (*at_thread_end)(void *))
{
    has_thread_key = pthread_key_create(&thread_key, at_thread_end) == 0;
}

/* No two users of the process's libc hold the same key, and this one is never given back. */
unsigned csm_copy_number(void)
{
    return has_thread_key ? (unsigned)thread_key : (unsigned)((uintptr_t)&thread_key >> 12);
}

void csm_watch_thread(void *state)
{
    if (has_thread_key)
        pthread_setspecific(thread_key, state);
}

bool csm_at_exit(void (*handler)(void))
{
    return atexit(handler) == 0;
}

static void *begin_thread(void *run)
{
    pthread_setname_np(pthread_self(), "cushim");
    return ((void *(*)(void *))(uintptr_t)run)(NULL);
}

bool csm_spawn(void *(*run)(void *))
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked, previous;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    /* The thread runs bindings' callbacks, for which musl's default of 128 KiB is too little. */
    enum { LEAST_STACK = 2 << 20 };
    pthread_attr_t attributes;
    size_t stack;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    if (pthread_attr_getstacksize(&attributes, &stack) == 0 && stack < LEAST_STACK)
        pthread_attr_setstacksize(&attributes, LEAST_STACK);
    pthread_t thread;
    bool started = pthread_create(&thread, &attributes, begin_thread, (void *)(uintptr_t)run) == 0;
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return started;
}

void csm_yield(void)
{
    sched_yield();
}

uint32_t csm_thread_id(void)
{
    return (uint32_t)syscall(SYS_gettid);
}

uint32_t csm_process_id(void)
{
    return (uint32_t)getpid();
}

const char *csm_environment(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

int csm_flag_open(void)
{
    return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

/* These run under a lock, so they avoid libc's wrappers, where a thread can be cancelled. */
void csm_flag_raise(int flag)
{
    eventfd_t count = 1;
    syscall(SYS_write, flag, &count, sizeof count);
}

void csm_flag_lower(int flag)
{
    eventfd_t count;
    syscall(SYS_read, flag, &count, sizeof count);
}

void csm_write_standard_error(const char *text)
{
    fprintf(stderr, "cushim: %s\n", text);
}

#endif
