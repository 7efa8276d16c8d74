/* The library is missing, and no call may read as success. */
#include "cushim_lib.h"

#include <assert.h>
#include <stddef.h>

int main(void)
{
    unsigned count;
    assert(cushim_pxCountDevices(&count) == PX_DEVICE_NOT_FOUND);

    px_int status = PX_SUCCESS;
    assert(!cushim_pxCreateContext(0, &status) && status == PX_DEVICE_NOT_FOUND);
    assert(!cushim_pxCreateContext(0, NULL));
    assert(cushim_pxLink(NULL) == PX_LINK_FAILED);

    /* Nor as true, and an output that is no status is left alone. */
    px_int extent = 7;
    assert(!cushim_pxIsBusy(NULL) && !cushim_pxExtent(NULL, &extent) && extent == 7);

#ifdef CONFIRMED
    cushim_ref ref = 1;
    status = PX_SUCCESS;
    assert(!cushim_pxCreateContext_owned(0, &status, &ref) && status < 0 && !ref);

    /* What the output held before must not become an owned object. */
    px_context context = (px_context)&count;
    cushim_pxOpenDefault_owned(&context, &ref);
    assert(!context);
#endif
    return 0;
}
