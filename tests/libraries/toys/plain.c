#include "plain.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct plain_book {
    int pages;
    plain_listener listener;
    void *data;
};

struct plain_page {
    plain_book_t book;
};

static char closed[64];

plain_book_t plain_book_open(int pages)
{
    plain_book_t book = pages < 0 ? NULL : calloc(1, sizeof *book);
    if (book)
        book->pages = pages;
    return book;
}

void plain_book_close(plain_book_t book)
{
    closed[strlen(closed)] = 'b';
    free(book);
}

int plain_book_pages(plain_book_t book)
{
    return book->pages;
}

void plain_book_watch(plain_book_t book, plain_listener listener, void *data)
{
    book->listener = listener;
    book->data = data;
}

void plain_book_watcher(plain_book_t book, plain_listener *listener, void **data)
{
    *listener = book->listener;
    *data = book->data;
}

void plain_book_read(plain_book_t book)
{
    char lines[] = "one\0two\0";
    book->listener(lines, book->data);
    memset(lines, 'x', sizeof lines);
}

plain_page_t plain_page_open(plain_book_t book)
{
    plain_page_t page = malloc(sizeof *page);
    if (page)
        page->book = book;
    return page;
}

void plain_page_close(plain_const_page_t page)
{
    closed[strlen(closed)] = 'p';
    page->book->pages--;
    free((void *)page);
}

const char *plain_closed(void)
{
    return closed;
}

const char *plain_file(void)
{
    Dl_info info;
    return dladdr(closed, &info) ? info.dli_fname : NULL;
}

const char *plain_error(void)
{
    return "none";
}

void plain_copy_error(char *text, size_t size)
{
    snprintf(text, size, "none");
}
