/* The bundled specs and schemas. The loader passes over a keyword that it does not know, so here is
 * where a schema that would check nothing is caught. */
#include "tests.h"

#include "spec/schema.h"
#include "support/embedded.h"

#include <regex.h>
#include <string.h>

static bool is_among(const char *word, const char *words)
{
    return strstr(words, arena_printf(&arena, " %s ", word)) != NULL;
}

static void expect_pattern(const char *file, const char *pattern)
{
    regex_t compiled;
    EXPECT_MSG(regcomp(&compiled, pattern, REG_EXTENDED) == 0, "%s: %s", file, pattern);
    regfree(&compiled);
    EXPECT_MSG(!strstr(pattern, "\\d") && !strstr(pattern, "\\w") && !strstr(pattern, "[[:"),
               "%s: %s means one thing to POSIX and another to an editor", file, pattern);
}

static void expect_schema(struct schemas *schemas, const char *file, json_t *rules);

static void expect_keyword(struct schemas *schemas, const char *file, const char *keyword,
                           json_t *value)
{
    const char *name;
    json_t *inner;
    if (is_among(keyword, " properties $defs ")) {
        json_object_foreach (value, name, inner)
            expect_schema(schemas, file, inner);
    } else if (is_among(keyword, " anyOf ")) {
        for (size_t i = 0; i < json_array_size(value); i++)
            expect_schema(schemas, file, json_array_get(value, i));
    } else if (is_among(keyword, " items propertyNames private additionalProperties ")) {
        if (!json_is_boolean(value))
            expect_schema(schemas, file, value);
    } else if (is_among(keyword, " $ref ")) {
        struct schema target = schemas_resolve(schemas, file, json_string_value(value));
        EXPECT_MSG(target.rules, "%s: %s leads nowhere", file, json_string_value(value));
    } else if (is_among(keyword, " pattern ")) {
        expect_pattern(file, json_string_value(value));
    } else {
        EXPECT_MSG(is_among(keyword, " type enum required minimum maximum minItems title "
                                     "description default examples $schema $comment "),
                   "%s: the loader does not know \"%s\"", file, keyword);
    }
}

static void expect_schema(struct schemas *schemas, const char *file, json_t *rules)
{
    EXPECT_MSG(json_is_object(rules), "%s: not JSON, or a schema that is no object", file);
    const char *keyword;
    json_t *value;
    json_object_foreach (rules, keyword, value)
        expect_keyword(schemas, file, keyword, value);
}

TEST(schemas_use_only_what_the_loader_enforces)
{
    struct schemas schemas = {.arena = &arena};
    for (const struct embedded_file *file = embedded_files; file->path; file++)
        if (text_ends_with(file->path, ".schema.json"))
            expect_schema(&schemas, file->path, schemas_resolve(&schemas, file->path, "#").rules);
    EXPECT_GT(json_object_size(schemas.files), 0);
}

TEST(every_bundled_spec_loads_and_can_be_extended)
{
    struct strings names = spec_bundled_names(&arena);
    EXPECT(strings_contain(&names, "cuda"));
    for (size_t i = 0; i < names.count; i++) {
        const struct spec *spec = spec_load(&arena, &diag, names.items[i]);
        const char *text = arena_printf(&arena, "{\"extends\": \"%s\"}", names.items[i]);
        const struct spec *heir = spec_load_text(&arena, &diag, "x", text, strlen(text));
        EXPECT_MSG(spec && heir, "%.3000s", diag_string(&diag));
        EXPECT_STR(json_string_value(json_object_get(spec->root, "name")), names.items[i]);
        EXPECT(json_equal(spec->root, heir->root));
        EXPECT_EQ(spec->files.count, 0);
    }
}

TEST(a_misspelt_bundled_name_gets_a_suggestion, .repeat = 2)
{
    enter_scratch();
    EXPECT_EQ(spec_load(&arena, &diag, _i ? "cdua" : "cuda.json"), NULL);
    expect_one_error("did you mean the bundled spec \"cuda\"?");
}
