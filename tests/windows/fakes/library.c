/* Plays a driver or NVRTC that has only a few functions. */
#include <windows.h>

__declspec(dllexport) int cuDeviceGetCount(int *count)
{
    *count = 7;
    return 0;
}

/* As NVRTC does, it loads its built-ins by bare name. The minor version says whether it could. */
__declspec(dllexport) int nvrtcVersion(int *major, int *minor)
{
    *major = 99;
    *minor = LoadLibraryW(L"nvrtc-builtins64_990.dll") != NULL;
    return 0;
}
