#include "fixture.h"

#include <errno.h>
#include <stdio.h>
#include <time.h>

const cushim_sim_api *sim;

void expect_equal(int64_t actual, int64_t expected, const char *what, const char *file, int line)
{
    if (actual != expected)
        ck_abort_msg("%s:%d: %s is %lld, not %lld (last explanation: %s)", file, line, what,
                     (long long)actual, (long long)expected, cushim_last_error());
}

int run_tests(const TTest *const *tests, int repeats)
{
    sim = simulator();
    Suite *suite = suite_create(program_invocation_short_name);
    for (; *tests; tests++) {
        TCase *test_case = tcase_create((*tests)->name);
        tcase_add_loop_test(test_case, *tests, 0, repeats);
        suite_add_tcase(suite, test_case);
    }
    return run_suite(suite);
}

void need_simulator(const char *why)
{
    char message[200];
    snprintf(message, sizeof message, "needs the simulator: it %s", why);
    if (!sim)
        skip(message);
}

/* SplitMix64. */
uint64_t next_random(uint64_t *state)
{
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

CUcontext create_context(cushim_ref *ref)
{
    CUcontext context;
#if CUDA_VERSION >= 13000
    ck_cu(cushim_cuCtxCreate_owned(&context, NULL, 0, 0, ref));
#else
    ck_cu(cushim_cuCtxCreate_owned(&context, 0, 0, ref));
#endif
    ck_cu(cushim_cuCtxPopCurrent(&context));
    return context;
}

CUcontext current_context(void)
{
    CUcontext context;
    ck_cu(RAW(cuCtxGetCurrent)(&context));
    return context;
}

static void activate_primary(void)
{
    CUcontext primary;
    ck_cu(RAW(cuDevicePrimaryCtxRetain)(&primary, 0));
    ck_cu(RAW(cuDevicePrimaryCtxRelease)(0));
}

void reset_primary(void)
{
    ck_cu(cushim_cuDevicePrimaryCtxReset(0));
    activate_primary();
}

void reset_primary_unseen(void)
{
    ck_cu(RAW(cuDevicePrimaryCtxReset)(0));
    activate_primary();
}

CUdeviceptr allocate(size_t size, cushim_ref *ref)
{
    CUdeviceptr memory;
    ck_cu(ref ? cushim_cuMemAlloc_owned(&memory, size, ref) : cushim_cuMemAlloc(&memory, size));
    return memory;
}

CUstream create_stream(cushim_ref *ref)
{
    CUstream stream;
    ck_cu(cushim_cuStreamCreate_owned(&stream, CU_STREAM_NON_BLOCKING, ref));
    return stream;
}

uint64_t identity(int sim_kind, uint64_t handle)
{
    if (sim)
        return sim->serial(sim_kind, handle);
    unsigned long long id = 0;
    bool answers = sim_kind == CUSHIM_SIM_DEVICE_MEMORY || sim_kind == CUSHIM_SIM_MANAGED_MEMORY ||
                   sim_kind == CUSHIM_SIM_PINNED_MEMORY;
    return answers && !RAW(cuPointerGetAttribute)(&id, CU_POINTER_ATTRIBUTE_BUFFER_ID, handle)
               ? id + 1
               : 0;
}

uint64_t memory_identity(CUdeviceptr address)
{
    return identity(CUSHIM_SIM_DEVICE_MEMORY, address);
}

cushim_counts count(void)
{
    cushim_counts counts;
    cushim_count(&counts);
    return counts;
}

static unsigned active_primaries(void)
{
    int devices, active;
    unsigned flags, total = 0;
    ck_cu(RAW(cuDeviceGetCount)(&devices));
    for (int device = 0; device < devices; device++) {
        ck_cu(RAW(cuDevicePrimaryCtxGetState)(device, &flags, &active));
        total += active != 0;
    }
    return total;
}

void expect_nothing_left(void)
{
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    EXPECT(!sim || sim->wait_idle(-1));
    cushim_counts counts = count();
    EXPECT_EQ(counts.objects, 0);
    EXPECT_EQ(counts.allocations, 0);
    EXPECT_EQ(counts.bytes, 0);
    for (int kind = 0; sim && kind < CUSHIM_SIM_KINDS; kind++) {
        cushim_sim_counts seen;
        sim->count(kind, &seen);
        if (seen.invalid_frees ||
            seen.live != (kind == CUSHIM_SIM_CONTEXT ? active_primaries() : 0))
            ck_abort_msg("the simulator's kind %d: %d live, %d invalid frees", kind, (int)seen.live,
                         (int)seen.invalid_frees);
    }
}

static void *release(void *state)
{
    struct releaser *releaser = state;
    if (releaser->context)
        ck_cu(RAW(cuCtxSetCurrent)(releaser->context));
    releaser->status = cushim_release(releaser->ref);
    EXPECT(current_context() == releaser->context);
    if (releaser->context) {
        CUcontext popped;
        ck_cu(RAW(cuCtxPopCurrent)(&popped));
        EXPECT(current_context() == NULL);
    }
    return NULL;
}

void begin_release(struct releaser *releaser, cushim_ref ref, CUcontext context)
{
    releaser->ref = ref;
    releaser->context = context;
    EXPECT_EQ(pthread_create(&releaser->thread, NULL, release, releaser), 0);
}

cushim_status finish_release(struct releaser *releaser)
{
    EXPECT_EQ(pthread_join(releaser->thread, NULL), 0);
    return releaser->status;
}

cushim_status release_elsewhere(cushim_ref ref, CUcontext context)
{
    struct releaser releaser;
    begin_release(&releaser, ref, context);
    return finish_release(&releaser);
}

void stall_stream(struct gate *gate, CUstream stream)
{
    *gate = (struct gate){0};
    gate_close(gate, stream);
    gate_wait_reached(gate);
}

bool ends_early(pthread_t thread)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += GRACE_MS * 1000000L;
    until.tv_sec += until.tv_nsec / 1000000000;
    until.tv_nsec %= 1000000000;
    return pthread_timedjoin_np(thread, NULL, &until) == 0;
}
