/* A driver that does what the simulator does not. It is newer than any header and yet lacks most
 * functions, and it reaches its own through the dynamic loader, from its constructor on. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifndef EVERY_STATUS
#define EVERY_STATUS 0
#endif

static int allocations;

int cuDriverGetVersion(int *version)
{
    *version = 99000;
    return EVERY_STATUS;
}

int cuInit(unsigned flags)
{
    (void)flags;
    return EVERY_STATUS;
}

__attribute__((constructor)) static void start(void)
{
    int version = 0;
    cuDriverGetVersion(&version);
    allocations = version ? 0 : -1;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    *context = &allocations + device;
    return 0;
}

int cuCtxSetCurrent(void *context)
{
    return context ? 0 : 1;
}

int cuMemAlloc_v2(uint64_t *address, size_t size)
{
    *address = 0x10000 + size;
    return allocations++ < 0;
}

int cuMemFreeAsync(uint64_t address, void *stream)
{
    return address && !stream && allocations-- > 0 ? 0 : 1;
}

int cuMemFree_v2(uint64_t address)
{
    return cuMemFreeAsync(address, NULL);
}

int cuGetExportTable(const void **table, const void *id)
{
    *table = id;
    return 0;
}

int cuFromTheFuture(void *unused)
{
    (void)unused;
    return 42;
}

/* A version of cuMemAlloc that no header has. */
int cuMemAlloc_v9(void *unused)
{
    (void)unused;
    return 43;
}

int cuGetProcAddress_v2(const char *name, void **address, int version, uint64_t flags, int *found)
{
    (void)version, (void)flags, (void)found;
    *address = (void *)(strcmp(name, "cuMemAlloc") == 0         ? (uintptr_t)cuMemAlloc_v9
                        : strcmp(name, "cuInit") == 0           ? (uintptr_t)cuInit
                        : strcmp(name, "cuGetExportTable") == 0 ? (uintptr_t)cuGetExportTable
                                                                : 0);
    return 0;
}
