/* A growing string, and the ways of making foreign text safe to emit. */
#ifndef CUSHIM_SUPPORT_TEXT_H
#define CUSHIM_SUPPORT_TEXT_H

#include "support/arena.h"

#include <stdbool.h>
#include <string.h>

/* Starts as {.arena = arena}. */
struct text {
    struct arena *arena;
    char *data; /* NULL until something is added, then always terminated */
    size_t length, capacity;
};

/* Makes room for `length` more bytes. */
void text_reserve(struct text *text, size_t length);

/* These are inline so that the compiler can measure and copy the literals that they mostly get. */
static inline void text_append(struct text *text, const char *bytes, size_t length)
{
    if (length == 0)
        return;
    if (length >= text->capacity - text->length)
        text_reserve(text, length);
    char *end = text->data + text->length;
    text->length += length;
    memcpy(end, bytes, length);
    end[length] = '\0';
}

static inline void text_add(struct text *text, const char *string)
{
    text_append(text, string, strlen(string));
}

static inline bool text_starts_with(const char *string, const char *prefix)
{
    return !*prefix || (*string == *prefix && strncmp(string, prefix, strlen(prefix)) == 0);
}

void text_repeat(struct text *text, char character, size_t count);
void text_add_integer(struct text *text, long long value);
void text_printf(struct text *text, const char *format, ...) PRINTF_LIKE(2, 3);
/* Never NULL. */
const char *text_string(const struct text *text);

/* A C string literal with its quotes, in ASCII. It is also safe inside a comment. */
const char *text_c_literal(struct arena *arena, const char *string);
/* One word of a shell command, quoted only if it must be. */
const char *text_shell_word(struct arena *arena, const char *string);
/* ASCII letters in upper case, whatever the locale. */
const char *text_upper(struct arena *arena, const char *string);

bool text_is_identifier(const char *string);
bool text_ends_with(const char *string, const char *suffix);

#endif
