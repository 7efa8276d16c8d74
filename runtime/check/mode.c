/* Turning check mode on, and the frame that it puts around each call. */
#include "launches.h"

#include "../base/thread.h"
#include "../loading/driver.h"

#include <string.h>

/* Written once, as this file loads. The runtime's own count of forks begins only with its first
 * use, and it may be other code that initialised the driver in the parent. */
static uint32_t first_process;

CSM_AT_LOAD(note_process)
{
    first_process = csm_process_id();
}

void csm_check_read_environment(void)
{
    const char *value = csm_environment("CUSHIM_CHECK");
    if (!value || strcmp(value, "0") == 0)
        return;
    if (strcmp(value, "1") == 0) {
        csm_check_level = CHECK_ON;
    } else if (strcmp(value, "sync") == 0) {
        csm_check_level = CHECK_SYNC;
    } else {
        struct message warning = {0};
        csm_say(&warning, "CUSHIM_CHECK=%.64s is not valid, so check mode is off; use 0, 1 or sync",
                value);
        csm_write_standard_error(warning.text);
    }
}

void csm_check_start(void)
{
    csm_reports_start();
    csm_dead_start();
    csm_launches_start();
    csm_faults_start();
}

cushim_fn cushim_call_begin(cushim_call *call, cushim_library *library, size_t function)
{
    csm_notice_fork();
    cushim_fn address = cushim_library_resolve(library, function);
    *call = (cushim_call){.checked = address && csm_checking(),
                          .library = library,
                          .name = library->functions[function].name};
    return address;
}

static void report_fork(const cushim_call *call, int64_t status)
{
    struct message report = {0};
    csm_say(&report,
            "%s: %s because of fork, unless nothing has initialised the driver yet: this is a "
            "forked child, and a driver that its parent had initialised cannot be used here. Start "
            "workers with exec (\"spawn\"), or fork before the first call",
            call->name, csm_code_text(call->library, status).text);
    csm_report(status, call->name, &report);
}

/* Relaxed, so that the wait does not invalidate another thread's capture. */
static int wait_for_stream(cushim_driver *driver, uint64_t stream)
{
    int mode = driver->values.relaxed_capture;
    bool relaxed = csm_exchange_capture_mode(driver, &mode);
    int status = csm_synchronize_stream(driver, stream);
    if (relaxed)
        csm_exchange_capture_mode(driver, &mode);
    return status;
}

/* Of a launch that was queued. Returns the status to return. */
static int64_t end_launch(cushim_call *call, int64_t status)
{
    csm_launch_note_queued(call->launch);
    if (csm_check_level != CHECK_SYNC)
        return status;
    int outcome = wait_for_stream(call->library->driver, call->stream);
    if (outcome == 0)
        csm_launch_close(call->launch);
    if (!csm_is_fault(call->library, outcome))
        return status;
    csm_report_fault(call, outcome);
    return outcome;
}

int64_t cushim_call_end(cushim_call *call, int64_t status)
{
    if (!call->checked)
        return status;
    const cushim_codes *codes = &call->library->codes;
    if (call->launch && status == codes->ok)
        return end_launch(call, status);
    if (call->launch)
        csm_launch_close(call->launch);
    call->launch = 0;

    if (status == codes->ok) {
        if (call->wait)
            csm_wait_end(call);
    } else if (csm_is_fault(call->library, status)) {
        csm_report_fault(call, status);
    } else if (status == codes->not_initialized && csm_process_id() != first_process) {
        report_fork(call, status);
    }
    return status;
}
