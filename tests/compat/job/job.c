#include "job.h"

#include <stdatomic.h>
#include <stdlib.h>

struct job_watch {
    job_watcher watcher;
    void *data;
};

static job_handle *ordered;
static atomic_int live;

job_status job_order(job_handle *job)
{
    ordered = job;
    return JOB_BUSY;
}

job_status job_finish(void)
{
    job_handle job = malloc(1);
    __atomic_store_n(ordered, job, __ATOMIC_RELEASE);
    live += job != NULL;
    return job ? JOB_OK : JOB_NO_MEMORY;
}

job_status job_start(job_handle job)
{
    return job ? JOB_OK : JOB_INVALID;
}

job_status job_destroy(job_handle job)
{
    free(job);
    live--;
    return JOB_OK;
}

job_status job_live(int *count)
{
    *count = live;
    return JOB_OK;
}

job_status job_watch_begin(job_watch *watch, job_watcher watcher, void *data)
{
    *watch = malloc(sizeof **watch);
    if (!*watch)
        return JOB_NO_MEMORY;
    **watch = (struct job_watch){watcher, data};
    return JOB_OK;
}

job_status job_watch_ring(job_watch watch)
{
    watch->watcher(watch->data);
    return JOB_OK;
}

job_status job_watch_end(job_watch watch)
{
    free(watch);
    return JOB_OK;
}
