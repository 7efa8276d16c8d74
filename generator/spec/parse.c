/* Jansson keeps no positions and stops at the first error, so the punctuation is read here and only
 * strings and numbers are handed to it. What is accepted without an error is exactly JSON. */
#include "spec/load.h"

#include <ctype.h>
#include <string.h>

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$+-."
#define NO_BREAK_SPACE "\xc2\xa0"
#define LEFT_QUOTE "\xe2\x80\x9c"
#define RIGHT_QUOTE "\xe2\x80\x9d"

struct parser {
    struct load *load;
    struct diag *diag;
    const char *next;   /* the unread text, terminated */
    struct location at; /* of `next`; a column is a character, and so is a tab */
    int depth;
};

static json_t *read_value(struct parser *parser);

static void advance(struct parser *parser, size_t count)
{
    for (; count > 0; count--) {
        char byte = *parser->next++;
        if (byte == '\n' || (byte == '\r' && *parser->next != '\n')) {
            parser->at.line++;
            parser->at.column = 1;
        } else if (((unsigned char)byte & 0xc0) != 0x80) {
            parser->at.column++;
        }
    }
}

static bool accept(struct parser *parser, char character)
{
    if (*parser->next != character)
        return false;
    advance(parser, 1);
    return true;
}

static size_t comment_length(const char *text)
{
    if (*text == '#' || text_starts_with(text, "//"))
        return strcspn(text, "\r\n");
    if (!text_starts_with(text, "/*"))
        return 0;
    const char *end = strstr(text + 2, "*/");
    return end ? (size_t)(end + 2 - text) : strlen(text);
}

static void skip_space(struct parser *parser)
{
    while (!load_has_given_up(parser->load)) {
        advance(parser, strspn(parser->next, " \t\r\n"));
        size_t length = comment_length(parser->next);
        if (length > 0) {
            diag_error(parser->diag, parser->at, "JSON has no comments");
            diag_mend(parser->diag, "any object may have a \"note\" instead");
        } else if (text_starts_with(parser->next, NO_BREAK_SPACE)) {
            diag_error(parser->diag, parser->at, "this is a no-break space (U+00A0)");
            diag_mend(parser->diag, "use a plain space");
            while (text_starts_with(parser->next + length, NO_BREAK_SPACE))
                length += strlen(NO_BREAK_SPACE);
        } else {
            return;
        }
        advance(parser, length);
    }
}

static void report_unexpected(struct parser *parser, const char *expected)
{
    unsigned char byte = (unsigned char)*parser->next;
    if (load_has_given_up(parser->load))
        return;
    if (byte == '\0')
        diag_error(parser->diag, parser->at, "expected %s, but the file ends", expected);
    else if (byte < 0x80)
        diag_error(parser->diag, parser->at, "expected %s, found '%c'", expected, byte);
    else
        diag_error(parser->diag, parser->at, "expected %s, found a character outside ASCII",
                   expected);
}

/* The quote that would close a string starting here, or NULL if none starts. */
static const char *closing_quote(const char *text)
{
    if (*text == '"')
        return "\"";
    if (*text == '\'')
        return "'";
    return text_starts_with(text, LEFT_QUOTE) || text_starts_with(text, RIGHT_QUOTE) ? RIGHT_QUOTE
                                                                                     : NULL;
}

static void report_bad_string(struct parser *parser, const json_error_t *error)
{
    if (json_error_code(error) == json_error_invalid_utf8) {
        diag_error(parser->diag, parser->at, "this string is not valid UTF-8");
        diag_mend(parser->diag, "save the file as UTF-8, not as Latin-1 or Windows-1252");
    } else if (json_error_code(error) == json_error_null_character) {
        diag_error(parser->diag, parser->at, "a string cannot hold \\u0000");
    } else {
        const char *near = strstr(error->text, " near '");
        int length = near ? (int)(near - error->text) : (int)strlen(error->text);
        diag_error(parser->diag, parser->at, "bad string: %.*s", length, error->text);
        diag_mend(parser->diag, "write a backslash as \\\\ and a tab as \\t");
    }
}

/* What a faulty string most likely means, so that it causes no second error. */
static json_t *guess_string(struct arena *arena, const char *start, const char *end)
{
    char *guess = arena_strndup(arena, start, (size_t)(end - start));
    for (char *at = guess; *at; at++)
        if (*at == '\\' || !isprint((unsigned char)*at))
            *at = '_';
    return json_string_nocheck(guess);
}

static json_t *read_string(struct parser *parser)
{
    const char *quote = closing_quote(parser->next);
    const char *start = parser->next + strlen(quote);
    const char *end = start;
    bool plain = true; /* printable ASCII without an escape, which needs no decoding */
    for (; !text_starts_with(end, quote); end++) {
        plain = plain && *end >= ' ' && *end <= '~' && *end != '\\';
        if (*end == '\\')
            end++;
        if (*end == '\0' || *end == '\n' || *end == '\r') {
            diag_error(parser->diag, parser->at, "this string is not closed on its line");
            return NULL;
        }
    }
    size_t length = (size_t)(end - parser->next) + strlen(quote);
    json_error_t error;
    json_t *string = NULL;
    if (*quote != '"')
        diag_error(parser->diag, parser->at, "a string needs straight double quotes: \"...\"");
    else if (plain)
        string = json_stringn_nocheck(start, (size_t)(end - start));
    else if (!(string = json_loadb(parser->next, length, JSON_DECODE_ANY, &error)))
        report_bad_string(parser, &error);
    advance(parser, length);
    return string ? string : guess_string(parser->load->arena, start, end);
}

/* Reports a word that is not JSON, and returns what it most likely means. */
static json_t *guess_word(struct parser *parser, const char *word, const json_error_t *error)
{
    static const char *const spellings[][2] = {
        {"true", "true"}, {"false", "false"}, {"null", "null"}, {"none", "null"}};
    for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++) {
        if (strcasecmp(word, spellings[i][0]) == 0) {
            diag_error(parser->diag, parser->at, "JSON spells %s as %s", word, spellings[i][1]);
            return json_loads(spellings[i][1], JSON_DECODE_ANY, NULL);
        }
    }
    if (json_error_code(error) == json_error_numeric_overflow) {
        diag_error(parser->diag, parser->at, "%.60s is too large a number", word);
    } else if (strchr("0123456789+-.", *word)) {
        diag_error(parser->diag, parser->at, "%.60s is not a JSON number", word);
        diag_mend(parser->diag, "write it in decimal, without a plus sign or leading zeros");
    } else {
        diag_error(parser->diag, parser->at, "%.60s needs double quotes", word);
        return json_string_nocheck(word);
    }
    return json_integer(1);
}

static json_t *read_word(struct parser *parser)
{
    size_t length = strspn(parser->next, WORD);
    if (length == 0) {
        report_unexpected(parser, "a value");
        return NULL;
    }
    json_error_t error;
    json_t *value = json_loadb(parser->next, length, JSON_DECODE_ANY, &error);
    if (!value)
        value =
            guess_word(parser, arena_strndup(parser->load->arena, parser->next, length), &error);
    advance(parser, length);
    return value;
}

static const char *read_key(struct parser *parser)
{
    if (closing_quote(parser->next))
        return json_string_value(read_string(parser));
    size_t length = strspn(parser->next, WORD);
    if (length == 0) {
        report_unexpected(parser, "a key");
        return NULL;
    }
    const char *key = arena_strndup(parser->load->arena, parser->next, length);
    diag_error(parser->diag, parser->at, "the key %.60s needs double quotes", key);
    advance(parser, length);
    return key;
}

static bool read_member(struct parser *parser, json_t *object)
{
    struct places *places = parser->load->places;
    struct location at = parser->at;
    const char *key = read_key(parser);
    if (!key)
        return false;
    bool duplicate = json_object_get(object, key) != NULL;
    if (duplicate) {
        diag_error(parser->diag, at, "duplicate key \"%s\"", key);
        diag_mend(parser->diag, "the first is on line %d; merge the two",
                  places_get(places, object, key).line);
    }
    skip_space(parser);
    if (!accept(parser, ':')) {
        report_unexpected(parser, "':' after the key");
        return false;
    }
    json_t *value = read_value(parser);
    if (value && !duplicate) {
        json_object_set_new_nocheck(object, key, value);
        places_set(places, object, key, at);
    }
    return value != NULL;
}

static bool read_item(struct parser *parser, json_t *list)
{
    json_t *value = read_value(parser);
    return value && json_array_append_new(list, value) == 0;
}

/* Reads up to the next item or the closing bracket. */
static bool read_separator(struct parser *parser, char close, struct location opened)
{
    struct location after_value = parser->at;
    skip_space(parser);
    struct location comma = parser->at;
    if (accept(parser, ',')) {
        skip_space(parser);
        if (*parser->next == close)
            diag_error(parser->diag, comma, "JSON allows no comma before '%c'", close);
    } else if (closing_quote(parser->next) || (close == ']' && *parser->next == '{')) {
        diag_error(parser->diag, after_value, "a comma is missing here");
    } else if (*parser->next != close) {
        report_unexpected(parser, arena_printf(parser->load->arena,
                                               "',' or the '%c' that closes line %d, column %d",
                                               close, opened.line, opened.column));
        return false;
    }
    return true;
}

static json_t *read_container(struct parser *parser)
{
    struct location opened = parser->at;
    if (++parser->depth > SPEC_MAX_NESTING) {
        diag_error(parser->diag, opened, "objects and lists are nested more than %d deep",
                   SPEC_MAX_NESTING);
        return NULL;
    }
    bool is_object = *parser->next == '{';
    char close = is_object ? '}' : ']';
    json_t *container = is_object ? json_object() : json_array();
    advance(parser, 1);
    skip_space(parser);
    while (!accept(parser, close)) {
        if (load_has_given_up(parser->load) ||
            !(is_object ? read_member(parser, container) : read_item(parser, container)) ||
            !read_separator(parser, close, opened))
            return NULL;
    }
    parser->depth--;
    return container;
}

static json_t *read_value(struct parser *parser)
{
    skip_space(parser);
    struct location at = parser->at;
    json_t *value;
    if (*parser->next == '{' || *parser->next == '[')
        value = read_container(parser);
    else if (closing_quote(parser->next))
        value = read_string(parser);
    else
        value = read_word(parser);
    if (value)
        places_set(parser->load->places, value, NULL, at);
    return value;
}

json_t *spec_parse(struct load *load, const char *file, const char *text)
{
    struct parser parser = {.load = load, .diag = load->diag, .next = text, .at = {file, 1, 1}};
    skip_space(&parser);
    if (*parser.next != '{') {
        report_unexpected(&parser, "the '{' that begins a spec");
        return NULL;
    }
    json_t *root = read_value(&parser);
    if (!root)
        return NULL;
    skip_space(&parser);
    if (*parser.next) {
        report_unexpected(&parser, "nothing after the spec's closing '}'");
        return NULL;
    }
    return root;
}
