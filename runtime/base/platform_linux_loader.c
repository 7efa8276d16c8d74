/* Linux: the dynamic loader, and where libraries lie. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "platform.h"
#include "platform_linux_folders.h"

#ifndef _WIN32

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

const struct system_layout csm_layout = {
    .packages = "lib/python3*/*-packages/",
    .library_folders = (const char *const[]){"lib64", "lib", "targets/*/lib", NULL},
    .programs = "/bin",
    .default_toolkit = "/usr/local/cuda",
    .driver_folders = (const char *const[]){CSM_DRIVER_FOLDERS, NULL},
};

void *csm_library_open(const char *path)
{
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

const char *csm_library_error(void)
{
    const char *message = dlerror();
    return message ? message : "the dynamic loader gave no reason";
}

cushim_fn csm_library_symbol(void *library, const char *symbol)
{
    void *address = dlsym(library, symbol);
    if (!address)
        (void)dlerror();
    cushim_fn function;
    memcpy(&function, &address, sizeof function);
    return function;
}

void csm_library_path(void *library, const char *opened_as, char *path, size_t size)
{
#ifdef __GLIBC__
    /* The link map has the path too, but only the loader's lock orders reading it with another
     * thread's dlopen. ThreadSanitizer cannot see that lock, and would report a race. */
    char folder[PATH_MAX];
    if (!strchr(opened_as, '/') && dlinfo(library, RTLD_DI_ORIGIN, folder) == 0 &&
        (size_t)snprintf(path, size, "%s/%s", folder, opened_as) < size)
        return;
#else
    struct link_map *map;
    if (!strchr(opened_as, '/') && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 &&
        (size_t)snprintf(path, size, "%s", map->l_name) < size)
        return;
#endif
    snprintf(path, size, "%s", opened_as);
}

void csm_library_close(void *library)
{
    dlclose(library);
}

const char *csm_file_of(const void *address)
{
    Dl_info file, program;
    if (!dladdr(address, &file))
        return NULL;
    /* The name that the loader has for the program is not one that it could open. */
    bool is_program =
        dladdr((const void *)getauxval(AT_PHDR), &program) && program.dli_fbase == file.dli_fbase;
    return is_program ? NULL : file.dli_fname;
}

void csm_pin_file_of(const void *address)
{
    const char *file = csm_file_of(address);
    if (file && !dlopen(file, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE))
        (void)dlerror();
}

bool csm_program_path(char *path, size_t size)
{
    ssize_t length = readlink("/proc/self/exe", path, size);
    if (length <= 0 || (size_t)length >= size)
        return false;
    path[length] = '\0';
    return true;
}

bool csm_each_match(const char *root, const char *pattern, bool (*visit)(const char *, void *),
                    void *state)
{
    char full[PATH_MAX];
    size_t length = 0;
    for (; *root && length + 2 < sizeof full; root++) {
        if (strchr("*?[\\", *root))
            full[length++] = '\\';
        full[length++] = *root;
    }
    size_t room = sizeof full - length;
    if (*root || (size_t)snprintf(full + length, room, "/%s", pattern) >= room)
        return false;

    glob_t matches = {0};
    bool done = false;
    if (glob(full, 0, NULL, &matches) == 0)
        for (size_t i = 0; i < matches.gl_pathc && !done; i++)
            done = visit(matches.gl_pathv[i], state);
    globfree(&matches);
    return done;
}

#endif
