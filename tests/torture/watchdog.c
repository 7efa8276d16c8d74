/* Says where each thread is when a round overruns, or when the program is told to end, as by
 * timeout(1). It runs in a signal's handler and ends in abort, so it takes no lock of its own. */
#include "torture.h"

#include <signal.h>
#include <stdarg.h>
#include <time.h>
#include <unistd.h>

#ifdef __GLIBC__
#include <dirent.h>
#include <execinfo.h>
#include <fcntl.h>
#include <sys/syscall.h>
#endif

enum { WATCHDOG_SECONDS = 90, NOTABLE_MS = 4000 };

/* Each is written by its own thread. Relaxed, so that they hide no race from a sanitizer. */
static struct post {
    _Atomic(const char *) doing; /* NULL unless a thread has this post */
    atomic_uint thread;
    _Atomic int64_t since;
} posts[THREAD_LIMIT + 1];
static _Thread_local struct post *own_post;

void take_post(unsigned number)
{
    own_post = &posts[number];
    atomic_store_explicit(&own_post->thread, thread_id(), memory_order_relaxed);
}

void announce(const char *doing)
{
    const char *done = atomic_load_explicit(&own_post->doing, memory_order_relaxed);
    int64_t now = now_ms();
    int64_t took = now - atomic_load_explicit(&own_post->since, memory_order_relaxed);
    if (done && took > NOTABLE_MS)
        printf("slow: %s took %d ms\n", done, (int)took);
    atomic_store_explicit(&own_post->since, now, memory_order_relaxed);
    atomic_store_explicit(&own_post->doing, doing, memory_order_relaxed);
}

/* NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c): as used here, none allocates or locks. */
FORMATS(1, 2) static void say(const char *format, ...)
{
    char line[200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    (void)!write(STDERR_FILENO, line, (unsigned)strlen(line));
}

#ifdef __GLIBC__
static atomic_bool has_shown;

static void show_own_stack(int signal)
{
    void *frames[24];
    (void)signal;
    backtrace_symbols_fd(frames, backtrace(frames, LENGTH(frames)), STDERR_FILENO);
    has_shown = true;
}

/* By SIGTRAP, which the runtime's worker leaves unblocked. A thread that blocks it is left out. */
static void show_stack(long thread)
{
    say("thread %ld:\n", thread);
    has_shown = false;
    syscall(SYS_tgkill, getpid(), thread, SIGTRAP);
    for (int64_t end = now_ms() + 200; !has_shown && now_ms() < end;)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static void show_stacks(void)
{
    static _Alignas(struct dirent64) char entries[THREAD_LIMIT * 64];
    signal(SIGTRAP, show_own_stack);
    long size = syscall(SYS_getdents64, open(threads_folder(), O_RDONLY), entries, sizeof entries);
    for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen)
        if (*((struct dirent64 *)(entries + at))->d_name != '.')
            show_stack(strtol(((struct dirent64 *)(entries + at))->d_name, NULL, 10));
    say("`addr2line -fpe FILE OFFSET` names a frame.\n");
}
#endif

static void bark(int signal)
{
    say("torture: %s\n", signal == SIGALRM ? "a round hangs, or waits for a drop that was lost"
                                           : "told to end before the round was over");
    for (const struct post *post = posts; post < posts + LENGTH(posts); post++) {
        const char *doing = post->doing;
        if (doing)
            say("thread %u: %s, for %lld ms\n", post->thread, doing,
                (long long)(now_ms() - post->since));
    }
#ifdef __GLIBC__
    show_stacks();
#endif
    abort();
}

/* NOLINTEND(bugprone-signal-handler,cert-sig30-c) */

void start_watchdog(void)
{
#ifdef __GLIBC__
    backtrace((void *[1]){NULL}, 1); /* the first call loads a library, which a handler must not */
#endif
    signal(SIGTERM, bark);
    signal(SIGALRM, bark);
}

void feed_watchdog(void)
{
    alarm(WATCHDOG_SECONDS);
}
