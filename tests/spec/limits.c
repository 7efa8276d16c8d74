/* Each limit is tried at its value, and at one more. */
#include "tests.h"

#include <string.h>

static void expect_limit(int excess, const char *error)
{
    const struct spec *spec = spec_load(&arena, &diag, "0.json");
    if (excess)
        expect_one_error(error);
    else
        EXPECT_STR(diag_string(&diag), "");
    EXPECT((spec == NULL) == excess);
}

TEST(size_is_limited, .repeat = 2)
{
    enter_scratch();
    write_file("0.json", arena_printf(&arena, "%*s", SPEC_MAX_SIZE + _i, "{" BASICS "}"));
    expect_limit(_i, "0.json: error: a spec may be at most 1 MiB");
}

TEST(nesting_is_limited, .repeat = 2)
{
    enter_scratch();
    size_t lists = SPEC_MAX_NESTING - 1 + (size_t)_i;
    char *note = arena_alloc(&arena, 2 * lists + 1);
    memset(note, '[', lists);
    memset(note + lists, ']', lists);
    write_file("0.json", arena_printf(&arena, "{" BASICS ", \"note\": %s}", note));
    expect_limit(_i, "nested more than 32 deep");
}

static void write_numbered(int number, const char *text)
{
    write_file(arena_printf(&arena, "%d.json", number), text);
}

TEST(a_chain_of_extends_is_limited, .repeat = 2)
{
    enter_scratch();
    int last = SPEC_MAX_EXTENDS + _i;
    /* Naming the next file twice would take 2^16 loads, if a file could be loaded twice. */
    for (int i = 0; i < last - 1; i++)
        write_numbered(
            i, arena_printf(&arena, "{\"extends\": [\"%d.json\", \"./%d.json\"]}", i + 1, i + 1));
    write_numbered(last - 1, arena_printf(&arena, "{\"extends\": \"%d.json\"}", last));
    write_numbered(last, "{" BASICS "}");
    expect_limit(_i, "extends goes more than 16 deep");
}

TEST(the_number_of_files_is_limited, .repeat = 2)
{
    enter_scratch();
    struct text list = {.arena = &arena};
    for (int i = 1; i < SPEC_MAX_FILES + _i; i++) {
        text_printf(&list, "%s\"%d.json\"", i > 1 ? ", " : "", i);
        write_numbered(i, "{}");
    }
    write_numbered(0, arena_printf(&arena, "{" BASICS ", \"extends\": [%s]}", list.data));
    expect_limit(_i, "a spec may have at most 64 files");
}

static const char *const floods[] = {"/*%d*/", "\"k%d\": 1,", "\"k%d\": null,", "k%d: x,"};

TEST(a_flood_of_errors_is_cut_short, .repeat = LENGTH(floods))
{
    struct text text = {.arena = &arena};
    text_add(&text, "{");
    for (int i = 0; i < 5000; i++)
        text_printf(&text, floods[_i], i);
    text_add(&text, BASICS "}");
    EXPECT_EQ(spec_load_text(&arena, &diag, "x", text.data, text.length), NULL);
    EXPECT_GT(diag.errors, SPEC_MAX_ERRORS);
    EXPECT_LT(diag.errors, SPEC_MAX_ERRORS + 5);
    EXPECT(text_ends_with(diag_string(&diag), "the rest of the spec was not checked\n"));
}
