/* What is still live at exit. */
#include "check.h"

#include "../base/thread.h"
#include "../objects/registry.h"

#include <inttypes.h>

enum { GROUPS = 40 };

struct summary {
    struct leak_group {
        const cushim_kind *kind;
        const char *creator;
        uint64_t count, bytes;
    } groups[GROUPS];
    size_t group_count;
    uint64_t total, ungrouped;
};

static void note(struct cushim_record *record, void *state)
{
    struct summary *summary = state;
    if (record->inert || record->ownership == RELEASED)
        return;
    struct leak_group *group = summary->groups, *end = group + summary->group_count;
    while (group < end && !(csm_same_text(group->kind->name, record->kind->name) &&
                            csm_same_text(group->creator, record->creator)))
        group++;
    summary->total += record->counts;
    if (group == summary->groups + GROUPS) {
        summary->ungrouped += record->counts;
        return;
    }
    if (group == end)
        summary->groups[summary->group_count++] =
            (struct leak_group){record->kind, record->creator, 0, 0};
    group->count += record->counts;
    group->bytes += record->kind->role == CUSHIM_ROLE_MEMORY ? record->size : 0;
}

static void say_largest(struct message *report, struct summary *summary)
{
    struct leak_group *largest = summary->groups;
    for (struct leak_group *group = largest; group < summary->groups + summary->group_count;
         group++)
        if (group->count > largest->count)
            largest = group;
    csm_say(report, "\n  %" PRIu64 " x %s from %s", largest->count, largest->kind->name,
            largest->creator);
    if (largest->bytes)
        csm_say(report, ", %" PRIu64 " bytes", largest->bytes);
    *largest = summary->groups[--summary->group_count];
}

void csm_report_leaks(void)
{
    struct summary summary = {0};
    csm_registry_visit(note, &summary);

    struct message report = {0};
    if (summary.total)
        csm_say(&report, "still live at exit: %" PRIu64 " object%s", summary.total,
                summary.total == 1 ? "" : "s");
    while (summary.group_count)
        say_largest(&report, &summary);
    if (summary.ungrouped)
        csm_say(&report, "\n  %" PRIu64 " of other kinds", summary.ungrouped);
    uint64_t folded = csm_reports_folded();
    if (folded)
        csm_say(&report, "%s%" PRIu64 " repeated report%s folded", report.length ? "\n" : "",
                folded, folded == 1 ? " was" : "s were");
    if (report.length)
        csm_report_unfolded(0, &report);
}
