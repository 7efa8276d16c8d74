#include "shortcuts.h"

enum { FINE_BITS = 21, COARSE_BITS = 27, MAP_WORDS = 1024, MAP_ZONES = 64 * MAP_WORDS };

/* A bit for each zone of addresses that owned memory has touched, which is never cleared. Distant
 * zones share one. Large allocations go by coarse zones, so that each sets only a few. */
static _Atomic uint64_t fine_zones[MAP_WORDS], coarse_zones[MAP_WORDS];

/* Odd while somebody relies on it, so that most creates only read it. */
static _Atomic uint64_t edition;

static bool has_zone(const _Atomic uint64_t *map, uint64_t zone)
{
    return map[zone / 64 % MAP_WORDS] >> zone % 64 & 1;
}

static void add_zones(_Atomic uint64_t *map, unsigned bits, uint64_t address, uint64_t size)
{
    uint64_t first = address >> bits, last = (address + size - (size > 0)) >> bits;
    for (uint64_t zone = first; zone <= last && zone - first < MAP_ZONES; zone++)
        if (!has_zone(map, zone))
            map[zone / 64 % MAP_WORDS] |= UINT64_C(1) << zone % 64;
}

void csm_shortcuts_add(const struct cushim_record *record)
{
    if (record->kind->role == CUSHIM_ROLE_MEMORY && record->size >> COARSE_BITS)
        add_zones(coarse_zones, COARSE_BITS, record->value, record->size);
    else if (record->kind->role == CUSHIM_ROLE_MEMORY)
        add_zones(fine_zones, FINE_BITS, record->value, record->size);
    csm_next_edition();
}

bool csm_may_be_owned_memory(uint64_t address)
{
    return has_zone(fine_zones, address >> FINE_BITS) ||
           has_zone(coarse_zones, address >> COARSE_BITS);
}

uint64_t csm_edition(void)
{
    uint64_t present = edition;
    return present & 1 ? present : atomic_fetch_or(&edition, 1) | 1;
}

void csm_next_edition(void)
{
    uint64_t present = edition;
    if (present & 1)
        atomic_compare_exchange_strong(&edition, &present, present + 1);
}
