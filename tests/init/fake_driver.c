/* A driver that gives the answers in FAKE_VERSION, FAKE_INIT and FAKE_ALL, the stub's way. */
#include <stdlib.h>

int cuDriverGetVersion(int *version);
int cuInit(unsigned flags);
int cuDeviceGetCount(int *count);
int cuGetErrorName(int status, const char **name);

static int setting(const char *name, int otherwise)
{
    const char *value = getenv(name);
    return value ? (int)strtol(value, NULL, 10) : otherwise;
}

int cuDriverGetVersion(int *version)
{
    if (!setting("FAKE_ALL", 0))
        *version = setting("FAKE_VERSION", 13000);
    return setting("FAKE_ALL", 0);
}

int cuInit(unsigned flags)
{
    return flags ? 1 : setting("FAKE_INIT", setting("FAKE_ALL", 0));
}

int cuDeviceGetCount(int *count)
{
    *count = 3;
    return 0;
}

int cuGetErrorName(int status, const char **name)
{
    *name = "FAKE_ERROR";
    return status == 100 ? 0 : 1;
}
