/* Invariants:
 * - The count is the number of threads that have a claim, and a claim ends with its create.
 * - Only a create that has yet to begin gives way. So each of those that have begun can take freed
 *   memory only once more, and holders of claims never wait for each other.
 * - A claim lapses halfway to its holder's deadline. The holder may be waiting for the GPU, and
 *   that for a thread which is giving way. */
#include "precedence.h"

#include "../base/thread.h"
#include "../contexts/fence.h"
#include "../deferred/worker.h"

#define LONGEST_CLAIM_NS INT64_C(2500000000)

struct claims csm_claims;
static atomic_uint running_collections;

CSM_PER_THREAD(bool, has_claim)

void csm_precedence_start(void)
{
    csm_claims.count = 0;
    running_collections = 0;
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

static void await_zero(const atomic_uint *count, csm_deadline deadline)
{
    for (csm_deadline since = csm_now(); *count && !csm_has_passed(deadline);)
        csm_pause_until(csm_next_look(since, true));
}

void csm_give_way(void)
{
    if (!csm_is_in_callback())
        await_zero(&csm_claims.count, csm_claims.lapse);
}

void csm_collection_begin(void)
{
    running_collections++;
}

bool csm_collection_end(void)
{
    return --running_collections != 0;
}

void csm_await_collections(csm_deadline deadline)
{
    await_zero(&running_collections, deadline);
}
