/* A plugin with a runtime of its own, and no shims that would load a library. */
#include <cushim.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

/* Leaves the drop to the runtime's thread. */
__declspec(dllexport) cushim_status drop_later(cushim_drop_fn drop, void *data)
{
    return cushim_release_later(cushim_own(NULL, drop, data));
}

static DWORD watched_thread;
static const char **last_words;

/* Makes a call that fails. DllMain repeats it as this thread ends, and stores the explanation. */
__declspec(dllexport) void fail_now_and_at_thread_end(const char **words)
{
    watched_thread = GetCurrentThreadId();
    last_words = words;
    cushim_client_close(NULL, 0);
}

/* Overwrites the thread's variables, if they have been freed. */
static void reuse_freed_memory(void)
{
    for (size_t size = 16; size < 16384; size += 16) {
        char *volatile block = malloc(size);
        if (block)
            memset(block, 'x', size);
    }
}

BOOL WINAPI DllMain(HINSTANCE module, DWORD reason, void *reserved)
{
    (void)module, (void)reserved;
    if (reason == DLL_THREAD_DETACH && GetCurrentThreadId() == watched_thread) {
        reuse_freed_memory();
        cushim_client_close(NULL, 0);
        *last_words = _strdup(cushim_last_error());
    }
    return TRUE;
}
