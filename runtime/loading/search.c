/* Where the driver's and a toolkit's libraries lie when the dynamic loader does not know them. */
#include "loader.h"

#include <stdio.h>
#include <string.h>

enum { PATH_SIZE = 4096, FOLDERS_ABOVE_SHIM = 3 };

struct search {
    const cushim_library *library;
    const char *soname;
    bool (*visit)(const char *, void *);
    void *state;
};

static bool look_in(const struct search *search, const char *root, const char *under,
                    const char *folder)
{
    char pattern[PATH_SIZE];
    int length = snprintf(pattern, sizeof pattern, "%s%s/%s", under, folder, search->soname);
    return (size_t)length < sizeof pattern &&
           csm_each_match(root, pattern, search->visit, search->state);
}

static bool look_in_folders(const struct search *search, const char *root, const char *under)
{
    for (const char *const *folder = search->library->folders; *folder; folder++)
        if (look_in(search, root, under, *folder))
            return true;
    return false;
}

static bool look_in_prefix(const struct search *search, const char *prefix)
{
    if (!prefix)
        return false;
    if (look_in_folders(search, prefix, csm_layout.packages) || look_in_folders(search, prefix, ""))
        return true;
    for (const char *const *folder = csm_layout.library_folders; *folder; folder++)
        if (look_in(search, prefix, "", *folder))
            return true;
    return false;
}

static bool go_up(char *path)
{
    char *slash = strrchr(path, '/');
    if (!slash || slash == path)
        return false;
    *slash = '\0';
    return true;
}

/* A shim inside a Python package has the wheels of its dependencies beside that package. */
static bool look_beside_shim(const struct search *search)
{
    const char *file = csm_file_of(search->library);
    char path[PATH_SIZE];
    if (!file || (size_t)snprintf(path, sizeof path, "%s", file) >= sizeof path)
        return false;
    for (int i = 0; i < FOLDERS_ABOVE_SHIM && go_up(path); i++) {
        const char *suffix = strrchr(path, '-');
        if (suffix && strcmp(suffix, "-packages") == 0)
            return look_in_folders(search, path, "");
    }
    return false;
}

static bool look_beside_program(const struct search *search)
{
    char path[PATH_SIZE];
    if (!csm_program_path(path, sizeof path) || !go_up(path))
        return false;
    const char *folder = strrchr(path, '/');
    if (csm_layout.programs && !(folder && strcmp(folder, csm_layout.programs) == 0 && go_up(path)))
        return false;
    return look_in_prefix(search, path);
}

/* A spec that names no folders of a toolkit may be for a library that comes with the driver. */
static const char *const *driver_folders(const cushim_library *library, const char *soname)
{
    return library->folders || strchr(soname, '/') ? NULL : csm_layout.driver_folders;
}

void csm_say_driver_folders(const cushim_library *library, struct message *message)
{
    const char *const *folders = NULL;
    for (const char *const *soname = library->sonames; *soname && !folders; soname++)
        folders = driver_folders(library, *soname);
    for (size_t i = 0; folders && folders[i]; i++)
        csm_say(message, "%s%s%s", i ? "" : "also looked in ", folders[i],
                folders[i + 1] ? ", " : "; ");
}

bool csm_search(const cushim_library *library, const char *soname,
                bool (*visit)(const char *, void *), void *state)
{
    for (const char *const *folder = driver_folders(library, soname); folder && *folder; folder++)
        if (csm_each_match(*folder, soname, visit, state))
            return true;
    if (!library->folders || strchr(soname, '/'))
        return false;
    const struct search search = {library, soname, visit, state};
    if (csm_each_nearby(library, soname, visit, state) || look_beside_shim(&search))
        return true;

    static const char *const variables[] = {"VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_PATH",
                                            "CUDA_HOME"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++)
        if (look_in_prefix(&search, csm_environment(variables[i])))
            return true;
    return look_beside_program(&search) || look_in_prefix(&search, csm_layout.default_toolkit);
}
