/* Handles come back, but neither a stream's id nor a context's does. So each thread remembers some
 * pairs, and the driver is asked for one half: a stream's id gives its context, and the current
 * context gives the id of this thread's default stream. */
#include "identity.h"

#include "../base/thread.h"
#include "../loading/driver.h"

static uint64_t id_of_stream(cushim_driver *driver, uint64_t handle)
{
    uint64_t id;
    return csm_stream_id(driver, handle, &id) ? NO_STREAM_ID : id;
}

CSM_APART static struct context *
learn_identity(cushim_driver *driver, struct stream_identity *known, uint64_t handle, uint64_t *id)
{
    struct context *context = csm_context_here(driver, handle);
    if (!context)
        return NULL;
    uint64_t context_id = context->id;
    if (csm_is_default_stream(driver, handle))
        *id = id_of_stream(driver, handle);
    if (*id != NO_STREAM_ID)
        *known = (struct stream_identity){handle, *id, context_id};
    return csm_context_with_id(context_id);
}

struct context *csm_identify_stream(cushim_driver *driver, uint64_t handle, uint64_t *id)
{
    struct stream_identity *known = &csm_thread()->identities[csm_place_of_stream(handle)];
    struct context *context = NULL;
    if (csm_is_default_stream(driver, handle)) {
        context = csm_context_here(driver, 0);
        bool is_known = context && known->handle == handle && known->context_id == context->id;
        *id = is_known ? known->id : NO_STREAM_ID;
        if (is_known || !context)
            return context;
    } else {
        *id = id_of_stream(driver, handle);
        if (known->handle == handle && known->id == *id &&
            (context = csm_context_with_id(known->context_id)))
            return context;
    }
    return learn_identity(driver, known, handle, id);
}
