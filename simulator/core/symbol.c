/* Finding functions by name and version, and hiding them. */
#include "core/core.h"

#include <string.h>

volatile bool symbol_hidden[SYMBOL_COUNT];
static bool hidden_by_name[SYMBOL_COUNT];

bool symbol_matches(const struct symbol *symbol, const char *function)
{
    if (!function)
        return true;
    if (function[0] == '=')
        return strcmp(function + 1, symbol->name) == 0;
    return strcmp(function, symbol->name) == 0 || strcmp(function, symbol->family) == 0 ||
           strcmp(function, symbol->public_name) == 0;
}

bool symbol_exists(const char *function)
{
    for (size_t id = 0; id < SYMBOL_COUNT; id++)
        if (symbol_matches(&symbols[id], function))
            return true;
    return false;
}

static void update_hidden(void)
{
    for (size_t id = 0; id < SYMBOL_COUNT; id++)
        symbol_hidden[id] = hidden_by_name[id] || symbols[id].since > process.driver_version;
    exports_update();
}

int cushim_sim_hide(const char *function, int hidden)
{
    lock();
    for (size_t id = 0; id < SYMBOL_COUNT; id++)
        if (symbol_matches(&symbols[id], function))
            hidden_by_name[id] = hidden != 0;
    update_hidden();
    unlock();
    return symbol_exists(function) ? 0 : -1;
}

int cushim_sim_set_driver_version(int version)
{
    if (version < 1000)
        return -1;
    lock();
    process.driver_version = version;
    update_hidden();
    unlock();
    return 0;
}

/* The table is sorted by family, then by version, with a per-thread variant after its twin. */
static size_t first_of_family(const char *family)
{
    size_t low = 0, high = SYMBOL_COUNT;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(symbols[middle].family, family) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static CUdriverProcAddressQueryResult look_up(const char *family, int version, bool per_thread,
                                              void **address)
{
    CUdriverProcAddressQueryResult result = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    size_t first = first_of_family(family), end = first, best = SYMBOL_COUNT;
    bool has_variant = false;
    while (end < SYMBOL_COUNT && strcmp(symbols[end].family, family) == 0)
        has_variant |= symbols[end++].per_thread;
    for (size_t id = first; id < end; id++) {
        if (symbols[id].per_thread != (per_thread && has_variant))
            continue;
        if (symbols[id].since <= version)
            best = id;
        else if (!symbol_hidden[id])
            result = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    }
    *address = NULL;
    if (best == SYMBOL_COUNT)
        return result;
    if (symbol_hidden[best])
        return CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    memcpy(address, &symbols[best].entry, sizeof *address);
    return CU_GET_PROC_ADDRESS_SUCCESS;
}

CUresult sim_cuGetProcAddress_v2(const char *name, void **address, int version, cuuint64_t flags,
                                 CUdriverProcAddressQueryResult *found)
{
    REQUIRE(name && address && version <= process.driver_version);
    REQUIRE(flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    lock();
    CUdriverProcAddressQueryResult result =
        look_up(name, version, flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, address);
    unlock();
    if (found)
        *found = result;
    return CUDA_SUCCESS;
}

CUresult sim_cuGetProcAddress(const char *name, void **address, int version, cuuint64_t flags)
{
    TRY(sim_cuGetProcAddress_v2(name, address, version, flags, NULL));
    return *address ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
