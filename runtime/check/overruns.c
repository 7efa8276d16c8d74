/* Explaining a copy, fill or registration that the driver has refused. */
#include "check.h"

#include "../loading/driver.h"
#include "../objects/allocations.h"

#include <inttypes.h>

static uint64_t add(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

static uint64_t multiply(uint64_t a, uint64_t b)
{
    return a && b > UINT64_MAX / a ? UINT64_MAX : a * b;
}

static uint64_t at_least_one(uint64_t extent)
{
    return extent ? extent : 1;
}

static void say_range(struct message *report, const struct view *range)
{
    csm_say(report, "%s memory 0x%" PRIx64 " (%" PRIu64 " bytes, ", range->kind->name, range->value,
            range->size);
    csm_say_origin(report, range->creator, range->creator_thread);
    csm_say(report, ")");
}

struct overlap {
    uint64_t first, end;
    bool found;
    struct view lowest;
};

static void note_overlap(struct cushim_record *record, void *state)
{
    struct overlap *overlap = state;
    if (record->kind->role == CUSHIM_ROLE_MEMORY && record->value < overlap->end &&
        overlap->first < record->value + record->size &&
        (!overlap->found || record->value < overlap->lowest.value)) {
        csm_record_view(record, &overlap->lowest);
        overlap->found = true;
    }
}

/* This scans, but only after an error. */
static bool say_overlap(struct message *report, uint64_t first, uint64_t end)
{
    struct overlap overlap = {.first = first, .end = end};
    csm_registry_visit(note_overlap, &overlap);
    if (!overlap.found)
        return false;
    const struct view *range = &overlap.lowest;
    uint64_t range_end = range->value + range->size;
    csm_say(report, "overlaps ");
    say_range(report, range);
    csm_say(report, " by %" PRIu64 " bytes",
            (end < range_end ? end : range_end) - (first > range->value ? first : range->value));
    csm_say_place(report, 2, "created", range->creator);
    return true;
}

/* The driver is asked about both ends, so a range that lies wholly between them is not found. */
static bool find_foreign_range(const cushim_library *library, uint64_t first, uint64_t end,
                               uint64_t *base, uint64_t *size)
{
    cushim_driver *driver = csm_driver_of(library);
    return driver && (csm_range_around(driver, first, base, size) ||
                      csm_range_around(driver, end - 1, base, size));
}

static void say_foreign_range(struct message *report, uint64_t base, uint64_t size)
{
    csm_say(report, "the range 0x%" PRIx64 " (%" PRIu64 " bytes), which code that bypasses cushim ",
            base, size);
}

/* Only the host's: the driver's ranges of mappings and pools are not the bounds of an access. */
static bool say_foreign_overrun(struct message *report, const cushim_library *library,
                                uint64_t first, uint64_t end)
{
    uint64_t base, size;
    if (!csm_is_readable(first) || !find_foreign_range(library, first, first + 1, &base, &size) ||
        end - base <= size)
        return false;
    csm_say(report, "overruns by %" PRIu64 " bytes ", end - base - size);
    say_foreign_range(report, base, size);
    csm_say(report, "has registered or allocated");
    return true;
}

static void say_argument(struct message *report, const cushim_range *range)
{
    const char *item = strstr(range->name, "[item]");
    if (item)
        csm_say(report, "%.*s[%" PRIu64 "]%s", (int)(item - range->name), range->name, range->item,
                item + strlen("[item]"));
    else
        csm_say(report, "%s", range->name);
}

/* A mapping outlives every context, and unlike pool memory is not freed on a stream. */
static bool is_mapping(const cushim_kind *kind)
{
    return kind->fate != CUSHIM_CONTEXT_DIES && !kind->destroy_on_stream;
}

/* Mappings may lie end to end, and one access may then cross them. */
static void follow_mappings(struct view *holder, uint64_t end)
{
    struct view next;
    while (is_mapping(holder->kind) && holder->size && end - holder->value > holder->size &&
           csm_registry_look_up(holder->kind, holder->value + holder->size, &next) &&
           is_mapping(next.kind) && next.size)
        *holder = next;
}

void cushim_check_range(cushim_call *call, const cushim_range *range)
{
    uint64_t height = at_least_one(range->height), depth = at_least_one(range->depth);
    uint64_t pitch = range->pitch ? range->pitch : add(range->x, range->width);
    uint64_t slice = multiply(pitch, range->rows ? range->rows : add(range->y, height));
    uint64_t first = add(add(range->address, range->x),
                         add(multiply(range->y, pitch), multiply(range->z, slice)));
    uint64_t span = add(range->width, add(multiply(height - 1, pitch), multiply(depth - 1, slice)));
    uint64_t end = add(first, span);
    if (!range->width)
        return;

    int64_t code = call->library->codes.invalid;
    struct message report = {0};
    csm_say(&report, "%s: %s: ", call->name, csm_code_text(call->library, code).text);
    say_argument(&report, range);
    csm_say(&report, " spans %" PRIu64 " bytes from 0x%" PRIx64 ", and ", span, first);

    struct view holder;
    if (csm_find_holder(NULL, range->address, &holder)) {
        follow_mappings(&holder, end);
        if (!holder.size || end - holder.value <= holder.size)
            return;
        if (first >= holder.value)
            csm_say(&report, "from offset %" PRIu64 " ", first - holder.value);
        csm_say(&report, "overruns ");
        say_range(&report, &holder);
        csm_say(&report, " by %" PRIu64 " bytes", end - holder.value - holder.size);
        csm_say_place(&report, 2, "created", holder.creator);
    } else if (!say_overlap(&report, first, end) &&
               !say_foreign_overrun(&report, call->library, first, end)) {
        return;
    }
    csm_report(code, call->name, &report);
}

static void say_foreign_registration(struct message *report, const cushim_create *create)
{
    uint64_t base, size;
    csm_say(report, "overlaps ");
    if (find_foreign_range(create->kind->library, create->value, add(create->value, create->size),
                           &base, &size))
        say_foreign_range(report, base, size);
    else
        csm_say(report, "a range that code which bypasses cushim ");
    csm_say(report, "has registered; `cushim run` sees that code's calls too");
}

void csm_check_failed_create(const cushim_create *create, int64_t status)
{
    const cushim_library *library = create->kind->library;
    if (status == library->codes.out_of_memory) {
        csm_check_shortage(create, status);
        return;
    }
    if (create->kind->role != CUSHIM_ROLE_MEMORY || !create->value || !create->size)
        return;
    struct message report = {0};
    csm_say(&report, "%s: %s: the range of %" PRIu64 " bytes from 0x%" PRIx64 " ", create->call,
            csm_code_text(library, status).text, create->size, create->value);
    if (!say_overlap(&report, create->value, add(create->value, create->size))) {
        if (!library->driver || status != library->driver->values.already_registered)
            return;
        say_foreign_registration(&report, create);
    }
    csm_report(status, create->call, &report);
}
