#include "things.h"

#include <time.h>

static const char *const kind_names[KINDS] = {"memory", "pool memory", "module",
                                              "data",   "graph",       "exec"};
static const int sim_kinds[KINDS] = {CUSHIM_SIM_DEVICE_MEMORY, CUSHIM_SIM_POOL_MEMORY,
                                     CUSHIM_SIM_MODULE,        CUSHIM_SIM_ANY_KIND,
                                     CUSHIM_SIM_GRAPH,         CUSHIM_SIM_GRAPH_EXEC};

static struct thing things[MOST_THINGS];
static int thing_count;
static uint64_t random_state;

void seed_things(uint64_t seed)
{
    random_state = seed;
}

unsigned below(unsigned limit)
{
    return (unsigned)(next_random(&random_state) % limit);
}

bool has_room(void)
{
    return thing_count < MOST_THINGS;
}

int index_of(const struct thing *thing)
{
    return (int)(thing - things);
}

struct set set_of(const struct thing *one, const struct thing *other)
{
    struct set set = {0};
    if (one)
        set.has[index_of(one)] = true;
    if (other)
        set.has[index_of(other)] = true;
    return set;
}

void set_merge(struct set *set, const struct set *more)
{
    for (int i = 0; i < thing_count; i++)
        set->has[i] |= more->has[i];
}

static void witness(void *thing)
{
    EXPECT_EQ(((struct thing *)thing)->drops++, 0);
}

static uint64_t identity_of(const struct thing *thing)
{
    return thing->kind == DATA ? 0 : identity(sim_kinds[thing->kind], thing->handle);
}

struct thing *add_thing(enum kind kind, const struct place *place, uint64_t handle, cushim_ref ref)
{
    EXPECT(has_room());
    struct thing *thing = &things[thing_count++];
    thing->kind = kind;
    thing->place = place;
    thing->handle = handle;
    thing->identity = identity_of(thing);
    thing->is_owned = true;
    thing->is_ready = kind > POOL_MEMORY;
    thing->ref = ref;
    if (kind == GRAPH)
        return thing;

    cushim_ref own = cushim_own(NULL, witness, thing);
    EXPECT_NE(own, 0);
    thing->ref = ref ? ref : own;
    if (ref) {
        OK(cushim_depend(ref, own));
        OK(cushim_release(own));
    }
    return thing;
}

struct thing *pick_thing(unsigned kinds, const struct place *place)
{
    struct thing *picked = NULL;
    unsigned seen = 0;
    for (struct thing *each = things; each < things + thing_count; each++)
        if (kinds >> each->kind & 1 && each->is_owned && !each->has_died &&
            (!place || (each->place == place && each->is_ready)) && !below(++seen))
            picked = each;
    return picked;
}

enum bound { MUST, MAY };

static void reach(struct set *reached, const struct thing *thing, enum bound bound)
{
    if (thing->has_died || reached->has[index_of(thing)])
        return;
    reached->has[index_of(thing)] = true;
    const struct contents *contents = &thing->contents;
    for (int i = 0; i < thing_count; i++)
        if (thing->dependencies.has[i] || contents->operands.has[i] || contents->kept.has[i] ||
            (bound == MAY && contents->ever.has[i]))
            reach(reached, &things[i], bound);
}

static bool keeps(const struct thing *user, const struct thing *used, enum bound bound)
{
    struct set reached = {0};
    reach(&reached, user, bound);
    return reached.has[index_of(used)];
}

bool must_keep(const struct thing *user, const struct thing *used)
{
    return keeps(user, used, MUST);
}

bool may_keep(const struct thing *user, const struct thing *used)
{
    return keeps(user, used, MAY);
}

/* The free of pool memory may be queued behind the work, which only the work can then judge. */
void note_use(const struct set *used, const struct stream *stream)
{
    for (int i = 0; i < thing_count; i++) {
        things[i].is_in_use |= used->has[i];
        things[i].is_held_up |= used->has[i] && stream->is_gated && things[i].kind != POOL_MEMORY;
    }
}

void note_work_done(void)
{
    for (struct thing *each = things; each < things + thing_count; each++) {
        each->is_in_use = each->is_held_up = false;
        each->is_ready = true;
    }
}

void note_context_end(const struct place *place)
{
    for (struct thing *each = things; each < things + thing_count; each++) {
        if (each->place != place)
            continue;
        each->place = NULL;
        if (each->kind == EXEC && !each->drops)
            note_exec_died_with_context();
        each->has_died = each->kind == MEMORY || each->kind == MODULE || each->kind == EXEC;
    }
}

static struct set alive(enum bound bound, bool with_work)
{
    struct set reached = {0};
    for (const struct thing *each = things; each < things + thing_count; each++)
        if (each->is_owned || (with_work && each->is_held_up))
            reach(&reached, each, bound);
    return reached;
}

/* The gates may open at any moment, so they are asked last. */
void expect_none_freed_early(void)
{
    const struct set needed = alive(MUST, false), needed_by_work = alive(MUST, true);
    for (int i = 0; i < thing_count; i++) {
        const struct thing *thing = &things[i];
        if (needed_by_work.has[i] &&
            (thing->drops || (sim && identity_of(thing) != thing->identity)) &&
            (needed.has[i] || gates_are_closed()))
            FAIL("%s %d was freed, though %s still needs it", kind_names[thing->kind], i,
                 needed.has[i] ? "an owner" : "queued work");
    }
}

static bool lingers(const struct thing *thing)
{
    return (thing->kind != GRAPH && !thing->drops) ||
           (thing->identity && identity_of(thing) == thing->identity);
}

/* The driver lets go of a graph's user objects on a thread of its own, which no flush can hurry. */
void expect_the_rest_freed(void)
{
    const struct set allowed = alive(MAY, false);
    const time_t deadline = time(NULL) + PATIENCE_MS / 1000;
    for (int i = 0; i < thing_count; i++) {
        const struct thing *thing = &things[i];
        while (!allowed.has[i] && lingers(thing)) {
            EXPECT_MSG(time(NULL) < deadline, "%s %d is never freed", kind_names[thing->kind], i);
            OK(cushim_flush(-1));
        }
    }
    OK(cushim_flush(-1));
}

void release_everything(void)
{
    for (struct thing *each = things; each < things + thing_count; each++) {
        EXPECT_EQ(cushim_release_later(each->ref),
                  each->is_owned && !each->has_died ? CUSHIM_OK : CUSHIM_GONE);
        each->is_owned = false;
    }
}
