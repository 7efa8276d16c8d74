/* Prints the input into a line of a trace: as a string, and as each parameter of a function that
 * its size chooses. Whatever a program passes, the line stays one line of printable ASCII. */
#include "target.h"

#include "forwarder/line.c" /* NOLINT */

static void expect_printable(const struct line *line)
{
    EXPECT_LE(line->length, line->limit);
    for (size_t i = 0; i < line->length; i++)
        EXPECT(line->text[i] >= ' ' && line->text[i] <= '~');
}

static unsigned char read_character(const char **at)
{
    static const char letters[] = "\"\\nrt", meanings[] = "\"\\\n\r\t";
    char first = *(*at)++;
    EXPECT(first != '"');
    if (first != '\\')
        return (unsigned char)first;
    const char *letter = strchr(letters, *(*at)++);
    if (letter)
        return (unsigned char)meanings[letter - letters];
    *at += 2;
    return (unsigned char)strtoul((char[]){(*at)[-2], (*at)[-1], '\0'}, NULL, 16);
}

static void try_as_string(const char *text)
{
    struct line line = {.limit = LINE_SIZE};
    line_add_word(&line, &(struct run_type){.form = RUN_TEXT, .size = 8}, (uintptr_t)text);
    expect_printable(&line);
    const char *at = line.text;
    EXPECT(*at++ == '"');
    for (size_t shown = 0; *text && shown < SHOWN_CHARACTERS; shown++)
        EXPECT_EQ(read_character(&at), (unsigned char)*text++);
    EXPECT_STR(at, *text ? "\"..." : "\"");
}

/* The kernel does the reading, so to go past the input's end is harmless. */
static void try_as_arguments(const uint8_t *data, size_t size)
{
    const struct run_function *function = &run_functions[size % run_library.function_count];
    struct line line = {.limit = size && data[0] % 2 ? LINE_SIZE : 4 + size % 100};
    for (const struct run_parameter *each = function->parameters; each->name; each++)
        line_add_items(&line, each->type, (uintptr_t)data, size % (2 * SHOWN_ITEMS));
    expect_printable(&line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    try_as_string(input_text(&arena, data, size));
    try_as_arguments(data, size);
    arena_free(&arena);
    return 0;
}
