/* Older ABI versions track objects as the current ones do, and the two may be mixed. */
#include "fixture.h"

TEST(a_context_of_any_version_takes_its_memory_with_it, .repeat = 3)
{
    CUcontext context;
    cushim_ref context_ref = 0, memory;
    OK(cushim_cuInit(0));
    if (_i == 0) {
        OK(cushim_cuCtxCreate_v2_owned(&context, 0, 0, &context_ref));
    } else if (_i == 1) {
        OK(cushim_cuCtxCreate_v3_owned(&context, NULL, 0, 0, 0, &context_ref));
    } else {
        CUresult (*create)(CUcontext *, unsigned, CUdevice);
        OK(cushim_cuGetProcAddress("cuCtxCreate", (void **)&create, 3020, 0, NULL));
        OK(create(&context, 0, 0));
    }
    EXPECT_EQ(count().objects, 1);
    allocate(64, &memory);
    OK(cushim_cuCtxDestroy_v1(context));
    EXPECT_EQ(cushim_release(memory), CUSHIM_GONE);
    EXPECT_EQ(cushim_release(context_ref), CUSHIM_GONE);
    expect_nothing_left();
}

TEST(the_first_primary_release_and_reset_end_its_objects, .repeat = 2)
{
    CUcontext context;
    cushim_ref context_ref, memory;
    OK(cushim_cuInit(0));
    OK(cushim_cuDevicePrimaryCtxRetain_owned(&context, 0, &context_ref));
    OK(cushim_cuCtxPushCurrent_v1(context));
    allocate(64, &memory);
    OK(cushim_cuCtxPopCurrent_v1(&context));
    OK(_i ? cushim_cuDevicePrimaryCtxReset_v1(0) : cushim_cuDevicePrimaryCtxRelease_v1(0));
    EXPECT_EQ(count().allocations, 0);
    EXPECT_EQ(cushim_release(memory), CUSHIM_GONE);
    EXPECT_EQ(cushim_release(context_ref), CUSHIM_GONE);
    expect_nothing_left();
}

TEST(the_first_reset_ends_one_count_so_that_none_takes_a_later_one)
{
    CUcontext context;
    cushim_ref earlier[2], later, memory;
    OK(cushim_cuInit(0));
    for (size_t i = 0; i < LENGTH(earlier); i++)
        OK(cushim_cuDevicePrimaryCtxRetain_owned(&context, 0, &earlier[i]));
    OK(cushim_cuDevicePrimaryCtxReset_v1(0));
    OK(cushim_cuDevicePrimaryCtxRetain_owned(&context, 0, &later));
    cushim_status first = cushim_release(earlier[0]);
    EXPECT(first == CUSHIM_OK || first == CUSHIM_GONE);
    EXPECT_EQ(cushim_release(earlier[1]), first == CUSHIM_OK ? CUSHIM_GONE : CUSHIM_OK);
    OK(cushim_cuCtxSetCurrent(context));
    allocate(64, &memory);
    OK(cushim_release(memory));
    OK(cushim_release(later));

    unsigned flags;
    int active;
    OK(cushim_cuDevicePrimaryCtxGetState(0, &flags, &active));
    EXPECT(!active);
    expect_nothing_left();
}

TEST(an_older_destroy_ends_the_ref)
{
    CUevent event;
    cushim_ref stream_ref, event_ref;
    use_primary_context();
    CUstream stream = create_stream(&stream_ref);
    OK(cushim_cuEventCreate_owned(&event, 0, &event_ref));
    OK(cushim_cuStreamDestroy_v1(stream));
    OK(cushim_cuEventDestroy_v1(event));
    EXPECT_EQ(cushim_release(stream_ref), CUSHIM_GONE);
    EXPECT_EQ(cushim_release(event_ref), CUSHIM_GONE);
    expect_nothing_left();
}

TEST(an_older_create_gives_a_ref_that_releases)
{
    static _Alignas(4096) char pages[8192];
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec exec;
    CUlinkState link;
    cushim_ref refs[5];
    use_primary_context();
    OK(cushim_cuGraphCreate_owned(&graph, 0, &refs[0]));
    OK(cushim_cuGraphAddEmptyNode(&node, graph, NULL, 0));
    OK(cushim_cuGraphInstantiate_v1_owned(&exec, graph, NULL, NULL, 0, &refs[1]));
    OK(cushim_cuGraphInstantiate_v2_owned(&exec, graph, NULL, NULL, 0, &refs[2]));
    OK(cushim_cuLinkCreate_v1_owned(0, NULL, NULL, &link, &refs[3]));
    OK(cushim_cuMemHostRegister_v1_owned(pages, sizeof pages, 0, &refs[4]));
    EXPECT_EQ(count().objects, LENGTH(refs));
    EXPECT_EQ(count().bytes, sizeof pages);
    for (size_t i = 0; i < LENGTH(refs); i++)
        OK(cushim_release(refs[i]));
    expect_nothing_left();
}

TEST(the_first_begin_capture_holds_back_the_release_of_what_it_would_ruin)
{
    CUgraph graph;
    CUdeviceptr memory;
    cushim_ref stream_ref, memory_ref;
    use_primary_context();
    CUstream stream = create_stream(&stream_ref);
    OK(cushim_cuMemAllocAsync_owned(&memory, 64, stream, &memory_ref));
    OK(cushim_cuStreamBeginCapture_v1(stream));
    OK(cushim_release(memory_ref));
    OK(cushim_cuStreamEndCapture(stream, &graph));
    OK(cushim_cuGraphDestroy(graph));
    OK(cushim_release(stream_ref));
    expect_nothing_left();
}
