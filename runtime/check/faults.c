/* A kernel's fault is sticky: every later call in its context returns it. It gets one report. */
#include "launches.h"

#include "../base/thread.h"
#include "../loading/driver.h"

enum { REMEMBERED = 16 };

/* A faulted context will not give its id, so it is known by its handle and what cushim recorded. */
struct faulted {
    uint64_t handle, id;
    bool has_id;
};

static struct {
    csm_lock lock; /* guards the rest */
    struct fault {
        struct faulted context;
        struct message report;
    } latest[REMEMBERED];
    size_t count;
} faults;

void csm_faults_start(void)
{
    csm_lock_init(&faults.lock);
    faults.count = 0;
}

bool csm_is_fault(const cushim_library *library, int64_t status)
{
    for (size_t i = 0; i < library->fault_count; i++)
        if (library->faults[i] == status)
            return true;
    return false;
}

static struct faulted current_context(const cushim_library *library)
{
    cushim_driver *driver = csm_driver_of(library);
    uint64_t handle = driver ? csm_current_context(driver) : 0;
    struct context *context = handle ? csm_context_with_handle(handle) : NULL;
    struct faulted faulted = {handle, context ? context->id : 0, context != NULL};
    csm_context_put(context);
    return faulted;
}

/* With the lock held. A thread with no context cannot tell which fault it has met, and is given the
 * newest. A fault that such a thread reported belongs to the next context that is found faulted. */
static const struct fault *reported(struct faulted now)
{
    for (size_t n = 1; n <= faults.count && n <= REMEMBERED; n++) {
        struct fault *fault = &faults.latest[(faults.count - n) % REMEMBERED];
        struct faulted known = fault->context;
        if (!now.handle ||
            (known.handle == now.handle && (!now.has_id || (known.has_id && known.id == now.id))))
            return fault;
    }
    struct fault *newest = faults.count ? &faults.latest[(faults.count - 1) % REMEMBERED] : NULL;
    if (!newest || newest->context.handle)
        return NULL;
    newest->context = now;
    return newest;
}

static void describe_fault(struct fault *fault, const cushim_call *call, int64_t status)
{
    struct message *report = &fault->report;
    csm_say(report, "%s: %s on thread %u: ", call->name, csm_code_text(call->library, status).text,
            csm_this_thread_id());
    if (call->launch)
        csm_say(report, "%s faulted, and its context is unusable from now on.",
                csm_has_other_suspects(call->launch) ? "this launch or one that ran beside it"
                                                     : "this launch");
    else
        csm_say(report,
                "a kernel has faulted. The error only surfaced in this call; its cause lies "
                "earlier, and the context is unusable from now on.");
    const cushim_driver *driver = call->library->driver;
    if (driver && status == driver->values.failed_assertion)
        csm_say(report, " An assertion in the kernel failed, and the driver prints which.");
    csm_say_suspects(report, call->launch, fault->context.has_id ? &fault->context.id : NULL);
    if (csm_check_level != CHECK_SYNC)
        csm_say(report, "\nRun with CUSHIM_CHECK=sync to find the very launch. For cushim run, "
                        "that is --check sync.");
}

/* Replaces it with its context's earlier one, if there is one. */
static bool recall_fault(struct fault *fault, bool keep_if_new)
{
    csm_acquire(&faults.lock);
    const struct fault *earlier = reported(fault->context);
    if (earlier)
        *fault = *earlier;
    else if (keep_if_new)
        faults.latest[faults.count++ % REMEMBERED] = *fault;
    csm_unlock(&faults.lock);
    return earlier != NULL;
}

CSM_COLD void csm_report_fault(const cushim_call *call, int64_t status)
{
    /* Every later call comes here too, and a description takes long. */
    struct fault fault = {.context = current_context(call->library)};
    bool is_known = recall_fault(&fault, false);
    if (!is_known) {
        describe_fault(&fault, call, status);
        is_known = recall_fault(&fault, true);
    }
    if (is_known)
        csm_fail(status, "%s: the context has faulted, as reported: %s", call->name,
                 fault.report.text);
    else
        csm_report_unfolded(status, &fault.report);
}
