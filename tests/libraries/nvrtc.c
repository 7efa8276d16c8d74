/* The real NVRTC, which needs no GPU. */
#include "real.h"

#include <cushim_nvrtc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 8 };

struct job {
    pthread_t thread;
    int index;
    bool cancels;
    atomic_int calls, drops;
};

static atomic_int started;

static int on_flow(void *data, void *unused)
{
    (void)unused;
    struct job *job = data;
    EXPECT_EQ(job->drops, 0);
    job->calls++;
    return job->cancels;
}

static void drop(void *data)
{
    ((struct job *)data)->drops++;
}

static void expect_own_kernel(nvrtcProgram program, const char *name)
{
    size_t size;
    OK(cushim_nvrtcGetPTXSize(program, &size));
    char *ptx = malloc(size);
    OK(cushim_nvrtcGetPTX(program, ptx));
    EXPECT(strstr(ptx, name));
    free(ptx);
}

static void *compile(void *data)
{
    struct job *job = data;
    char name[32], source[128];
    snprintf(name, sizeof name, "kernel_%d", job->index);
    snprintf(source, sizeof source, "extern \"C\" __global__ void %s(int *p) { *p = 1; }", name);
    started++;
    AWAIT(started, THREADS);

    nvrtcProgram program;
    cushim_ref ref;
    OK(cushim_nvrtcCreateProgram_owned(&program, source, "kernel.cu", 0, NULL, NULL, &ref));
    OK(cushim_nvrtcSetFlowCallback_closure(program, on_flow, job, NULL, drop, NULL));
    EXPECT_EQ((int)cushim_nvrtcCompileProgram(program, 0, NULL),
              job->cancels ? NVRTC_ERROR_CANCELLED : NVRTC_SUCCESS);
    if (!job->cancels)
        expect_own_kernel(program, name);
    EXPECT_EQ(job->drops, 0);
    EXPECT_EQ(job->index % 2 ? cushim_release(ref) : cushim_release_later(ref), CUSHIM_OK);
    return NULL;
}

static void compile_on_threads(int cancelling)
{
    static struct job jobs[THREADS];
    for (int i = 0; i < THREADS; i++) {
        jobs[i].index = i;
        jobs[i].cancels = i == cancelling;
        jobs[i].thread = start_thread(compile, &jobs[i]);
    }
    for (int i = 0; i < THREADS; i++)
        join_thread(jobs[i].thread);
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    for (int i = 0; i < THREADS; i++) {
        EXPECT_GT(jobs[i].calls, 0);
        EXPECT_EQ(jobs[i].drops, 1);
    }
    EXPECT_EQ(live_objects(), 0);
}

TEST(eight_threads_compile_their_own_kernels)
{
    compile_on_threads(-1);
}

TEST(a_closures_result_cancels_only_its_own_program)
{
    compile_on_threads(3);
}

BEFORE_EACH
{
    need_library(cushim_nvrtc_load(NULL));
}
