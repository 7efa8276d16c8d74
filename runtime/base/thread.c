#include "thread.h"

CSM_PER_THREAD(struct thread, own_thread)

CSM_NOINLINE struct thread *csm_thread_location(void)
{
    return own_thread();
}

void csm_adopt_thread(struct thread *thread)
{
    csm_set_up();
    csm_watch_thread(thread);
    thread->watched = true;
}

uint32_t csm_this_thread_id(void)
{
    struct thread *thread = csm_thread();
    if (!thread->id)
        thread->id = csm_thread_id();
    return thread->id;
}
