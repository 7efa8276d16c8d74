#include "fixture.h"

CUcontext create_context(cushim_ref *ref)
{
    CUcontext context;
    OK(any_context_create(&context, ref));
    OK(cushim_cuCtxPopCurrent(&context));
    return context;
}

static void activate_primary(void)
{
    CUcontext primary;
    OK(RAW(cuDevicePrimaryCtxRetain)(&primary, 0));
    OK(RAW(cuDevicePrimaryCtxRelease)(0));
}

void reset_primary(void)
{
    OK(cushim_cuDevicePrimaryCtxReset(0));
    activate_primary();
}

void reset_primary_unseen(void)
{
    OK(RAW(cuDevicePrimaryCtxReset)(0));
    activate_primary();
}

CUdeviceptr allocate(size_t size, cushim_ref *ref)
{
    CUdeviceptr memory;
    OK(ref ? cushim_cuMemAlloc_owned(&memory, size, ref) : cushim_cuMemAlloc(&memory, size));
    return memory;
}

CUstream create_stream(cushim_ref *ref)
{
    CUstream stream;
    OK(cushim_cuStreamCreate_owned(&stream, CU_STREAM_NON_BLOCKING, ref));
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
    OK(RAW(cuDeviceGetCount)(&devices));
    for (int device = 0; device < devices; device++) {
        OK(RAW(cuDevicePrimaryCtxGetState)(device, &flags, &active));
        total += active != 0;
    }
    return total;
}

static bool user_objects_were_lost;

void note_exec_died_with_context(void)
{
    user_objects_were_lost = true;
}

void expect_nothing_left(void)
{
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    EXPECT(!sim || sim->wait_idle(-1));
    cushim_counts counts = count();
    EXPECT_EQ(counts.objects, 0);
    EXPECT_EQ(counts.allocations, 0);
    EXPECT_EQ(counts.bytes, 0);
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK); /* for the runtime's own events, now all passed */
    for (int kind = 0; sim && kind < CUSHIM_SIM_KINDS; kind++) {
        if (kind == CUSHIM_SIM_USER_OBJECT && user_objects_were_lost)
            continue;
        cushim_sim_counts seen;
        sim->count(kind, &seen);
        uint64_t lasting = kind == CUSHIM_SIM_CONTEXT        ? active_primaries()
                           : kind == CUSHIM_SIM_LOG_CALLBACK ? (uint64_t)log_listeners()
                                                             : 0;
        if (seen.invalid_frees || seen.live != lasting)
            FAIL("the simulator's kind %d: %d live, %d invalid frees", kind, (int)seen.live,
                 (int)seen.invalid_frees);
    }
}

static void *release(void *state)
{
    struct releaser *releaser = state;
    if (releaser->context)
        OK(RAW(cuCtxSetCurrent)(releaser->context));
    releaser->status = cushim_release(releaser->ref);
    EXPECT(current_context() == releaser->context);
    if (releaser->context) {
        CUcontext popped;
        OK(RAW(cuCtxPopCurrent)(&popped));
        EXPECT(current_context() == NULL);
    }
    return NULL;
}

void begin_release(struct releaser *releaser, cushim_ref ref, CUcontext context)
{
    releaser->ref = ref;
    releaser->context = context;
    releaser->thread = start_thread(release, releaser);
}

cushim_status finish_release(struct releaser *releaser)
{
    join_thread(releaser->thread);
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

void *flush_fully(void *unused)
{
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    return unused;
}

void *only_reset_primary(void *unused)
{
    OK(cushim_cuDevicePrimaryCtxReset(0));
    return unused;
}

void *attach_and_detach(void *context)
{
    OK(cushim_cuCtxPushCurrent(context));
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    OK(cushim_cuCtxAttach(&(CUcontext){0}, 0));
    OK(cushim_cuCtxDetach(context));
#pragma GCC diagnostic pop
    return NULL;
}
