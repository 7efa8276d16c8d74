/* Many refs and unowned counts of a few values, against a model. The kind is the test's own, so no
 * driver limits how often one range is opened. */
#include "testing.h"

#include <cushim_shim.h>

enum { VALUES = 3, MOST_REFS = 600, STEPS = 40000, SIZE = 1 << 20 };

static struct {
    uint64_t unowned, destroyed;
    cushim_ref refs[MOST_REFS];
    size_t ref_count;
} model[VALUES];

static uint64_t address_of(size_t value)
{
    return (value + 1) * SIZE;
}

static int64_t destroy(uint64_t address, uint64_t size, uint64_t count)
{
    EXPECT_EQ(size, SIZE);
    model[address / SIZE - 1].destroyed += count;
    return 0;
}

static cushim_library library = {.interface = 1, .name = "shared", .codes = {.invalid = 1}};
static const cushim_kind shared_kind = {.name = "shared",
                                        .space = "shared",
                                        .family = "shared",
                                        .library = &library,
                                        .role = CUSHIM_ROLE_MEMORY,
                                        .fate = CUSHIM_CONTEXT_NONE,
                                        .counted = true,
                                        .always_recorded = true,
                                        .destroyer = "close",
                                        .destroy = destroy};

static void open_range(size_t value, cushim_ref *ref)
{
    cushim_create create = {.kind = &shared_kind, .call = "open", .ref = ref};
    EXPECT(cushim_create_begin(&create));
    create.value = address_of(value);
    create.size = SIZE;
    cushim_create_end(&create, 0);
}

static void close_range(size_t value, int64_t status)
{
    cushim_destroy close = {
        .kind = &shared_kind, .call = "close", .value = address_of(value), .count = 1};
    EXPECT(cushim_destroy_begin(&close));
    cushim_destroy_end(&close, status);
}

static bool is_alive(cushim_ref ref)
{
    cushim_scope scope;
    bool alive = cushim_enter(ref, CUSHIM_HOLD_ONLY, &scope) == CUSHIM_OK;
    cushim_leave(&scope);
    return alive;
}

static cushim_ref take_ref(size_t value, size_t index)
{
    cushim_ref ref = model[value].refs[index];
    model[value].refs[index] = model[value].refs[--model[value].ref_count];
    return ref;
}

/* It takes an unowned count if there is one, and else exactly one ref. */
static void close_plainly(size_t value)
{
    size_t ended = 0;
    close_range(value, 0);
    for (size_t i = model[value].ref_count; i--;)
        if (!is_alive(model[value].refs[i]))
            ended += take_ref(value, i) != 0;
    EXPECT_EQ(ended, model[value].unowned == 0);
    model[value].unowned -= !ended;
}

static void shrink(size_t value, uint64_t choice, uint64_t which)
{
    uint64_t destroyed = model[value].destroyed;
    if (!model[value].ref_count && !model[value].unowned)
        return;
    if (choice == 0 && model[value].ref_count) {
        OK(cushim_disown(take_ref(value, which % model[value].ref_count)));
        model[value].unowned++;
    } else if (choice <= 3 && model[value].ref_count) {
        OK(cushim_release(take_ref(value, which % model[value].ref_count)));
        destroyed++;
    } else if (choice == 4) {
        close_range(value, 1);
    } else {
        close_plainly(value);
    }
    EXPECT_EQ(model[value].destroyed, destroyed);
}

static void expect_found(size_t value)
{
    cushim_allocation found;
    EXPECT_EQ(cushim_find_allocation(address_of(value) + SIZE - 1, &found),
              model[value].ref_count || model[value].unowned ? CUSHIM_OK : CUSHIM_GONE);
    EXPECT_EQ(is_alive(found.ref), model[value].ref_count > 0);
}

TEST(counts_come_and_go_in_any_order, .repeat = 4)
{
    uint64_t state = (uint64_t)_i + 1;
    for (int step = 0; step < STEPS; step++) {
        size_t value = next_random(&state) % VALUES;
        uint64_t choice = next_random(&state) % 8;
        bool rising = step / (STEPS / 8) % 2 == 0;
        if (next_random(&state) % 10 >= (rising ? 7U : 2U) || model[value].ref_count == MOST_REFS) {
            shrink(value, choice, next_random(&state));
        } else if (choice == 0) {
            open_range(value, NULL);
            model[value].unowned++;
        } else {
            open_range(value, &model[value].refs[model[value].ref_count++]);
        }
        expect_found(value);
    }
    for (size_t value = 0; value < VALUES; value++)
        while (model[value].ref_count || model[value].unowned)
            close_plainly(value);
    cushim_counts counts;
    cushim_count(&counts);
    EXPECT_EQ(counts.objects, 0);
}

static atomic_bool done;

static void *shuffle_counts(void *unused)
{
    for (cushim_ref ref; !done;) {
        open_range(0, &ref);
        OK(cushim_disown(ref));
        close_range(0, 0);
    }
    return unused;
}

/* Each disowned count becomes the record that the range index knows, and then leaves it. */
TEST(a_range_is_found_while_its_other_counts_come_and_go)
{
    cushim_ref steady;
    open_range(0, &steady);
    pthread_t thread = start_thread(shuffle_counts, NULL);
    for (int i = 0; i < 20 * STEPS; i++)
        OK(cushim_find_allocation(address_of(0) + SIZE / 2, NULL));
    done = true;
    join_thread(thread);
    OK(cushim_release(steady));
}
