/* The driver lock, timed waits, memory for the simulator's own records, and crashing. */
#include "core/core.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

mutex_t driver_lock = MUTEX_INITIALIZER;

void lock(void)
{
    mutex_lock(&driver_lock);
}

void unlock(void)
{
    mutex_unlock(&driver_lock);
}

int64_t deadline_in(int timeout_ms)
{
    return timeout_ms < 0 ? NO_DEADLINE : clock_now() + timeout_ms * INT64_C(1000000);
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
    fflush(stderr); /* Windows buffers it, if it is a pipe */
    abort();
}

void *resize(void *memory, size_t count, size_t size)
{
    size_t bytes;
    memory =
        __builtin_mul_overflow(count, size, &bytes) ? NULL : realloc(memory, bytes ? bytes : 1);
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

void wipe_and_free(void *memory, size_t size)
{
    static void *(*const volatile wipe)(void *, int, size_t) = memset; /* not optimised away */
    free(wipe(memory, 0, size));
}
