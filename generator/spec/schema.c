#include "spec/schema.h"

#include "support/embedded.h"
#include "support/file.h"
#include "support/text.h"
#include "support/value.h"

#include <regex.h>
#include <string.h>

struct pattern {
    struct pattern *next;
    const char *source;
    regex_t compiled;
};

static const char *resolve_file(struct arena *arena, const char *from, const char *name)
{
    if (!*name)
        return from;
    const char *folder = path_folder(arena, from);
    for (; text_starts_with(name, "../"); name += strlen("../"))
        folder = path_folder(arena, folder);
    return path_join(arena, folder, name);
}

static json_t *parse_file(struct schemas *schemas, const char *path)
{
    if (!schemas->files)
        schemas->files = json_object();
    const struct embedded_file *file = embedded_find(path);
    if (file && !json_object_get(schemas->files, path))
        json_object_set_new(schemas->files, path,
                            json_loadb(file->data, file->size, JSON_REJECT_DUPLICATES, NULL));
    return json_object_get(schemas->files, path);
}

struct schema schemas_resolve(struct schemas *schemas, const char *from, const char *reference)
{
    char *pointer = arena_strdup(schemas->arena, reference);
    struct schema schema = {.file = resolve_file(schemas->arena, from, strsep(&pointer, "#"))};
    schema.rules = parse_file(schemas, schema.file);
    while (pointer) {
        const char *step = strsep(&pointer, "/");
        if (*step)
            schema.rules = json_object_get(schema.rules, step);
    }
    return schema;
}

struct schema schemas_follow(struct schemas *schemas, struct schema schema)
{
    const char *reference = get_string(schema.rules, "$ref");
    if (!reference)
        return (struct schema){0};
    struct schema *target = table_get(&schemas->resolved, &reference, sizeof reference);
    if (!target) {
        target = arena_alloc(schemas->arena, sizeof *target);
        *target = schemas_resolve(schemas, schema.file, reference);
        table_put(schemas->arena, &schemas->resolved, &reference, sizeof reference, target);
    }
    return *target;
}

bool schemas_match(struct schemas *schemas, const char *pattern, const char *string)
{
    struct pattern *known = schemas->patterns;
    while (known && strcmp(known->source, pattern) != 0)
        known = known->next;
    if (!known) {
        known = arena_alloc(schemas->arena, sizeof *known);
        if (regcomp(&known->compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
            return false;
        known->source = pattern;
        known->next = schemas->patterns;
        schemas->patterns = known;
    }
    return regexec(&known->compiled, string, 0, NULL, 0) == 0;
}

void schemas_free(struct schemas *schemas)
{
    for (; schemas->patterns; schemas->patterns = schemas->patterns->next)
        regfree(&schemas->patterns->compiled);
}
