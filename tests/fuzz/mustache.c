/* Renders the first part as a template, whose partials are the others: "1", "2" and "3". Then
 * checks its names against the model's schema. */
#include "target.h"

#include "render/mustache.h"
#include "render/vocabulary.h"

static const char model[] = "{\"s\": \"text\", \"n\": 0, \"r\": 0.5, \"t\": true, \"z\": null,"
                            " \"o\": {\"o\": {\"s\": \"\"}, \"l\": []},"
                            " \"l\": [{\"s\": \"a\\nb\", \"l\": [[1], false]}, 2]}";

static bool find_part(void *parts, const char *name, struct mustache_source *found)
{
    const struct part *part = part_named(parts, name);
    if (part)
        *found = (struct mustache_source){name, part->data, part->size};
    return part != NULL;
}

static bool is_plain_text(struct part part)
{
    return part.size > 0 && !memchr(part.data, '{', part.size) &&
           !memchr(part.data, '\r', part.size) && !memchr(part.data, '\0', part.size) &&
           part.data[0] != '\xef';
}

/* What is a warning is an error with --strict, and nothing else changes. */
static void check_names(struct arena *arena, const struct mustache_template *template)
{
    struct diag lenient = {.arena = arena}, strict = {.arena = arena, .strict = true};
    vocabulary_check(&lenient, &template, 1);
    vocabulary_check(&strict, &template, 1);
    EXPECT_EQ(lenient.errors, 0);
    EXPECT_EQ(strict.errors > 0, *diag_string(&lenient) != '\0');
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    arena_hold_json(&arena);
    struct part parts[MAX_PARTS];
    split_input(&arena, data, size, parts);

    struct diag diag = {.arena = &arena};
    struct mustache engine = {
        .arena = &arena, .diag = &diag, .find_partial = find_part, .context = parts};
    struct text out = {.arena = &arena};
    const struct mustache_template *template =
        mustache_parse(&engine, (struct mustache_source){"0", parts[0].data, parts[0].size});
    bool done =
        template && mustache_render(engine.diag, template, json_loads(model, 0, NULL), &out);

    EXPECT(done == (diag.errors == 0));
    EXPECT(strlen(text_string(&out)) == out.length);
    if (is_plain_text(parts[0]))
        EXPECT(out.length == parts[0].size &&
               memcmp(text_string(&out), parts[0].data, out.length) == 0);
    if (template)
        check_names(&arena, template);
    arena_free(&arena);
    return 0;
}
