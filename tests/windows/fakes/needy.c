/* A driver that imports another DLL, the one of library.c. */
__declspec(dllimport) int cuDeviceGetCount(int *count);

__declspec(dllexport) int cuDriverGetVersion(int *version)
{
    return cuDeviceGetCount(version);
}
