/* Objects and closures of a library that has no status type. */
#include "support.h"

#include <cushim_plain.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct listener {
    int drops;
    char second_line[8];
};

static void hear(const char *lines, void *data)
{
    struct listener *listener = data;
    const char *second = lines + strlen(lines) + 1;
    ck_assert_str_eq(second + strlen(second) + 1, "");
    snprintf(listener->second_line, sizeof listener->second_line, "%s", second);
}

static void drop(void *data)
{
    ((struct listener *)data)->drops++;
}

START_TEST(a_returned_handle_is_owned_and_its_child_goes_first)
{
    cushim_ref book_ref, page_ref;
    plain_book_t book = cushim_plain_book_open_owned(3, &book_ref);
    ck_assert_ptr_nonnull(cushim_plain_page_open_owned(book, &page_ref));
    ck_assert_int_eq(cushim_release(book_ref), CUSHIM_OK);
    ck_assert_str_eq(cushim_plain_closed(), "");
    ck_assert_int_eq(cushim_release(page_ref), CUSHIM_OK);
    ck_assert_int_eq(cushim_flush(-1), CUSHIM_OK);
    ck_assert_str_eq(cushim_plain_closed(), "pb");
}
END_TEST

START_TEST(a_null_result_is_a_failure)
{
    cushim_ref ref = 1;
    ck_assert_ptr_null(cushim_plain_book_open_owned(-1, &ref));
    ck_assert_uint_eq(ref, 0);
}
END_TEST

START_TEST(a_void_destroy_ends_the_ref)
{
    cushim_ref ref;
    cushim_plain_book_close(cushim_plain_book_open_owned(3, &ref));
    ck_assert_int_eq(cushim_release(ref), CUSHIM_GONE);
    ck_assert_str_eq(cushim_plain_closed(), "b");
}
END_TEST

START_TEST(a_closure_ends_when_replaced_or_with_its_owner)
{
    struct listener first = {0}, second = {0};
    plain_book_t book = cushim_plain_book_open(3);
    cushim_plain_book_watch_closure(book, hear, &first, NULL, drop, NULL);
    cushim_plain_book_watch_closure(book, hear, &second, NULL, drop, NULL);
    ck_assert_int_eq(first.drops, 1);

    plain_listener function;
    void *data;
    cushim_plain_book_watcher(book, &function, &data);
    ck_assert(function == hear && data == &second);
    cushim_plain_book_read(book);
    ck_assert_str_eq(second.second_line, "two");

    ck_assert_int_eq(second.drops, 0);
    cushim_plain_book_close(book);
    ck_assert_int_eq(cushim_flush(-1), CUSHIM_OK);
    ck_assert_int_eq(second.drops, 1);
}
END_TEST

START_TEST(a_queued_call_keeps_every_line_of_a_text_list)
{
    struct listener listener = {0};
    cushim_client *client = cushim_client_open(CUSHIM_QUEUED);
    plain_book_t book = cushim_plain_book_open(3);
    cushim_plain_book_watch_closure(book, hear, &listener, client, drop, NULL);
    cushim_plain_book_read(book);
    ck_assert_int_eq(cushim_client_dispatch(client, 0), 1);
    ck_assert_str_eq(listener.second_line, "two");
    cushim_plain_book_close(book);
    ck_assert_int_eq(cushim_client_close(client, -1), CUSHIM_OK);
    ck_assert_int_eq(listener.drops, 1);
}
END_TEST

START_TEST(check_mode_refuses_dead_handles_without_a_status)
{
    setenv("CUSHIM_CHECK", "1", 1);
    plain_book_t book = cushim_plain_book_open(3);
    cushim_plain_book_close(book);
    ck_assert_int_eq(cushim_plain_book_pages(book), -1);
    ck_assert_ptr_nonnull(strstr(cushim_last_error(), "plain_book_close"));
    cushim_plain_book_close(book);
    ck_assert_str_eq(cushim_plain_closed(), "b");
}
END_TEST

START_TEST(without_the_library_each_result_says_so)
{
    ck_assert_int_eq(setenv("CUSHIM_PLAIN_LIBRARY", "/nonexistent/plain.so", 1), 0);
    cushim_ref ref = 1;
    ck_assert_ptr_null(cushim_plain_book_open_owned(3, &ref));
    ck_assert_uint_eq(ref, 0);
    ck_assert_int_eq(cushim_plain_promised(), -1);
    ck_assert_ptr_nonnull(strstr(cushim_plain_error(), "/nonexistent/plain.so"));
    char text[256] = "";
    cushim_plain_copy_error(text, sizeof text);
    ck_assert_ptr_nonnull(strstr(text, "/nonexistent/plain.so"));
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("plain");
    tcase_add_test(tests, a_returned_handle_is_owned_and_its_child_goes_first);
    tcase_add_test(tests, a_null_result_is_a_failure);
    tcase_add_test(tests, a_void_destroy_ends_the_ref);
    tcase_add_test(tests, a_closure_ends_when_replaced_or_with_its_owner);
    tcase_add_test(tests, a_queued_call_keeps_every_line_of_a_text_list);
    tcase_add_test(tests, check_mode_refuses_dead_handles_without_a_status);
    tcase_add_test(tests, without_the_library_each_result_says_so);
    Suite *suite = suite_create("no status type");
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
