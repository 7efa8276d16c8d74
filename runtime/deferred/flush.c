/* Waiting for put-off work: the worker's, and that which only this thread can run. */
#include "../base/process.h"
#include "inbox.h"

cushim_status cushim_flush(int timeout_ms)
{
    if (csm_is_last_thread())
        return CUSHIM_OK;
    csm_set_up();
    csm_deadline deadline = csm_deadline_after(timeout_ms);
    cushim_status status = csm_worker_await(deadline);
    if (status == CUSHIM_OK && csm_inbox_run())
        status = csm_worker_await(deadline); /* for the parents of what ran */
    return status == CUSHIM_OK ? csm_worker_report_failures() : status;
}
