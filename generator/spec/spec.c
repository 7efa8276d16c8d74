/* Finds the files of a spec and takes each through the steps in load.h. */
#include "spec/load.h"

#include "support/embedded.h"
#include "support/match.h"

#include <errno.h>
#include <string.h>

/* One file, and the chain of "extends" that led to it. */
struct layer {
    const struct layer *extended_by;
    int depth;
    struct location named_at;
    const char *file;     /* for messages */
    const char *identity; /* the same for every path to the file */
};

struct loader {
    struct load load;
    struct spec *spec;
    struct strings seen; /* identities */
    bool too_new;
};

static void add_source(struct loader *loader, const struct layer *extended_by, const char *source,
                       struct location named_at);

static struct strings bundled_names(struct arena *arena, bool with_parts)
{
    struct strings names = {0};
    for (const struct embedded_file *file = embedded_files; file->path; file++) {
        if (!glob_match("specs/*.json", file->path) || text_ends_with(file->path, ".schema.json"))
            continue;
        const char *name = file->path + strlen("specs/");
        if (with_parts || !strchr(name, '/'))
            strings_add(arena, &names, arena_strndup(arena, name, strlen(name) - strlen(".json")));
    }
    strings_sort(&names);
    return names;
}

struct strings spec_bundled_names(struct arena *arena)
{
    return bundled_names(arena, false);
}

static void suggest_bundled(struct load *load, const char *source, bool with_parts)
{
    struct strings names = bundled_names(load->arena, with_parts);
    struct suggestion suggestion = {.wanted = source};
    if (text_ends_with(source, ".json"))
        suggestion.wanted = arena_strndup(load->arena, source, strlen(source) - strlen(".json"));
    struct text list = {.arena = load->arena};
    for (size_t i = 0; i < names.count; i++) {
        suggestion_offer(&suggestion, names.items[i]);
        text_printf(&list, "%s%s", i ? ", " : "", names.items[i]);
    }
    if (suggestion.best)
        diag_mend(load->diag, "did you mean the bundled spec \"%s\"?", suggestion.best);
    else if (!strpbrk(source, "./") && list.length)
        diag_mend(load->diag, "the bundled specs are: %s", list.data);
}

static void add_extended(struct loader *loader, const struct layer *layer, const json_t *root)
{
    struct load *load = &loader->load;
    const json_t *extends = json_object_get(root, "extends");
    size_t count = json_is_array(extends) ? json_array_size(extends) : extends != NULL;
    for (size_t i = 0; i < count && !load_has_given_up(load); i++) {
        const json_t *item = json_is_array(extends) ? json_array_get(extends, i) : extends;
        struct location at = places_get(load->places, item, NULL);
        if (json_string_length(item) > 0) {
            add_source(loader, layer, json_string_value(item), at);
            continue;
        }
        diag_error(load->diag, at.line ? at : places_get(load->places, root, "extends"),
                   "extends: expected a bundled name or a path, or a list of them");
        load->incomplete = true;
    }
}

static bool is_too_new(struct load *load, const json_t *root)
{
    json_int_t format = json_integer_value(json_object_get(root, "format"));
    if (format <= SPEC_FORMAT)
        return false;
    diag_error(load->diag, places_get_value(load->places, root, "format"),
               "this spec has format %" JSON_INTEGER_FORMAT ", but this cushim reads format %d",
               format, SPEC_FORMAT);
    diag_mend(load->diag, "use a newer cushim");
    return true;
}

static void add_text(struct loader *loader, const struct layer *layer, const char *data,
                     size_t size)
{
    struct load *load = &loader->load;
    const char *text = spec_decode(load, layer->file, data, size);
    json_t *root = text ? spec_parse(load, layer->file, text) : NULL;
    bool too_new = root && is_too_new(load, root);
    if (!root || too_new) {
        load->incomplete = true;
        loader->too_new |= too_new;
        return;
    }
    add_extended(loader, layer, root);
    json_object_del(root, "extends");
    json_object_del(root, "$schema");
    json_object_del(root, "review");
    spec_keep_shapes(load, loader->spec->root, root);
    spec_merge(load, loader->spec->root, root);
    spec_imply(load, loader->spec->root);
}

static void report_too_large(struct load *load, const char *file)
{
    diag_error(load->diag, (struct location){.file = file}, "a spec may be at most %d MiB",
               SPEC_MAX_SIZE >> 20);
    load->incomplete = true;
}

static void add_file(struct loader *loader, const struct layer *layer, const char *source)
{
    struct load *load = &loader->load;
    size_t size;
    const char *data = file_read(load->arena, layer->file, SPEC_MAX_SIZE, &size);
    int error = errno;
    if (data) {
        strings_add(load->arena, &loader->spec->files, layer->file);
        add_text(loader, layer, data, size);
    } else if (error == EFBIG) {
        report_too_large(load, layer->file);
    } else {
        diag_error(load->diag, layer->named_at, "cannot read the spec \"%s\": %s", layer->file,
                   strerror(error));
        suggest_bundled(load, source, layer->extended_by != NULL);
        load->incomplete = true;
    }
}

static void add_chain(struct text *chain, const struct layer *layer)
{
    if (layer->extended_by)
        add_chain(chain, layer->extended_by);
    text_printf(chain, "%s%s", layer->extended_by ? " -> " : "", layer->file);
}

static bool closes_cycle(const struct layer *layer)
{
    for (const struct layer *above = layer->extended_by; above; above = above->extended_by)
        if (strcmp(above->identity, layer->identity) == 0)
            return true;
    return false;
}

/* A file that is reached twice counts the first time only: again, it would undo its overriders. */
static bool admit(struct loader *loader, const struct layer *layer)
{
    struct load *load = &loader->load;
    if (closes_cycle(layer)) {
        struct text chain = {.arena = load->arena};
        add_chain(&chain, layer);
        diag_error(load->diag, layer->named_at, "extends goes in a circle: %s", chain.data);
    } else if (strings_contain(&loader->seen, layer->identity)) {
        return false;
    } else if (layer->depth > SPEC_MAX_EXTENDS) {
        diag_error(load->diag, layer->named_at, "extends goes more than %d deep", SPEC_MAX_EXTENDS);
    } else if (loader->seen.count == SPEC_MAX_FILES) {
        diag_error(load->diag, layer->named_at, "a spec may have at most %d files", SPEC_MAX_FILES);
    } else {
        strings_add(load->arena, &loader->seen, layer->identity);
        return true;
    }
    load->incomplete = true;
    return false;
}

static const char *path_from(struct arena *arena, const struct layer *layer, const char *path)
{
    if (!layer || *path == '/' || !strchr(layer->file, '/'))
        return path;
    return path_join(arena, path_folder(arena, layer->file),
                     text_starts_with(path, "./") ? path + 2 : path);
}

static void add_source(struct loader *loader, const struct layer *extended_by, const char *source,
                       struct location named_at)
{
    struct arena *arena = loader->load.arena;
    const struct embedded_file *bundled =
        embedded_find(arena_printf(arena, "specs/%s.json", source));
    struct layer layer = {.extended_by = extended_by,
                          .depth = extended_by ? extended_by->depth + 1 : 0,
                          .named_at = named_at};
    if (bundled) {
        layer.file = layer.identity = arena_printf(arena, "<bundled>/%s.json", source);
        if (admit(loader, &layer))
            add_text(loader, &layer, bundled->data, bundled->size);
    } else {
        layer.file = path_from(arena, extended_by, source);
        layer.identity = path_real(arena, layer.file);
        if (admit(loader, &layer))
            add_file(loader, &layer, source);
    }
}

static struct loader begin(struct arena *arena, struct diag *diag, const char *file)
{
    struct spec *spec = arena_alloc(arena, sizeof *spec);
    spec->root = json_object();
    spec->places = places_new(arena, file);
    return (struct loader){.load = {.arena = arena,
                                    .diag = diag,
                                    .places = spec->places,
                                    .earlier_errors = diag->errors},
                           .spec = spec};
}

static struct spec *finish(struct loader *loader)
{
    struct load *load = &loader->load;
    if (!loader->too_new)
        spec_validate(load, loader->spec->root, "specs/spec.schema.json");
    if (load_has_given_up(load))
        diag_error(load->diag, NOWHERE, "too many errors; the rest of the spec was not checked");
    if (load->diag->errors > load->earlier_errors)
        return NULL;
    spec_sort(load->arena, loader->spec->root);
    return loader->spec;
}

struct spec *spec_load(struct arena *arena, struct diag *diag, const char *source)
{
    source = arena_strdup(arena, source);
    struct loader loader = begin(arena, diag, source);
    add_source(&loader, NULL, source, NOWHERE);
    return finish(&loader);
}

struct spec *spec_load_text(struct arena *arena, struct diag *diag, const char *file,
                            const char *data, size_t size)
{
    file = arena_strdup(arena, file);
    struct loader loader = begin(arena, diag, file);
    if (size > SPEC_MAX_SIZE)
        report_too_large(&loader.load, file);
    else
        add_text(&loader, &(struct layer){.file = file, .identity = path_real(arena, file)}, data,
                 size);
    return finish(&loader);
}

json_t *spec_load_language(struct arena *arena, struct diag *diag, const char *file,
                           const char *data, size_t size)
{
    struct load load = begin(arena, diag, file).load;
    const char *text = spec_decode(&load, file, data, size);
    json_t *root = text ? spec_parse(&load, file, text) : NULL;
    if (root)
        spec_validate(&load, root, "specs/schema/language.schema.json");
    return diag->errors == load.earlier_errors ? root : NULL;
}

struct location spec_location(const struct spec *spec, const json_t *node)
{
    return places_get(spec->places, node, NULL);
}

struct location spec_key_location(const struct spec *spec, const json_t *object, const char *key)
{
    return places_get(spec->places, object, key);
}
