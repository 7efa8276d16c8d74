/* A plugin that does whatever the test wants as it detaches, under the loader's lock. */
#include <windows.h>

static void (*on_detach)(void);

__declspec(dllexport) void call_on_detach(void (*function)(void))
{
    on_detach = function;
}

BOOL WINAPI DllMain(HINSTANCE module, DWORD reason, void *reserved)
{
    (void)module, (void)reserved;
    if (reason == DLL_PROCESS_DETACH && on_detach)
        on_detach();
    return TRUE;
}
