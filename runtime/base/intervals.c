/* A treap: a search tree by base, in which no member has a greater rank than its parent. Ranks are
 * hashes, so the depth is logarithmic in whatever order the members come. */
#include "intervals.h"

/* One multiplication would leave evenly spaced bases in long monotonic runs. */
static uint64_t rank_of(const struct interval *interval)
{
    uint64_t rank = interval->base;
    for (int round = 0; round < 2; round++)
        rank = (rank ^ rank >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return rank;
}

static struct interval **toward(struct interval *from, uint64_t base)
{
    return base < from->base ? &from->below : &from->above;
}

struct interval *csm_intervals_find(struct interval *set, uint64_t base, uint64_t size)
{
    while (set && (base < set->base ? set->base - base >= size : base - set->base >= set->size))
        set = *toward(set, base);
    return set;
}

void csm_intervals_add(struct interval **set, struct interval *interval)
{
    while (*set && rank_of(*set) > rank_of(interval))
        set = toward(*set, interval->base);

    struct interval **below = &interval->below, **above = &interval->above;
    for (struct interval *rest = *set; rest; rest = *toward(rest, interval->base)) {
        struct interval ***side = rest->base < interval->base ? &below : &above;
        **side = rest;
        *side = toward(rest, interval->base);
    }
    *below = *above = NULL;
    *set = interval;
}

void csm_intervals_remove(struct interval **set, const struct interval *interval)
{
    while (*set != interval)
        set = toward(*set, interval->base);

    struct interval *below = interval->below, *above = interval->above;
    while (below && above) {
        struct interval **side = rank_of(below) > rank_of(above) ? &below : &above;
        *set = *side;
        set = toward(*side, interval->base);
        *side = *set;
    }
    *set = below ? below : above;
}
