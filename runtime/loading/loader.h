/* Opening a library, for the rest of the runtime. */
#ifndef CUSHIM_LOADER_H
#define CUSHIM_LOADER_H

#include "../base/errors.h"

CSM_PRIVATE_BEGIN

/* The library's handle, or NULL. Makes the first attempt if need be, and explains nothing. */
CSM_COLD void *csm_library_handle(cushim_library *library);

/* The file of a library that is loaded. */
const char *csm_loaded_file(const cushim_library *library);

/* The first shims of the driver itself to have loaded it, or NULL. */
cushim_library *csm_driver_shims(void);

/* Calls `visit` for each file of this name where drivers, toolkits, conda and wheels put libraries,
 * until it returns true. */
bool csm_search(const cushim_library *library, const char *soname,
                bool (*visit)(const char *, void *), void *state);

/* Lists the driver's folders, if the search tries them for this library. */
void csm_say_driver_folders(const cushim_library *library, struct message *message);

CSM_PRIVATE_END

#endif
