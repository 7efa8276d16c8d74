#include "core/lifetime.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static size_t overlaps;
static bool only_counts;
static uint64_t reports;
static char latest_report[512];

struct lifetime *lifetime_create(const char *what, uint64_t handle, size_t size)
{
    struct lifetime *lifetime = allocate(sizeof *lifetime);
    *lifetime = (struct lifetime){.references = 1, .what = what, .handle = handle, .size = size};
    return lifetime;
}

struct lifetime *lifetime_get(struct lifetime *lifetime)
{
    if (lifetime)
        lifetime->references++;
    return lifetime;
}

/* The caller gets the reference. */
static struct lifetime *take_earlier(struct lifetime *lifetime)
{
    struct lifetime *earlier = lifetime->earlier;
    overlaps -= earlier != NULL;
    lifetime->earlier = NULL;
    return earlier;
}

void lifetime_put(struct lifetime *lifetime)
{
    while (lifetime && --lifetime->references == 0) {
        struct lifetime *earlier = take_earlier(lifetime);
        free(lifetime);
        lifetime = earlier;
    }
}

void lifetime_end(struct lifetime *lifetime, const char *cause)
{
    if (!lifetime || lifetime->ended_by)
        return;
    const struct symbol *calling = this_thread->calling;
    if (!cause) /* a stream's thread makes no calls, and ends only what a launch kept */
        cause = calling ? calling->family : "the end of its graph";
    lifetime->ended_by = cause;
    lifetime_put(take_earlier(lifetime));
}

void lifetime_retire(struct lifetime **owned)
{
    if (!*owned)
        return;
    lifetime_end(*owned, NULL);
    lifetime_put(*owned);
    *owned = NULL;
}

void lifetime_follow(struct lifetime *lifetime, struct lifetime *earlier)
{
    lifetime->earlier = lifetime_get(earlier);
    overlaps += earlier != NULL;
}

bool any_lifetimes_overlap(void)
{
    return overlaps > 0;
}

void lifetime_use(struct lifetime *lifetime)
{
    for (struct lifetime *earlier = take_earlier(lifetime); earlier;) {
        struct lifetime *next = take_earlier(earlier);
        lifetime_end(earlier, "cuMemFreeAsync, and other work has used it since");
        lifetime_put(earlier);
        earlier = next;
    }
}

void report_use_after_free(const char *work, const struct lifetime *ended)
{
    char size[48] = "";
    if (ended->size > 0)
        snprintf(size, sizeof size, " (%zu bytes)", ended->size);
    snprintf(latest_report, sizeof latest_report,
             "%s uses %s %#" PRIx64 "%s, which was freed by %s", work, ended->what, ended->handle,
             size, ended->ended_by);
    reports++;
    fprintf(stderr, "cushim simulator: use after free: %s\n", latest_report);
    if (!only_counts)
        abort();
}

void cushim_sim_set_abort_on_use_after_free(int aborts)
{
    lock();
    only_counts = !aborts;
    unlock();
}

uint64_t cushim_sim_uses_after_free(char *latest, uint64_t room)
{
    lock();
    uint64_t count = reports;
    if (latest)
        snprintf(latest, room, "%s", latest_report);
    unlock();
    return count;
}
