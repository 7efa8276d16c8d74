/* First calls that race with each other and with the dynamic loader. */
#include "fakes/fake.h"
#include "fixture.h"
#include "musl.h"

#include <cushim_cuda.h>
#include <dlfcn.h>

enum { THREADS = 64 };

static struct caller callers[THREADS];
static int caller_count;
static atomic_int loads, blocked;
static bool hold_driver;           /* set before any thread starts */
static bool plugin_call_succeeded; /* belongs to the main thread */

static bool counts_devices(void)
{
    int count = 0;
    return cushim_cuDeviceGetCount(&count) == CUDA_SUCCESS && count == FAKE_DEVICES;
}

static bool gets_device(void)
{
    CUdevice device = 0;
    return cushim_cuDeviceGet(&device, 7) == CUDA_SUCCESS && device == 7;
}

static bool misses_function(void)
{
    return cushim_cuCtxSynchronize() == CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND;
}

static bool loads_library(void)
{
    return cushim_cuda_load(NULL) == CUSHIM_OK;
}

static bool answers_are_consistent(void)
{
    bool consistent = true;
    for (int round = 0; round < 100; round++)
        consistent = consistent && cushim_cuda_has("cuDeviceGetCount") &&
                     cushim_cuda_has("cuDeviceGet") && !cushim_cuda_has("cuCtxSynchronize");
    return consistent;
}

/* Runs inside a constructor, and returns once every caller is stuck behind it or done. */
static void let_callers_in(void)
{
    for (int i = 0; i < caller_count; i++)
        caller_start(&callers[i]);
    for (int i = 0; i < caller_count; i++)
        blocked += caller_blocks(&callers[i]);
}

void on_driver_load(void)
{
    loads++;
    if (hold_driver)
        let_callers_in();
}

void on_plugin_load(void)
{
    let_callers_in();
    plugin_call_succeeded = counts_devices();
}

static void create_callers(int count, bool (*const functions[])(void), int function_count)
{
    caller_count = count;
    for (int i = 0; i < count; i++)
        caller_create(&callers[i], functions[i % function_count]);
}

static void assert_callers_waited_and_succeeded(void)
{
    for (int i = 0; i < caller_count; i++)
        EXPECT_MSG(caller_join(&callers[i]), "thread %d got a wrong answer", i);
    EXPECT_EQ(blocked, caller_count);
    EXPECT_EQ(loads, 1);
}

static void race_with_driver_constructor(bool (*const functions[])(void), int function_count)
{
    override_library(test_variable("FAKE_DRIVER"));
    hold_driver = true;
    create_callers(THREADS - 1, functions, function_count);
    EXPECT(counts_devices());
    assert_callers_waited_and_succeeded();
}

TEST(first_calls_wait_for_the_drivers_constructor)
{
    bool (*const functions[])(void) = {counts_devices, gets_device};
    race_with_driver_constructor(functions, 2);
}

TEST(questions_and_first_calls_agree)
{
    bool (*const functions[])(void) = {answers_are_consistent, counts_devices, misses_function,
                                       gets_device, loads_library};
    race_with_driver_constructor(functions, 5);
}

/* The other threads get as far as the loader's lock, which the plugin's thread holds. If they kept
 * a lock of cushim's meanwhile, the plugin's call would never return. */
static void race_with_plugin_constructor(void)
{
    if (ON_MUSL)
        skip("musl does not hold the loader's lock while a constructor runs");
    bool (*const functions[])(void) = {counts_devices, gets_device, answers_are_consistent};
    create_callers(3, functions, 3);
    EXPECT(dlopen(test_variable("PLUGIN"), RTLD_NOW));
    EXPECT(plugin_call_succeeded);
    assert_callers_waited_and_succeeded();
}

TEST(a_plugins_constructor_may_open_the_library)
{
    override_library(test_variable("FAKE_DRIVER"));
    race_with_plugin_constructor();
}

TEST(a_plugins_constructor_may_look_up_a_function)
{
    EXPECT_EQ(cushim_cuda_load(test_variable("FAKE_DRIVER")), CUSHIM_OK);
    race_with_plugin_constructor();
}
