#include "support/text.h"

#include <stdlib.h>

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

void text_reserve(struct text *text, size_t length)
{
    enum { LEAST_CAPACITY = 48 };
    if (length < text->capacity - text->length)
        return;
    text->capacity = 2 * text->length + length + LEAST_CAPACITY;
    char *data = arena_take(text->arena, text->capacity);
    if (text->data)
        memcpy(data, text->data, text->length);
    data[text->length] = '\0';
    text->data = data;
}

void text_repeat(struct text *text, char character, size_t count)
{
    text_reserve(text, count);
    memset(text->data + text->length, character, count);
    text->length += count;
    text->data[text->length] = '\0';
}

void text_add_integer(struct text *text, long long value)
{
    char digits[24];
    char *end = digits + sizeof digits;
    char *start = end;
    for (long long rest = value; rest || start == end; rest /= 10)
        *--start = (char)('0' + llabs(rest % 10));
    if (value < 0)
        *--start = '-';
    text_append(text, start, (size_t)(end - start));
}

void text_printf(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_add(text, arena_vprintf(text->arena, format, arguments));
    va_end(arguments);
}

const char *text_string(const struct text *text)
{
    return text->data ? text->data : "";
}

const char *text_c_literal(struct arena *arena, const char *string)
{
    struct text literal = {.arena = arena};
    text_add(&literal, "\"");
    for (const char *at = string; *at; at++) {
        unsigned char byte = (unsigned char)*at;
        bool beside_slash = at[1] == '/' || (at > string && at[-1] == '/');
        if (byte == '"' || byte == '\\' || byte == '?') /* '?' could start a trigraph */
            text_printf(&literal, "\\%c", byte);
        else if (byte < ' ' || byte > '~' || (byte == '*' && beside_slash))
            text_printf(&literal, "\\%03o", byte);
        else
            text_append(&literal, at, 1);
    }
    text_add(&literal, "\"");
    return literal.data;
}

const char *text_shell_word(struct arena *arena, const char *string)
{
    if (*string && !string[strspn(string, WORD_CHARACTERS "+,-./:=@%")])
        return string;
    struct text word = {.arena = arena};
    text_add(&word, "'");
    for (const char *at = string; *at; at++) {
        if (*at == '\'')
            text_add(&word, "'\\''");
        else
            text_append(&word, at, 1);
    }
    text_add(&word, "'");
    return word.data;
}

const char *text_upper(struct arena *arena, const char *string)
{
    char *upper = arena_strdup(arena, string);
    for (char *at = upper; *at; at++)
        if (*at >= 'a' && *at <= 'z')
            *at = (char)(*at - 'a' + 'A');
    return upper;
}

bool text_is_identifier(const char *string)
{
    const char *at = string;
    while ((*at >= 'a' && *at <= 'z') || (*at >= 'A' && *at <= 'Z') || *at == '_' ||
           (*at >= '0' && *at <= '9' && at > string))
        at++;
    return at > string && !*at;
}

bool text_ends_with(const char *string, const char *suffix)
{
    size_t length = strlen(string);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(string + length - suffix_length, suffix) == 0;
}
