/* The places where installers, conda and pip put a toolkit's headers. */
#include "header/toolkit.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static struct toolkit *add_toolkit(struct arena *arena, struct toolkits *all, const char *origin)
{
    all->items = arena_grow(arena, all->items, all->count, sizeof *all->items);
    all->items[all->count] = (struct toolkit){.origin = origin};
    return &all->items[all->count++];
}

/* NVIDIA's installers and conda keep headers under targets/, in a folder for each processor. */
static void add_root(struct arena *arena, struct toolkits *all, const char *origin,
                     const char *root, bool chosen)
{
    if (!root)
        return;
    struct toolkit *toolkit = add_toolkit(arena, all, origin);
    toolkit->chosen = chosen;
    struct utsname system = {0};
    uname(&system);
    const char *const targets[] = {system.machine,
                                   strcmp(system.machine, "aarch64") == 0 ? "sbsa" : NULL};
    const char *plain = path_join(arena, root, "include");
    for (size_t i = 0; i < 2 && targets[i]; i++) {
        const char *folder = arena_printf(arena, "%s/targets/%s-linux/include", root, targets[i]);
        if (folder_exists(folder) && strcmp(path_real(arena, folder), path_real(arena, plain)) != 0)
            strings_add(arena, &toolkit->folders, folder);
    }
    strings_add(arena, &toolkit->folders, plain);
    /* NVIDIA's installers keep these two apart. */
    static const char *const apart[] = {"extras/CUPTI/include", "nvvm/include"};
    for (size_t i = 0; i < sizeof apart / sizeof *apart; i++)
        if (folder_exists(path_join(arena, root, apart[i])))
            strings_add(arena, &toolkit->folders, path_join(arena, root, apart[i]));
}

/* The folders in a variable such as PATH. */
static struct strings folders_in(struct arena *arena, const char *name)
{
    struct strings folders = {0};
    for (const char *at = variable(name); at && *at;) {
        size_t length = strcspn(at, ":");
        if (length)
            strings_add(arena, &folders, arena_strndup(arena, at, length));
        at += length + (at[length] == ':');
    }
    return folders;
}

/* The folder above the one on PATH that holds the program, or NULL. */
static const char *root_of_program(struct arena *arena, const char *name, bool follow_links)
{
    struct strings folders = folders_in(arena, "PATH");
    for (size_t i = 0; i < folders.count; i++) {
        const char *path = path_join(arena, folders.items[i], name);
        if (file_exists(path) && access(path, X_OK) == 0)
            return path_folder(arena,
                               path_folder(arena, follow_links ? path_real(arena, path) : path));
    }
    return NULL;
}

static int newest_first(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)b, *(const char *const *)a);
}

static struct strings expand_newest_first(struct arena *arena, const char *root,
                                          const char *pattern)
{
    struct strings paths = path_expand(arena, root, pattern);
    if (paths.count)
        qsort(paths.items, paths.count, sizeof *paths.items, newest_first);
    return paths;
}

/* From CUDA 13 the wheels share nvidia/cuNN; before, each had a folder of its own. */
static void add_wheels_in(struct arena *arena, struct toolkits *all, const char *nvidia)
{
    struct strings shared = expand_newest_first(arena, nvidia, "cu[0-9]*/include");
    struct strings every = path_expand(arena, nvidia, "*/include");
    struct strings separate = {0};
    for (size_t i = 0; i < every.count; i++)
        if (!strings_contain(&shared, every.items[i]))
            strings_add(arena, &separate, every.items[i]);
    struct toolkit older = {.origin = "NVIDIA's wheels", .folders = separate};
    /* Without a toolkit of their own they are add-ons, such as cuDNN, to the shared one. */
    bool add_ons = !toolkit_locate(arena, &older, TOOLKIT_LANDMARK);
    for (size_t i = 0; i < shared.count; i++) {
        struct toolkit *toolkit = add_toolkit(arena, all, older.origin);
        strings_add(arena, &toolkit->folders, shared.items[i]);
        for (size_t j = 0; add_ons && j < separate.count; j++)
            strings_add(arena, &toolkit->folders, separate.items[j]);
    }
    if (separate.count && !(add_ons && shared.count))
        *add_toolkit(arena, all, older.origin) = older;
}

static void add_wheels(struct arena *arena, struct toolkits *all)
{
    struct strings targets = folders_in(arena, "PYTHONPATH"); /* as after pip install --target */
    for (size_t i = 0; i < targets.count; i++)
        add_wheels_in(arena, all, path_join(arena, targets.items[i], "nvidia"));

    const char *home = variable("HOME");
    const char *const prefixes[] = {variable("VIRTUAL_ENV"), variable("CONDA_PREFIX"),
                                    root_of_program(arena, "python3", false),
                                    home ? path_join(arena, home, ".local") : NULL, "/usr/local"};
    struct strings seen = {0};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        if (!prefixes[i] || strings_contain(&seen, prefixes[i]))
            continue;
        strings_add(arena, &seen, prefixes[i]);
        struct strings found =
            expand_newest_first(arena, prefixes[i], "lib/python3*/*-packages/nvidia");
        for (size_t j = 0; j < found.count; j++)
            add_wheels_in(arena, all, found.items[j]);
    }
}

struct toolkits toolkit_candidates(struct arena *arena)
{
    struct toolkits all = {0};
    add_root(arena, &all, "CUDA_PATH", variable("CUDA_PATH"), true);
    add_root(arena, &all, "CUDA_HOME", variable("CUDA_HOME"), true);
    add_root(arena, &all, "nvcc on PATH", root_of_program(arena, "nvcc", true), false);
    add_root(arena, &all, "the usual install place", "/usr/local/cuda", false);
    struct strings versioned = expand_newest_first(arena, "/usr/local", "cuda-[0-9]*");
    for (size_t i = 0; i < versioned.count; i++)
        add_root(arena, &all, "the usual install place", versioned.items[i], false);
    add_root(arena, &all, "the usual install place", "/opt/cuda", false);
    add_root(arena, &all, "CONDA_PREFIX", variable("CONDA_PREFIX"), false);
    add_wheels(arena, &all);
    const char *kept = variable("CUSHIM_DEPS_DIR");
    struct strings fetched = expand_newest_first(arena, kept ? kept : ".deps", "[0-9]*");
    for (size_t i = 0; i < fetched.count; i++)
        add_root(arena, &all, "fetched by scripts/cuda-headers", fetched.items[i], false);

    struct toolkit *system = add_toolkit(arena, &all, "the system's headers");
    strings_add(arena, &system->folders, "/usr/local/include");
    struct strings by_processor = path_expand(arena, "/usr/include", "*-linux-gnu");
    if (by_processor.count == 1)
        strings_add(arena, &system->folders, by_processor.items[0]);
    strings_add(arena, &system->folders, "/usr/include");
    return all;
}
