/* Streams, the work on them, and the steps that need no graph. Memory starts with its thing's
 * index, so a read shows on any driver whether the block was handed out again. */
#include "things.h"

enum sort { MADE, ALSO_MADE, FOREIGN, LEGACY, PER_THREAD };
enum { MOST_READS = 256, SCRIBBLE_OFFSET = 64 };

static uint32_t *arrived, expected[MOST_READS];
static size_t read_count;

/* Check mode takes a foreign stream for the dead one that had its handle, so there it sees all. */
#define FOREIGN_CALL(function) (getenv("CUSHIM_CHECK") ? cushim_##function : RAW(function))

static void open_stream(struct place *place, enum sort sort)
{
    struct stream *stream = &place->streams[sort];
    *stream = (struct stream){.handle = sort == LEGACY ? NULL : CU_STREAM_PER_THREAD};
    if (sort == FOREIGN)
        OK(FOREIGN_CALL(cuStreamCreate)(&stream->handle, CU_STREAM_NON_BLOCKING));
    else if (sort < FOREIGN)
        stream->handle = create_stream(&stream->ref);
}

static void close_stream(struct place *place, enum sort sort)
{
    const struct stream *stream = &place->streams[sort];
    if (sort == FOREIGN)
        OK(FOREIGN_CALL(cuStreamDestroy)(stream->handle));
    else if (sort < FOREIGN && below(3))
        OK((below(2) ? cushim_release : cushim_release_later)(stream->ref));
    else if (sort < FOREIGN)
        OK(cushim_cuStreamDestroy(stream->handle));
}

void open_streams(struct place *place)
{
    for (enum sort sort = MADE; sort <= PER_THREAD; sort++)
        open_stream(place, sort);
}

void close_streams(struct place *place)
{
    for (enum sort sort = MADE; sort <= PER_THREAD; sort++)
        close_stream(place, sort);
}

void replace_stream(struct place *place)
{
    enum sort sort = (enum sort)below(FOREIGN + 1);
    close_stream(place, sort);
    open_stream(place, sort);
}

struct stream *any_stream(struct place *place)
{
    return &place->streams[below(STREAMS)];
}

struct stream *capturable_stream(struct place *place)
{
    return &place->streams[below(FOREIGN + 1)];
}

static void stamp(const struct thing *memory, CUstream stream)
{
    OK(cushim_cuMemsetD32Async(memory->handle, index_of(memory), 1, stream));
}

void make_memory(struct place *place)
{
    cushim_ref ref;
    CUdeviceptr address = allocate(MEMORY_SIZE, &ref);
    struct thing *memory = add_thing(MEMORY, place, address, ref);
    stamp(memory, any_stream(place)->handle);
    memory->is_in_use = true;
}

void make_pool_memory(struct place *place)
{
    CUstream stream = any_stream(place)->handle;
    CUdeviceptr address;
    cushim_ref ref;
    OK(cushim_cuMemAllocAsync_owned(&address, MEMORY_SIZE, stream, &ref));
    struct thing *memory = add_thing(POOL_MEMORY, place, address, ref);
    stamp(memory, stream);
    memory->is_in_use = true;
}

static CUfunction function_of(const struct thing *module)
{
    CUfunction function;
    OK(cushim_cuModuleGetFunction(&function, (CUmodule)module->handle, "poke"));
    return function;
}

/* Loading waits for the context's work. */
void make_module(struct place *place)
{
    CUmodule module;
    cushim_ref ref;
    if (gates_are_closed())
        return;
    OK(cushim_cuModuleLoadData_owned(&module, test_ptx(), &ref));
    function_of(add_thing(MODULE, place, (uintptr_t)module, ref));
}

void make_data(struct place *place)
{
    add_thing(DATA, place, 0, 0);
}

void start_reads(void)
{
    OK(RAW(cuMemHostAlloc)((void **)&arrived, sizeof expected, CU_MEMHOSTALLOC_PORTABLE));
}

void stop_reads(void)
{
    OK(RAW(cuMemFreeHost)(arrived));
}

void read_memory(struct place *place)
{
    const struct thing *memory = pick_thing(ANY_MEMORY, place);
    const struct stream *stream = any_stream(place);
    if (!memory || read_count == MOST_READS)
        return;
    expected[read_count] = index_of(memory);
    arrived[read_count] = UINT32_MAX;
    OK(cushim_cuMemcpyDtoHAsync(&arrived[read_count++], memory->handle, sizeof *arrived,
                                stream->handle));
    const struct set used = set_of(memory, NULL);
    note_use(&used, stream);
}

void expect_reads_right(void)
{
    for (; read_count; read_count--)
        EXPECT_EQ(arrived[read_count - 1], expected[read_count - 1]);
}

/* Kernels and fills on different streams must not write the same bytes. */
static CUdeviceptr spare_word_of(const struct thing *memory)
{
    static unsigned turn;
    enum { WORDS = (MEMORY_SIZE - SCRIBBLE_OFFSET) / sizeof(uint32_t) };
    return memory->handle + SCRIBBLE_OFFSET + turn++ % WORDS * sizeof(uint32_t);
}

bool pick_kernel(const struct place *place, struct kernel *kernel)
{
    kernel->module = pick_thing(1 << MODULE, place);
    kernel->memory = pick_thing(ANY_MEMORY, place);
    if (!kernel->module || !kernel->memory)
        return false;
    kernel->used = set_of(kernel->module, kernel->memory);
    kernel->target = spare_word_of(kernel->memory);
    kernel->arguments[0] = &kernel->target;
    kernel->node = one_thread_node(function_of(kernel->module), kernel->arguments);
    return true;
}

void queue_kernel(struct kernel *kernel, CUstream stream)
{
    OK(cushim_cuLaunchKernel(kernel->node.func, 1, 1, 1, 1, 1, 1, 0, stream, kernel->arguments,
                             NULL));
}

void launch_kernel(struct place *place)
{
    struct kernel kernel;
    const struct stream *stream = any_stream(place);
    if (!pick_kernel(place, &kernel))
        return;
    queue_kernel(&kernel, stream->handle);
    note_use(&kernel.used, stream);
}

void keep(struct place *place)
{
    struct thing *thing = pick_thing(ANY_KIND, NULL);
    const struct stream *stream = any_stream(place);
    if (!thing)
        return;
    OK(cushim_keep(thing->ref, stream->handle));
    thing->is_held_up |= stream->is_gated;
}

void depend(struct place *place)
{
    (void)place;
    struct thing *user = pick_thing(ANY_KIND, NULL), *used = pick_thing(ANY_KIND, NULL);
    if (user && must_keep(used, user)) {
        EXPECT_EQ(cushim_depend(user->ref, used->ref), CUSHIM_FAILED);
        EXPECT_CONTAINS(cushim_last_error(), "cycle");
    } else if (user && !may_keep(used, user)) {
        OK(cushim_depend(user->ref, used->ref));
        user->dependencies.has[index_of(used)] = true;
    }
}

/* Only a finalizer's release is promised to wait for queued work; the other may block on it. */
void release(struct place *place)
{
    (void)place;
    struct thing *thing = pick_thing(below(4) ? ANY_KIND & ~(1 << MODULE) : ANY_KIND, NULL);
    if (!thing)
        return;
    bool would_block = gates_are_closed() && (thing->kind == MEMORY || thing->kind == MODULE ||
                                              thing->kind == POOL_MEMORY);
    bool at_once = below(2) && !thing->is_in_use && !would_block;
    thing->is_owned = false;
    OK((at_once ? cushim_release : cushim_release_later)(thing->ref));
}
