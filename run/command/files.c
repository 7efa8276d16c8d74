/* Finding the forwarder, the simulator and the real driver. */
#include "command.h"

#include "base/platform_linux_folders.h"

#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

const char *own_file(const char *relative)
{
    char *program = realpath("/proc/self/exe", NULL);
    if (!program)
        fail("cannot tell where cushim is installed: /proc/self/exe: %s", strerror(errno));
    return realpath(text_of("%s/%s", dirname(program), relative), NULL);
}

/* Only the loader knows which file it would choose. NULL, with dlerror set, if there is none. */
static const char *driver_called(const char *name)
{
    void *handle = dlopen(name, RTLD_LAZY);
    if (!handle)
        return NULL;
    /* Within another run that is a forwarder, which has brought the driver with it. */
    bool is_forwarder = dlsym(handle, "cushim_forwarder_1");
    if (is_forwarder)
        handle = dlopen(RUN_DRIVER_NAME, RTLD_LAZY | RTLD_NOLOAD);
    if (is_forwarder && (!handle || !dlsym(handle, run_library.probe)))
        fail("%s is cushim's own forwarding library, not a driver; set %s to the real one", name,
             run_library.variable);
    if (!dlsym(handle, run_library.probe))
        fail("%s is not a CUDA driver: it lacks %s", name, run_library.probe);
    struct link_map *map;
    const char *path =
        dlinfo(handle, RTLD_DI_LINKMAP, (void *)&map) == 0 ? realpath(map->l_name, NULL) : NULL;
    if (!path)
        fail("cannot tell which file %s is", name);
    return path;
}

const char *find_driver(const char *preferred)
{
    const char *named = variable(run_library.variable);
    const char *path = driver_called(named ? named : preferred ? preferred : run_library.soname);
    if (!path && named)
        fail("cannot load the driver that %s names: %s", run_library.variable, dlerror());
    static const char *const folders[] = {CSM_DRIVER_FOLDERS};
    for (size_t i = 0; !path && i < sizeof folders / sizeof *folders; i++)
        path = driver_called(text_of("%s/%s", folders[i], run_library.soname));
    return path;
}
