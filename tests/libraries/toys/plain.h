/* A library with no status type: it returns its handles, and destroys them with void functions. */
#ifndef PLAIN_H
#define PLAIN_H

#include <stddef.h>

#define PLAIN_API __attribute__((visibility("default")))

typedef struct plain_book *plain_book_t;
typedef struct plain_page *plain_page_t;
typedef const struct plain_page *plain_const_page_t;
typedef void (*plain_listener)(const char *lines, void *data);

/* NULL if `pages` is negative. */
PLAIN_API plain_book_t plain_book_open(int pages);
PLAIN_API void plain_book_close(plain_book_t book);
PLAIN_API int plain_book_pages(plain_book_t book);
PLAIN_API void plain_book_watch(plain_book_t book, plain_listener listener, void *data);
PLAIN_API void plain_book_watcher(plain_book_t book, plain_listener *listener, void **data);
/* Tells the listener "one", "two". */
PLAIN_API void plain_book_read(plain_book_t book);

PLAIN_API plain_page_t plain_page_open(plain_book_t book);
PLAIN_API void plain_page_close(plain_const_page_t page);

/* A letter for each close so far: 'b' or 'p'. */
PLAIN_API const char *plain_closed(void);
PLAIN_API const char *plain_file(void);
PLAIN_API const char *plain_error(void);
PLAIN_API void plain_copy_error(char *text, size_t size);
PLAIN_API int plain_promised(void);

#endif
