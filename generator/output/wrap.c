#include "output/wrap.h"

#include <limits.h>
#include <string.h>

enum {
    INDENT = 4,
    LAST_ALIGNMENT = 56, /* to the right of this, a list starts on a line of its own instead */
    LONG_TARGET = 36,    /* an assignment to more than this may break after its sign */
    DEEPEST = 16
};

struct bracket {
    size_t column;     /* where lines within it start */
    const char *after; /* what follows it, if it opened on the line being filled */
};

/* A place in a long line, and the brackets that are open there. Number 0 stands for the line. */
struct place {
    const char *at;
    size_t depth;
    struct bracket open[DEEPEST];
};

static const char *skip_literal(const char *at, const char *end)
{
    char quote = *at++;
    while (at < end && *at != quote)
        at += *at == '\\' && at + 1 < end ? 2 : 1;
    return at < end ? at + 1 : end;
}

static bool starts_comment(const char *at)
{
    return at[0] == '/' && (at[1] == '*' || at[1] == '/');
}

/* After a comma, and before &&, ||, ? and :. `at` is a space, and not the line's first character.
 */
static bool may_break(const char *at)
{
    if (at[1] == '&' || at[1] == '|')
        return at[-1] == ',' || (at[2] == at[1] && at[3] == ' ');
    return at[-1] == ',' || ((at[1] == '?' || at[1] == ':') && at[2] == ' ');
}

/* The furthest right that the rest of the line could be aligned. */
static size_t room_to_align(const char *at, const char *end)
{
    size_t widest = WRAP_WIDTH - LAST_ALIGNMENT;
    for (const char *piece = ++at; at <= end; at++) {
        at = memchr(at, ' ', (size_t)(end - at));
        at = at ? at : end;
        if (at < end && !may_break(at))
            continue;
        widest = (size_t)(at - piece) > widest ? (size_t)(at - piece) : widest;
        piece = at + 1;
    }
    return widest < WRAP_WIDTH ? WRAP_WIDTH - widest : 0;
}

static bool is_inert(char character)
{
    static const bool marks[UCHAR_MAX + 1] = {
        [' '] = true, ['/'] = true, ['"'] = true, ['\''] = true, ['('] = true,
        [')'] = true, ['{'] = true, ['}'] = true, ['['] = true,  [']'] = true};
    return !marks[(unsigned char)character];
}

/* Steps over one character or literal. False if no break may follow. */
static bool advance(struct place *place, const char *end, size_t column)
{
    char next = *place->at;
    bool opens = next == '(' || next == '{' || next == '[';
    if (starts_comment(place->at) || (opens && place->depth + 1 == DEEPEST))
        return false;
    place->at = next == '"' || next == '\'' ? skip_literal(place->at, end) : place->at + 1;
    if (opens)
        place->open[++place->depth] = (struct bracket){column + 1, place->at};
    else if ((next == ')' || next == '}' || next == ']') && place->depth > 0)
        place->depth--;
    return true;
}

/* Moves a break back to just inside the outermost bracket that stands too far to the right. */
static void hang(struct place *place, size_t last_column, size_t line_column)
{
    for (size_t depth = 1; depth <= place->depth; depth++) {
        struct bracket *bracket = &place->open[depth];
        if (bracket->after && bracket->column > last_column && bracket->column <= WRAP_WIDTH) {
            bracket->column = line_column + INDENT;
            place->at = bracket->after;
            place->depth = depth;
        }
    }
}

/* The last of the outermost breaks that fit, else the first of all. False if there is none. */
static bool find_break(struct place *start, const char *end, size_t column)
{
    struct place place = *start;
    struct place best = {0};
    /* The line is too long, so this lies within it. */
    const char *margin = start->at + (column < WRAP_WIDTH ? WRAP_WIDTH - column : 0);
    while (place.at < end) {
        size_t here = column + (size_t)(place.at - start->at);
        if (here > WRAP_WIDTH && best.at)
            break;
        bool at_gap = *place.at == ' ' && place.at > start->at + 1;
        bool assigns = at_gap && here > LONG_TARGET && text_starts_with(place.at - 2, " = ");
        if (at_gap && (assigns || may_break(place.at)) && (!best.at || place.depth <= best.depth))
            best = place;
        if (here >= WRAP_WIDTH && !best.at) {
            struct place hung = place;
            hang(&hung, column + 2 * INDENT, column);
            if (hung.at != place.at)
                best = hung;
        }
        if (!advance(&place, end, here))
            break;
        while (place.at < margin && is_inert(*place.at))
            place.at++;
    }
    if (!best.at)
        return false;
    size_t room = best.depth ? room_to_align(best.at, end) : 0;
    hang(&best, room > column + 2 * INDENT ? room : column + 2 * INDENT, column);
    *start = best;
    return true;
}

static void wrap_line(struct text *out, const char *line, const char *end)
{
    size_t column = strspn(line, " ");
    struct place place = {.at = line + column, .open = {{.column = column + INDENT}}};
    while (column + (size_t)(end - place.at) > WRAP_WIDTH && find_break(&place, end, column)) {
        const char *next = place.at + strspn(place.at, " ");
        if (next >= end)
            break;
        column = place.open[place.depth].column;
        text_append(out, line, (size_t)(place.at - line));
        text_add(out, "\n");
        text_repeat(out, ' ', column);
        line = place.at = next;
        for (size_t depth = 0; depth <= place.depth; depth++)
            place.open[depth].after = NULL;
    }
    text_append(out, line, (size_t)(end - line));
}

static bool ends_in_comment(const char *at, const char *end, bool in_comment)
{
    if (!memchr(at, '/', (size_t)(end - at)))
        return in_comment;
    while (at < end && (in_comment || !text_starts_with(at, "//"))) {
        if (text_starts_with(at, in_comment ? "*/" : "/*")) {
            in_comment = !in_comment;
            at += 2;
        } else {
            at = !in_comment && (*at == '"' || *at == '\'') ? skip_literal(at, end) : at + 1;
        }
    }
    return in_comment;
}

struct text wrap_c_source(const struct text *source)
{
    struct text out = {.arena = source->arena};
    const char *pending = text_string(source); /* the start of what is not yet in `out` */
    const char *last = pending + source->length;
    bool in_comment = false;
    bool continued = false;
    text_reserve(&out, source->length + source->length / 4);
    for (const char *line = pending, *end; line < last; line = end + 1) {
        end = memchr(line, '\n', (size_t)(last - line));
        end = end ? end : last;
        bool continues = end > line && end[-1] == '\\';
        if (end - line > WRAP_WIDTH && !in_comment && !continued && !continues &&
            line[strspn(line, " \t")] != '#') {
            text_append(&out, pending, (size_t)(line - pending));
            wrap_line(&out, line, end);
            pending = end;
        }
        in_comment = ends_in_comment(line, end, in_comment);
        continued = continues;
    }
    text_append(&out, pending, (size_t)(last - pending));
    return out;
}
