/* The wrapping of long lines in generated C. */
#include "scratch.h"

#include "output/wrap.h"

#define TEN "0123456789"
#define FORTY "a123456789b123456789c123456789d123456789"
#define LONG_LIST FORTY ", " FORTY ", " FORTY

static const char *wrap(const char *source)
{
    struct text text = {.arena = &scratch_arena};
    text_add(&text, source);
    text = wrap_c_source(&text);
    return text_string(&text);
}

static const char *const wrapped[][2] = {
    {"f(" LONG_LIST ");\n", "f(" FORTY ", " FORTY ",\n  " FORTY ");\n"},
    {"f(" FORTY ", g(" FORTY ", " FORTY "))", "f(" FORTY ",\n  g(" FORTY ", " FORTY "))"},
    {"  if (" FORTY " && " FORTY " || " FORTY ")",
     "  if (" FORTY " && " FORTY "\n      || " FORTY ")"},
    {"int " FORTY TEN TEN "(" FORTY ", b);", "int " FORTY TEN TEN "(\n    " FORTY ", b);"},
    {"int " FORTY " = f(" FORTY ", " TEN ");", "int " FORTY " =\n    f(" FORTY ", " TEN ");"},
    {FORTY "(a, " FORTY TEN TEN ");", FORTY "(\n    a, " FORTY TEN TEN ");"},
    {"f(\"/* (\", " LONG_LIST ")", "f(\"/* (\", " FORTY ", " FORTY ",\n  " FORTY ")"},
};

TEST(long_line_is_broken, .repeat = LENGTH(wrapped))
{
    EXPECT_STR(wrap(wrapped[_i][0]), wrapped[_i][1]);
}

static const char *const kept[] = {
    "",
    "f(a, b);\n",
    "  #define X " LONG_LIST "\n",
    "#define X \\\n" LONG_LIST " \\\n" LONG_LIST "\n",
    "/* " LONG_LIST " */\n",
    "x; /* it's\n" LONG_LIST "\n*/\n",
    "x; // " LONG_LIST "\n",
    "s = \"\\\" " LONG_LIST "\";\n",
    FORTY FORTY FORTY "\n",
};

TEST(other_text_is_kept, .repeat = LENGTH(kept))
{
    EXPECT_STR(wrap(kept[_i]), kept[_i]);
}

static const char *without_space(const char *source)
{
    struct text text = {.arena = &scratch_arena};
    for (; *source; source++)
        text_append(&text, source, *source != ' ' && *source != '\n');
    return text_string(&text);
}

TEST(random_lines_keep_their_characters)
{
    static const char *const pieces[] = {"(", ")",  "{",  "}",  ", ", " && ", " = ",
                                         " ", "\"", "\\", "'",  TEN,  TEN,    FORTY,
                                         "x", "/*", "*/", ", ", "(",  "\n"};
    enum { LINES = 2000, PIECES = 60 };
    unsigned state = 1;
    int changed = 0;
    for (int line = 0; line < LINES; line++) {
        struct text text = {.arena = &scratch_arena};
        for (int i = 0; i < PIECES; i++) {
            state = state * 1664525U + 1013904223U;
            text_add(&text, pieces[(state >> 16) % (sizeof pieces / sizeof *pieces)]);
        }
        const char *result = wrap(text.data);
        changed += strcmp(result, text.data) != 0;
        EXPECT_STR(without_space(result), without_space(text.data));
    }
    EXPECT_GT(changed, LINES / 10);
}
