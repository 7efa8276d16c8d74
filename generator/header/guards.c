/* Finds a file's guards: "#ifndef X" or "#if !defined(X)" around a "#define X". Where X is
 * defined, the compiler has already seen what stands between them. */
#include "header/guards.h"

#include <limits.h>
#include <string.h>

enum { DEEPEST_CONDITION = 64, LONGEST_TEST = 6 /* if ! defined ( X ) */ };

struct directive {
    unsigned offset;
    size_t count;
    const char *words[LONGEST_TEST + 1];
};

/* A condition that is open. */
struct condition {
    const char *undefined; /* the macro whose absence is all that it tests, or NULL */
    unsigned start;
    bool defines_it;
};

struct search {
    struct reader *reader;
    struct guards *found;
    struct condition open[DEEPEST_CONDITION];
    size_t depth;
};

static bool word_is(const struct directive *directive, size_t index, const char *word)
{
    return index < directive->count && strcmp(directive->words[index], word) == 0;
}

static const char *tested_macro(const struct directive *directive)
{
    if (word_is(directive, 0, "ifndef") && directive->count == 2)
        return directive->words[1];
    if (!word_is(directive, 1, "!") || !word_is(directive, 2, "defined"))
        return NULL;
    if (directive->count == LONGEST_TEST && word_is(directive, 3, "("))
        return directive->words[4];
    return directive->count == 4 ? directive->words[3] : NULL;
}

static void add_guard(struct reader *reader, struct guards *guards, struct guard guard)
{
    guards->at = arena_grow(reader->arena, guards->at, guards->count, sizeof *guards->at);
    guards->at[guards->count++] = guard;
}

static void forget(struct guards *guards, const char *macro)
{
    for (size_t i = 0; i < guards->count; i++)
        if (strcmp(guards->at[i].macro, macro) == 0)
            guards->at[i].end = 0;
}

static void follow(struct search *search, const struct directive *directive)
{
    const char *word = directive->count ? directive->words[0] : "";
    bool within = search->depth > 0 && search->depth <= DEEPEST_CONDITION;
    struct condition *inner = within ? &search->open[search->depth - 1] : NULL;
    if (text_starts_with(word, "if")) {
        if (search->depth < DEEPEST_CONDITION)
            search->open[search->depth] =
                (struct condition){tested_macro(directive), directive->offset, false};
        search->depth++;
    } else if (text_starts_with(word, "el") || strcmp(word, "endif") == 0) {
        if (inner && inner->defines_it)
            add_guard(search->reader, search->found,
                      (struct guard){.macro = inner->undefined,
                                     .start = inner->start,
                                     .end = directive->offset});
        if (inner)
            *inner = (struct condition){0};
        search->depth -= search->depth > 0 && strcmp(word, "endif") == 0;
    } else if (strcmp(word, "define") == 0 && inner && inner->undefined) {
        inner->defines_it = inner->defines_it || word_is(directive, 1, inner->undefined);
    } else if (strcmp(word, "undef") == 0 && directive->count > 1) {
        forget(search->found, directive->words[1]);
    }
}

static unsigned token_offset(const struct reader *reader, CXToken token)
{
    unsigned offset = 0;
    clang_getSpellingLocation(clang_getTokenLocation(reader->unit, token), NULL, NULL, NULL,
                              &offset);
    return offset;
}

static bool starts_directive(const char *text, unsigned offset)
{
    if (text[offset] != '#')
        return false;
    while (offset > 0 && (text[offset - 1] == ' ' || text[offset - 1] == '\t'))
        offset--;
    return offset == 0 || (text[offset - 1] == '\n' && (offset < 2 || text[offset - 2] != '\\'));
}

/* The first words on the line of tokens[0], which is its "#". */
static struct directive read_directive(struct reader *reader, const struct source_file *file,
                                       const CXToken *tokens, unsigned count)
{
    struct directive directive = {.offset = token_offset(reader, tokens[0])};
    size_t end = directive.offset;
    while (end < file->size && (file->text[end] != '\n' || file->text[end - 1] == '\\'))
        end++;
    for (unsigned i = 1; i < count && directive.count <= LONGEST_TEST; i++) {
        if (token_offset(reader, tokens[i]) >= end)
            break;
        if (clang_getTokenKind(tokens[i]) != CXToken_Comment)
            directive.words[directive.count++] =
                take_string(reader, clang_getTokenSpelling(reader->unit, tokens[i]));
    }
    return directive;
}

static void search_file(struct reader *reader, struct source_file *file)
{
    struct search search = {.reader = reader, .found = file->guards};
    if (!source_text(reader, file))
        return;
    CXToken *tokens = NULL;
    unsigned count = 0;
    CXSourceRange whole =
        clang_getRange(clang_getLocationForOffset(reader->unit, file->handle, 0),
                       clang_getLocationForOffset(reader->unit, file->handle, file->size));
    clang_tokenize(reader->unit, whole, &tokens, &count);
    for (unsigned i = 0; i < count; i++) {
        if (clang_getTokenKind(tokens[i]) != CXToken_Punctuation ||
            !starts_directive(file->text, token_offset(reader, tokens[i])))
            continue;
        struct directive directive = read_directive(reader, file, tokens + i, count - i);
        follow(&search, &directive);
    }
    clang_disposeTokens(reader->unit, tokens, count);
}

/* A file with "#pragma once" is known by the first macro that it defines in any case. */
static void add_witness(struct reader *reader, struct source_file *file)
{
    for (size_t i = 0; i < reader->macros.count; i++) {
        const struct item *macro = reader->macros.at[i];
        if (macro->file == file && !guard_around(reader, file, macro->offset, false)) {
            add_guard(reader, file->guards,
                      (struct guard){.macro = macro->name, .end = UINT_MAX, .is_witness = true});
            return;
        }
    }
}

struct guard *guard_around(struct reader *reader, struct source_file *file, unsigned offset,
                           bool outermost)
{
    if (!file->guards) {
        file->guards = arena_alloc(reader->arena, sizeof *file->guards);
        search_file(reader, file);
        add_witness(reader, file);
    }
    /* Each is listed when it closes, so inner ones come first. */
    struct guard *found = NULL;
    for (size_t i = 0; i < file->guards->count && (outermost || !found); i++) {
        struct guard *guard = &file->guards->at[i];
        if (guard->start <= offset && offset < guard->end && !(found && guard->is_witness))
            found = guard;
    }
    return found;
}
