/* Usage: opener LIBRARY ACT [SYMBOL]...
 * Reaches the driver as frameworks and the CUDA runtime do, without linking it. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CALL(address, prototype, ...) ((int(*) prototype)(uintptr_t)(address))(__VA_ARGS__)

enum { PER_THREAD = 2 };

static void *library, *lookup;

static void *by_symbol(const char *name, const char *symbol)
{
    (void)name;
    return dlsym(library, symbol);
}

static void *at_version(const char *name, int version, uint64_t flags)
{
    void *address = NULL;
    CALL(lookup, (const char *, void **, int, uint64_t, int *), name, &address, version, flags,
         NULL);
    return address;
}

static void *by_name(const char *name, const char *symbol)
{
    (void)symbol;
    return at_version(name, 11030, 0);
}

static void free_twice(void *(*find)(const char *, const char *))
{
    void *context;
    uint64_t memory;
    CALL(find("cuInit", "cuInit"), (unsigned), 0);
    CALL(find("cuDevicePrimaryCtxRetain", "cuDevicePrimaryCtxRetain"), (void **, int), &context, 0);
    CALL(find("cuCtxSetCurrent", "cuCtxSetCurrent"), (void *), context);
    CALL(find("cuMemAlloc", "cuMemAlloc_v2"), (uint64_t *, size_t), &memory, 256);
    for (int i = 0; i < 2; i++)
        printf("%d%c", CALL(find("cuMemFree", "cuMemFree_v2"), (uint64_t), memory), " \n"[i]);
}

/* As the runtime does, it takes the lookup function from the lookup function. */
static void free_twice_by_lookups(void)
{
    CALL(dlsym(library, "cuGetProcAddress"), (const char *, void **, int, uint64_t),
         "cuGetProcAddress", &lookup, 12000, 0);
    free_twice(by_name);
}

/* Prints which of the symbols each lookup gives. That must not depend on who answers. */
static void list_lookups(char **symbols, int count)
{
    void **addresses = calloc(count, sizeof *addresses);
    int newest = 0;
    CALL(dlsym(library, "cuDriverGetVersion"), (int *), &newest);
    for (int i = 0; addresses && i < count; i++)
        addresses[i] = dlsym(library, symbols[i]);
    const int versions[] = {2000, 3020, 7000, 10000, 11030, 12000, 12040, 12080, newest};
    for (int i = 0; addresses && i < count; i++) {
        for (size_t at = 0; !strchr(symbols[i], '_') && at < 2 * sizeof versions / sizeof(int);
             at++) {
            void *address = at_version(symbols[i], versions[at / 2], at % 2 ? PER_THREAD : 0);
            int which = 0;
            while (which < count && addresses[which] != address)
                which++;
            if (address)
                printf("%s %d %s\n", symbols[i], versions[at / 2],
                       which < count ? symbols[which] : "(no symbol)");
        }
    }
    free((void *)addresses);
}

static void show(const char *symbol, void *address)
{
    const char *error = address ? NULL : dlerror();
    Dl_info file;
    if (address && dladdr(address, &file))
        printf("%s: %s\n", symbol, strrchr(file.dli_fname, '/') + 1);
    else
        printf("%s: %s\n", symbol, error && strstr(error, symbol) ? "missing" : "NULL");
}

int main(int argc, char **argv)
{
    library = argc > 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (!library)
        return 2;
    dlclose(library);
    library = dlopen(argv[1], RTLD_NOW);
    lookup = dlsym(library, "cuGetProcAddress_v2");
    const char *act = argv[2];
    if (strcmp(act, "dlsym") == 0)
        free_twice(by_symbol);
    else if (strcmp(act, "lookups") == 0)
        free_twice_by_lookups();
    else if (strcmp(act, "list") == 0)
        list_lookups(argv + 3, argc - 3);
    for (int i = 3; i < argc; i++) {
        if (strcmp(act, "where") == 0)
            show(argv[i], dlsym(library, argv[i]));
        else if (strcmp(act, "where-by-lookup") == 0)
            show(argv[i], at_version(argv[i], 99000, 0));
        else if (strcmp(act, "call") == 0)
            printf("%d\n", CALL(dlsym(library, argv[i]), (void *), &(int){0}));
    }
    return 0;
}
