/* Chooses one toolkit, and sees that no other is mixed in. */
#include "header/toolkit.h"

#include <string.h>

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
    for (size_t i = 0; i < all->count && !toolkit_locate(arena, &toolkit, TOOLKIT_LANDMARK); i++)
        if (toolkit_locate(arena, &all->items[i], TOOLKIT_LANDMARK))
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
    diag_mend(diag, "name its folder with -I, or set CUDA_PATH to a toolkit");
    if (strings_contain(headers, TOOLKIT_LANDMARK))
        diag_mend(diag, "without a toolkit, `pip install nvidia-cuda-runtime` provides it");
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
