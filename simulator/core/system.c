/* The driver lock, timed waits, memory for the simulator's own records, and crashing. */
#include "core/core.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

pthread_mutex_t driver_lock = PTHREAD_MUTEX_INITIALIZER;

void lock(void)
{
    pthread_mutex_lock(&driver_lock);
}

void unlock(void)
{
    pthread_mutex_unlock(&driver_lock);
}

const struct timespec *deadline_in(int timeout_ms, struct timespec *storage)
{
    if (timeout_ms < 0)
        return NULL;
    clock_gettime(CLOCK_REALTIME, storage);
    long nanoseconds = storage->tv_nsec + timeout_ms % 1000 * 1000000L;
    storage->tv_sec += timeout_ms / 1000 + nanoseconds / 1000000000L;
    storage->tv_nsec = nanoseconds % 1000000000L;
    return storage;
}

bool wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *deadline)
{
    if (deadline)
        return pthread_cond_timedwait(condition, mutex, deadline) != ETIMEDOUT;
    return pthread_cond_wait(condition, mutex) == 0;
}

void crash(const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    const struct symbol *calling = this_thread ? this_thread->calling : NULL;
    fprintf(stderr, "cushim simulator: %s%s%s\n", calling ? calling->name : "", calling ? ": " : "",
            message);
    abort();
}

void *resize(void *memory, size_t count, size_t size)
{
    memory = reallocarray(memory, count, size);
    if (!memory)
        crash("out of host memory");
    return memory;
}

void *allocate(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        crash("out of host memory");
    return memory;
}

char *duplicate(const void *bytes, size_t size)
{
    return memcpy(allocate(size + 1), bytes, size);
}
