/* Runs a scenario's tests on whichever driver the shims will load. */
#include "harness.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>

enum { TEST_SECONDS = 240, MOST_KEPT = 8 };

const cushim_sim_api *sim;
CUdevice device;
CUstream stream;

static TCase *tests;
static int test_count;
static CUgraph kept[MOST_KEPT];
static int kept_count;

void add_test(const TTest *test)
{
    tcase_add_test(tests, test);
    test_count++;
}

void add_simulator_test(const TTest *test)
{
    if (sim)
        add_test(test);
    else
        printf("skipped %s: it needs the simulator's controls\n", test->name);
}

void add_test_that_aborts_simulator(const TTest *test)
{
    if (sim)
        tcase_add_test_raise_signal(tests, test, SIGABRT);
    else
        printf("skipped %s: it would crash a real driver\n", test->name);
}

bool driver_has(const char *function, int since_version)
{
    if (CUDA_VERSION >= since_version && dlsym(driver_library(), function))
        return true;
    printf("skipped what needs %s: the header or the driver lacks it\n", function);
    return false;
}

CUgraph keep(CUgraph graph)
{
    EXPECT(kept_count < MOST_KEPT);
    return kept[kept_count++] = graph;
}

static void set_up(void)
{
    CUcontext context;
    OK(cushim_cuInit(0));
    OK(cushim_cuDeviceGet(&device, 0));
    OK(cushim_cuDevicePrimaryCtxRetain(&context, device));
    OK(cushim_cuCtxSetCurrent(context));
    OK(cushim_cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
}

static void tear_down(void)
{
    OK(cushim_flush(PATIENCE_MS));
    EXPECT_EQ(counts_now().closures, 0);
    if (sim) {
        EXPECT_EQ(live_in_simulator(CUSHIM_SIM_LOG_CALLBACK), 0);
        EXPECT_EQ(live_in_simulator(CUSHIM_SIM_NOTIFICATION), 0);
    }

    /* So that check mode has nothing to report at exit. A test may have ended the context. */
    while (kept_count)
        OK(cushim_cuGraphDestroy(kept[--kept_count]));
    cushim_cuDevicePrimaryCtxRelease(device);
}

int main(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    sim = simulator();

    Suite *suite = suite_create("callbacks");
    tests = tcase_create(sim ? "simulator" : "gpu");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_set_timeout(tests, TEST_SECONDS);
    suite_add_tcase(suite, tests);
    list_tests();
    if (!test_count)
        skip("none of these tests can run with this header and driver");
    return run_suite(suite);
}
