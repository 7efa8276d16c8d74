#include "base/system.h"

#ifdef _WIN32

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

_Static_assert(sizeof(system_mutex) == sizeof(SRWLOCK), "system.h declares it without windows.h");

/* Set once, on import. */
static DWORD thread_key;
static void (*at_thread_end)(void *);
static BOOLEAN (*process_is_ending)(void);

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

/* The thread that ends the process comes here too, after the others were killed with their locks
 * held. */
static void WINAPI end_thread(void *state)
{
    if (state && !(process_is_ending && process_is_ending()))
        at_thread_end(state);
}

/* Of the ways to hear of a thread's end, only fiber-local storage calls before the loader's lock is
 * taken. `at_end` waits for the GIL, whose holder may be waiting for that lock. */
bool system_watch_threads(void (*at_end)(void *))
{
    FARPROC ask = GetProcAddress(GetModuleHandleW(L"ntdll.dll"), "RtlDllShutdownInProgress");
    process_is_ending = (BOOLEAN(*)(void))(void (*)(void))ask;
    at_thread_end = at_end;
    thread_key = FlsAlloc(end_thread);
    return thread_key != FLS_OUT_OF_INDEXES;
}

bool system_watch_thread(void *state)
{
    return FlsSetValue(thread_key, state);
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
