/* Behaves as the toolkit's stub library does: one status from everything, and no output. */
enum { STUB_LIBRARY = 34 };

int cuDriverGetVersion(void)
{
    return STUB_LIBRARY;
}

int cuDeviceGetCount(void)
{
    return STUB_LIBRARY;
}

int cuGetErrorName(void)
{
    return STUB_LIBRARY;
}
