/* A key can have a record for each of a million refs, so they must not share a chain. Invariants:
 * - The first record is filed under the key, and it alone is in the range index.
 * - Unowned counts are merged into one record where they can be, and that is the first.
 * - The others follow it. They are numbered from 1 with no gap, each is filed under the key and
 *   its number, and number 1 knows how many there are. */
#include "counts.h"

static struct cushim_record *follower(const struct table *table, const struct key *key,
                                      uint32_t number)
{
    const struct link *link = *csm_table_chain(table, csm_hash_aside(csm_hash_key(key), number));
    for (; link; link = link->next) {
        struct cushim_record *record = csm_record_of(link);
        if (record->follows && record->follower.number == number && csm_has_key(record, key))
            return record;
    }
    return NULL;
}

static uint32_t followers(const struct table *table, const struct key *key)
{
    const struct cushim_record *second = follower(table, key, 1);
    return second ? second->follower.total : 0;
}

static void set_followers(const struct table *table, const struct key *key, uint32_t total)
{
    if (total)
        follower(table, key, 1)->follower.total = total;
}

/* Number 0 is the first. */
static void file_as(struct table *table, struct cushim_record *record, uint32_t number)
{
    record->follows = number > 0;
    if (record->follows)
        record->follower.number = number;
    else
        csm_ranges_add(record);
    csm_table_insert(table, &record->by_value, csm_hash_listed(&record->by_value), csm_hash_listed);
}

static void unfile(struct table *table, struct cushim_record *record)
{
    csm_table_remove(table, &record->by_value, csm_hash_listed(&record->by_value), csm_hash_listed);
    if (!record->follows)
        csm_ranges_remove(record);
}

/* Here and below, a new first enters the range index before the old one leaves it. */
void csm_counts_add(struct table *table, struct cushim_record *record)
{
    const struct key key = csm_key_of(record);
    struct cushim_record *first = csm_first_with_key(table, csm_hash_key(&key), &key);
    if (!first) {
        file_as(table, record, 0);
        return;
    }
    uint32_t total = followers(table, &key) + 1;
    if (record->ownership == UNOWNED) {
        file_as(table, record, 0);
        unfile(table, first);
        record = first;
    }
    file_as(table, record, total);
    set_followers(table, &key, total);
}

void csm_counts_remove(struct table *table, struct cushim_record *record)
{
    const struct key key = csm_key_of(record);
    uint32_t total = followers(table, &key);
    struct cushim_record *last = total ? follower(table, &key, total) : record;
    if (last != record) {
        unfile(table, last);
        file_as(table, last, record->follows ? record->follower.number : 0);
    }
    unfile(table, record);
    set_followers(table, &key, total ? total - 1 : 0);
}

struct cushim_record *csm_counts_pick(const struct table *table, struct cushim_record *first,
                                      enum ownership wanted)
{
    if (first->ownership == wanted)
        return first;
    const struct key key = csm_key_of(first);
    for (uint32_t number = followers(table, &key); number; number--) {
        struct cushim_record *record = follower(table, &key, number);
        if (record->ownership == wanted || wanted == UNOWNED)
            return record;
    }
    return first;
}

bool csm_counts_offer(const struct table *table, const struct cushim_record *first,
                      record_taker *take, void *state)
{
    const struct key key = csm_key_of(first);
    for (uint32_t number = followers(table, &key); number; number--)
        if (take(follower(table, &key, number), state))
            return true;
    return false;
}

bool csm_counts_merge(struct cushim_record *first, const struct cushim_record *record)
{
    if (first->ownership != UNOWNED || first->counts > MOST_COUNTS - record->counts)
        return false;
    first->counts += record->counts;
    return true;
}
