/* Where reports go, and the folding of repeats. */
#include "check.h"

#include "../base/thread.h"

enum { REMEMBERED_REPORTS = 512, REPORTS_PER_CALL = 16 };

struct printed {
    const char *call;
    uint64_t hash;
};

static struct {
    csm_lock lock; /* guards the rest */
    cushim_report_fn handler;
    void *user_data;
    struct printed printed[REMEMBERED_REPORTS];
    size_t count;
    uint64_t folded;
} reports;

void csm_reports_start(void)
{
    csm_lock_init(&reports.lock);
    reports.count = reports.folded = 0;
}

void cushim_set_report_handler(cushim_report_fn handler, void *user_data)
{
    csm_set_up();
    csm_acquire(&reports.lock);
    reports.handler = handler;
    reports.user_data = user_data;
    csm_unlock(&reports.lock);
}

static uint64_t hash_of(const char *text)
{
    uint64_t hash = 0;
    while (*text)
        hash = csm_hash(hash + (unsigned char)*text++);
    return hash;
}

/* A loop that fails on a new handle each time is a repeat too, after a while. */
static bool is_repeat(const char *call, uint64_t hash)
{
    size_t from_this_call = 0;
    for (size_t i = 0; i < reports.count && i < REMEMBERED_REPORTS; i++)
        if (reports.printed[i].call == call &&
            (reports.printed[i].hash == hash || ++from_this_call == REPORTS_PER_CALL))
            return true;
    reports.printed[reports.count++ % REMEMBERED_REPORTS] = (struct printed){call, hash};
    return false;
}

void csm_report_unfolded(int64_t code, const struct message *report)
{
    csm_acquire(&reports.lock);
    cushim_report_fn handler = reports.handler;
    void *user_data = reports.user_data;
    csm_unlock(&reports.lock);

    if (handler)
        handler(report->text, user_data);
    else
        csm_write_standard_error(report->text);
    csm_fail(code, "%s", report->text); /* last, since the handler may call cushim */
}

void csm_report(int64_t code, const char *call, const struct message *report)
{
    uint64_t hash = hash_of(report->text);
    csm_acquire(&reports.lock);
    bool repeat = is_repeat(call, hash);
    reports.folded += repeat;
    csm_unlock(&reports.lock);
    if (repeat)
        csm_fail(code, "%s", report->text);
    else
        csm_report_unfolded(code, report);
}

uint64_t csm_reports_folded(void)
{
    csm_acquire(&reports.lock);
    uint64_t folded = reports.folded;
    csm_unlock(&reports.lock);
    return folded;
}

void csm_say_origin(struct message *message, const char *creator, uint32_t thread)
{
    if (creator)
        csm_say(message, "created by %s on thread %u", creator, thread);
    else
        csm_say(message, "created outside cushim");
}
