/* Turns the text of a template into a flat list of nodes. */
#include "render/template.h"

#include <string.h>

#define BLANKS " \t"
#define SPACES " \t\r\n"

struct parser {
    struct mustache *engine;
    struct mustache_template *template;
    int partial_depth;
    const char *open, *close; /* the delimiters */
    const char *next;         /* the unread text, terminated */
    struct location at;       /* of `next` */
    size_t sections[MUSTACHE_MAX_NESTING];
    size_t section_count;
};

struct tag {
    char sigil; /* 0 for a plain variable */
    char *content;
    struct location at;
    const char *indent; /* NULL unless the tag is alone on its line */
    size_t indent_length;
};

static void parse_source(struct mustache *engine, struct mustache_template *template,
                         struct mustache_source source, int partial_depth);

static void fail(struct parser *parser, struct location at, const char *format, ...)
    PRINTF_LIKE(3, 4);

static void fail(struct parser *parser, struct location at, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    diag_verror(parser->engine->diag, at, format, arguments);
    va_end(arguments);
    parser->template->broken = true;
}

static void advance_to(struct parser *parser, const char *end)
{
    for (; parser->next < end; parser->next++) {
        if (*parser->next == '\n') {
            parser->at.line++;
            parser->at.column = 1;
        } else if (((unsigned char)*parser->next & 0xc0) != 0x80) {
            parser->at.column++;
        }
    }
}

static void add_node(struct parser *parser, struct node node)
{
    struct mustache_template *template = parser->template;
    template->nodes =
        arena_grow(parser->engine->arena, template->nodes, template->count, sizeof node);
    template->nodes[template->count++] = node;
}

static void mark_line_start(struct parser *parser)
{
    if (parser->at.column == 1)
        add_node(parser, (struct node){.kind = NODE_LINE, .at = parser->at});
}

static void add_text(struct parser *parser, const char *end)
{
    while (parser->next < end) {
        const char *newline = memchr(parser->next, '\n', (size_t)(end - parser->next));
        const char *stop = newline ? newline + 1 : end;
        /* An empty line is left unindented, so that no line of the output ends in blanks. */
        if (newline != parser->next)
            mark_line_start(parser);
        add_node(parser, (struct node){.kind = NODE_TEXT,
                                       .at = parser->at,
                                       .text = parser->next,
                                       .length = (size_t)(stop - parser->next)});
        advance_to(parser, stop);
    }
}

static char *trimmed(struct arena *arena, const char *start, const char *end)
{
    while (start < end && strchr(SPACES, *start))
        start++;
    while (start < end && strchr(SPACES, end[-1]))
        end--;
    return arena_strndup(arena, start, (size_t)(end - start));
}

/* Where the line of `start` begins, if only unread blanks come before it. */
static const char *blank_line_start(const struct parser *parser, const char *start)
{
    while (start > parser->next && strchr(BLANKS, start[-1]))
        start--;
    bool begins_line = start == parser->next ? parser->at.column == 1 : start[-1] == '\n';
    return begins_line ? start : NULL;
}

/* Where the next line begins, if only blanks come before it. */
static const char *blank_line_end(const char *end)
{
    end += strspn(end, BLANKS);
    if (*end == '\n')
        return end + 1;
    return *end ? NULL : end;
}

/* Reads the text before the tag at `start`, and the tag. False if it never ends. */
static bool read_tag(struct parser *parser, const char *start, struct tag *tag)
{
    struct arena *arena = parser->engine->arena;
    const char *content = start + strlen(parser->open);
    if (*content && strchr("#^/>!=&{", *content))
        tag->sigil = *content++;
    const char *close = parser->close;
    if (tag->sigil == '{' || tag->sigil == '=')
        close = arena_printf(arena, "%c%s", tag->sigil == '{' ? '}' : '=', close);

    const char *content_end = strstr(content, close);
    if (!content_end) {
        advance_to(parser, start);
        fail(parser, parser->at, "this tag is never closed with \"%s\"", close);
        return false;
    }
    tag->content = trimmed(arena, content, content_end);

    const char *end = content_end + strlen(close);
    const char *line_start = blank_line_start(parser, start);
    const char *line_end = blank_line_end(end);
    if (tag->sigil && strchr("#^/>!=", tag->sigil) && line_start && line_end) {
        add_text(parser, line_start);
        advance_to(parser, start);
        tag->indent = line_start;
        tag->indent_length = (size_t)(start - line_start);
        end = line_end;
    } else {
        add_text(parser, start);
        mark_line_start(parser);
    }
    tag->at = parser->at;
    advance_to(parser, end);
    return true;
}

static bool is_name(const char *name)
{
    return *name && *name != '.' && !text_ends_with(name, ".") && !strstr(name, "..") &&
           !strpbrk(name, SPACES "{}");
}

static const char *intern(struct mustache *engine, char *name)
{
    const char *known = table_get_name(&engine->names, name);
    if (!known)
        table_put_name(engine->arena, &engine->names, name, name);
    return known ? known : name;
}

static void add_lookup(struct parser *parser, enum node_kind kind, const struct tag *tag)
{
    struct arena *arena = parser->engine->arena;
    struct node node = {.kind = kind, .at = tag->at, .name = tag->content};
    if (is_name(node.name)) {
        char *rest = arena_strdup(arena, node.name);
        while (rest)
            strings_add(arena, &node.path, intern(parser->engine, strsep(&rest, ".")));
    } else if (strcmp(node.name, ".") != 0) {
        fail(parser, tag->at, "\"%.60s\" is not a name", node.name);
        diag_mend(parser->engine->diag,
                  "if this is not a tag, part the braces or pick other delimiters: {{=<%% %%>=}}");
    }
    add_node(parser, node);
}

static bool open_section(struct parser *parser, const struct tag *tag)
{
    if (parser->section_count == MUSTACHE_MAX_NESTING) {
        fail(parser, tag->at, "sections are nested more than %d deep", MUSTACHE_MAX_NESTING);
        return false;
    }
    parser->sections[parser->section_count++] = parser->template->count;
    add_lookup(parser, tag->sigil == '#' ? NODE_SECTION : NODE_INVERTED, tag);
    return true;
}

static struct node *open_node(const struct parser *parser, size_t level)
{
    return &parser->template->nodes[parser->sections[level]];
}

static void report_unclosed(struct parser *parser, size_t from_level)
{
    for (size_t level = from_level; level < parser->section_count; level++) {
        const struct node *node = open_node(parser, level);
        fail(parser, node->at, "section \"%s\" is never closed", node->name);
    }
    parser->section_count = from_level;
}

static void close_section(struct parser *parser, const struct tag *tag)
{
    size_t depth = parser->section_count;
    while (depth > 0 && strcmp(open_node(parser, depth - 1)->name, tag->content) != 0)
        depth--;
    if (depth > 0) {
        report_unclosed(parser, depth);
        size_t index = parser->sections[--parser->section_count];
        parser->template->nodes[index].body = parser->template->count - index - 1;
    } else if (parser->section_count > 0) {
        /* Most likely misspelt, so let it close the section rather than report that too. */
        const struct node *node = open_node(parser, --parser->section_count);
        fail(parser, tag->at, "this closes \"%s\", but the open section is \"%s\" from line %d",
             tag->content, node->name, node->at.line);
    } else {
        fail(parser, tag->at, "this closes \"%s\", but no section is open", tag->content);
    }
}

static bool set_delimiters(struct parser *parser, const struct tag *tag)
{
    char *open = tag->content;
    char *gap = open + strcspn(open, SPACES);
    const char *close = gap + strspn(gap, SPACES);
    if (!*close || strpbrk(close, SPACES) || strchr(open, '=')) {
        fail(parser, tag->at, "expected two delimiters without '=', as in {{=<%% %%>=}}");
        return false;
    }
    *gap = '\0';
    parser->open = open;
    parser->close = close;
    return true;
}

static const struct mustache_template *find_partial(struct parser *parser, const struct tag *tag)
{
    struct mustache *engine = parser->engine;
    for (struct mustache_template *known = engine->partials; known; known = known->next)
        if (strcmp(known->name, tag->content) == 0)
            return known;

    /* Listed before it is parsed, since it may name itself. */
    struct mustache_template *partial = arena_alloc(engine->arena, sizeof *partial);
    *partial = (struct mustache_template){.name = tag->content, .next = engine->partials};
    engine->partials = partial;

    struct mustache_source source = {0};
    if (parser->partial_depth == MUSTACHE_MAX_PARTIAL_DEPTH) {
        fail(parser, tag->at, "partials are nested more than %d deep", MUSTACHE_MAX_PARTIAL_DEPTH);
        partial->broken = true;
    } else if (!engine->find_partial ||
               !engine->find_partial(engine->context, partial->name, &source)) {
        fail(parser, tag->at, "there is no partial \"%s\"", partial->name);
        partial->broken = true;
    } else {
        parse_source(engine, partial, source, parser->partial_depth + 1);
    }
    return partial;
}

static void add_partial(struct parser *parser, const struct tag *tag)
{
    const struct mustache_template *partial = find_partial(parser, tag);
    parser->template->broken |= partial->broken;
    add_node(parser, (struct node){.kind = NODE_PARTIAL,
                                   .at = tag->at,
                                   .text = tag->indent,
                                   .length = tag->indent_length,
                                   .name = tag->content,
                                   .standalone = tag->indent != NULL,
                                   .partial = partial});
}

/* False if the rest of the template cannot be understood. */
static bool add_tag(struct parser *parser, const struct tag *tag)
{
    switch (tag->sigil) {
    case '#':
    case '^':
        return open_section(parser, tag);
    case '=':
        return set_delimiters(parser, tag);
    case '/':
        close_section(parser, tag);
        break;
    case '>':
        add_partial(parser, tag);
        break;
    case '!':
        break;
    default:
        add_lookup(parser, NODE_VARIABLE, tag);
    }
    return true;
}

/* The same template gives the same bytes, whichever editor or checkout saved it. */
static const char *normalized(struct arena *arena, struct mustache_source source)
{
    char *text = arena_alloc(arena, source.size + 1);
    size_t length = 0;
    for (size_t i = 0; i < source.size; i++)
        if (source.data[i] != '\r' || i + 1 == source.size || source.data[i + 1] != '\n')
            text[length++] = source.data[i];
    return text_starts_with(text, "\xef\xbb\xbf") ? text + 3 : text;
}

static void parse_source(struct mustache *engine, struct mustache_template *template,
                         struct mustache_source source, int partial_depth)
{
    struct parser parser = {.engine = engine,
                            .template = template,
                            .partial_depth = partial_depth,
                            .open = "{{",
                            .close = "}}",
                            .next = normalized(engine->arena, source),
                            .at = {source.file, 1, 1}};
    if (source.size && memchr(source.data, '\0', source.size)) {
        fail(&parser, parser.at, "this template holds a zero byte, as UTF-16 text does");
        diag_mend(engine->diag, "save it as UTF-8");
        return;
    }
    for (const char *start; (start = strstr(parser.next, parser.open));) {
        struct tag tag = {0};
        if (!read_tag(&parser, start, &tag) || !add_tag(&parser, &tag))
            return;
    }
    add_text(&parser, strchr(parser.next, '\0'));
    report_unclosed(&parser, 0);
}

const struct mustache_template *mustache_parse(struct mustache *engine,
                                               struct mustache_source source)
{
    struct mustache_template *template = arena_alloc(engine->arena, sizeof *template);
    parse_source(engine, template, source, 0);
    return template->broken ? NULL : template;
}
