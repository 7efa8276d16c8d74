/* An asynchronous copy reads pinned memory only when its stream gets there. */
#include "fixture.h"

#include <stdlib.h>

enum { THREADS = 64, ROUNDS = 8, SIZE = 64 << 10 };

static unsigned char byte_at(size_t index, size_t salt)
{
    return (unsigned char)(index * 131 + index / 251 + salt * 17);
}

static void fill(unsigned char *bytes, size_t salt)
{
    for (size_t i = 0; i < SIZE; i++)
        bytes[i] = byte_at(i, salt);
}

static void expect_arrived(CUdeviceptr memory, CUstream stream, size_t salt)
{
    unsigned char *bytes = malloc(SIZE);
    OK(cushim_cuMemcpyDtoHAsync(bytes, memory, SIZE, stream));
    OK(cushim_cuStreamSynchronize(stream));
    for (size_t i = 0; i < SIZE; i++)
        if (bytes[i] != byte_at(i, salt))
            FAIL("byte %zu of buffer %zu is wrong", i, salt);
    free(bytes);
}

TEST(the_release_waits_for_a_queued_copy)
{
    static unsigned char registered[SIZE];
    use_primary_context();
    cushim_ref stream_ref, memory_ref, ref;
    CUstream stream = create_stream(&stream_ref);
    CUdeviceptr memory = allocate(SIZE, &memory_ref);
    for (size_t kind = 0; kind < 2; kind++) {
        void *host = registered;
        struct gate gate;
        OK(kind ? cushim_cuMemHostRegister_owned(host, SIZE, 0, &ref)
                : cushim_cuMemAllocHost_owned(&host, SIZE, &ref));
        fill(host, kind);
        stall_stream(&gate, stream);
        OK(cushim_cuMemcpyHtoDAsync(memory, host, SIZE, stream));
        EXPECT_EQ(cushim_release_later(ref), CUSHIM_OK);
        pthread_t flusher = START_BLOCKED(flush_fully, NULL);
        gate_open(&gate);
        join_thread(flusher);
        memset(registered, 0, SIZE);
        expect_arrived(memory, stream, kind);
    }
    EXPECT_EQ(cushim_release(memory_ref), CUSHIM_OK);
    EXPECT_EQ(cushim_release(stream_ref), CUSHIM_OK);
    expect_nothing_left();
}

static CUcontext shared_context;

static void *upload(void *number)
{
    cushim_ref stream_ref, memory_ref, ref;
    size_t first_salt = (uintptr_t)number * ROUNDS;
    OK(cushim_cuCtxSetCurrent(shared_context));
    CUstream stream = create_stream(&stream_ref);
    CUdeviceptr memory = allocate(ROUNDS * SIZE, &memory_ref);
    for (size_t round = 0; round < ROUNDS; round++) {
        void *host;
        OK(cushim_cuMemAllocHost_owned(&host, SIZE, &ref));
        fill(host, first_salt + round);
        OK(cushim_cuMemcpyHtoDAsync(memory + round * SIZE, host, SIZE, stream));
        EXPECT_EQ((round % 2 ? cushim_release : cushim_release_later)(ref), CUSHIM_OK);
    }
    for (size_t round = 0; round < ROUNDS; round++)
        expect_arrived(memory + round * SIZE, stream, first_salt + round);
    EXPECT_EQ(cushim_release(stream_ref), CUSHIM_OK);
    EXPECT_EQ(cushim_release(memory_ref), CUSHIM_OK);
    return NULL;
}

TEST(every_byte_arrives_from_64_threads)
{
    pthread_t threads[THREADS];
    shared_context = use_primary_context();
    for (uintptr_t i = 0; i < THREADS; i++)
        threads[i] = start_thread(upload, (void *)i);
    for (int i = 0; i < THREADS; i++)
        join_thread(threads[i]);
    expect_nothing_left();
}
