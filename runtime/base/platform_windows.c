/* Windows: locks, time, threads and the process.
 *
 * The loader's lock is held while a DLL starts or ends, and while a thread's destructors run. No
 * thread can start or end meanwhile, so the runtime must not wait for one under it. It is also held
 * when the process detaches, after every other thread was killed wherever it stood. */
#include "platform_windows.h"

#ifdef _WIN32

#include <stdio.h>
#include <string.h>

enum { NANOSECONDS = 1000000000, MILLISECOND = 1000000 };

_Static_assert(sizeof(csm_lock) == sizeof(SRWLOCK) &&
                   sizeof(csm_signal) == sizeof(CONDITION_VARIABLE),
               "platform.h declares these without windows.h");

/* Text */

bool csm_widen(const char *text, wchar_t wide[PATH_ROOM])
{
    return MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, wide, PATH_ROOM) > 0;
}

bool csm_narrow(const wchar_t *wide, char *text, size_t size)
{
    return WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, (int)size, NULL, NULL) > 0;
}

/* The first texts need no heap: a setting that is lost for want of memory would seem unset, and
 * another library than the chosen one would be loaded. */
static void *lasting_memory(size_t size)
{
    static void *reserve[1024];
    static atomic_size_t used;
    size_t words = size / sizeof *reserve + 1, first = atomic_fetch_add(&used, words);
    return first + words <= sizeof reserve / sizeof *reserve ? reserve + first : malloc(size);
}

const char *csm_lasting_text(const wchar_t *wide)
{
    struct lasting {
        struct lasting *next;
        char *text;
        wchar_t wide[];
    };
    static _Atomic(struct lasting *) all; /* only grows */

    for (const struct lasting *known = all; known; known = known->next)
        if (wcscmp(known->wide, wide) == 0)
            return known->text;
    size_t units = wcslen(wide) + 1;
    int size = WideCharToMultiByte(CP_UTF8, 0, wide, -1, NULL, 0, NULL, NULL);
    struct lasting *offer =
        size > 0 ? lasting_memory(sizeof *offer + units * sizeof *wide + size) : NULL;
    if (!offer)
        return NULL;
    memcpy(offer->wide, wide, units * sizeof *wide);
    offer->text = (char *)(offer->wide + units);
    csm_narrow(wide, offer->text, size);
    offer->next = all;
    while (!atomic_compare_exchange_weak(&all, &offer->next, offer))
        continue;
    return offer->text;
}

const char *csm_environment(const char *name)
{
    wchar_t wide[PATH_ROOM], short_value[PATH_ROOM];
    DWORD room = csm_widen(name, wide) ? GetEnvironmentVariableW(wide, NULL, 0) : 0;
    wchar_t *value = room > PATH_ROOM ? malloc(room * sizeof *value) : short_value;
    DWORD length = room && value ? GetEnvironmentVariableW(wide, value, room) : 0;
    const char *text = length && length < room ? csm_lasting_text(value) : NULL;
    if (value != short_value)
        free(value);
    return text;
}

/* A console would read the bytes in its own code page. The C library's stream has a lock, which a
 * killed thread may hold. */
void csm_write_standard_error(const char *text)
{
    size_t size = strlen(text) + sizeof "cushim: \n";
    wchar_t *wide = malloc(size * (sizeof *wide + 1));
    if (!wide)
        return;
    char *line = (char *)(wide + size);
    int length = snprintf(line, size, "cushim: %s\n", text);
    HANDLE output = GetStdHandle(STD_ERROR_HANDLE);
    DWORD ignored;
    if (GetConsoleMode(output, &ignored))
        WriteConsoleW(output, wide, MultiByteToWideChar(CP_UTF8, 0, line, length, wide, length),
                      &ignored, NULL);
    else
        WriteFile(output, line, length, &ignored, NULL);
    free(wide);
}

/* The loader */

cushim_fn csm_system_function(const wchar_t *file, const char *name)
{
    HMODULE module = GetModuleHandleW(file);
    return module ? (cushim_fn)GetProcAddress(module, name) : NULL;
}

void csm_pin_file_of(const void *address)
{
    HMODULE ignored;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       address, &ignored);
}

/* Written by meet_loader, which comes before any use of a lock. */
static _Atomic(const CRITICAL_SECTION *) loader_lock;
static _Atomic(cushim_fn) ask_if_detaching;

/* Threads may do this at once: they store the same values. The pin is for the callback at a
 * thread's end and for the worker, which run this file's code. */
static void meet_loader(void)
{
    enum { LOADER_LOCK_IN_PEB = 0x110 }; /* in every 64-bit Windows */
    csm_pin_file_of((const void *)&loader_lock);
    ask_if_detaching = csm_system_function(L"ntdll.dll", "RtlDllShutdownInProgress");
    cushim_fn environment_block = csm_system_function(L"ntdll.dll", "RtlGetCurrentPeb");
    if (environment_block)
        loader_lock = *(const CRITICAL_SECTION **)(((char *(*)(void))environment_block)() +
                                                   LOADER_LOCK_IN_PEB);
}

/* Once a DLL is being unloaded it is too late to pin it, and that may be its first use of cushim.
 */
CSM_AT_LOAD(meet_loader_early)
{
    meet_loader();
}

bool csm_holds_loader_lock(void)
{
    const volatile CRITICAL_SECTION *lock = loader_lock;
    return lock && (uintptr_t)lock->OwningThread == GetCurrentThreadId();
}

bool csm_is_last_thread(void)
{
    cushim_fn ask = ask_if_detaching;
    return ask && ((BOOLEAN(*)(void))ask)();
}

/* Locks. The last thread takes over those whose holders were killed. */

void csm_lock_init(csm_lock *lock)
{
    InitializeSRWLock((SRWLOCK *)lock);
}

void csm_acquire(csm_lock *lock)
{
    if (TryAcquireSRWLockExclusive((SRWLOCK *)lock))
        return;
    if (csm_is_last_thread())
        csm_lock_init(lock);
    AcquireSRWLockExclusive((SRWLOCK *)lock);
}

void csm_unlock(csm_lock *lock)
{
    ReleaseSRWLockExclusive((SRWLOCK *)lock);
}

void csm_spin_wait(csm_spinlock *lock)
{
    enum { SPINS = 200, YIELDS = 20 };
    /* Relaxed: the load only tells when the exchange is worth trying. */
    for (unsigned tries = 0; atomic_load_explicit(lock, memory_order_relaxed) ||
                             atomic_exchange_explicit(lock, true, memory_order_acquire);
         tries++) {
        if (tries < SPINS)
            YieldProcessor();
        else if (csm_is_last_thread())
            return;
        else if (tries < SPINS + YIELDS)
            SwitchToThread();
        else
            Sleep(1); /* yielding would never let a holder of lower priority run */
    }
}

/* Time and waiting */

csm_deadline csm_now(void)
{
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return ticks.QuadPart / rate.QuadPart * NANOSECONDS +
           ticks.QuadPart % rate.QuadPart * NANOSECONDS / rate.QuadPart;
}

static DWORD milliseconds_until(csm_deadline deadline)
{
    if (deadline == CSM_NEVER)
        return INFINITE;
    int64_t left = (deadline - csm_now() + MILLISECOND - 1) / MILLISECOND;
    return left <= 0 ? 0 : left < INT32_MAX ? (DWORD)left : INT32_MAX;
}

void csm_signal_init(csm_signal *signal)
{
    InitializeConditionVariable((CONDITION_VARIABLE *)signal);
}

/* The system's timer may run out a tick before the clock gets there. */
bool csm_wait(csm_signal *signal, csm_lock *lock, csm_deadline deadline)
{
    if (deadline == 0 || csm_is_last_thread())
        return false;
    return SleepConditionVariableSRW((CONDITION_VARIABLE *)signal, (SRWLOCK *)lock,
                                     milliseconds_until(deadline), 0) ||
           !csm_has_passed(deadline);
}

/* A plain sleep lasts until the next tick, which is up to 16 ms away. */
void csm_pause_until(csm_deadline deadline)
{
    enum { HIGH_RESOLUTION = 2, TIMER_UNIT = 100 };
    LARGE_INTEGER relative = {.QuadPart = (csm_now() - deadline) / TIMER_UNIT};
    if (relative.QuadPart >= 0)
        return;
    HANDLE timer = CreateWaitableTimerExW(NULL, NULL, HIGH_RESOLUTION, TIMER_ALL_ACCESS);
    if (timer && SetWaitableTimer(timer, &relative, 0, NULL, NULL, FALSE))
        WaitForSingleObject(timer, INFINITE);
    else
        Sleep(milliseconds_until(deadline));
    if (timer)
        CloseHandle(timer);
}

void csm_wake_one(csm_signal *signal)
{
    if (!csm_is_last_thread())
        WakeConditionVariable((CONDITION_VARIABLE *)signal);
}

void csm_wake_all(csm_signal *signal)
{
    if (!csm_is_last_thread())
        WakeAllConditionVariable((CONDITION_VARIABLE *)signal);
}

/* An event. Only the low 32 bits of a handle count. */
int csm_flag_open(void)
{
    HANDLE event = CreateEventW(NULL, TRUE, FALSE, NULL);
    return event ? (int)(intptr_t)event : -1;
}

void csm_flag_raise(int flag)
{
    SetEvent((HANDLE)(intptr_t)flag);
}

void csm_flag_lower(int flag)
{
    ResetEvent((HANDLE)(intptr_t)flag);
}

/* The process */

void csm_once(void (*set_up)(void))
{
    static csm_lock lock;
    static atomic_bool is_done;
    if (is_done)
        return;
    meet_loader(); /* another constructor may have come first */
    csm_acquire(&lock);
    if (!is_done)
        set_up();
    is_done = true;
    csm_unlock(&lock);
}

void csm_watch_forks(void (*before)(void), void (*in_parent)(void), void (*in_child)(void))
{
    (void)before, (void)in_parent, (void)in_child; /* there are none */
}

/* A DLL's own list runs only once the other threads are dead. The program's runs before that, and
 * belongs to whichever C library the program uses. */
bool csm_at_exit(void (*handler)(void))
{
    const cushim_fn lists[] = {csm_system_function(L"ucrtbase.dll", "_crt_atexit"),
                               csm_system_function(L"msvcrt.dll", "atexit")};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        if (lists[i])
            ((int (*)(void (*)(void)))lists[i])(handler);
    return atexit(handler) == 0;
}

uint32_t csm_process_id(void)
{
    return GetCurrentProcessId();
}

/* Threads */

/* Written once, inside csm_once: the key first. */
static DWORD thread_key = TLS_OUT_OF_INDEXES;
static void (*_Atomic thread_end_handler)(void *);

void csm_watch_threads(void (*at_thread_end)(void *))
{
    thread_key = TlsAlloc();
    if (thread_key != TLS_OUT_OF_INDEXES)
        thread_end_handler = at_thread_end;
}

/* No two users in the process hold the same key, and this one is never given back. */
unsigned csm_copy_number(void)
{
    return thread_end_handler ? thread_key : (unsigned)((uintptr_t)&thread_key >> 16);
}

void csm_watch_thread(void *state)
{
    if (thread_end_handler)
        TlsSetValue(thread_key, state);
}

#ifdef CSM_OWN_THREAD_VARIABLES

/* Each thread has a list of these, in the order of their first use. */
struct thread_variable {
    struct thread_variable *next;
    const void *key;
    _Alignas(CSM_ANY_ALIGNMENT) char value[];
};

static _Atomic DWORD variables_slot = TLS_OUT_OF_INDEXES;

static DWORD take_variables_slot(void)
{
    DWORD slot = TlsAlloc(), earlier = TLS_OUT_OF_INDEXES;
    if (atomic_compare_exchange_strong(&variables_slot, &earlier, slot))
        return slot;
    TlsFree(slot);
    return earlier;
}

/* No caller can do without its variable, so it aborts as gcc's own would. The memory is the
 * system's, as with native thread variables. */
void *csm_thread_variable(const void *key, size_t size)
{
    DWORD error = GetLastError(), slot = variables_slot;
    if (slot == TLS_OUT_OF_INDEXES)
        slot = take_variables_slot();
    struct thread_variable *first = TlsGetValue(slot), **place = &first;
    while (*place && (*place)->key != key)
        place = &(*place)->next;
    if (!*place) {
        *place = HeapAlloc(GetProcessHeap(), HEAP_ZERO_MEMORY, sizeof **place + size);
        if (!*place || !TlsSetValue(slot, first))
            abort();
        (*place)->key = key;
    }
    SetLastError(error);
    return (*place)->value;
}

/* A DllMain may still call the runtime after this, and then gets fresh ones. */
static void free_thread_variables(void)
{
    DWORD slot = variables_slot;
    if (slot == TLS_OUT_OF_INDEXES)
        return;
    for (struct thread_variable *each = TlsGetValue(slot), *next; each; each = next) {
        next = each->next;
        HeapFree(GetProcessHeap(), 0, each);
    }
    TlsSetValue(slot, NULL);
}

#else
#define free_thread_variables() ((void)0)
#endif

/* Fiber-local storage has a destructor too, but that follows a fiber, and not its thread. */
static void NTAPI on_thread_event(void *module, DWORD reason, void *reserved)
{
    (void)module, (void)reserved;
    void (*handler)(void *) = thread_end_handler;
    if (reason != DLL_THREAD_DETACH)
        return;
    for (void *state; handler && (state = TlsGetValue(thread_key)); handler(state))
        TlsSetValue(thread_key, NULL);
    free_thread_variables();
}

CSM_TLS_CALLBACK(PIMAGE_TLS_CALLBACK, on_thread_event);

static DWORD WINAPI begin_thread(void *run)
{
    cushim_fn describe = csm_system_function(L"kernelbase.dll", "SetThreadDescription");
    if (describe)
        ((HRESULT(*)(HANDLE, const wchar_t *))describe)(GetCurrentThread(), L"cushim");
    ((void *(*)(void *))(uintptr_t)run)(NULL);
    return 0;
}

/* Under the loader's lock the work is only queued, for the system's own pool of threads. */
bool csm_spawn(void *(*run)(void *))
{
    void *argument = (void *)(uintptr_t)run;
    if (csm_is_last_thread())
        return false;
    if (csm_holds_loader_lock())
        return QueueUserWorkItem(begin_thread, argument, WT_EXECUTELONGFUNCTION);
    HANDLE thread = CreateThread(NULL, 0, begin_thread, argument, 0, NULL);
    return thread && CloseHandle(thread);
}

void csm_yield(void)
{
    SwitchToThread();
}

uint32_t csm_thread_id(void)
{
    return GetCurrentThreadId();
}

#endif
