#include "header/toolkit.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Every toolkit has it. */
#define LANDMARK "cuda.h"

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
}

/* The folder above the one on PATH that holds the program, or NULL. */
static const char *root_of_program(struct arena *arena, const char *name, bool follow_links)
{
    for (const char *at = variable("PATH"); at && *at;) {
        size_t length = strcspn(at, ":");
        const char *path = path_join(arena, arena_strndup(arena, at, length), name);
        if (length && file_exists(path) && access(path, X_OK) == 0)
            return path_folder(arena,
                               path_folder(arena, follow_links ? path_real(arena, path) : path));
        at += length + (at[length] == ':');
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
    bool add_ons = !toolkit_locate(arena, &older, LANDMARK);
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

    struct toolkit *system = add_toolkit(arena, &all, "the system's headers");
    strings_add(arena, &system->folders, "/usr/local/include");
    struct strings by_processor = path_expand(arena, "/usr/include", "*-linux-gnu");
    if (by_processor.count == 1)
        strings_add(arena, &system->folders, by_processor.items[0]);
    strings_add(arena, &system->folders, "/usr/include");
    return all;
}

const char *toolkit_locate(struct arena *arena, const struct toolkit *toolkit, const char *header)
{
    for (size_t i = 0; i < toolkit->folders.count; i++) {
        const char *path = path_join(arena, toolkit->folders.items[i], header);
        if (file_exists(path))
            return path;
    }
    return NULL;
}

static const char *first_missing(struct arena *arena, const struct toolkit *toolkit,
                                 const struct strings *headers)
{
    for (size_t i = 0; i < headers->count; i++)
        if (!toolkit_locate(arena, toolkit, headers->items[i]))
            return headers->items[i];
    return NULL;
}

static bool check_given(struct arena *arena, struct diag *diag, const struct strings *headers,
                        const struct toolkit *toolkit)
{
    size_t errors = diag->errors;
    for (size_t i = 0; i < toolkit->folders.count; i++)
        if (!folder_exists(toolkit->folders.items[i]))
            diag_error(diag, NOWHERE, "the include folder %s does not exist",
                       toolkit->folders.items[i]);
    const char *missing = first_missing(arena, toolkit, headers);
    if (diag->errors > errors || !missing)
        return diag->errors == errors;
    diag_error(diag, NOWHERE, "%s is not in %s", missing,
               strings_join(arena, &toolkit->folders, " or "));
    const char *below = path_join(arena, toolkit->folders.items[0], "include");
    if (file_exists(path_join(arena, below, missing)))
        diag_suggest(diag, below);
    else
        diag_mend(diag, "add its folder with -I; when folders are given, no other is searched");
    return false;
}

/* A header of the user's own may well include the toolkit's. */
static struct toolkit beside_spec(struct arena *arena, const char *folder,
                                  const struct toolkits *all)
{
    struct toolkit toolkit = {.origin = "beside the spec"};
    strings_add(arena, &toolkit.folders, folder);
    for (size_t i = 0; i < all->count && !toolkit_locate(arena, &toolkit, LANDMARK); i++)
        if (toolkit_locate(arena, &all->items[i], LANDMARK))
            for (size_t j = 0; j < all->items[i].folders.count; j++)
                strings_add(arena, &toolkit.folders, all->items[i].folders.items[j]);
    return toolkit;
}

static bool search(struct arena *arena, struct diag *diag, const struct strings *headers,
                   const char *beside, FILE *notes, struct toolkit *toolkit)
{
    struct toolkits all = toolkit_candidates(arena);
    if (beside && file_exists(path_join(arena, beside, headers->items[0]))) {
        *toolkit = beside_spec(arena, beside, &all);
        if (!first_missing(arena, toolkit, headers))
            return true;
    }
    for (size_t i = 0; i < all.count; i++) {
        *toolkit = all.items[i];
        const char *missing = first_missing(arena, toolkit, headers);
        if (!missing)
            return true;
        if (toolkit->chosen && notes)
            fprintf(notes, "cushim: passing over %s: %s is not in %s\n", toolkit->origin, missing,
                    strings_join(arena, &toolkit->folders, " or "));
    }
    diag_error(diag, NOWHERE, "cannot find %s", strings_join(arena, headers, " with "));
    for (size_t i = 0; i < all.count; i++)
        diag_mend(diag, "looked in %s (%s)", strings_join(arena, &all.items[i].folders, ", "),
                  all.items[i].origin);
    diag_mend(diag, "name its folder with -I, or set CUDA_PATH to a toolkit; "
                    "`pip install nvidia-cuda-runtime` provides " LANDMARK);
    return false;
}

bool toolkit_find(struct arena *arena, struct diag *diag, const struct strings *headers,
                  const struct strings *given, const char *beside, FILE *notes,
                  struct toolkit *toolkit)
{
    *toolkit = (struct toolkit){.origin = "given", .folders = *given, .chosen = true};
    if (given->count ? !check_given(arena, diag, headers, toolkit)
                     : !search(arena, diag, headers, beside, notes, toolkit))
        return false;
    if (notes)
        fprintf(notes, "cushim: using %s (%s)\n", toolkit_locate(arena, toolkit, headers->items[0]),
                toolkit->origin);
    return true;
}

/* The folder of the toolkit that a file belongs to, if it is one that other headers include. */
static const char *toolkit_of(struct arena *arena, const char *file)
{
    static const char *const core[] = {"cuda",          "cuComplex",    "driver_types",
                                       "library_types", "vector_types", "builtin_types"};
    const char *folder = path_folder(arena, file);
    bool is_core = strcmp(path_name(folder), "crt") == 0;
    if (is_core)
        folder = path_folder(arena, folder);
    for (size_t i = 0; i < sizeof core / sizeof *core; i++)
        is_core = is_core || text_starts_with(path_name(file), core[i]);
    /* The landmark would not do here: Linux has a cuda.h too, for a chip in old Macs. */
    return is_core && file_exists(path_join(arena, folder, "driver_types.h"))
               ? path_real(arena, folder)
               : NULL;
}

static bool lies_within(struct arena *arena, const struct toolkit *toolkit, const char *folder)
{
    for (size_t i = 0; i < toolkit->folders.count; i++)
        if (text_starts_with(path_join(arena, folder, ""),
                             path_join(arena, path_real(arena, toolkit->folders.items[i]), "")))
            return true;
    return false;
}

bool toolkit_check_unmixed(struct arena *arena, struct diag *diag, const struct toolkit *toolkit,
                           const struct strings *files)
{
    for (size_t i = 0; i < files->count; i++) {
        const char *folder = toolkit_of(arena, files->items[i]);
        if (folder && !lies_within(arena, toolkit, folder)) {
            diag_error(diag, (struct location){.file = files->items[i]},
                       "this file belongs to another toolkit than the one in %s",
                       strings_join(arena, &toolkit->folders, ", "));
            diag_mend(diag, "add -I for the folder that holds the right one, or -I %s to mix them",
                      folder);
            return false;
        }
    }
    return true;
}
