/* Everything that the extension asks of the operating system. None of it needs an attached thread,
 * or sets an exception. */
#ifndef CUSHIM_PYTHON_SYSTEM_H
#define CUSHIM_PYTHON_SYSTEM_H

#include <stdbool.h>

#ifdef _WIN32
/* An SRWLOCK, without the macros that windows.h would bring. */
typedef struct {
    void *state;
} system_mutex;
#define SYSTEM_MUTEX_INIT \
    {                     \
        0                 \
    }
#else
#include <pthread.h>
typedef pthread_mutex_t system_mutex;
#define SYSTEM_MUTEX_INIT PTHREAD_MUTEX_INITIALIZER
#endif

void system_lock(system_mutex *mutex);
void system_unlock(system_mutex *mutex);

void system_sleep(int microseconds); /* less than a second */

bool system_watch_forks(void (*in_child)(void));

/* Called once. Each thread that is then watched passes its `state` to `at_end` as it ends. */
bool system_watch_threads(void (*at_end)(void *state));
bool system_watch_thread(void *state); /* false if it cannot be */

#endif
