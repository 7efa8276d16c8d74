/* Loads the first part as a spec, which may extend the others as "1", "2" and "3"; and as a
 * language table. */
#include "target.h"

#include "spec/load.h"

#include <errno.h>

static struct part parts[MAX_PARTS];

/* The linker puts these in place of the real ones, so that no input can reach the disk. */
char *__wrap_file_read(struct arena *arena, const char *path, size_t limit, size_t *size);
const char *__wrap_path_real(struct arena *arena, const char *path);

char *__wrap_file_read(struct arena *arena, const char *path, size_t limit, size_t *size)
{
    (void)arena;
    const struct part *part = part_named(parts, path);
    errno = part ? EFBIG : ENOENT;
    if (!part || part->size > limit)
        return NULL;
    *size = part->size;
    return part->data;
}

const char *__wrap_path_real(struct arena *arena, const char *path)
{
    (void)arena;
    return path_name(path);
}

/* The parser must be silent on exactly what Jansson accepts, and read the same values. */
static void compare_with_jansson(struct arena *arena)
{
    struct diag diag = {.arena = arena};
    struct load load = {.arena = arena, .diag = &diag, .places = places_new(arena, "0")};
    const char *text = spec_decode(&load, "0", parts[0].data, parts[0].size);
    if (!text)
        return;
    const json_t *ours = spec_parse(&load, "0", text);
    const json_t *theirs = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    if (diag.errors == 0)
        EXPECT(json_equal(ours, theirs));
    else
        EXPECT(!json_is_object(theirs) || strstr(diag_string(&diag), "nested more than"));
}

static void require_clean(const struct spec *spec, json_t *node)
{
    EXPECT(!json_is_null(node));
    EXPECT(json_is_boolean(node) || spec_location(spec, node).line > 0);
    for (size_t i = 0; i < json_array_size(node); i++)
        require_clean(spec, json_array_get(node, i));
    const char *previous = NULL;
    const char *key;
    json_t *value;
    json_object_foreach (node, key, value) {
        EXPECT(!previous || strcmp(previous, key) < 0);
        EXPECT(spec_key_location(spec, node, key).line > 0);
        require_clean(spec, value);
        previous = key;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    arena_hold_json(&arena);
    split_input(&arena, data, size, parts);
    compare_with_jansson(&arena);

    struct diag diag = {.arena = &arena};
    const struct spec *spec = spec_load(&arena, &diag, "0");
    EXPECT((spec == NULL) == (diag.errors > 0));
    EXPECT(diag.errors <= 2 * (size_t)SPEC_MAX_ERRORS);
    if (spec)
        require_clean(spec, spec->root);

    diag = (struct diag){.arena = &arena};
    const json_t *language = spec_load_language(&arena, &diag, "0", parts[0].data, parts[0].size);
    EXPECT((language == NULL) == (diag.errors > 0));
    EXPECT(!language || json_is_object(json_object_get(language, "types")));
    arena_free(&arena);
    return 0;
}
