/* A binding's use of the job shims. It runs with each frozen set, and with fresh shims from the
 * frozen spec. */
#include "testing.h"

#include <cushim_gpu.h>
#include <cushim_job.h>

static int live_jobs(void)
{
    int count = -1;
    OK(cushim_job_live(&count));
    return count;
}

static cushim_ref make_job(job_handle *job)
{
    cushim_ref ref;
    EXPECT_EQ(cushim_job_order_owned(job, &ref), JOB_BUSY);
    OK(cushim_job_finish());
    EXPECT(*job && live_jobs() == 1);
    return ref;
}

TEST(a_handle_that_comes_late_is_owned)
{
    static job_handle job;
    OK(cushim_release(make_job(&job)));
    OK(cushim_flush(-1));
    EXPECT_EQ(live_jobs(), 0);
}

TEST(a_job_dies_with_the_context_in_which_it_started)
{
    static job_handle job;
    gpu_context first, second;
    OK(cushim_cuInit(0));
    OK(cushim_cuCtxCreate(&first, 0, 0));
    cushim_ref ref = make_job(&job);
    OK(cushim_cuCtxCreate(&second, 0, 0));
    OK(cushim_job_start(job));
    OK(cushim_cuCtxDestroy(second));
    EXPECT_EQ(cushim_release(ref), CUSHIM_GONE);
    EXPECT_EQ(live_jobs(), 1);
}

static void count(void *counter)
{
    ++*(int *)counter;
}

TEST(the_library_gets_its_own_handle_for_a_registration)
{
    int calls = 0;
    job_watch watch;
    OK(cushim_job_watch_begin_closure(&watch, count, &calls, NULL, NULL, NULL));
    OK(cushim_job_watch_ring(watch));
    EXPECT_EQ(calls, 1);
    OK(cushim_job_watch_end(watch));
    EXPECT_EQ(cushim_job_watch_ring(watch), JOB_INVALID);
}
