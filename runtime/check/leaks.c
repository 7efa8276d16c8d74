/* What is live: at exit, on request, and when memory runs out. */
#include "check.h"

#include "../base/map.h"
#include "../loading/driver.h"
#include "../loading/forwarder.h"
#include "../objects/registry.h"

#include <inttypes.h>
#include <stdlib.h>

enum { SHOWN_GROUPS = 40, SHOWN_HOLDERS = 8 };

/* Objects of one kind from one call, and with stacks from one place. */
struct leak_group {
    const cushim_kind *kind;
    const char *creator;
    uint64_t count, bytes;
};

struct summary {
    struct map numbers; /* of the groups, plus 1 */
    struct leak_group *groups;
    size_t group_count, room;
    uint64_t total, bytes;
};

/* NULL if out of memory. */
static struct leak_group *group_of(struct summary *summary, const struct cushim_record *record)
{
    const char *creator = record->creator;
    uint64_t key = csm_is_signed(creator) ? (uintptr_t)creator : csm_hash_text(creator);
    struct map_entry *entry =
        csm_map_add(&summary->numbers, csm_hash(key + csm_hash_text(record->kind->name)) | 1);
    if (!entry || entry->value)
        return entry ? &summary->groups[entry->value - 1] : NULL;
    if (summary->group_count == summary->room) {
        size_t room = 2 * summary->room + SHOWN_GROUPS;
        struct leak_group *groups = realloc(summary->groups, room * sizeof *groups);
        if (!groups)
            return NULL;
        summary->groups = groups;
        summary->room = room;
    }
    entry->value = ++summary->group_count;
    summary->groups[entry->value - 1] = (struct leak_group){record->kind, creator, 0, 0};
    return &summary->groups[entry->value - 1];
}

static void note_live(struct cushim_record *record, void *state)
{
    struct summary *summary = state;
    if (record->inert || record->ownership == RELEASED)
        return;
    uint64_t bytes = record->kind->role == CUSHIM_ROLE_MEMORY ? record->size : 0;
    summary->total += record->counts;
    summary->bytes += bytes;
    struct leak_group *group = group_of(summary, record);
    if (group) {
        group->count += record->counts;
        group->bytes += bytes;
    }
}

static int compare_groups(const void *first, const void *second)
{
    const struct leak_group *a = first, *b = second;
    if (a->bytes != b->bytes)
        return a->bytes < b->bytes ? 1 : -1;
    if (a->count != b->count)
        return a->count < b->count ? 1 : -1;
    return strcmp(a->creator, b->creator);
}

/* The caller frees its groups. */
static struct summary summarise_live(void)
{
    struct summary summary = {0};
    csm_registry_visit(note_live, &summary);
    csm_map_free(&summary.numbers);
    if (summary.group_count)
        qsort(summary.groups, summary.group_count, sizeof *summary.groups, compare_groups);
    return summary;
}

static void say_leak_group(struct message *report, const struct leak_group *group)
{
    csm_say(report, "%" PRIu64 " x %s from %s", group->count, group->kind->name, group->creator);
    if (group->bytes)
        csm_say(report, ", %" PRIu64 " bytes", group->bytes);
}

/* With stacks it takes several notes. The last is left in `report`. */
static void say_live(struct message *report, const char *heading)
{
    struct summary summary = summarise_live();
    uint64_t rest = summary.total;
    if (summary.total)
        csm_say(report, "%s: %" PRIu64 " object%s", heading, summary.total,
                summary.total == 1 ? "" : "s");
    for (size_t i = 0; i < summary.group_count && i < SHOWN_GROUPS; i++) {
        struct message lines = {0};
        say_leak_group(&lines, &summary.groups[i]);
        csm_say_place(&lines, 4, "created", summary.groups[i].creator);
        if (report->length + lines.length > ROOM_FOR_LISTS) {
            csm_note(report);
            report->length = 0;
            csm_say(report, "%s, continued:", heading);
        }
        csm_say(report, "\n  %s", lines.text);
        rest -= summary.groups[i].count;
    }
    if (rest)
        csm_say(report, "\n  %" PRIu64 " of other kinds%s", rest,
                csm_keeps_stacks ? " or places" : "");
    free(summary.groups);
}

void cushim_report_live(void)
{
    csm_set_up();
    const struct csm_forwarder *forwarder = csm_find_forwarder();
    if (forwarder)
        forwarder->report_live();
    struct message report = {0};
    if (csm_checking())
        say_live(&report, "still live");
    if (report.length)
        csm_note(&report);
}

void csm_report_leaks(void)
{
    struct message report = {0};
    if (!csm_check_options.is_quiet)
        say_live(&report, "still live at exit");
    uint64_t folded = csm_reports_folded();
    if (folded)
        csm_say(&report, "%s%" PRIu64 " repeated report%s folded", report.length ? "\n" : "",
                folded, folded == 1 ? " was" : "s were");
    if (report.length)
        csm_note(&report);
}

static void say_device_memory(struct message *report, cushim_driver *driver)
{
    int mode = driver->values.relaxed_capture;
    bool relaxed = csm_exchange_capture_mode(driver, &mode);
    uint64_t unused, total;
    if (csm_current_context(driver) && csm_memory_info(driver, &unused, &total) == 0)
        csm_say(report,
                "\n  The device has %" PRIu64 " of %" PRIu64
                " bytes free. Contexts, pools' reserves and other processes use it too.",
                unused, total);
    if (relaxed)
        csm_exchange_capture_mode(driver, &mode);
}

void csm_check_shortage(const cushim_create *create, int64_t status)
{
    struct summary summary = summarise_live();
    if (!summary.bytes && create->kind->role != CUSHIM_ROLE_MEMORY && !create->stage) {
        free(summary.groups); /* there is nothing to add to the status */
        return;
    }
    struct message report = {0};
    /* A create that was tried again has its first line already. */
    if (create->stage)
        csm_say(&report, "%.*s", (int)strcspn(cushim_last_error(), "\n"), cushim_last_error());
    else
        csm_say(&report, "%s: out of memory, with %" PRIu64 " bytes live", create->call,
                summary.bytes);

    struct message brief = {0};
    csm_say(&brief, "%s: out of memory", create->call);
    for (size_t i = 0; i < summary.group_count && i < SHOWN_HOLDERS && summary.groups[i].bytes;
         i++) {
        csm_say(&report, "\n  ");
        say_leak_group(&report, &summary.groups[i]);
        csm_say_place_briefly(&report, 4, "created", summary.groups[i].creator);
        if (i == 0) {
            csm_say(&brief, "; most is held by ");
            say_leak_group(&brief, summary.groups);
        }
    }
    free(summary.groups);
    cushim_driver *driver = csm_driver_of(create->kind->library);
    if (driver)
        say_device_memory(&report, driver);
    csm_report_setback(status, create->call, &report, csm_keeps_stacks ? &report : &brief);
}
