#include "torture.h"

struct arena arenas[ARENAS];

void release_somehow(cushim_ref ref)
{
    verify_outcome(random_below(2) ? cushim_release(ref) : cushim_release_later(ref));
    EXPECT(cushim_release(ref) == CUSHIM_GONE);
}

void shelve(struct arena *arena, enum shelf shelf, cushim_ref ref)
{
    EXPECT(ref != 0);
    release_somehow(atomic_exchange(&arena->shelves[shelf][random_below(SHELF_SLOTS)], ref));
}

cushim_ref pick(struct arena *arena, enum shelf shelf)
{
    return arena->shelves[shelf][random_below(SHELF_SLOTS)];
}

cushim_ref pick_any(void)
{
    return pick(&arenas[random_below(ARENAS)], (enum shelf)random_below(SHELVES));
}

static void clear_shelf(struct arena *arena, enum shelf shelf)
{
    for (int slot = 0; slot < SHELF_SLOTS; slot++)
        release_somehow(arena->shelves[shelf][slot]);
}

void clear_shelves(struct arena *arena)
{
    unsigned first = random_below(SHELVES);
    for (unsigned i = 0; i < SHELVES; i++)
        clear_shelf(arena, (enum shelf)((first + i) % SHELVES));
}
