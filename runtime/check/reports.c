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
    bool told_of_setback;
} reports;

struct check_options csm_check_options;

CSM_PER_THREAD(bool, is_reporting_error)

void csm_reports_start(void)
{
    csm_lock_init(&reports.lock);
    reports.count = reports.folded = 0;
    reports.told_of_setback = false;
}

void cushim_set_report_handler(cushim_report_fn handler, void *user_data)
{
    csm_set_up();
    csm_acquire(&reports.lock);
    reports.handler = handler;
    reports.user_data = user_data;
    csm_unlock(&reports.lock);
}

int cushim_report_is_error(void)
{
    return *is_reporting_error();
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

static void tell(const struct message *report, bool is_error)
{
    csm_acquire(&reports.lock);
    cushim_report_fn handler = reports.handler;
    void *user_data = reports.user_data;
    csm_unlock(&reports.lock);

    bool outer = *is_reporting_error();
    *is_reporting_error() = is_error;
    if (handler)
        handler(report->text, user_data);
    else
        csm_write_standard_error(report->text);
    *is_reporting_error() = outer;
}

void csm_note(const struct message *note)
{
    tell(note, false);
}

/* The file is opened each time, since the program may close descriptors that it does not know. */
static void file_report(const struct message *report)
{
    const char *path = csm_check_options.report_file;
    struct message line = {0};
    csm_say(&line, "cushim: %.*s\n", MESSAGE_SIZE - (int)sizeof "cushim: \n", report->text);
    if (csm_append_to_file(path, line.text, line.length))
        return;
    line.length = 0;
    csm_say(&line, "cannot add the next report to %s, which CUSHIM_REPORT_FILE names", path);
    csm_write_standard_error(line.text);
}

void csm_report_unfolded(int64_t code, const struct message *report)
{
    if (*csm_check_options.report_file)
        file_report(report);
    tell(report, true);
    csm_fail(code, "%s", report->text); /* last, since the handler may call cushim */
}

static bool fold(const char *call, const struct message *report)
{
    uint64_t hash = csm_hash_text(report->text);
    csm_acquire(&reports.lock);
    bool repeat = is_repeat(call, hash);
    reports.folded += repeat;
    csm_unlock(&reports.lock);
    return repeat;
}

void csm_report(int64_t code, const char *call, const struct message *report)
{
    struct message whole = *report;
    csm_say_place(&whole, 2, "called", csm_sign(call));
    if (fold(call, report))
        csm_fail(code, "%s", whole.text);
    else
        csm_report_unfolded(code, &whole);
}

void csm_report_setback(int64_t code, const char *call, const struct message *report,
                        const struct message *brief)
{
    csm_acquire(&reports.lock);
    bool is_first = !reports.told_of_setback;
    reports.told_of_setback = true;
    csm_unlock(&reports.lock);
    if (csm_check_options.is_quiet ? is_first : !fold(call, report))
        csm_note(csm_check_options.is_quiet ? brief : report);
    csm_fail(code, "%s", report->text);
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
