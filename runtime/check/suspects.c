/* Describing the launches that may have caused a fault. Those of other contexts count too, ended
 * ones included: a fault can spread to a device's other contexts, and it outlasts a reset. */
#include "launches.h"

#include "execs.h"

#include <inttypes.h>

enum { SHOWN_HERE = 8, SHOWN_ELSEWHERE = 4, SHOWN_KERNELS = 12 };

void csm_say_kernel(struct message *message, const struct signature *signature,
                    const uint32_t *grid, const uint32_t *block)
{
    if (signature) {
        csm_say(message, " of ");
        csm_say_symbol(message, signature->name);
    }
    if (csm_has_shape(grid, block))
        csm_say(message, ", grid (%u, %u, %u), block (%u, %u, %u)", grid[0], grid[1], grid[2],
                block[0], block[1], block[2]);
}

/* A graph has many nodes of few kernels, so each kernel is named once. Returns how many. */
static size_t list_kernels(cushim_ref exec, bool with_disabled, const struct signature **kernels,
                           size_t *nodes, size_t most, size_t *others)
{
    size_t count = 0;
    struct step_copy copy;
    for (size_t i = 0; csm_exec_step(exec, i, &copy); i++) {
        bool may_have_run = with_disabled || !copy.step.is_disabled || copy.step.is_outdated;
        if (copy.step.type != STEP_KERNEL || !may_have_run)
            continue;
        size_t at = 0;
        while (at < count && kernels[at] != copy.step.signature)
            at++;
        if (at == most || !copy.step.signature) {
            ++*others;
            continue;
        }
        if (at == count)
            kernels[count++] = copy.step.signature;
        nodes[at]++;
    }
    return count;
}

static void say_graph(struct message *message, const struct launch *launch, bool in_full)
{
    const struct signature *kernels[SHOWN_KERNELS];
    size_t nodes[SHOWN_KERNELS] = {0}, others = 0;
    bool has_changed = csm_exec_has_changed_since(launch->exec, launch->serial);
    if (has_changed)
        csm_say(message, "\n    its exec has been changed since, and now has:");
    size_t count = list_kernels(launch->exec, has_changed, kernels, nodes, SHOWN_KERNELS, &others);
    struct step_copy copy;
    for (size_t at = 0; at < count; at++) {
        if (!csm_has_room(message)) {
            others += nodes[at];
            continue;
        }
        csm_say(message, "\n    %zu node%s of ", nodes[at], nodes[at] == 1 ? "" : "s");
        csm_say_symbol(message, kernels[at]->name);
        /* The arguments of the first of them that has something to show. */
        size_t before = message->length;
        for (size_t i = 0; message->length == before && csm_exec_step(launch->exec, i, &copy); i++)
            if (copy.step.signature == kernels[at] && copy.step.size && !copy.step.is_disabled &&
                !copy.step.is_outdated)
                csm_say_arguments(message, 6, kernels[at], copy.bytes, launch->serial,
                                  in_full && count == 1 && nodes[at] == 1);
    }
    if (others)
        csm_say(message, "\n    %zu node%s of other kernels", others, others == 1 ? "" : "s");
}

/* The prime suspect gets its whole stack, and all its pointers. */
static void say_launch(struct message *message, uint64_t serial, bool is_prime, cushim_ref *listed)
{
    struct launch copy;
    const struct launch *launch = &copy;
    unsigned char arguments[ARGUMENT_BYTES];
    if (!csm_launch_up_to(serial, &copy, arguments) || copy.serial != serial)
        return;
    csm_say(message, "\n  %s", launch->call);
    csm_say_kernel(message, launch->signature, launch->grid, launch->block);
    if (launch->default_stream)
        csm_say(message, ", %s stream", launch->stream_thread ? "per-thread" : "default");
    else
        csm_say(message, ", stream 0x%" PRIx64, launch->stream);
    csm_say(message, ", thread %u", launch->thread);
    if (launch->has_context && !csm_context_with_id(launch->context_id))
        csm_say(message, ", in a context that has ended since");
    if (is_prime)
        csm_say_place(message, 4, "launched", launch->call);
    else
        csm_say_place_briefly(message, 4, "launched", launch->call);
    bool in_full = is_prime || csm_check_level == CHECK_SYNC;
    if (launch->signature)
        csm_say_arguments(message, 4, launch->signature, arguments, serial, in_full);
    if (launch->exec && launch->exec == *listed)
        csm_say(message, "\n    the same graph");
    else if (launch->exec)
        say_graph(message, launch, in_full);
    *listed = launch->exec;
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

/* One of long ago was probably waited for in a way that does not count, as through an event. */
static bool is_prime_suspect(uint64_t serial)
{
    struct launch other;
    return csm_launch_up_to(UINT64_MAX, &other, NULL) && other.serial == serial &&
           (!csm_launch_up_to(serial - 1, &other, NULL) ||
            serial - other.serial > REMEMBERED_LAUNCHES);
}

/* Returns how many launches it has. */
static uint64_t say_group(struct message *message, struct group group)
{
    uint64_t count = 0, shown = 0;
    cushim_ref listed = 0;
    for (struct launch launch = {.serial = UINT64_MAX};
         csm_launch_up_to(launch.serial - 1, &launch, NULL);) {
        if (!belongs(&launch, &group))
            continue;
        if (++count == 1)
            csm_say(message, "\n%s, newest first:", group.heading);
        if (shown == group.shown || !csm_has_room(message))
            continue;
        shown++;
        say_launch(message, launch.serial, is_prime_suspect(launch.serial), &listed);
    }
    if (count > shown)
        csm_say(message, "\n  and %s%" PRIu64 " earlier",
                csm_launches_overflowed() ? "at least " : "", count - shown);
    return count;
}

bool csm_has_other_suspects(uint64_t serial)
{
    struct launch launch;
    return csm_launch_up_to(UINT64_MAX, &launch, NULL) &&
           (launch.serial != serial || csm_launch_up_to(serial - 1, &launch, NULL));
}

void csm_say_suspects(struct message *message, uint64_t waited_for, const uint64_t *context_id)
{
    if (waited_for)
        say_launch(message, waited_for, true, &(cushim_ref){0});

    const char *heading = waited_for ? "Other launches were running too"
                                     : "Launches since the last successful synchronisation";
    uint64_t count =
        say_group(message, (struct group){heading, SHOWN_HERE, waited_for, context_id, true});
    count += say_group(message, (struct group){"Launches in other contexts", SHOWN_ELSEWHERE,
                                               waited_for, context_id, false});
    if (count || waited_for)
        return;
    if (csm_launches_overflowed())
        csm_say(message,
                "\nNone of the latest %d launches through cushim is outstanding, so it was an "
                "earlier one, or other code launched it.",
                REMEMBERED_LAUNCHES);
    else
        csm_say(message, "\nNo launch through cushim is outstanding, so other code launched it.");
}
