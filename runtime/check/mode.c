/* Turning check mode on, and the frame that it puts around each call. */
#include "launches.h"

#include "../base/thread.h"
#include "../loading/driver.h"
#include "../loading/forwarder.h"
#include "../loading/loader.h"

#include <stdio.h>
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
    const char *variable = csm_check_variable();
    const char *value = variable ? csm_environment(variable) : NULL;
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

/* False, with a warning, for a value that is not 0 or 1. */
static bool is_set_to(const char *variable, const char *wanted)
{
    const char *value = csm_environment(variable);
    if (value && strcmp(value, "0") != 0 && strcmp(value, "1") != 0) {
        struct message warning = {0};
        csm_say(&warning, "%s=%.64s is not valid, and is ignored; use 0 or 1", variable, value);
        csm_write_standard_error(warning.text);
    }
    return value && strcmp(value, wanted) == 0;
}

void csm_check_read_options(void)
{
    if (!csm_checking())
        return;
    struct check_options *options = &csm_check_options;
    csm_keeps_stacks = is_set_to("CUSHIM_STACKS", "1");
    options->is_quiet = is_set_to("CUSHIM_LEAKS", "0");
    options->reads_arguments = is_set_to("CUSHIM_ARGUMENTS", "1") || csm_check_level == CHECK_SYNC;
    const char *file = csm_environment("CUSHIM_REPORT_FILE");
    snprintf(options->report_file, sizeof options->report_file, "%s", file ? file : "");
}

void csm_check_start(void)
{
    csm_places_start();
    csm_execs_start();
    csm_reports_start();
    csm_dead_start();
    csm_launches_start();
    csm_faults_start();
}

CSM_COLD static cushim_fn resolve_first(cushim_library *library, size_t function)
{
    return cushim_library_resolve(library, function);
}

CSM_HOT cushim_fn cushim_call_begin(cushim_call *call, cushim_library *library, size_t function)
{
    csm_notice_fork();
    cushim_fn address = library->addresses[function];
    if (!address)
        address = resolve_first(library, function);
    /* Field by field, which is shorter than clearing it all. The others are set before use. */
    call->checked = address && csm_checking();
    call->library = library;
    call->name = library->functions[function].name;
    call->launch = call->wait = call->exec = 0;
    call->is_launch = false;
    return address;
}

static atomic_bool has_started; /* in this process or one that it was forked from */

static bool is_due_to_fork(const cushim_call *call, int64_t status)
{
    const cushim_codes *codes = &call->library->codes;
    return status == codes->not_initialized && status != codes->ok &&
           csm_process_id() != first_process;
}

/* Correct programs meet this too: they ask before they initialise, or clean up in a child. */
static void report_fork(const cushim_call *call, int64_t status, bool is_certain)
{
    struct message report = {0};
    csm_say(&report,
            "%s: %s because of fork, unless nothing has initialised the driver yet: this is a "
            "forked child, and a driver that its parent had initialised cannot be used here. Start "
            "workers with exec (\"spawn\"), or fork before the first call",
            call->name, csm_code_text(call->library, status).text);
    bool is_wary = csm_check_options.is_quiet || csm_is_forwarder;
    if (call->checked && (!is_wary || (is_certain && !csm_is_destroying(call->name))))
        csm_report(status, call->name, &report);
    else
        csm_fail(status, "%s", report.text);
}

void cushim_call_started(cushim_call *call, int64_t status, const char *remedy)
{
    if (status == call->library->codes.ok) {
        has_started = true;
        return;
    }
    if (is_due_to_fork(call, status)) {
        report_fork(call, status, true);
        return;
    }
    struct message report = {0};
    csm_say(&report, "%s: %s from %s", call->name, csm_code_text(call->library, status).text,
            csm_loaded_file(call->library));
    if (remedy && status != call->library->codes.invalid)
        csm_say(&report, ": %s", remedy);
    if (call->checked)
        csm_report_setback(status, call->name, &report, &report);
    else
        csm_fail(status, "%s", report.text);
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

CSM_COLD static void end_failure(cushim_call *call, int64_t status)
{
    const cushim_codes *codes = &call->library->codes;
    if (call->launch)
        csm_launch_close(call->launch);
    call->launch = 0;
    if (csm_is_fault(call->library, status))
        csm_report_fault(call, status);
    else if (is_due_to_fork(call, status))
        report_fork(call, status, has_started);
    else if (call->is_launch && status != codes->invalid_handle && status != codes->deinitialized)
        csm_check_limits(call, status, csm_attempted_launch());
}

int64_t cushim_call_end(cushim_call *call, int64_t status)
{
    if (!call->checked)
        return status;
    if (status != call->library->codes.ok)
        end_failure(call, status);
    else if (call->launch)
        return end_launch(call, status);
    else if (call->wait)
        csm_wait_end(call);
    return status;
}
