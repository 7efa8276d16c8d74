/* A plugin with a runtime of its own, and no shims that would load a library. */
#include <cushim.h>
#include <stddef.h>

/* Leaves the drop to the runtime's thread. */
__declspec(dllexport) cushim_status drop_later(cushim_drop_fn drop, void *data)
{
    return cushim_release_later(cushim_own(NULL, drop, data));
}
