/* The generator's containers and text helpers. */
#include "scratch.h"

#include "support/file.h"
#include "support/match.h"
#include "support/parallel.h"
#include "support/table.h"
#include "support/text.h"

#include <errno.h>
#include <limits.h>

TEST(table_and_arrays_keep_their_items_as_they_grow)
{
    enum { COUNT = 5000 };
    struct table table = {0};
    struct strings names = {0};
    for (int i = 0; i < COUNT; i++) {
        char *name = arena_printf(&scratch_arena, "name%d", i);
        strings_add(&scratch_arena, &names, name);
        table_put_name(&scratch_arena, &table, name, name);
    }
    int found = 0;
    for (int i = 0; i < COUNT; i++)
        found +=
            table_get_name(&table, arena_printf(&scratch_arena, "name%d", i)) == names.items[i];
    EXPECT_EQ(found, COUNT);
    EXPECT_EQ(table_get_name(&table, "name"), NULL);
}

TEST(patterns_match_whole_names)
{
    EXPECT(glob_match("cu*", "cu"));
    EXPECT(glob_match("cuMem*Async", "cuMemAllocAsync"));
    EXPECT(glob_match("cuMemsetD[0-9]?", "cuMemsetD16"));
    EXPECT(!glob_match("cuMem", "cuMemAlloc"));
    EXPECT(!glob_match("cuMemAlloc", "cuMem"));
    EXPECT(!glob_match("cu[!d]*", "cudaMalloc"));
}

TEST(only_likely_names_are_suggested)
{
    const json_t *names = json_pack("{sisisi}", "cuMemFree", 0, "cuMemAlloc", 0, "size", 0);
    EXPECT_STR(suggest_key("cuMemAloc", names), "cuMemAlloc");
    EXPECT_STR(suggest_key("CUMEMFREE", names), "cuMemFree");
    EXPECT_STR(suggest_key("szie", names), "size");
    EXPECT_EQ(suggest_key("cuLaunchKernel", names), NULL);
}

static const char *every_byte(void)
{
    struct text text = {.arena = &scratch_arena};
    for (int byte = 1; byte < 256; byte++)
        text_printf(&text, "%c7", byte);
    text_add(&text, "*/ /* ?\?/ $(x) 'a'");
    return text.data;
}

TEST(c_literal_survives_the_compiler_and_a_comment)
{
    const char *literal = text_c_literal(&scratch_arena, every_byte());
    write_file("print.c", arena_printf(&scratch_arena,
                                       "#include <stdio.h>\n/* %s */\n"
                                       "int main(void) { fputs(%s, stdout); }\n",
                                       literal, literal));
    EXPECT_STR(run(0, "\"$CC\" -std=c11 -Wall -Werror print.c -o print && ./print"), every_byte());
}

TEST(shell_word_survives_the_shell)
{
    const char *word = text_shell_word(&scratch_arena, every_byte());
    EXPECT_STR(run(0, arena_printf(&scratch_arena, "printf %%s %s", word)), every_byte());
}

TEST(reading_stops_at_the_limit)
{
    write_file("four", "1234");
    EXPECT_STR(file_read(&scratch_arena, "four", 4, NULL), "1234");
    const char *text = file_read(&scratch_arena, "four", 3, NULL);
    int error = errno;
    EXPECT_EQ(text, NULL);
    EXPECT_EQ(error, EFBIG);
}

TEST(formats_give_what_printf_gives_at_every_length)
{
    char word[300] = {0}, expected[2 * sizeof word];
    for (size_t length = 0; length + 1 < sizeof word; word[length++] = 'x') {
        snprintf(expected, sizeof expected, "<%s%s>", word, "y");
        EXPECT_STR(arena_printf(&scratch_arena, "<%s%s>", word, "y"), expected);
        snprintf(expected, sizeof expected, "%s 100%% %.1s%d", word, "yz", -7);
        EXPECT_STR(arena_printf(&scratch_arena, "%s 100%% %.1s%d", word, "yz", -7), expected);
    }
}

TEST(integers_are_printed_to_their_limits)
{
    static const long long values[] = {LLONG_MIN, -10, -1, 0, 9, 10, LLONG_MAX};
    for (size_t i = 0; i < LENGTH(values); i++) {
        struct text text = {.arena = &scratch_arena};
        text_add_integer(&text, values[i]);
        EXPECT_STR(text.data, arena_printf(&scratch_arena, "%lld", values[i]));
    }
}

struct pieces {
    atomic_int second_has_reported;
    json_t *made[3];
};

/* The first waits for the second, so they are on different threads and report out of order. */
static void make_piece(void *context, size_t index, struct diag *diag)
{
    struct pieces *pieces = context;
    if (index == 0)
        AWAIT(pieces->second_has_reported, 1);
    diag_error(diag, NOWHERE, "piece %zu", index);
    if (index == 1)
        pieces->second_has_reported = 1;
    pieces->made[index] = json_integer((json_int_t)index + 1);
}

TEST(parallel_work_outlives_its_thread_and_reports_in_order)
{
    struct pieces pieces = {0};
    struct diag diag = {.arena = &scratch_arena};
    parallel_for(&diag, LENGTH(pieces.made), make_piece, &pieces);
    EXPECT_STR(diag_string(&diag),
               "cushim: error: piece 0\ncushim: error: piece 1\ncushim: error: piece 2\n");
    EXPECT_EQ(diag.errors, 3);
    for (size_t i = 0; i < LENGTH(pieces.made); i++)
        EXPECT_EQ(json_integer_value(pieces.made[i]), i + 1);
}
