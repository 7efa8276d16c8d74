/* Invariants:
 * - The count is the number of threads that have a claim, and a claim ends with its create.
 * - Only a create that has yet to begin gives way. So each of those that have begun can take freed
 *   memory only once more, and holders of claims never wait for each other.
 * - Giving way is bounded: the holder may be waiting for the GPU, and that for this thread. */
#include "precedence.h"

#include "../base/thread.h"
#include "../contexts/fence.h"
#include "../deferred/worker.h"

enum { GIVE_WAY_MS = 100 };

struct claims csm_claims;

CSM_PER_THREAD(bool, has_claim)

void csm_precedence_start(void)
{
    csm_claims.count = 0;
    *has_claim() = false;
}

void csm_precedence_claim(void)
{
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

void csm_give_way(void)
{
    if (*has_claim() || csm_is_in_callback())
        return;
    csm_deadline since = csm_now(), deadline = csm_deadline_after(GIVE_WAY_MS);
    while (csm_precedence_is_claimed() && !csm_has_passed(deadline))
        csm_pause_until(csm_next_look(since, true));
}
