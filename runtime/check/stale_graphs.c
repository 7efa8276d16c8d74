/* Before a graph is launched: has anything gone that its nodes use?
 *
 * The launch is refused where that is certain. A word inside a structure is only reported, since it
 * may be a number or padding; and large structures, whose unused parts are seldom cleared, are not
 * searched at all. */
#include "execs.h"

#include "../base/thread.h"
#include "../loading/driver.h"
#include "../objects/allocations.h"

#include <inttypes.h>

enum { LARGEST_SEARCHED_STRUCT = 256, SHOWN_FINDINGS = 4 };

struct findings {
    struct message lines;
    unsigned count;
    bool is_certain;
};

/* A graph's own memory comes back with each launch. */
static bool is_lost_memory(uint64_t address, struct dead *dead)
{
    return csm_is_dead(NULL, address, true, dead) && dead->creator &&
           !csm_same_text(dead->creator, CSM_GRAPH_LAUNCH);
}

/* False if it is one too many to show. */
static bool begin_finding(struct findings *findings, const struct step *step, bool is_certain)
{
    findings->is_certain |= is_certain;
    if (findings->count++ >= SHOWN_FINDINGS || !csm_has_room(&findings->lines))
        return false;
    static const char *const nouns[] = {"kernel", "copy", "fill", "wait or write"};
    csm_say(&findings->lines, "\n  %s", nouns[step->type]);
    if (step->signature) {
        csm_say(&findings->lines, " ");
        csm_say_symbol(&findings->lines, step->signature->name);
    }
    csm_say(&findings->lines, ": ");
    return true;
}

static void end_finding(struct findings *findings, const struct dead *dead, uint64_t value)
{
    csm_say(&findings->lines, " is ");
    csm_say_dead(&findings->lines, dead, value);
    if (findings->count == 1)
        csm_say_places_of_dead(&findings->lines, 4, dead);
}

static void examine_code(struct findings *findings, const struct step *step)
{
    struct cushim_record *record = csm_record_lock(step->code);
    bool is_loaded = record && record->listed;
    if (record)
        csm_record_unlock(record);
    if (is_loaded || !begin_finding(findings, step, true))
        return;
    struct dead dead;
    csm_say(&findings->lines, "its %s 0x%" PRIx64, step->code_kind->name, step->code_handle);
    if (csm_dead_find(step->code_kind, step->code_handle, false, &dead)) {
        csm_say(&findings->lines, " was unloaded by %s on thread %u", dead.destroyer,
                dead.destroyer_thread);
        csm_say_place(&findings->lines, 4, "unloaded", dead.destroyer);
    } else {
        csm_say(&findings->lines, " was unloaded");
    }
}

/* On some systems a kernel can use any memory of the host's, also what is no longer pinned. */
static bool is_pageable_and_usable(cushim_driver *driver, uint64_t address)
{
    uint64_t context = csm_current_context(driver);
    int device = 0, reads_pageable;
    return csm_is_readable(address) &&
           (!context || csm_device_of_context(driver, context, &device) == 0) &&
           csm_device_attribute(driver, device, DEVICE_READS_PAGEABLE, &reads_pageable) == 0 &&
           reads_pageable;
}

static void examine_arguments(cushim_driver *driver, struct findings *findings,
                              const struct step_copy *copy)
{
    struct dead dead;
    for (struct argument_word word = {0};
         csm_next_word(copy->step.signature, copy->bytes, &word);) {
        if ((word.size > LARGEST_SEARCHED_STRUCT && word.offset) ||
            !is_lost_memory(word.value, &dead) || is_pageable_and_usable(driver, word.value))
            continue;
        bool may_be_an_end = csm_find_holder(NULL, word.value - 1, &(struct view){0});
        if (!begin_finding(findings, &copy->step, word.size == sizeof word.value && !may_be_an_end))
            continue;
        csm_say_word(&findings->lines, &word);
        end_finding(findings, &dead, word.value);
    }
}

static void examine_sides(struct findings *findings, const struct step_copy *copy)
{
    struct dead dead;
    uint64_t ends[2];
    for (uint32_t at = 0; at < copy->step.size; at += sizeof ends) {
        memcpy(ends, copy->bytes + at, sizeof ends);
        bool starts_well = !is_lost_memory(ends[0], &dead);
        if ((starts_well && !is_lost_memory(ends[1], &dead)) ||
            !begin_finding(findings, &copy->step, true))
            continue;
        const char *side = copy->step.type == STEP_VALUE ? "address"
                           : at                          ? "source"
                                                         : "destination";
        csm_say(&findings->lines, "%s%s 0x%" PRIx64, side, starts_well ? "'s last byte" : "",
                ends[starts_well]);
        end_finding(findings, &dead, ends[starts_well]);
    }
}

/* Returns true to refuse the launch. */
CSM_COLD static bool examine_exec(const cushim_call *call, uint64_t handle, uint64_t burials)
{
    struct findings findings = {0};
    struct step_copy copy;
    for (size_t i = 0; csm_exec_step(call->exec, i, &copy); i++) {
        if (copy.step.is_disabled || copy.step.is_outdated)
            continue;
        if (copy.step.code)
            examine_code(&findings, &copy.step);
        if (copy.step.type != STEP_KERNEL)
            examine_sides(&findings, &copy);
        else if (copy.step.size)
            examine_arguments(call->library->driver, &findings, &copy);
    }
    if (!findings.is_certain)
        csm_exec_clear(call->exec, burials);
    if (!findings.count)
        return false;

    struct message report = {0};
    csm_say(&report, "%s %s on thread %u: graph exec 0x%" PRIx64 " %s what is gone%s", call->name,
            findings.is_certain ? "refused" : "goes ahead", csm_this_thread_id(), handle,
            findings.is_certain ? "uses" : "may use", findings.lines.text);
    if (findings.count > SHOWN_FINDINGS)
        csm_say(&report, "\n  and %u more", findings.count - SHOWN_FINDINGS);
    csm_report(findings.is_certain ? call->library->codes.invalid : 0, call->name, &report);
    return findings.is_certain;
}

bool cushim_check_refuses_exec(cushim_call *call, uint64_t exec)
{
    uint64_t burials = csm_burials();
    call->exec = csm_exec_with_handle(exec);
    return !csm_exec_is_cleared(call->exec, burials) && examine_exec(call, exec, burials);
}
