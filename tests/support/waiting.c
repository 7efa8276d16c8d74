/* Waiting for other threads without a lock, which would order them and so hide races. */
#include "runner.h"

#include <dirent.h>
#include <stdio.h>
#include <time.h>

int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Naps grow with the wait, so that a thread which polls does not keep the others from settling. */
static void nap(int64_t start_ms)
{
    int64_t microseconds = 100 + (now_ms() - start_ms) * 100;
    nanosleep(&(struct timespec){.tv_nsec = 1000 * (microseconds < 20000 ? microseconds : 20000)},
              NULL);
}

void await_at_least(const atomic_int *counter, int least, const char *text, const char *file,
                    int line)
{
    for (int64_t start = now_ms(); *counter < least; nap(start))
        if (now_ms() - start > PATIENCE_MS)
            fail_at(file, line, "%s stays at %d, below %d", text, *counter, least);
}

/* Mixes the thread's id and its counts of context switches into the digest. */
static bool is_asleep(long thread, uint64_t *digest)
{
    char status[16384];
    long length = read_thread_status(thread, status, sizeof status - 1);
    if (length <= 0)
        return false; /* it has just ended, which may have woken another */
    status[length] = '\0';
    *digest += (uint64_t)thread;
    for (const char *at = status; (at = strstr(at + 1, "ctxt_switches:"));)
        *digest = next_random(digest) + strtoull(strchr(at, ':') + 1, NULL, 10);
    return strstr(status, "\nState:\tS") || strstr(status, "\nState:\tZ");
}

static bool others_are_asleep(uint64_t *digest)
{
    DIR *threads = opendir(threads_folder());
    EXPECT_MSG(threads, "cannot list this process's threads in /proc");
    bool asleep = true;
    for (const struct dirent *entry; asleep && (entry = readdir(threads));) {
        long thread = strtol(entry->d_name, NULL, 10);
        asleep = thread == 0 || thread == kernel_thread_id() || is_asleep(thread, digest);
    }
    closedir(threads);
    return asleep;
}

/* One pass could miss threads that wake each other in turn. If a second finds that none of them has
 * run since, all were asleep between the two. Under wine a thread also sleeps while the server
 * works for it. But the server closes and opens the folder too, in turn, so by then it has
 * answered. */
void settle_threads(void)
{
    if (!threads_folder()) {
        nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
        return;
    }
    for (int64_t start = now_ms();; nap(start)) {
        uint64_t first = 0, second = 0;
        if (others_are_asleep(&first) && others_are_asleep(&second) && first == second)
            return;
        EXPECT_MSG(now_ms() - start <= PATIENCE_MS, "another thread keeps running");
    }
}
