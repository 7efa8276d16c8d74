/* Blocks of which only three fit, beside all that the other operations need. Each is released at
 * once or left to a collector, so no allocation may run out of memory. */
#include "torture.h"

/* The simulator charges 64 MiB for a quarter of this. If the blocks could fill the device exactly,
 * a small pool allocation would be given a whole freed one. */
enum { BLOCKS_THAT_FIT = 3, SIMULATED_MEMORY = 224 << 20 };

static size_t block_size;
static _Atomic cushim_ref garbage[BLOCKS_THAT_FIT];
static _Atomic uint64_t collections;

/* With two at once, one could take what the other's collection has freed. */
static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;

void collect_garbage(void)
{
    for (size_t i = 0; i < LENGTH(garbage); i++)
        verify_outcome(cushim_release_later(atomic_exchange(&garbage[i], 0)));
}

static void on_pressure(void *unused)
{
    (void)unused;
    collections++;
    collect_garbage();
}

void prepare_pressure(void)
{
    if (sim)
        OK(sim->set_device_memory(SIMULATED_MEMORY));
    OK(cushim_on_pressure(NULL, on_pressure, NULL));
}

/* By what is free now: other programs may have most of a GPU, and free enough for one more. */
void size_blocks(void)
{
    size_t available, total;
    cushim_scope scope;
    OK(cushim_enter(arenas[0].context, 0, &scope));
    INSIST(cushim_cuMemGetInfo(&available, &total));
    cushim_leave(&scope);
    block_size =
        sim ? available / (BLOCKS_THAT_FIT + 1) + 1 : available / (2 * BLOCKS_THAT_FIT + 1) * 2;
}

uint64_t collections_made(void)
{
    return collections;
}

/* The real driver can crash if an allocation fails meanwhile, and only those of blocks do. */
void free_graph_memory(CUdeviceptr memory, CUstream stream)
{
    if (!sim)
        pthread_mutex_lock(&one_at_a_time);
    INSIST(cushim_cuMemFreeAsync(memory, stream));
    if (!sim)
        pthread_mutex_unlock(&one_at_a_time);
}

void allocate_under_pressure(const struct bench *bench)
{
    (void)bench;
    if (pthread_mutex_trylock(&one_at_a_time))
        return;
    CUdeviceptr memory;
    CUstream stream; /* a new one, or a small allocation could be given the whole freed block */
    cushim_ref ref, stream_ref;
    INSIST(cushim_cuStreamCreate_owned(&stream, CU_STREAM_NON_BLOCKING, &stream_ref));
    if (TRY(random_below(2) ? cushim_cuMemAlloc_owned(&memory, block_size, &ref)
                            : cushim_cuMemAllocAsync_owned(&memory, block_size, stream, &ref))) {
        delay_stream(stream);
        INSIST(cushim_cuMemsetD8Async(memory, 0, 1, stream));
        for (size_t i = random_below(2) ? 0 : LENGTH(garbage); ref && i < LENGTH(garbage); i++)
            ref = atomic_exchange(&garbage[i], ref);
        verify_outcome(cushim_release_later(ref));
    }
    release_somehow(stream_ref);
    pthread_mutex_unlock(&one_at_a_time);
}
