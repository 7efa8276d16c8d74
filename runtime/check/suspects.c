/* Describing the launches that may have caused a fault. Those of other contexts count too, ended
 * ones included: a fault can spread to a device's other contexts, and it outlasts a reset. */
#include "launches.h"

#include "../objects/allocations.h"

#include <inttypes.h>

enum { SHOWN_HERE = 8, SHOWN_ELSEWHERE = 4, NATURAL_ALIGNMENT = 16 };

static void say_pointer(struct message *message, uint64_t value)
{
    struct view live;
    struct dead dead;
    if (csm_find_holder(NULL, value, &live)) {
        csm_say(message, "at offset %" PRIu64 " in %s memory 0x%" PRIx64 " (%" PRIu64 " bytes), ",
                value - live.value, live.kind->name, live.value, live.size);
        csm_say_origin(message, live.creator, live.creator_thread);
        if (value % NATURAL_ALIGNMENT)
            csm_say(message, "; oddly aligned, to %" PRIu64 " byte%s only", value & -value,
                    value & 1 ? "" : "s");
    } else if (value && csm_dead_find(NULL, value, true, &dead)) {
        csm_say_dead(message, &dead, value);
    } else {
        csm_say(message,
                value ? "unknown: a number, or in no allocation that cushim saw" : "null, or zero");
    }
}

static void say_launch(struct message *message, const struct launch *launch)
{
    csm_say(message, "\n  %s", launch->call);
    if (*launch->name)
        csm_say(message, " of %s", launch->name);
    if (launch->grid[0])
        csm_say(message, ", grid (%u, %u, %u), block (%u, %u, %u)", launch->grid[0],
                launch->grid[1], launch->grid[2], launch->block[0], launch->block[1],
                launch->block[2]);
    if (launch->default_stream)
        csm_say(message, ", %s stream", launch->stream_thread ? "per-thread" : "default");
    else
        csm_say(message, ", stream 0x%" PRIx64, launch->stream);
    csm_say(message, ", thread %u", launch->thread);
    if (launch->has_context && !csm_context_with_id(launch->context_id))
        csm_say(message, ", in a context that has ended since");
    for (unsigned i = 0; i < launch->pointer_count; i++) {
        csm_say(message, "\n    argument %zu = 0x%" PRIx64 ": ", launch->pointers[i].index,
                launch->pointers[i].value);
        say_pointer(message, launch->pointers[i].value);
    }
}

struct group {
    const char *heading;
    uint64_t shown, left_out; /* the second is a serial */
    const uint64_t *context_id;
    bool in_context;
};

static bool belongs(const struct launch *launch, const struct group *group)
{
    const uint64_t *id = group->context_id;
    bool in_context =
        !id || !launch->has_context || launch->context_id == *id || launch->primary_id == *id;
    return launch->serial != group->left_out && in_context == group->in_context;
}

/* Returns how many launches it has. */
static uint64_t say_group(struct message *message, struct serials serials, struct group group)
{
    uint64_t count = 0;
    struct launch launch;
    for (uint64_t serial = serials.latest; serial >= serials.oldest; serial--) {
        if (!csm_launch_copy(serial, &launch) || !belongs(&launch, &group) ||
            count++ >= group.shown)
            continue;
        if (count == 1)
            csm_say(message, "\n%s, newest first:", group.heading);
        say_launch(message, &launch);
    }
    if (count > group.shown)
        csm_say(message, "\n  and %s%" PRIu64 " earlier", serials.overflowed ? "at least " : "",
                count - group.shown);
    return count;
}

bool csm_has_other_suspects(uint64_t serial)
{
    struct serials serials = csm_launch_serials();
    struct launch launch;
    for (uint64_t other = serials.oldest; other <= serials.latest; other++)
        if (other != serial && csm_launch_copy(other, &launch))
            return true;
    return false;
}

void csm_say_suspects(struct message *message, uint64_t waited_for, const uint64_t *context_id)
{
    struct launch launch;
    if (waited_for && csm_launch_copy(waited_for, &launch))
        say_launch(message, &launch);

    struct serials serials = csm_launch_serials();
    const char *heading = waited_for ? "Other launches were running too"
                                     : "Launches since the last successful synchronisation";
    uint64_t count = say_group(message, serials,
                               (struct group){heading, SHOWN_HERE, waited_for, context_id, true});
    count += say_group(message, serials,
                       (struct group){"Launches in other contexts", SHOWN_ELSEWHERE, waited_for,
                                      context_id, false});
    if (count || waited_for)
        return;
    if (serials.overflowed)
        csm_say(message,
                "\nNone of the latest %d launches through cushim is outstanding, so it was an "
                "earlier one, or other code launched it.",
                REMEMBERED_LAUNCHES);
    else
        csm_say(message, "\nNo launch through cushim is outstanding, so other code launched it.");
}
