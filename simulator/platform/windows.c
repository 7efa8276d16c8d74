/* The platform on Windows. Each store is a section of the paging file. */
#include "core/core.h"
#include "entry/cuda.h"

#include <stdlib.h>
#include <string.h>

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

_Static_assert(sizeof(mutex_t) == sizeof(SRWLOCK) &&
                   sizeof(condition_t) == sizeof(CONDITION_VARIABLE) &&
                   sizeof(recursive_mutex_t) == sizeof(CRITICAL_SECTION),
               "platform.h has the sizes of Win32's locks");

void mutex_lock(mutex_t *mutex)
{
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

void mutex_unlock(mutex_t *mutex)
{
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

void recursive_mutex_init(recursive_mutex_t *mutex)
{
    InitializeCriticalSection((CRITICAL_SECTION *)mutex);
}

void recursive_mutex_lock(recursive_mutex_t *mutex)
{
    EnterCriticalSection((CRITICAL_SECTION *)mutex);
}

void recursive_mutex_unlock(recursive_mutex_t *mutex)
{
    LeaveCriticalSection((CRITICAL_SECTION *)mutex);
}

void condition_init(condition_t *condition)
{
    InitializeConditionVariable((CONDITION_VARIABLE *)condition);
}

void condition_signal(condition_t *condition)
{
    WakeConditionVariable((CONDITION_VARIABLE *)condition);
}

void condition_broadcast(condition_t *condition)
{
    WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
}

int64_t clock_now(void)
{
    const int64_t nanoseconds = 1000000000;
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return ticks.QuadPart / rate.QuadPart * nanoseconds +
           ticks.QuadPart % rate.QuadPart * nanoseconds / rate.QuadPart;
}

bool wait_until(condition_t *condition, mutex_t *mutex, int64_t deadline)
{
    DWORD milliseconds = INFINITE;
    if (deadline != NO_DEADLINE) {
        int64_t left = deadline - clock_now();
        milliseconds = left > 0 ? (DWORD)((left + 999999) / 1000000) : 0;
    }
    /* A wait may time out up to a tick early. */
    return SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex,
                                     milliseconds, 0) ||
           clock_now() < deadline;
}

struct start {
    void *(*run)(void *);
    void *argument;
};

static DWORD WINAPI run_thread(void *copy)
{
    struct start start = *(struct start *)copy;
    free(copy);
    start.run(start.argument);
    return 0;
}

bool thread_start(void *(*run)(void *), void *argument)
{
    struct start *start = allocate(sizeof *start);
    *start = (struct start){run, argument};
    HANDLE thread = CreateThread(NULL, 0, run_thread, start, 0, NULL);
    if (!thread) {
        free(start);
        return false;
    }
    CloseHandle(thread);
    return true;
}

/* Both are constant once the library has loaded. mingw frees a thread's _Thread_local variables
 * before DllMain hears of its end, so the record is in a slot. */
static HMODULE this_module;
static DWORD record_slot;

struct thread *get_this_thread(void)
{
    return TlsGetValue(record_slot);
}

void set_this_thread(struct thread *thread)
{
    TlsSetValue(record_slot, thread);
}

int32_t process_id(void)
{
    return (int32_t)GetCurrentProcessId();
}

static void *in_module(DWORD offset)
{
    return (char *)this_module + offset;
}

static int compare_to_export(const void *name, const void *offset)
{
    return strcmp(name, in_module(*(const DWORD *)offset));
}

/* GetProcAddress reads the table of exports each time, and takes an offset of 0 for a gap. */
void exports_update(void)
{
    const IMAGE_NT_HEADERS *headers = in_module(((IMAGE_DOS_HEADER *)this_module)->e_lfanew);
    const IMAGE_EXPORT_DIRECTORY *table = in_module(
        headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_EXPORT].VirtualAddress);
    const DWORD *names = in_module(table->AddressOfNames);
    const WORD *ordinals = in_module(table->AddressOfNameOrdinals);
    DWORD *offsets = in_module(table->AddressOfFunctions), protection;
    size_t size = table->NumberOfFunctions * sizeof *offsets;

    if (!VirtualProtect(offsets, size, PAGE_READWRITE, &protection))
        crash("cannot change the table of exports");
    for (size_t id = 0; id < SYMBOL_COUNT; id++) {
        const DWORD *name = bsearch(symbols[id].name, names, table->NumberOfNames, sizeof *names,
                                    compare_to_export);
        offsets[ordinals[name - names]] =
            symbol_hidden[id] ? 0 : (DWORD)((uintptr_t)symbols[id].entry - (uintptr_t)this_module);
    }
    VirtualProtect(offsets, size, protection, &protection);
}

BOOL WINAPI DllMain(HINSTANCE module, DWORD reason, void *reserved)
{
    (void)reserved;
    if (reason == DLL_PROCESS_ATTACH) {
        /* Pinned, since its threads never end. */
        DWORD flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
        record_slot = TlsAlloc();
        if (record_slot == TLS_OUT_OF_INDEXES ||
            !GetModuleHandleExW(flags, (const wchar_t *)module, &this_module))
            return FALSE;
        process_load();
    } else if (reason == DLL_THREAD_DETACH && this_thread) {
        thread_detach(this_thread);
    }
    return TRUE;
}

void *map_addresses(size_t size)
{
    return VirtualAlloc(NULL, size, MEM_RESERVE, PAGE_NOACCESS);
}

void *map_private(size_t size)
{
    return VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

static HANDLE section_of(struct store store)
{
    return (HANDLE)(intptr_t)store.file;
}

bool store_create(struct store *store, size_t size)
{
    HANDLE section = CreateFileMappingW(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE,
                                        (DWORD)(size >> 32), (DWORD)size, NULL);
    *store = (struct store){(intptr_t)section, 0};
    return section != NULL;
}

void store_destroy(struct store store, size_t size)
{
    (void)size;
    CloseHandle(section_of(store));
}

static void *map_view(void *place, struct store store, size_t size)
{
    return MapViewOfFileEx(section_of(store), FILE_MAP_WRITE, (DWORD)(store.offset >> 32),
                           (DWORD)store.offset, size, place);
}

void *view_open(struct store store, size_t size)
{
    return map_view(NULL, store, size);
}

void *view_open_foreign(int32_t process, struct store store, size_t size)
{
    HANDLE owner = OpenProcess(PROCESS_DUP_HANDLE, FALSE, (DWORD)process), section;
    if (!owner)
        return NULL;
    void *view = NULL;
    if (DuplicateHandle(owner, section_of(store), GetCurrentProcess(), &section, 0, FALSE,
                        DUPLICATE_SAME_ACCESS)) {
        view = view_open((struct store){(intptr_t)section, store.offset}, size);
        CloseHandle(section);
    }
    CloseHandle(owner);
    return view;
}

void view_close(void *view, size_t size)
{
    (void)size;
    UnmapViewOfFile(view);
}

void discard_pages(void *bytes, size_t size, bool is_view)
{
    (void)is_view;
    VirtualAlloc(bytes, size, MEM_RESET, PAGE_READWRITE);
}

/* A view cannot replace reserved addresses without placeholders, which wine 8 lacks. So areas are
 * not reserved. They lie in the middle of the address space, which Windows fills from its ends. */
void *area_create(size_t size)
{
    static uintptr_t next = (uintptr_t)32 << 40; /* under the driver lock */
    const uintptr_t end = (uintptr_t)96 << 40;
    if (size > end - next)
        return NULL;
    next += size;
    return (void *)(next - size);
}

bool area_put(void *place, struct store store, size_t size)
{
    for (size_t done = 0; done < size; done += AREA_GRANULE)
        VirtualFree((char *)place + done, 0, MEM_RELEASE); /* what an earlier view left, if any */
    return map_view(place, store, size) != NULL;
}

bool area_take_out(void *place, size_t size)
{
    bool replaced = UnmapViewOfFile(place);
    for (size_t done = 0; replaced && done < size; done += AREA_GRANULE)
        replaced = VirtualAlloc((char *)place + done, AREA_GRANULE, MEM_RESERVE | MEM_COMMIT,
                                PAGE_READWRITE) != NULL;
    return replaced;
}
