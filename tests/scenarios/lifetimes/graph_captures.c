/* A graph keeps what its captured calls use, however the capture began and ended. */
#include "graph_fixture.h"

BEFORE_EACH
{
    set_scene();
}

TEST(a_fill_keeps_the_buffer_that_it_points_into)
{
    expect_graph_keeps_buffer(captured_fill(scene.buffer.at + BYTES - 4));
}

TEST(a_copy_keeps_either_end, .repeat = 2)
{
    CUdeviceptr ends[] = {scene.buffer.at + 8, scene.spare};
    begin_capture();
    OK(cushim_cuMemcpyDtoDAsync(ends[_i], ends[!_i], 4, scene.stream));
    expect_graph_keeps_buffer(end_capture());
}

TEST(a_copy_that_a_struct_describes_keeps_its_source)
{
    const CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                .srcDevice = scene.buffer.at,
                                .srcPitch = 64,
                                .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                .dstDevice = scene.spare,
                                .dstPitch = 64,
                                .WidthInBytes = 8,
                                .Height = 2};
    begin_capture();
    OK(cushim_cuMemcpy2DAsync(&copy, scene.stream));
    expect_graph_keeps_buffer(end_capture());
}

TEST(a_written_value_keeps_its_buffer)
{
    begin_capture();
    OK(cushim_cuStreamWriteValue32(scene.stream, scene.buffer.at, MARK, 0));
    expect_graph_keeps_buffer(end_capture());
}

static void expect_graph_keeps(CUgraph graph, cushim_ref ref)
{
    uint64_t objects = count().objects;
    release_in_vain(ref);
    CUgraphExec exec = instantiate(graph);
    OK(cushim_cuGraphDestroy(graph));
    run(exec);
    expect_objects(objects);
    OK(cushim_cuGraphExecDestroy(exec));
    expect_objects(objects - 2);
}

TEST(a_copy_keeps_pinned_memory)
{
    void *pinned;
    cushim_ref ref;
    OK(cushim_cuMemAllocHost_owned(&pinned, 64, &ref));
    begin_capture();
    OK(cushim_cuMemcpyHtoDAsync(scene.spare, (char *)pinned + 60, 4, scene.stream));
    expect_graph_keeps(end_capture(), ref);
}

TEST(a_fill_keeps_pool_memory)
{
    CUdeviceptr memory;
    cushim_ref ref;
    OK(cushim_cuMemAllocAsync_owned(&memory, 64, scene.stream, &ref));
    expect_graph_keeps(captured_fill(memory + 4), ref);
}

TEST(a_copy_keeps_its_array)
{
    CUarray array;
    cushim_ref ref;
    const CUDA_ARRAY_DESCRIPTOR shape = {16, 2, CU_AD_FORMAT_UNSIGNED_INT8, 1};
    OK(cushim_cuArrayCreate_owned(&array, &shape, &ref));
    const CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                .srcDevice = scene.spare,
                                .srcPitch = 16,
                                .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                                .dstArray = array,
                                .WidthInBytes = 16,
                                .Height = 2};
    begin_capture();
    OK(cushim_cuMemcpy2DAsync(&copy, scene.stream));
    expect_graph_keeps(end_capture(), ref);
}

TEST(an_external_record_keeps_its_event)
{
    CUevent event;
    cushim_ref ref;
    OK(cushim_cuEventCreate_owned(&event, 0, &ref));
    begin_capture();
    OK(cushim_cuEventRecordWithFlags(event, scene.stream, CU_EVENT_RECORD_EXTERNAL));
    expect_graph_keeps(end_capture(), ref);
}

TEST(a_stream_that_joins_adds_to_the_same_graph)
{
    CUevent event;
    CUstream side = create_stream(NULL);
    OK(cushim_cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    begin_capture();
    OK(cushim_cuEventRecord(event, scene.stream));
    OK(cushim_cuStreamWaitEvent(side, event, 0));
    OK(cushim_cuMemsetD32Async(scene.buffer.at, MARK, 1, side));
    OK(cushim_cuEventRecord(event, side));
    OK(cushim_cuStreamWaitEvent(scene.stream, event, 0));
    expect_graph_keeps_buffer(end_capture());
}

TEST(the_per_thread_stream_is_like_any_other)
{
    scene.stream = CU_STREAM_PER_THREAD;
    expect_graph_keeps_buffer(captured_fill(scene.buffer.at));
}

TEST(a_temporary_that_is_released_during_the_capture_stays, .repeat = 2)
{
    begin_capture();
    OK(cushim_cuMemsetD32Async(scene.buffer.at, MARK, 1, scene.stream));
    OK(_i ? cushim_release(scene.buffer.ref) : cushim_release_later(scene.buffer.ref));
    CUgraph graph = end_capture();
    expect_kept(&scene.buffer);
    OK(cushim_cuGraphDestroy(graph));
    expect_freed(&scene.buffer);
}

TEST(what_the_graph_does_not_use_is_freed)
{
    CUgraph graph = captured_fill(scene.spare);
    OK(cushim_release_later(scene.buffer.ref));
    expect_freed(&scene.buffer);
    OK(cushim_cuGraphDestroy(graph));
}

TEST(a_plain_destroy_still_destroys_at_once)
{
    CUgraph graph = captured_fill(scene.buffer.at);
    OK(cushim_cuMemFree(scene.buffer.at));
    EXPECT_EQ(memory_identity(scene.buffer.at), 0);

    struct buffer successor = new_buffer();
    OK(cushim_cuGraphDestroy(graph));
    expect_kept(&successor);
    OK(cushim_release(successor.ref));
    EXPECT_EQ(memory_identity(successor.at), 0);
}

TEST(an_address_that_changes_hands_during_a_capture_is_kept_for_its_new_owner)
{
    OK(cushim_cuStreamBeginCapture(scene.stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(cushim_cuMemsetD32Async(scene.buffer.at, MARK, 1, scene.stream));
    OK(cushim_cuMemFree(scene.buffer.at));
    struct buffer successor = new_buffer();
    EXPECT(!sim || successor.at == scene.buffer.at);
    OK(cushim_cuMemsetD32Async(successor.at, MARK, 1, scene.stream));
    CUgraph graph = end_capture();
    release_in_vain(successor.ref);
    OK(cushim_cuGraphDestroy(graph));
    expect_freed(&successor);
}

TEST(one_flush_after_the_last_destroy_is_enough)
{
    CUgraph graph = captured_fill(scene.buffer.at);
    CUgraphExec exec = instantiate(graph);
    run(exec);
    OK(cushim_release_later(scene.buffer.ref));
    OK(cushim_cuGraphDestroy(graph));
    OK(cushim_cuGraphExecDestroy(exec));
    OK(cushim_flush(-1));
    EXPECT_EQ(memory_identity(scene.buffer.at), 0);
}

TEST(a_capture_that_fails_keeps_nothing)
{
    CUgraph graph;
    begin_capture();
    OK(cushim_cuMemsetD32Async(scene.buffer.at, MARK, 1, scene.stream));
    OK(cushim_release_later(scene.buffer.ref));
    EXPECT_NE(cushim_cuStreamSynchronize(scene.stream), CUDA_SUCCESS);
    EXPECT_NE(cushim_cuStreamEndCapture(scene.stream, &graph), CUDA_SUCCESS);
    expect_freed(&scene.buffer);
}

TEST(a_capture_whose_stream_is_destroyed_keeps_nothing)
{
    begin_capture();
    OK(cushim_cuMemsetD32Async(scene.buffer.at, MARK, 1, scene.stream));
    OK(cushim_release_later(scene.buffer.ref));
    OK(cushim_cuStreamDestroy(scene.stream));
    expect_freed(&scene.buffer);
}

TEST(a_capture_that_other_code_began_keeps_it_too)
{
    OK(RAW(cuStreamBeginCapture)(scene.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cushim_cuMemsetD32Async(scene.buffer.at, MARK, 1, scene.stream));
    expect_graph_keeps_buffer(end_capture());
}

TEST(so_does_a_graph_that_cushim_never_sees)
{
    CUgraph graph;
    CUgraphExec exec;
    OK(RAW(cuStreamBeginCapture)(scene.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cushim_cuMemsetD32Async(scene.buffer.at, MARK, 1, scene.stream));
    OK(RAW(cuStreamEndCapture)(scene.stream, &graph));
    OK(RAW(cuGraphInstantiateWithFlags)(&exec, graph, 0));
    OK(RAW(cuGraphDestroy)(graph));
    release_in_vain(scene.buffer.ref);
    run(exec);
    OK(RAW(cuGraphExecDestroy)(exec));
    expect_freed(&scene.buffer);
}

TEST(and_an_exec_that_other_code_made)
{
    CUgraphExec exec;
    CUgraph graph = captured_fill(scene.buffer.at);
    OK(RAW(cuGraphInstantiateWithFlags)(&exec, graph, 0));
    OK(cushim_cuGraphDestroy(graph));
    release_in_vain(scene.buffer.ref);
    run(exec);
    OK(RAW(cuGraphExecDestroy)(exec));
    expect_freed(&scene.buffer);
}

#if CUDA_VERSION >= 12030
TEST(a_capture_into_a_given_graph_adds_to_what_it_keeps)
{
    need_symbol("cuStreamBeginCaptureToGraph");
    struct buffer earlier = new_buffer();
    CUgraph graph = new_graph();
    add_fill(graph, earlier.at);
    OK(cushim_cuStreamBeginCaptureToGraph(scene.stream, graph, NULL, NULL, 0,
                                          CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cushim_cuMemsetD32Async(scene.buffer.at, MARK, 1, scene.stream));
    EXPECT_EQ(end_capture(), graph);
    release_in_vain(earlier.ref);
    expect_graph_keeps_buffer(graph);
    expect_freed(&earlier);
}
#endif

TEST(if_the_driver_refuses_a_user_object_nothing_is_freed_early, .repeat = 2)
{
    need_simulator("makes a call fail");
    allow_in_log(CUDA_ERROR_OUT_OF_MEMORY);
    sim->fail(_i ? "cuGraphRetainUserObject" : "cuUserObjectCreate", 1, CUDA_ERROR_OUT_OF_MEMORY);
    CUgraph graph = captured_fill(scene.buffer.at);
    release_in_vain(scene.buffer.ref);
    run(instantiate(graph));
}

TEST(and_the_next_object_of_the_capture_makes_up_for_it)
{
    need_simulator("makes a call fail");
    allow_in_log(CUDA_ERROR_OUT_OF_MEMORY);
    struct buffer other = new_buffer();
    sim->fail("cuUserObjectCreate", 1, CUDA_ERROR_OUT_OF_MEMORY);
    begin_capture();
    OK(cushim_cuMemsetD32Async(scene.buffer.at, MARK, 1, scene.stream));
    OK(cushim_cuMemsetD32Async(other.at, MARK, 1, scene.stream));
    expect_graph_keeps_buffer(end_capture());
}

TEST(a_buffer_of_any_size_is_found_by_its_last_word, .repeat = 4)
{
    const size_t size = (size_t)1028 << 6 * _i;
    scene.buffer.at = allocate(size, &scene.buffer.ref);
    scene.buffer.identity = memory_identity(scene.buffer.at);
    expect_graph_keeps_buffer(captured_fill(scene.buffer.at + size - 4));
}

/* The closure's call has found the stream not capturing, which must not outlast that call. */
TEST(a_capture_right_after_a_closure_keeps_what_it_uses)
{
    static atomic_int calls;
    cushim_ref closure;
    OK(cushim_cuLaunchHostFunc_closure(scene.stream, count_up, &calls, NULL, NULL, &closure));
    expect_graph_keeps_buffer(captured_fill(scene.buffer.at));
}
