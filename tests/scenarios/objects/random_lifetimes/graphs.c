/* Each graph has one node: a kernel, a fill, or a child graph. */
#include "things.h"

enum shape { KERNEL, FILL, SHAPES }; /* each level of nesting adds SHAPES */
enum { DEEPEST = 3 };

static struct thing *add_graph(struct place *place, CUgraph graph, cushim_ref ref,
                               struct contents contents)
{
    struct thing *thing = add_thing(GRAPH, place, (uintptr_t)graph, ref);
    thing->contents = contents;
    set_merge(&thing->contents.ever, &contents.operands);
    set_merge(&thing->contents.ever, &contents.kept);
    return thing;
}

static struct contents copy_of(const struct thing *graph)
{
    struct contents contents = graph->contents;
    set_merge(&contents.kept, &graph->dependencies);
    set_merge(&contents.ever, &graph->dependencies);
    return contents;
}

static CUgraph graph_of(const struct thing *graph)
{
    return (CUgraph)graph->handle;
}

/* Whatever is released meanwhile, the capture must stay valid. */
void capture_graph(struct place *place)
{
    struct kernel kernel;
    if (!pick_kernel(place, &kernel))
        return;
    CUstream stream = capturable_stream(place)->handle;
    struct contents contents = {.operands = kernel.used, .shape = below(SHAPES)};
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    if (contents.shape == KERNEL) {
        queue_kernel(&kernel, stream);
    } else {
        OK(cushim_cuMemsetD32Async(kernel.target, 1, 1, stream));
        contents.operands = set_of(kernel.memory, NULL);
    }
    const struct thing *kept = below(2) ? pick_thing(ANY_KIND, NULL) : NULL;
    if (kept)
        OK(cushim_keep(kept->ref, stream));
    contents.kept = set_of(kept, NULL);
    if (below(2))
        release(place);
    if (below(2))
        flush_briefly(place);

    CUgraph graph;
    cushim_ref ref;
    OK(cushim_cuStreamEndCapture_owned(stream, &graph, &ref));
    add_graph(place, graph, ref, contents);
}

void build_graph(struct place *place)
{
    struct kernel kernel;
    if (!pick_kernel(place, &kernel))
        return;
    struct contents contents = {.operands = kernel.used, .shape = below(SHAPES)};
    CUgraph graph;
    CUgraphNode node;
    cushim_ref ref;
    OK(cushim_cuGraphCreate_owned(&graph, 0, &ref));
    if (contents.shape == KERNEL) {
        OK(cushim_cuGraphAddKernelNode(&node, graph, NULL, 0, &kernel.node));
        add_graph(place, graph, ref, contents)->kernel_node = node;
        return;
    }
    const CUDA_MEMSET_NODE_PARAMS fill = {
        .dst = kernel.target, .elementSize = sizeof(uint32_t), .width = 1, .height = 1};
    OK(cushim_cuGraphAddMemsetNode(&node, graph, NULL, 0, &fill, place->context));
    contents.operands = set_of(kernel.memory, NULL);
    add_graph(place, graph, ref, contents);
}

void clone_graph(struct place *place)
{
    const struct thing *original = pick_thing(1 << GRAPH, place);
    if (!original)
        return;
    CUgraph graph;
    cushim_ref ref;
    OK(cushim_cuGraphClone_owned(&graph, graph_of(original), &ref));
    struct thing *clone = add_graph(place, graph, ref, copy_of(original));
    if (original->kernel_node)
        OK(cushim_cuGraphNodeFindInClone(&clone->kernel_node, original->kernel_node, graph));
}

void nest_graph(struct place *place)
{
    const struct thing *child = pick_thing(1 << GRAPH, place);
    if (!child || child->contents.shape / SHAPES == DEEPEST)
        return;
    CUgraph graph;
    cushim_ref ref;
    OK(cushim_cuGraphCreate_owned(&graph, 0, &ref));
    OK(cushim_cuGraphAddChildGraphNode(&(CUgraphNode){NULL}, graph, NULL, 0, graph_of(child)));
    add_graph(place, graph, ref, copy_of(child))->contents.shape += SHAPES;
}

/* Nothing would ever end a cycle that a node makes. */
static bool pick_kernel_for(const struct thing *user, struct kernel *kernel)
{
    return pick_kernel(user->place, kernel) && !may_keep(kernel->module, user) &&
           !may_keep(kernel->memory, user);
}

static void note_kernel(struct thing *user, const struct kernel *kernel)
{
    user->contents.operands = kernel->used;
    set_merge(&user->contents.ever, &kernel->used);
}

void set_node(struct place *place)
{
    struct thing *graph = pick_thing(1 << GRAPH, place);
    struct kernel kernel;
    if (!graph || !graph->kernel_node || !pick_kernel_for(graph, &kernel))
        return;
    OK(cushim_cuGraphKernelNodeSetParams(graph->kernel_node, &kernel.node));
    note_kernel(graph, &kernel);
}

void instantiate(struct place *place)
{
    struct thing *graph = pick_thing(1 << GRAPH, place);
    if (!graph)
        return;
    CUgraphExec handle;
    cushim_ref ref;
    OK(cushim_cuGraphInstantiate_owned(&handle, graph_of(graph), 0, &ref));
    struct thing *exec = add_thing(EXEC, place, (uintptr_t)handle, ref);
    exec->contents = copy_of(graph);
    exec->source = graph;
}

void update_exec(struct place *place)
{
    struct thing *exec = pick_thing(1 << EXEC, place);
    const struct thing *graph = pick_thing(1 << GRAPH, place);
    if (!exec || !graph || graph->contents.shape != exec->contents.shape || may_keep(graph, exec))
        return;
    CUresult status = cushim_cuGraphExecUpdate((CUgraphExec)exec->handle, graph_of(graph),
                                               &(CUgraphExecUpdateResultInfo){0});
    if (status == CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE && !sim)
        return; /* a GPU is choosy about the memory of a fill */
    OK(status);
    const struct set ever = exec->contents.ever;
    exec->contents = copy_of(graph);
    set_merge(&exec->contents.ever, &ever);
}

void set_exec_node(struct place *place)
{
    struct thing *exec = pick_thing(1 << EXEC, place);
    struct kernel kernel;
    if (!exec || !exec->source->is_owned || !exec->source->kernel_node ||
        !pick_kernel_for(exec, &kernel))
        return;
    OK(cushim_cuGraphExecKernelNodeSetParams((CUgraphExec)exec->handle, exec->source->kernel_node,
                                             &kernel.node));
    note_kernel(exec, &kernel);
}

void launch_exec(struct place *place)
{
    const struct thing *exec = pick_thing(1 << EXEC, place);
    const struct stream *stream = any_stream(place);
    if (!exec)
        return;
    OK(cushim_cuGraphLaunch((CUgraphExec)exec->handle, stream->handle));
    note_use(&exec->contents.operands, stream);
    note_use(&exec->contents.kept, stream);
}
