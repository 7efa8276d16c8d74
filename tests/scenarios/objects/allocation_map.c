/* cushim_find_allocation and cushim_count. */
#include "cushim_shim.h"
#include "families.h"

static void expect_found(uint64_t address, uint64_t base, uint64_t size, cushim_ref ref)
{
    cushim_allocation found;
    EXPECT_EQ(cushim_find_allocation(address, &found), CUSHIM_OK);
    EXPECT_EQ(found.base, base);
    EXPECT_EQ(found.size, size);
    EXPECT_EQ(found.ref, ref);
}

TEST(every_kind_of_memory_is_found_by_its_last_byte)
{
    static const char *const expected[] = {"device",     "pitched", "managed", "pinned",  "pinned",
                                           "registered", "pool",    "pool",    "mapping", "device"};
    use_primary_context();
    uint64_t allocations = 0, bytes = 0, objects = 0;
    for (size_t i = 0; i < FAMILY_COUNT; i++) {
        struct family family = make_family(i);
        objects += family.size;
        for (const struct member *member = family.members; member < family.members + family.size;
             member++) {
            cushim_allocation found;
            if (cushim_find_allocation(member->handle, &found) == CUSHIM_GONE)
                continue;
            EXPECT(allocations < LENGTH(expected));
            EXPECT_STR(found.kind, expected[allocations++]);
            expect_found(member->handle + found.size - 1, member->handle, found.size, member->ref);
            bytes += found.size;
        }
    }
    EXPECT_EQ(allocations, LENGTH(expected));
    EXPECT_EQ(count().allocations, allocations);
    EXPECT_EQ(count().bytes, bytes);
    EXPECT_EQ(count().objects, objects);
}

TEST(sizes_are_exact)
{
    static char buffer[64];
    use_primary_context();
    CUdeviceptr memory;
    size_t pitch;
    OK(cushim_cuMemAllocPitch(&memory, &pitch, 100, 7, 4));
    expect_found(memory + 7 * pitch - 1, memory, 7 * pitch, 0);
    OK(cushim_cuMemFree(memory));

    OK(cushim_cuMemHostRegister(buffer + 3, 5, 0));
    expect_found((uintptr_t)buffer + 7, (uintptr_t)buffer + 3, 5, 0);
    EXPECT_EQ(cushim_find_allocation((uintptr_t)buffer + 2, NULL), CUSHIM_GONE);
    EXPECT_EQ(cushim_find_allocation((uintptr_t)buffer + 8, NULL), CUSHIM_GONE);
    OK(cushim_cuMemHostUnregister(buffer + 3));
    expect_nothing_left();
}

/* No driver hands out exabytes, so the rest plays a shim of a library that does. */
static cushim_library library = {.interface = CUSHIM_INTERFACE, .name = "vast"};

static int64_t free_nothing(uint64_t value, uint64_t size, uint64_t counts)
{
    return !value || !size || counts != 1;
}

static const cushim_kind vast = {.name = "vast",
                                 .space = "memory",
                                 .family = "vast",
                                 .library = &library,
                                 .role = CUSHIM_ROLE_MEMORY,
                                 .always_recorded = true,
                                 .destroyer = "free_nothing",
                                 .destroy = free_nothing};

enum { RANGE_LIMIT = 400 };

static struct range {
    uint64_t base, size;
    cushim_ref ref;
} ranges[RANGE_LIMIT];

static const struct range *scan(uint64_t first, uint64_t last)
{
    for (const struct range *range = ranges; range < ranges + RANGE_LIMIT; range++)
        if (range->ref && first <= range->base + (range->size - 1) && last >= range->base)
            return range;
    return NULL;
}

static void expect_as_scanned(uint64_t address)
{
    const struct range *range = scan(address, address);
    if (range)
        expect_found(address, range->base, range->size, range->ref);
    else
        EXPECT_EQ(cushim_find_allocation(address, NULL), CUSHIM_GONE);
}

/* Around a power of two, where the map changes its level, and next to a neighbour or an edge. */
static void try_to_add(struct range *range, uint64_t *seed)
{
    uint64_t power = UINT64_C(1) << next_random(seed) % 62;
    uint64_t size = next_random(seed) % 2 ? power + next_random(seed) % 3 - 1
                                          : power + next_random(seed) % power;
    const struct range *other = &ranges[next_random(seed) % RANGE_LIMIT];
    const uint64_t bases[] = {other->base + other->size,
                              other->base - size,
                              next_random(seed),
                              next_random(seed) / power * power,
                              next_random(seed) / power * power - 1,
                              0 - size,
                              1};
    uint64_t base = bases[next_random(seed) % LENGTH(bases)];
    if (!size || !base || base + (size - 1) < base || scan(base, base + (size - 1)))
        return;
    *range = (struct range){base, size, 0};
    cushim_create create = {
        .kind = &vast, .call = "try_to_add", .ref = &range->ref, .value = base, .size = size};
    EXPECT(cushim_create_begin(&create));
    cushim_create_end(&create, 0);
}

TEST(interior_addresses_at_all_sizes_agree_with_a_scan)
{
    uint64_t seed = 1, added = 0;
    for (int step = 0; step < 10000; step++) {
        struct range *range = &ranges[next_random(&seed) % RANGE_LIMIT];
        if (range->ref) {
            EXPECT_EQ(cushim_release(range->ref), CUSHIM_OK);
            range->ref = 0;
        } else {
            try_to_add(range, &seed);
            added += range->ref != 0;
        }
        const uint64_t offsets[] = {UINT64_MAX, 0, next_random(&seed) % (range->size | 1),
                                    range->size - 1, range->size};
        for (size_t i = 0; i < LENGTH(offsets); i++)
            expect_as_scanned(range->base + offsets[i]);
    }
    EXPECT(added > 1000);

    uint64_t bytes = 0;
    for (const struct range *range = ranges; range < ranges + RANGE_LIMIT; range++)
        bytes += range->ref ? range->size : 0;
    EXPECT_EQ(count().bytes, bytes);
}
