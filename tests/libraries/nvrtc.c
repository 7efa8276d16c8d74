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

static struct latch started;

static int on_flow(void *data, void *unused)
{
    (void)unused;
    struct job *job = data;
    ck_assert_int_eq(job->drops, 0);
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
    ck_ok(cushim_nvrtcGetPTXSize(program, &size));
    char *ptx = malloc(size);
    ck_ok(cushim_nvrtcGetPTX(program, ptx));
    ck_assert_ptr_nonnull(strstr(ptx, name));
    free(ptx);
}

static void *compile(void *data)
{
    struct job *job = data;
    char name[32], source[128];
    snprintf(name, sizeof name, "kernel_%d", job->index);
    snprintf(source, sizeof source, "extern \"C\" __global__ void %s(int *p) { *p = 1; }", name);
    latch_add(&started);
    latch_wait(&started, THREADS);

    nvrtcProgram program;
    cushim_ref ref;
    ck_ok(cushim_nvrtcCreateProgram_owned(&program, source, "kernel.cu", 0, NULL, NULL, &ref));
    ck_ok(cushim_nvrtcSetFlowCallback_closure(program, on_flow, job, NULL, drop, NULL));
    ck_cu_is((int)cushim_nvrtcCompileProgram(program, 0, NULL),
             job->cancels ? NVRTC_ERROR_CANCELLED : NVRTC_SUCCESS);
    if (!job->cancels)
        expect_own_kernel(program, name);
    ck_assert_int_eq(job->drops, 0);
    ck_assert_int_eq(job->index % 2 ? cushim_release(ref) : cushim_release_later(ref), CUSHIM_OK);
    return NULL;
}

static void compile_on_threads(int cancelling)
{
    static struct job jobs[THREADS];
    for (int i = 0; i < THREADS; i++) {
        jobs[i].index = i;
        jobs[i].cancels = i == cancelling;
        ck_assert_int_eq(pthread_create(&jobs[i].thread, NULL, compile, &jobs[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(jobs[i].thread, NULL);
    ck_assert_int_eq(cushim_flush(-1), CUSHIM_OK);
    for (int i = 0; i < THREADS; i++) {
        ck_assert_int_gt(jobs[i].calls, 0);
        ck_assert_int_eq(jobs[i].drops, 1);
    }
    ck_assert_uint_eq(live_objects(), 0);
}

START_TEST(eight_threads_compile_their_own_kernels)
{
    compile_on_threads(-1);
}
END_TEST

START_TEST(a_closures_result_cancels_only_its_own_program)
{
    compile_on_threads(3);
}
END_TEST

static void set_up(void)
{
    need_library(cushim_nvrtc_load(NULL));
}

int main(void)
{
    const TTest *tests[] = {eight_threads_compile_their_own_kernels,
                            a_closures_result_cancels_only_its_own_program, NULL};
    return run_tests("nvrtc", set_up, tests);
}
