/* Writes a rule from the first word to the others, and reads it back by make's rules. The test
 * generator_depfile puts the same escapes to make itself. */
#include "target.h"

#include "output/output.h"

/* Reads one path, up to the space, colon or line break that ends it. */
static const char *read_path(struct arena *arena, const char **rule, bool is_target)
{
    const char *at = *rule, *special = is_target ? " #:%*?[" : " #:|*?[";
    struct text path = {.arena = arena};
    while (!strchr(" :\n", *at)) {
        size_t slashes = strspn(at, "\\");
        if (at[slashes] && strchr(special, at[slashes])) {
            EXPECT_MSG(slashes % 2, "make would act on the '%c' in %s", at[slashes], *rule);
            text_repeat(&path, '\\', slashes / 2);
            text_append(&path, at + slashes, 1);
            at += slashes + 1;
        } else if (text_starts_with(at, "$(or =)")) {
            text_add(&path, "=");
            at += strlen("$(or =)");
        } else {
            EXPECT(*at != ';' && (*at != '=' || !is_target) && (*at != '$' || at[1] == '$'));
            text_append(&path, at, 1);
            at += *at == '$' ? 2 : 1;
        }
    }
    *rule = at;
    return text_string(&path);
}

static void read_back(struct arena *arena, const char *rule, const char *target,
                      const struct strings *inputs)
{
    static const char between[] = " \\\n  ";
    EXPECT_STR(read_path(arena, &rule, true), target);
    EXPECT(*rule++ == ':');
    struct strings found = {0};
    while (text_starts_with(rule, between)) {
        rule += strlen(between);
        strings_add(arena, &found, read_path(arena, &rule, false));
    }
    EXPECT_STR(rule, "\n");
    EXPECT_EQ(found.count, inputs->count);
    for (size_t i = 0; i < inputs->count; i++)
        EXPECT(strings_contain(&found, inputs->items[i]));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    struct diag diag = {.arena = &arena};
    struct strings words = input_words(&arena, data, size), inputs = {0};
    const char *target = arena_printf(&arena, "/%s", words.count ? words.items[0] : "");
    struct outputs outputs = {0};
    outputs_add(&arena, &outputs, target, "", 0);
    for (size_t i = 1; i < words.count; i++)
        strings_add(&arena, &inputs, arena_printf(&arena, "/%s", words.items[i]));

    const char *rule = depfile_rule(&arena, &diag, &outputs, &inputs);
    EXPECT((rule == NULL) == (diag.errors > 0));
    if (rule)
        read_back(&arena, rule, target, &inputs);
    arena_free(&arena);
    return 0;
}
