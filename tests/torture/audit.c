/* With the round's threads gone, everything is given back and accounted for. A drop that never
 * comes shows as a hang here, which the watchdog reports. */
#include "heap.h"
#include "torture.h"

#include <stdio.h>

/* NOLINTNEXTLINE: a sanitizer replaces malloc, and keeps its own figure. */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

size_t heap_in_use(void)
{
    if (__sanitizer_get_current_allocated_bytes)
        return __sanitizer_get_current_allocated_bytes();
    return malloc_in_use();
}

static void flush_all(void)
{
    verify_outcome(cushim_flush(-1));
    EXPECT(cushim_flush(-1) == CUSHIM_OK);
}

static uint64_t allocations_left(void)
{
    cushim_counts counts;
    cushim_count(&counts);
    return counts.allocations;
}

static void await_none(uint64_t (*left)(void), const char *doing)
{
    announce(doing);
    while (left()) {
        dispatch_all();
        verify_outcome(cushim_flush(-1));
    }
}

static void verify_simulator(uint64_t contexts)
{
    EXPECT(sim->wait_idle(-1));
    flush_all(); /* for the runtime's own events, now all passed */
    for (int kind = 0; kind < CUSHIM_SIM_KINDS; kind++) {
        cushim_sim_counts counts;
        EXPECT(sim->count(kind, &counts) == 0);
        bool leaks = counts.live != (kind == CUSHIM_SIM_CONTEXT ? contexts : 0) &&
                     kind != CUSHIM_SIM_USER_OBJECT;
        if (leaks || counts.invalid_frees)
            fprintf(stderr, "the simulator's kind %d: %llu live, %llu invalid frees\n", kind,
                    (unsigned long long)counts.live, (unsigned long long)counts.invalid_frees);
        EXPECT(!leaks && counts.invalid_frees == 0);
    }
}

static void verify_registry(uint64_t objects)
{
    cushim_counts counts;
    cushim_count(&counts);
    EXPECT(counts.objects == objects && counts.allocations == 0 && counts.bytes == 0);
    EXPECT(counts.closures == 0 && closures_undropped() == 0);
}

void audit_round(void)
{
    announce("releasing what is left");
    for (struct arena *arena = arenas; arena < arenas + ARENAS; arena++)
        clear_shelves(arena);
    collect_garbage();
    flush_all();
    end_abandoned_captures();
    if (sim)
        EXPECT(sim->wait_idle(-1));
    /* A close would hide a lost drop. */
    await_none(closures_undropped, "waiting for the drops of closures");
    await_none(data_undropped, "waiting for the drops of owned data");
    await_none(allocations_left, "waiting for memory to be freed");
    close_clients();
    while (closures_undropped())
        verify_outcome(cushim_flush(-1));
    flush_all();

    announce("ending the contexts");
    /* The end of the contexts would hide a leak. */
    verify_registry(ARENAS);
    if (sim && !this_round.fails_releases)
        verify_simulator(ARENAS);
    close_arenas();
    flush_all();
    verify_registry(0);
    if (sim)
        verify_simulator(0);
}
