#include "linked.h"

#include "../base/thread.h"
#include "../loading/driver.h"

/* Such calls nest: one may be both work and a destroy, and a destroy runs destructors. */
struct linked_calls {
    unsigned depth;
    struct barrier barrier;
};

CSM_PER_THREAD(struct linked_calls, linked_calls)

/* The wait is brief, since the release may be running a destructor that wants a lock of the
 * caller's. The call goes ahead in any case. */
CSM_NOINLINE void cushim_linked_begin(cushim_library *library)
{
    csm_set_up();
    cushim_driver *driver = csm_driver_of(library);
    struct linked_calls *calls = linked_calls();
    if (calls->depth++)
        return;
    calls->barrier = (struct barrier){.is_brief = true};
    if (driver)
        calls->barrier.key = csm_linked_key();
    csm_barrier_raise(&calls->barrier, driver);
}

CSM_NOINLINE void cushim_linked_end(void)
{
    struct linked_calls *calls = linked_calls();
    if (--calls->depth == 0)
        csm_barrier_lift(&calls->barrier);
}
