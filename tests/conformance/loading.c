#include "conformance.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct {
    const char *name, *family, *public_name;
    int since;
    bool per_thread;
} symbols[] = {
#define SYMBOL(name, ...) {#name, __VA_ARGS__},
#include "cushim_cuda_sim_symbols.h"
#undef SYMBOL
};

static int driver_version(void)
{
    int version;
    OK(RAW(cuDriverGetVersion)(&version));
    return version;
}

static void *look_up(const char *name, int version, bool per_thread, int expected)
{
    void *address = &address;
    CUdriverProcAddressQueryResult result;
    cuuint64_t flags = per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0;
    OK(RAW(cuGetProcAddress)(name, &address, version, flags, &result));
    EXPECT_MSG((int)result == expected, "%s at %d gave %d", name, version, result);
    return address;
}

/* A driver may lack some of those, such as cuEventCreateFromEGLSync. */
static bool is_missing_graphics_function(const char *name, int version)
{
    void *address = NULL;
    if (sim || !strstr(name, "GL"))
        return false;
    OK(RAW(cuGetProcAddress)(name, &address, version, 0, NULL));
    return !address;
}

TEST(every_symbol_is_exported_and_is_the_answer_for_its_own_version)
{
    int version = driver_version(), checked = 0;
    for (size_t i = 0; i < sizeof symbols / sizeof *symbols; i++) {
        if (symbols[i].since > version || symbols[i].since == 0 ||
            is_missing_graphics_function(symbols[i].family, symbols[i].since))
            continue;
        void *exported = dlsym(driver_library(), symbols[i].name);
        void *answer = look_up(symbols[i].family, symbols[i].since, symbols[i].per_thread, 0);
        EXPECT_MSG(exported && exported == answer, "%s", symbols[i].name);
        checked++;
    }
    EXPECT_GT(checked, 500);
}

TEST(the_newest_version_can_give_another_signature_than_the_header)
{
    if (driver_version() < 13000)
        skip("the driver is older than 13.0");
    void *library = driver_library();
    EXPECT_EQ(look_up("cuCtxSynchronize", 13000, false, 0), dlsym(library, "cuCtxSynchronize_v2"));
    EXPECT_EQ(look_up("cuCtxGetDevice", 13000, false, 0), dlsym(library, "cuCtxGetDevice_v2"));
}

TEST(a_function_that_is_not_found_gives_success_and_null)
{
    int missing = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    int too_early = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    EXPECT_EQ(look_up("cuNothing", 12000, false, missing), NULL);
    EXPECT_EQ(look_up("cuMemAlloc_v2", 12000, false, missing), NULL);
    EXPECT_EQ(look_up("cuLaunchKernel", 4000, true, too_early), NULL);
    if (driver_version() >= 12090) {
        EXPECT(look_up("cuLogsRegisterCallback", 12090, false, 0));
        EXPECT_EQ(look_up("cuLogsRegisterCallback", 12080, false, too_early), NULL);
    }
    void *untouched = &untouched;
    EXPECT_EQ(RAW(cuGetProcAddress)("cuInit", &untouched, driver_version() + 1000, 0, NULL),
              CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(untouched, &untouched);
}

TEST(the_toolkits_stub_fails_and_writes_nothing)
{
    const char *path = getenv("CUSHIM_TEST_TOOLKIT_STUB");
    void *stub = path && *path ? dlopen(path, RTLD_NOW) : NULL;
    if (!stub)
        skip("there is no toolkit with a stub library");
    void *address = dlsym(stub, "cuDeviceGetCount");
    CUresult (*get_count)(int *);
    memcpy(&get_count, &address, sizeof get_count);
    int count = -1;
    EXPECT_EQ(get_count(&count), CUDA_ERROR_STUB_LIBRARY);
    EXPECT_EQ(count, -1);
}

static void use_driver_in_child(void)
{
    EXPECT_EQ(RAW(cuInit)(0), CUDA_ERROR_NOT_INITIALIZED);
    EXPECT_EQ(RAW(cuCtxGetCurrent)(&(CUcontext){NULL}), CUDA_ERROR_NOT_INITIALIZED);
    EXPECT_EQ(RAW(cuMemAlloc)(&(CUdeviceptr){0}, 16), CUDA_ERROR_NOT_INITIALIZED);
    EXPECT_GE(driver_version(), 12000);
}

TEST(a_forked_child_cannot_use_the_driver)
{
    EXPECT_EQ(RAW(cuDeviceGetCount)(&(int){0}), CUDA_ERROR_NOT_INITIALIZED);
    use_primary_context();
    EXPECT_EQ(run_in_child(use_driver_in_child), 0);
    OK(RAW(cuMemFree)(allocate(16)));
}

#ifdef _WIN32
LEFT_OUT(an_early_exit_handler_finds_the_driver_shut_down,
         "on Windows all of a program's exit handlers run before a DLL's")
#else
static CUdeviceptr left_over;

static void free_late(void)
{
    const char *name = NULL;
    EXPECT_EQ(RAW(cuMemFree)(left_over), CUDA_ERROR_DEINITIALIZED);
    RAW(cuGetErrorName)(CUDA_ERROR_DEINITIALIZED, &name);
    _exit(name ? 1 : 42);
}

static void exit_with_an_early_handler(void)
{
    driver_library();
    atexit(free_late);
    use_primary_context();
    left_over = allocate(16);
}

TEST(an_early_exit_handler_finds_the_driver_shut_down)
{
    EXPECT_EQ(run_in_child(exit_with_an_early_handler), 42);
}
#endif
