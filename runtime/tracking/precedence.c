/* Invariants:
 * - The count is the number of threads that have a claim, and a claim ends with its create.
 * - Only a create that has yet to begin gives way. So each of those that have begun can take freed
 *   memory only once more, and holders of claims never wait for each other.
 * - A claim lapses halfway to its holder's deadline. The holder may be waiting for the GPU, and
 *   that for a thread which is giving way. */
#include "precedence.h"

#include "../base/list.h"
#include "../base/thread.h"
#include "../contexts/fence.h"
#include "../deferred/worker.h"

#include <stdlib.h>

#define LONGEST_CLAIM_NS INT64_C(2500000000)

struct claims csm_claims;

/* On the heap, since a language that is shutting down may end a thread inside its collector. */
struct collection {
    struct member member;
    uint64_t number;
};

static struct {
    csm_spinlock lock;      /* guards the rest */
    struct member *running; /* the latest first */
    uint64_t begun;
} collections;

CSM_PER_THREAD(bool, has_claim)

void csm_precedence_start(void)
{
    csm_claims.count = 0;
    collections.lock = false;
    collections.running = NULL;
    *has_claim() = false;
}

void csm_precedence_claim(csm_deadline deadline)
{
    csm_deadline now = csm_now();
    int64_t half = (deadline - now) / 2;
    csm_claims.lapse = now + (half < LONGEST_CLAIM_NS ? half : LONGEST_CLAIM_NS);
    if (!*has_claim())
        csm_claims.count++;
    *has_claim() = true;
}

void csm_precedence_drop(void)
{
    if (*has_claim())
        csm_claims.count--;
    *has_claim() = false;
}

bool csm_has_precedence(void)
{
    return *has_claim();
}

void csm_give_way(void)
{
    if (csm_is_in_callback())
        return;
    csm_deadline since = csm_now(), lapse = csm_claims.lapse;
    while (csm_claims.count && !csm_has_passed(lapse))
        csm_pause_until(csm_next_look(since, true));
}

struct collection *csm_collection_begin(void)
{
    struct collection *collection = malloc(sizeof *collection);
    if (!collection)
        return NULL;
    csm_spin_lock(&collections.lock);
    collection->number = ++collections.begun;
    csm_list_add(&collections.running, &collection->member);
    csm_spin_unlock(&collections.lock);
    return collection;
}

/* The highest number up to `last`, or 0. */
static uint64_t running_collection(uint64_t last)
{
    uint64_t found = 0;
    csm_spin_lock(&collections.lock);
    for (struct member *each = collections.running; each && !found; each = each->next) {
        uint64_t number = CSM_CONTAINER(each, struct collection, member)->number;
        found = number <= last ? number : 0;
    }
    csm_spin_unlock(&collections.lock);
    return found;
}

uint64_t csm_collection_end(struct collection *collection)
{
    if (collection) {
        csm_spin_lock(&collections.lock);
        csm_list_remove(&collection->member);
        csm_spin_unlock(&collections.lock);
        free(collection);
    }
    return running_collection(UINT64_MAX);
}

bool csm_await_collections(uint64_t last, csm_deadline deadline)
{
    for (csm_deadline since = csm_now(); running_collection(last) && !csm_has_passed(deadline);)
        csm_pause_until(csm_next_look(since, true));
    return !running_collection(last);
}
