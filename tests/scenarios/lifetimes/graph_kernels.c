/* A graph keeps a kernel's code, and whatever its arguments point into. */
#include "graph_fixture.h"

BEFORE_EACH
{
    set_scene();
    need_parameters();
}

static CUgraph captured_launch(CUfunction function, void **arguments)
{
    begin_capture();
    launch(function, arguments);
    return end_capture();
}

TEST(an_argument_keeps_the_buffer_that_it_points_into)
{
    CUdeviceptr inside = scene.buffer.at + BYTES - 4;
    CUgraph graph = captured_launch(marking_kernel("mark"), (void *[]){&inside});
    CUgraphExec exec = instantiate(graph);
    run(exec);
    EXPECT_EQ(word_at(inside), MARK);
    OK(cushim_cuGraphExecDestroy(exec));
    expect_graph_keeps_buffer(graph);
}

TEST(so_does_a_pointer_inside_a_struct)
{
    struct box box = {.filler = {1, UINT64_MAX, 1 << 20}, .to = scene.buffer.at + 4};
    expect_graph_keeps_buffer(
        captured_launch(marking_kernel("mark_boxed"), (void *[]){&(uint32_t){0}, &box}));
}

TEST(so_does_one_in_a_packed_buffer_of_arguments)
{
    CUfunction mark = marking_kernel("mark");
    size_t size = sizeof scene.buffer.at;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &scene.buffer.at, CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &size, CU_LAUNCH_PARAM_END};
    begin_capture();
    OK(cushim_cuLaunchKernel(mark, 1, 1, 1, 1, 1, 1, 0, scene.stream, NULL, extra));
    expect_graph_keeps_buffer(end_capture());
}

TEST(a_launch_with_a_configuration_is_the_same)
{
    CUfunction mark = marking_kernel("mark");
    const CUlaunchConfig configuration = {1, 1, 1, 1, 1, 1, 0, scene.stream, NULL, 0};
    begin_capture();
    OK(cushim_cuLaunchKernelEx(&configuration, mark, (void *[]){&scene.buffer.at}, NULL));
    expect_graph_keeps_buffer(end_capture());
}

TEST(each_launch_of_one_kernel_adds_its_own_arguments)
{
    struct buffer buffers[100];
    CUfunction mark = marking_kernel("mark");
    uint64_t objects = count().objects;
    for (size_t i = 0; i < LENGTH(buffers); i++)
        buffers[i] = new_buffer();
    begin_capture();
    for (size_t i = 0; i < 2 * LENGTH(buffers); i++)
        launch(mark, (void *[]){&buffers[i % LENGTH(buffers)].at});
    CUgraph graph = end_capture();
    for (size_t i = 1; i < LENGTH(buffers); i++)
        OK(cushim_release(buffers[i].ref));
    release_in_vain(buffers[0].ref);
    EXPECT_EQ(count().objects, objects + LENGTH(buffers) + 1);
    OK(cushim_cuGraphDestroy(graph));
    expect_objects(objects);
}

TEST(a_second_capture_of_the_same_launch_keeps_it_by_itself)
{
    CUfunction mark = marking_kernel("mark");
    CUgraph first = captured_launch(mark, (void *[]){&scene.buffer.at});
    CUgraph second = captured_launch(mark, (void *[]){&scene.buffer.at});
    OK(cushim_cuGraphDestroy(first));
    expect_graph_keeps_buffer(second);
}

TEST(a_kernel_node_keeps_what_it_was_added_or_set_with, .repeat = 3)
{
    CUgraphNode node;
    CUgraph graph = new_graph();
    CUdeviceptr address = _i ? scene.spare : scene.buffer.at;
    void *arguments[] = {&address};
    const CUDA_KERNEL_NODE_PARAMS parameters = launch_of(marking_kernel("mark"), arguments);
    OK(cushim_cuGraphAddKernelNode(&node, graph, NULL, 0, &parameters));
    address = scene.buffer.at;
    if (_i == 1)
        OK(cushim_cuGraphKernelNodeSetParams(node, &parameters));
    CUgraphExec exec = instantiate(graph);
    if (_i == 2)
        OK(cushim_cuGraphExecKernelNodeSetParams(exec, node, &parameters));
    OK(cushim_cuGraphDestroy(graph));
    expect_exec_keeps_buffer(exec);
}

static void expect_graph_keeps_code(CUgraph graph, cushim_ref code, CUdeviceptr marked)
{
    uint64_t objects = count().objects;
    release_in_vain(code);
    CUgraphExec exec = instantiate(graph);
    OK(cushim_cuGraphDestroy(graph));
    expect_objects(objects);
    run(exec);
    EXPECT_EQ(word_at(marked), MARK);
    OK(cushim_cuGraphExecDestroy(exec));
    expect_objects(objects - 2);
}

TEST(a_function_keeps_its_module_whoever_looked_it_up, .repeat = 2)
{
    CUmodule module;
    CUfunction mark;
    cushim_ref ref;
    OK(cushim_cuModuleLoadData_owned(&module, marking_ptx(), &ref));
    OK((_i ? RAW(cuModuleGetFunction) : cushim_cuModuleGetFunction)(&mark, module, "mark"));
    expect_graph_keeps_code(captured_launch(mark, (void *[]){&scene.spare}), ref, scene.spare);
}

TEST(a_kernel_or_its_function_keeps_its_library, .repeat = 2)
{
    CUlibrary library;
    CUkernel kernel;
    cushim_ref ref;
    OK(cushim_cuLibraryLoadData_owned(&library, marking_ptx(), NULL, NULL, 0, NULL, NULL, 0, &ref));
    OK(cushim_cuLibraryGetKernel(&kernel, library, "mark"));
    CUfunction mark = (CUfunction)kernel;
    if (_i)
        OK(cushim_cuKernelGetFunction(&mark, kernel));
    else
        allow_in_log(CUDA_ERROR_INVALID_HANDLE); /* nothing else tells a kernel from a function */
    CUgraph graph = captured_launch(mark, (void *[]){&scene.buffer.at});
    release_in_vain(scene.buffer.ref);
    OK(cushim_cuGraphDestroy(graph));
    expect_freed(&scene.buffer);
    expect_graph_keeps_code(captured_launch(mark, (void *[]){&scene.spare}), ref, scene.spare);
}

static void *destroy_context(void *context)
{
    OK(cushim_cuCtxDestroy(context));
    return NULL;
}

TEST(even_if_its_module_has_the_handle_of_one_that_is_ending_with_a_context)
{
    CUcontext doomed;
    CUlibrary library;
    CUmodule old, lent;
    CUfunction mark;
    cushim_ref ref;
    need_simulator("holds a thread in the driver, and relies on the reuse of a handle");
    OK(cushim_cuCtxCreate_v2(&doomed, 0, 0));
    OK(cushim_cuModuleLoadData_owned(&old, marking_ptx(), &(cushim_ref){0}));
    OK(cushim_cuCtxPopCurrent(NULL));
    pthread_t destroyer = start_held("cuCtxDestroy", CUSHIM_SIM_AFTER, destroy_context, doomed);
    OK(cushim_cuLibraryLoadData_owned(&library, marking_ptx(), NULL, NULL, 0, NULL, NULL, 0, &ref));
    OK(cushim_cuLibraryGetModule(&lent, library));
    EXPECT_EQ(lent, old);
    OK(cushim_cuModuleGetFunction(&mark, lent, "mark"));
    CUgraph graph = captured_launch(mark, (void *[]){&scene.spare});
    finish_held(destroyer);
    expect_graph_keeps_code(graph, ref, scene.spare);
}

TEST(a_pointer_into_a_global_keeps_its_module, .repeat = 2)
{
    CUmodule module;
    CUdeviceptr table;
    size_t size;
    cushim_ref ref;
    OK(cushim_cuModuleLoadData_owned(&module, marking_ptx(), &ref));
    OK(cushim_cuModuleGetGlobal(&table, _i ? &size : NULL, module, "table"));
    CUdeviceptr last = table + 63 * sizeof(uint32_t);
    expect_graph_keeps_code(captured_launch(marking_kernel("mark"), (void *[]){&last}), ref, last);
}

/* The simulator gives the handle of `second` to mark_boxed, when that module takes this one's
 * place. */
static const char earlier_ptx[] = ".version 7.0\n.target sm_52\n.address_size 64\n"
                                  ".visible .entry first(.param .u64 to) { ret; }\n"
                                  ".visible .entry second(.param .u32 n) { ret; }\n";

TEST(a_handle_that_comes_back_for_another_kernel_is_read_anew)
{
    CUmodule module;
    CUfunction function;
    OK(RAW(cuModuleLoadData)(&module, earlier_ptx));
    OK(RAW(cuModuleGetFunction)(&function, module, "second"));
    OK(cushim_cuGraphDestroy(captured_launch(function, (void *[]){&(uint32_t){0}})));
    OK(RAW(cuModuleUnload)(module));

    struct box box = {.to = scene.buffer.at};
    CUfunction later = marking_kernel("mark_boxed");
    EXPECT(!sim || later == function);
    expect_graph_keeps_buffer(captured_launch(later, (void *[]){&(uint32_t){0}, &box}));
}

static void *unload(void *module)
{
    OK(cushim_cuModuleUnload(module));
    return NULL;
}

/* Its record still stands: the unload has yet to return, or was other code's. */
TEST(also_when_cushim_has_yet_to_see_its_module_go, .repeat = 2)
{
    need_simulator("holds a thread in the driver, and relies on the reuse of a handle");
    CUmodule module;
    CUfunction function;
    OK(cushim_cuModuleLoadData_owned(&module, earlier_ptx, &(cushim_ref){0}));
    OK(cushim_cuModuleGetFunction(&function, module, "second"));
    OK(cushim_cuGraphDestroy(captured_launch(function, (void *[]){&(uint32_t){0}})));
    OK(cushim_flush(-1));
    pthread_t unloader = {0};
    if (_i == 0)
        unloader = start_held("cuModuleUnload", CUSHIM_SIM_AFTER, unload, module);
    else
        OK(RAW(cuModuleUnload)(module));

    struct box box = {.to = scene.buffer.at};
    EXPECT_EQ(marking_kernel("mark_boxed"), function);
    CUgraph graph = captured_launch(function, (void *[]){&(uint32_t){0}, &box});
    if (_i == 0)
        finish_held(unloader);
    expect_graph_keeps_buffer(graph);
}

TEST(a_texture_among_the_arguments_is_kept)
{
    CUtexObject texture;
    cushim_ref ref;
    const CUDA_RESOURCE_DESC resource = {
        .resType = CU_RESOURCE_TYPE_LINEAR,
        .res.linear = {scene.spare, CU_AD_FORMAT_UNSIGNED_INT32, 1, 1024}};
    OK(cushim_cuTexObjectCreate_owned(&texture, &resource, &(CUDA_TEXTURE_DESC){0}, NULL, &ref));
    struct box box = {.filler = {texture}, .to = scene.spare};
    CUgraph graph = captured_launch(marking_kernel("mark_boxed"), (void *[]){&(uint32_t){0}, &box});
    expect_graph_keeps_code(graph, ref, scene.spare);
}

TEST(a_global_that_is_looked_up_during_the_capture_counts_from_then_on)
{
    CUmodule module;
    CUdeviceptr table;
    cushim_ref ref;
    CUfunction mark = marking_kernel("mark");
    OK(cushim_cuModuleLoadData_owned(&module, marking_ptx(), &ref));
    OK(RAW(cuModuleGetGlobal)(&table, NULL, module, "table"));
    begin_capture();
    launch(mark, (void *[]){&table});
    OK(cushim_cuModuleGetGlobal(&table, NULL, module, "table"));
    launch(mark, (void *[]){&table});
    expect_graph_keeps_code(end_capture(), ref, table);
}

TEST(a_driver_that_counts_parameters_is_not_asked_past_the_last)
{
    need_simulator("counts the driver's calls");
    need_symbol("cuFuncGetParamCount");
    captured_launch(marking_kernel("mark"), (void *[]){&scene.buffer.at});
    EXPECT_EQ(sim->calls("cuFuncGetParamInfo"), 1);
}
