/* Objects and closures of a library that has no status type. */
#include "testing_cuda.h"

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
    EXPECT_STR(second + strlen(second) + 1, "");
    snprintf(listener->second_line, sizeof listener->second_line, "%s", second);
}

static void drop(void *data)
{
    ((struct listener *)data)->drops++;
}

TEST(a_returned_handle_is_owned_and_its_child_goes_first)
{
    cushim_ref book_ref, page_ref;
    plain_book_t book = cushim_plain_book_open_owned(3, &book_ref);
    EXPECT(cushim_plain_page_open_owned(book, &page_ref));
    EXPECT_EQ(cushim_release(book_ref), CUSHIM_OK);
    EXPECT_STR(cushim_plain_closed(), "");
    EXPECT_EQ(cushim_release(page_ref), CUSHIM_OK);
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    EXPECT_STR(cushim_plain_closed(), "pb");
}

TEST(a_null_result_is_a_failure)
{
    cushim_ref ref = 1;
    EXPECT_EQ(cushim_plain_book_open_owned(-1, &ref), NULL);
    EXPECT_EQ(ref, 0);
}

TEST(a_void_destroy_ends_the_ref)
{
    cushim_ref ref;
    cushim_plain_book_close(cushim_plain_book_open_owned(3, &ref));
    EXPECT_EQ(cushim_release(ref), CUSHIM_GONE);
    EXPECT_STR(cushim_plain_closed(), "b");
}

TEST(a_closure_ends_when_replaced_or_with_its_owner)
{
    struct listener first = {0}, second = {0};
    plain_book_t book = cushim_plain_book_open(3);
    cushim_plain_book_watch_closure(book, hear, &first, NULL, drop, NULL);
    cushim_plain_book_watch_closure(book, hear, &second, NULL, drop, NULL);
    EXPECT_EQ(first.drops, 1);

    plain_listener function;
    void *data;
    cushim_plain_book_watcher(book, &function, &data);
    EXPECT(function == hear && data == &second);
    cushim_plain_book_read(book);
    EXPECT_STR(second.second_line, "two");

    EXPECT_EQ(second.drops, 0);
    cushim_plain_book_close(book);
    EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
    EXPECT_EQ(second.drops, 1);
}

TEST(a_queued_call_keeps_every_line_of_a_text_list)
{
    struct listener listener = {0};
    cushim_client *client = cushim_client_open(CUSHIM_QUEUED);
    plain_book_t book = cushim_plain_book_open(3);
    cushim_plain_book_watch_closure(book, hear, &listener, client, drop, NULL);
    cushim_plain_book_read(book);
    EXPECT_EQ(cushim_client_dispatch(client, 0), 1);
    EXPECT_STR(listener.second_line, "two");
    cushim_plain_book_close(book);
    EXPECT_EQ(cushim_client_close(client, -1), CUSHIM_OK);
    EXPECT_EQ(listener.drops, 1);
}

TEST(check_mode_refuses_dead_handles_without_a_status)
{
    setenv("CUSHIM_CHECK", "1", 1);
    plain_book_t book = cushim_plain_book_open(3);
    cushim_plain_book_close(book);
    EXPECT_EQ(cushim_plain_book_pages(book), -1);
    EXPECT(strstr(cushim_last_error(), "plain_book_close"));
    cushim_plain_book_close(book);
    EXPECT_STR(cushim_plain_closed(), "b");
}

TEST(without_the_library_each_result_says_so)
{
    EXPECT_EQ(setenv("CUSHIM_PLAIN_LIBRARY", "/nonexistent/plain.so", 1), 0);
    cushim_ref ref = 1;
    EXPECT_EQ(cushim_plain_book_open_owned(3, &ref), NULL);
    EXPECT_EQ(ref, 0);
    EXPECT_EQ(cushim_plain_promised(), -1);
    EXPECT(strstr(cushim_plain_error(), "/nonexistent/plain.so"));
    char text[256] = "";
    cushim_plain_copy_error(text, sizeof text);
    EXPECT(strstr(text, "/nonexistent/plain.so"));
}
