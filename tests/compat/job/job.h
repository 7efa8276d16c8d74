/* A small library whose handles come late, and take a context late. It is as frozen as its shims.
 */
#ifndef JOB_H
#define JOB_H

typedef enum { JOB_OK, JOB_INVALID, JOB_NO_MEMORY, JOB_ABSENT, JOB_BUSY } job_status;
typedef struct job *job_handle;
typedef struct job_watch *job_watch;
typedef void (*job_watcher)(void *data);

/* The next job_finish stores the handle. */
job_status job_order(job_handle *job);
job_status job_finish(void);
job_status job_start(job_handle job);
job_status job_destroy(job_handle job);
job_status job_live(int *count);

job_status job_watch_begin(job_watch *watch, job_watcher watcher, void *data);
job_status job_watch_ring(job_watch watch);
job_status job_watch_end(job_watch watch);

#endif
