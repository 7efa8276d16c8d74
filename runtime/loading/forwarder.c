#include "forwarder.h"

bool csm_is_forwarder;
_Atomic(const struct csm_forwarder *) csm_forwarder;

const struct csm_forwarder *csm_meet_forwarder(void *handle)
{
    cushim_fn found = csm_is_forwarder ? NULL : csm_library_symbol(handle, "cushim_forwarder_1");
    if (found)
        csm_forwarder = (const struct csm_forwarder *)(uintptr_t)found;
    return (const struct csm_forwarder *)(uintptr_t)found;
}

static bool defers_to_forwarder(void)
{
    return !csm_is_forwarder && csm_environment(CSM_FORWARDER_CHECK_VARIABLE);
}

const struct csm_forwarder *csm_find_forwarder(void)
{
    const char *path = defers_to_forwarder() ? csm_environment("CUSHIM_CUDA_LIBRARY") : NULL;
    void *handle = path && !csm_forwarder ? csm_library_open(path) : NULL;
    return handle ? csm_meet_forwarder(handle) : csm_forwarder;
}

const char *csm_check_variable(void)
{
    if (csm_is_forwarder)
        return CSM_FORWARDER_CHECK_VARIABLE;
    return defers_to_forwarder() ? NULL : "CUSHIM_CHECK";
}
