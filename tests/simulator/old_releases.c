/* Playing an older release, the simulator has the symbols of that release and no others. */
#include "simulator.h"

#include <dlfcn.h>

static const struct {
    const char *name, *family, *public_name;
    int since;
    bool per_thread;
} symbols[] = {
#define SYMBOL(name, ...) {#name, __VA_ARGS__},
#include "cushim_cuda_sim_symbols.h"
#undef SYMBOL
};

static const int releases[] = {12000, 12040};

static void *look_up(size_t symbol, int version)
{
    void *address;
    cuuint64_t flags =
        symbols[symbol].per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0;
    OK(RAW(cuGetProcAddress)(symbols[symbol].family, &address, version, flags, NULL));
    return address;
}

TEST(a_newer_symbol_is_found_neither_way, .repeat = LENGTH(releases))
{
    static void *addresses[LENGTH(symbols)];
    int release = releases[_i], hidden = 0;
    if (CUDA_VERSION <= release)
        skip("this cuda.h has nothing newer than %d", release);
    for (size_t i = 0; i < LENGTH(symbols); i++)
        addresses[i] = dlsym(driver_library(), symbols[i].name);

    OK(sim->set_driver_version(release));
    for (size_t i = 0; i < LENGTH(symbols); i++) {
        bool is_newer = symbols[i].since > release;
        subject = symbols[i].name;
        EXPECT(addresses[i]);
        EXPECT_EQ(dlsym(driver_library(), symbols[i].name), is_newer ? NULL : addresses[i]);
        if (!is_newer)
            continue;
        hidden++;
        EXPECT_NE(look_up(i, release), addresses[i]);
        EXPECT_EQ(
            RAW(cuGetProcAddress)(symbols[i].family, &(void *){NULL}, symbols[i].since, 0, NULL),
            CUDA_ERROR_INVALID_VALUE);
    }
    EXPECT_GT(hidden, 0);
}
