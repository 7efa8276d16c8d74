#include "testing.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <windows.h>

int setenv(const char *name, const char *value, int overwrite)
{
    return !overwrite && getenv(name) ? 0 : _putenv_s(name, value);
}

int unsetenv(const char *name)
{
    return _putenv_s(name, "");
}

static void CALLBACK ring(void *unused, BOOLEAN fired)
{
    (void)unused, (void)fired;
    raise(SIGALRM);
}

unsigned alarm(unsigned seconds)
{
    static HANDLE timer;
    if (timer)
        EXPECT(DeleteTimerQueueTimer(NULL, timer, INVALID_HANDLE_VALUE));
    EXPECT(CreateTimerQueueTimer(&timer, NULL, ring, NULL, seconds * 1000, 0, 0));
    return 0;
}

bool wait_for_handle(void *handle, int timeout_ms)
{
    DWORD result = WaitForSingleObject(handle, (DWORD)timeout_ms);
    EXPECT_NE(result, WAIT_FAILED);
    return result == WAIT_OBJECT_0;
}

void skip_for_fork(void)
{
    skip("Windows has no fork");
}

int run_in_child(void (*function)(void))
{
    (void)function;
    skip_for_fork();
}

void *dlopen(const char *path, int mode)
{
    (void)mode;
    return LoadLibraryA(path);
}

void *dlsym(void *library, const char *symbol)
{
    return (void *)(uintptr_t)GetProcAddress(library, symbol);
}

const char *dlerror(void)
{
    static _Thread_local char text[32];
    snprintf(text, sizeof text, "error %lu", GetLastError());
    return text;
}

/* The name under which the module exports the function that holds the address, or NULL. */
static const char *export_around(const char *base, const void *address)
{
    const IMAGE_NT_HEADERS *headers = (void *)(base + ((IMAGE_DOS_HEADER *)base)->e_lfanew);
    DWORD at = headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_EXPORT].VirtualAddress;
    const RUNTIME_FUNCTION *function =
        RtlLookupFunctionEntry((DWORD64)address, &(DWORD64){0}, NULL);
    if (!at || !function)
        return NULL;
    const IMAGE_EXPORT_DIRECTORY *table = (void *)(base + at);
    const DWORD *names = (void *)(base + table->AddressOfNames);
    const DWORD *offsets = (void *)(base + table->AddressOfFunctions);
    const WORD *ordinals = (void *)(base + table->AddressOfNameOrdinals);
    for (DWORD i = 0; i < table->NumberOfNames; i++)
        if (offsets[ordinals[i]] == function->BeginAddress)
            return base + names[i];
    return NULL;
}

int dladdr(const void *address, Dl_info *place)
{
    static _Thread_local char path[MAX_PATH];
    void *base;
    if (!RtlPcToFileHeader((void *)address, &base) || !GetModuleFileNameA(base, path, sizeof path))
        return 0;
    *place = (Dl_info){path, export_around(base, address), base};
    return 1;
}

int backtrace(void **frames, int most)
{
    return CaptureStackBackTrace(0, (DWORD)most, frames, NULL);
}
