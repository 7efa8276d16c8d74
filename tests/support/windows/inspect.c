/* What a test's process can find out about itself. */
#include "heap.h"
#include "runner.h"

#include <malloc.h>
#include <windows.h>

const char *last_error_of_runtime(void)
{
    /* Without that DLL the handle is NULL, which stands for the program. */
    FARPROC function = GetProcAddress(GetModuleHandleA("cushim.dll"), "cushim_last_error");
    return function ? ((const char *(*)(void))(void (*)(void))function)() : "";
}

static bool is_wine_on_linux(void)
{
    FARPROC function = GetProcAddress(GetModuleHandleA("ntdll.dll"), "wine_get_host_version");
    const char *system = "", *release;
    if (function)
        ((void (*)(const char **, const char **))(void (*)(void))function)(&system, &release);
    return strcmp(system, "Linux") == 0;
}

enum { LINUX_READ = 0, LINUX_OPEN = 2, LINUX_CLOSE = 3, LINUX_GETPID = 39, LINUX_GETTID = 186 };

/* Wine has no function for Linux's ids, and its /proc/self is its server's. */
static long ask_linux(int64_t call, intptr_t first, void *second, size_t third)
{
    __asm__ volatile("syscall"
                     : "+a"(call)
                     : "D"(first), "S"(second), "d"(third)
                     : "rcx", "r11", "memory");
    return (long)call;
}

const char *threads_folder(void)
{
    static _Thread_local char folder[32];
    if (!*folder && is_wine_on_linux())
        snprintf(folder, sizeof folder, "Z:/proc/%ld/task", ask_linux(LINUX_GETPID, 0, NULL, 0));
    return *folder ? folder : NULL;
}

unsigned thread_id(void)
{
    return GetCurrentThreadId();
}

long kernel_thread_id(void)
{
    return ask_linux(LINUX_GETTID, 0, NULL, 0);
}

/* Through wine's server this would take so long that threads which poll never all seem asleep. */
long read_thread_status(long thread, char *text, size_t size)
{
    snprintf(text, size, "/proc/self/task/%ld/status", thread);
    long file = ask_linux(LINUX_OPEN, (intptr_t)text, NULL, 0);
    if (file < 0)
        return -1;
    long length = ask_linux(LINUX_READ, file, text, size);
    ask_linux(LINUX_CLOSE, file, NULL, 0);
    return length;
}

size_t malloc_in_use(void)
{
    HANDLE heap = (HANDLE)_get_heap_handle();
    size_t bytes = 0;
    EXPECT(HeapLock(heap));
    for (PROCESS_HEAP_ENTRY entry = {0}; HeapWalk(heap, &entry);)
        if (entry.wFlags & PROCESS_HEAP_ENTRY_BUSY)
            bytes += entry.cbData;
    HeapUnlock(heap);
    return bytes;
}
