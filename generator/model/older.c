/* Finds the signatures of older ABI versions: in a header of typedefs, or in the library's own
 * header under a macro. */
#include "model/older.h"

#include "spec/spec.h"

#include <errno.h>
#include <string.h>

enum { SIZE_LIMIT = 16 << 20 };

const char *older_reason_to_skip(const json_t *spec, const struct release *release)
{
    const json_t *skip = json_object_get(json_object_get(spec, "versions"), "skip");
    bool is_skipped = release->until && release->until <= get_integer(skip, "replaced_by");
    return is_skipped ? get_string(skip, "reason") : NULL;
}

/* A family's last version may be gone from the header too, where its name now means another
 * function. Reading all that a header has always declared would only cost time. */
static bool needs_signature(const json_t *spec, const struct releases *releases, size_t index)
{
    const struct release *release = &releases->at[index];
    if (*release->suffix || older_reason_to_skip(spec, release))
        return false;
    return release->until || (index > 0 && strcmp(release[-1].family, release->family) == 0 &&
                              !older_reason_to_skip(spec, &release[-1]));
}

static bool read_typedefs(struct arena *arena, const char *path, struct older_sources *sources)
{
    const char *text = path ? file_read(arena, path, SIZE_LIMIT, NULL) : NULL;
    if (text) {
        strings_add(arena, &sources->files, path);
        releases_read(arena, &sources->releases, text);
    }
    return text != NULL;
}

void older_prepare(struct arena *arena, struct diag *diag, const struct spec *spec,
                   const struct toolkit *toolkit, bool needs_typedefs,
                   struct header_request *request, struct older_sources *sources)
{
    *sources = (struct older_sources){.signatures = json_object()};
    const json_t *names = json_object_get(json_object_get(spec->root, "versions"), "typedefs");
    if (!names && needs_typedefs) {
        const char *header = request->headers.items[0];
        int stem = (int)strlen(header) - (text_ends_with(header, ".h") ? 2 : 0);
        const char *beside = arena_printf(arena, "%.*sTypedefs.h", stem, header);
        if (toolkit_locate(arena, toolkit, beside))
            names = json_pack("[s]", beside);
    }
    for (size_t i = 0; i < json_array_size(names); i++) {
        const json_t *node = json_array_get(names, i);
        const char *name = json_string_value(node), *path = toolkit_locate(arena, toolkit, name);
        /* Those after the first go with headers that an installation may lack. */
        if (read_typedefs(arena, path, sources) || (i > 0 && !path))
            continue;
        const char *why = path ? strerror(errno) : "it is not beside the other headers";
        if (needs_typedefs)
            diag_error(diag, spec_location(spec, node),
                       "this target takes the functions' versions from %s: %s", name, why);
        else
            diag_warning(diag, spec_location(spec, node),
                         "older versions of the functions get no shim without %s: %s", name, why);
    }
    releases_name(arena, &sources->releases);
    for (size_t i = 0; i < sources->releases.count; i++)
        if (needs_signature(spec->root, &sources->releases, i))
            strings_add(arena, &request->appendix, sources->releases.at[i].line);
}

static bool read_under_macro(struct arena *arena, struct diag *diag, const char *macro,
                             struct header_request request, json_t *signatures)
{
    struct strings defines = {0};
    for (size_t i = 0; i < request.defines.count; i++)
        strings_add(arena, &defines, request.defines.items[i]);
    strings_add(arena, &defines, macro);
    request.defines = defines;
    struct header header;
    if (!header_read(arena, diag, &request, &header))
        return false;
    size_t i;
    json_t *function;
    json_array_foreach (header.functions, i, function)
        json_object_set(signatures, get_string(function, "symbol"), function);
    return true;
}

bool older_read(struct arena *arena, struct diag *diag, const struct spec *spec,
                const struct header_request *request, const struct header *header,
                struct older_sources *sources)
{
    size_t line = 0;
    for (size_t i = 0; i < sources->releases.count; i++) {
        const struct release *release = &sources->releases.at[i];
        if (!needs_signature(spec->root, &sources->releases, i))
            continue;
        json_t *signature = json_object_get(json_array_get(header->appendix, line++), "pointee");
        if (signature)
            json_object_set(sources->signatures, release->symbol, signature);
    }
    const char *macro = get_string(json_object_get(spec->root, "versions"), "macro");
    return !macro || read_under_macro(arena, diag, macro, *request, sources->signatures);
}
