/* There is no such library, so every call must fail with the status that was guessed for that. */
#include "cushim_lib.h"

#include <assert.h>
#include <stddef.h>

int main(void)
{
    acmeHandle_t handle;
    assert(cushim_acmeCreate(&handle) == ACME_STATUS_NOT_INITIALIZED);
    assert(cushim_acmeMount(NULL) == ACME_STATUS_NOT_INITIALIZED);
#ifdef CONFIRMED
    cushim_ref ref = 1;
    assert(cushim_acmeCreate_owned(&handle, &ref) == ACME_STATUS_NOT_INITIALIZED && ref == 0);
    assert(cushim_acmeRegisterLogger_closure(NULL, NULL, NULL, NULL, &ref) != ACME_STATUS_SUCCESS);
#endif
    return 0;
}
