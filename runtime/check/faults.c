/* A kernel's fault is sticky: every later call in its context returns it. It gets one report. */
#include "check.h"

#include "../driver.h"
#include "../process.h"

enum { REMEMBERED = 16 };

/* A faulted context will not give its id, so it is known by its handle and what cushim recorded. */
struct faulted {
    uint64_t handle, id;
    bool has_id;
};

static struct {
    csm_lock lock; /* guards the rest */
    struct faulted contexts[REMEMBERED];
    size_t count;
    struct message latest;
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

/* With the lock held. */
static bool is_news(struct faulted now)
{
    for (size_t i = 0; i < faults.count && i < REMEMBERED; i++) {
        struct faulted known = faults.contexts[i];
        if (!now.handle || !known.handle ||
            (known.handle == now.handle && (!now.has_id || (known.has_id && known.id == now.id))))
            return false;
    }
    faults.contexts[faults.count++ % REMEMBERED] = now;
    return true;
}

static void describe(struct message *report, const cushim_call *call, int64_t status)
{
    csm_say(report, "%s: %s on thread %u: ", call->name, csm_code_text(call->library, status).text,
            csm_this_thread_id());
    if (call->launch)
        csm_say(report, "this launch faulted, and its context is unusable from now on.");
    else
        csm_say(report,
                "a kernel has faulted. The error only surfaced in this call; its cause lies "
                "earlier, and the context is unusable from now on.");
    csm_say_launches(report, call->launch);
    if (csm_check_level != CHECK_SYNC)
        csm_say(report, "\nRun with CUSHIM_CHECK=sync to find the very launch.");
}

void csm_report_fault(const cushim_call *call, int64_t status)
{
    struct faulted context = current_context(call->library);
    struct message report = {0};
    describe(&report, call, status);

    csm_acquire(&faults.lock);
    bool news = is_news(context);
    if (news)
        faults.latest = report;
    else
        report = faults.latest;
    csm_unlock(&faults.lock);

    if (news)
        csm_report(status, call->name, &report);
    else
        csm_fail(status, "%s: the context has faulted, as reported: %s", call->name, report.text);
}
