/* The generator's containers and text helpers. */
#include "scratch.h"

#include "support/file.h"
#include "support/match.h"
#include "support/table.h"
#include "support/text.h"

#include <errno.h>

START_TEST(table_and_arrays_keep_their_items_as_they_grow)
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
    ck_assert_int_eq(found, COUNT);
    ck_assert_ptr_null(table_get_name(&table, "name"));
}
END_TEST

START_TEST(patterns_match_whole_names)
{
    ck_assert(glob_match("cu*", "cu"));
    ck_assert(glob_match("cuMem*Async", "cuMemAllocAsync"));
    ck_assert(glob_match("cuMemsetD[0-9]?", "cuMemsetD16"));
    ck_assert(!glob_match("cuMem", "cuMemAlloc"));
    ck_assert(!glob_match("cuMemAlloc", "cuMem"));
    ck_assert(!glob_match("cu[!d]*", "cudaMalloc"));
}
END_TEST

START_TEST(only_likely_names_are_suggested)
{
    const json_t *names = json_pack("{sisisi}", "cuMemFree", 0, "cuMemAlloc", 0, "size", 0);
    ck_assert_str_eq(suggest_key("cuMemAloc", names), "cuMemAlloc");
    ck_assert_str_eq(suggest_key("CUMEMFREE", names), "cuMemFree");
    ck_assert_str_eq(suggest_key("szie", names), "size");
    ck_assert_ptr_null(suggest_key("cuLaunchKernel", names));
}
END_TEST

static const char *every_byte(void)
{
    struct text text = {.arena = &scratch_arena};
    for (int byte = 1; byte < 256; byte++)
        text_printf(&text, "%c7", byte);
    text_add(&text, "*/ /* ?\?/ $(x) 'a'");
    return text.data;
}

START_TEST(c_literal_survives_the_compiler_and_a_comment)
{
    const char *literal = text_c_literal(&scratch_arena, every_byte());
    write_file("print.c", arena_printf(&scratch_arena,
                                       "#include <stdio.h>\n/* %s */\n"
                                       "int main(void) { fputs(%s, stdout); }\n",
                                       literal, literal));
    ck_assert_str_eq(run(0, "\"$CC\" -std=c11 -Wall -Werror print.c -o print && ./print"),
                     every_byte());
}
END_TEST

START_TEST(shell_word_survives_the_shell)
{
    const char *word = text_shell_word(&scratch_arena, every_byte());
    ck_assert_str_eq(run(0, arena_printf(&scratch_arena, "printf %%s %s", word)), every_byte());
}
END_TEST

START_TEST(reading_stops_at_the_limit)
{
    write_file("four", "1234");
    ck_assert_str_eq(file_read(&scratch_arena, "four", 4, NULL), "1234");
    const char *text = file_read(&scratch_arena, "four", 3, NULL);
    int error = errno;
    ck_assert_ptr_null(text);
    ck_assert_int_eq(error, EFBIG);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, table_and_arrays_keep_their_items_as_they_grow);
    tcase_add_test(tests, patterns_match_whole_names);
    tcase_add_test(tests, only_likely_names_are_suggested);
    tcase_add_test(tests, c_literal_survives_the_compiler_and_a_comment);
    tcase_add_test(tests, shell_word_survives_the_shell);
    tcase_add_test(tests, reading_stops_at_the_limit);
}
