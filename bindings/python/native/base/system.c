#include "base/system.h"

#ifdef _WIN32

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

_Static_assert(sizeof(system_mutex) == sizeof(SRWLOCK), "system.h declares it without windows.h");

void system_lock(system_mutex *mutex)
{
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

void system_unlock(system_mutex *mutex)
{
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

/* A plain sleep lasts until the next tick, which is up to 16 ms away. */
void system_sleep(int microseconds)
{
    enum { HIGH_RESOLUTION = 2, UNITS_IN_MICROSECOND = 10 };
    LARGE_INTEGER relative = {.QuadPart = -(LONGLONG)microseconds * UNITS_IN_MICROSECOND};
    HANDLE timer = CreateWaitableTimerExW(NULL, NULL, HIGH_RESOLUTION, TIMER_ALL_ACCESS);
    if (timer && SetWaitableTimer(timer, &relative, 0, NULL, NULL, FALSE))
        WaitForSingleObject(timer, INFINITE);
    else
        Sleep((DWORD)(microseconds + 999) / 1000);
    if (timer)
        CloseHandle(timer);
}

bool system_watch_forks(void (*in_child)(void))
{
    (void)in_child; /* there are none */
    return true;
}

/* A thread may hear of its own end under the loader's lock, even through fiber-local storage. It
 * must not wait for the GIL or run finalizers there, so none is watched. */
bool system_watch_threads(void (*at_end)(void *))
{
    (void)at_end;
    return true;
}

bool system_watch_thread(void *state)
{
    (void)state;
    return false;
}

#else

#include <time.h>

static pthread_key_t thread_key; /* set once, on import */

void system_lock(system_mutex *mutex)
{
    pthread_mutex_lock(mutex);
}

void system_unlock(system_mutex *mutex)
{
    pthread_mutex_unlock(mutex);
}

void system_sleep(int microseconds)
{
    nanosleep(&(struct timespec){.tv_nsec = microseconds * 1000L}, NULL);
}

bool system_watch_forks(void (*in_child)(void))
{
    return pthread_atfork(NULL, NULL, in_child) == 0;
}

bool system_watch_threads(void (*at_end)(void *))
{
    return pthread_key_create(&thread_key, at_end) == 0;
}

bool system_watch_thread(void *state)
{
    return pthread_setspecific(thread_key, state) == 0;
}

#endif
