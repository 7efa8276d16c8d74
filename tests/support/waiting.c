/* Waiting for other threads without a lock, which would order them and so hide races. */
#include "testing.h"

#include <time.h>

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void let_others_run(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
}

void await_at_least(const atomic_int *counter, int least, const char *text, const char *file,
                    int line)
{
    for (int64_t start = now_ms(); *counter < least; let_others_run())
        if (now_ms() - start > PATIENCE_MS)
            fail_at(file, line, "%s stays at %d, below %d", text, *counter, least);
}
