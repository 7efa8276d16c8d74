/* Lists what the headers hold, and tells the library's share from what they merely include.
 * That must not depend on where they are installed: in /usr/include every file is a system file. */
#include "header/reader.h"
#include "support/match.h"

#include <stdint.h>
#include <string.h>

struct inclusion {
    struct source_file *from, *to;
};

struct scan {
    struct reader *reader;
    struct inclusion *parts; /* inclusions within one package */
    size_t part_count;
};

static struct source_file *find_file(struct reader *reader, CXFile handle)
{
    CXFileUniqueID id;
    if (!handle || clang_getFileUniqueID(handle, &id) != 0)
        return NULL;
    if (id.data[1] == 0) /* a file in memory has no inode */
        id.data[2] = (uintptr_t)handle;
    struct source_file *file = table_get(&reader->files, &id, sizeof id);
    if (!file) {
        file = arena_alloc(reader->arena, sizeof *file);
        file->handle = handle;
        table_put(reader->arena, &reader->files, &id, sizeof id, file);
    }
    return file;
}

struct source_file *cursor_file(struct reader *reader, CXCursor cursor, unsigned *offset)
{
    CXFile handle = NULL;
    clang_getExpansionLocation(clang_getCursorLocation(cursor), &handle, NULL, NULL, offset);
    return find_file(reader, handle);
}

const char *source_text(struct reader *reader, struct source_file *file)
{
    if (!file->text)
        file->text = clang_getFileContents(reader->unit, file->handle, &file->size);
    return file->text;
}

static bool is_quoted(struct reader *reader, const struct item *directive)
{
    unsigned end = 0;
    clang_getExpansionLocation(clang_getRangeEnd(clang_getCursorExtent(directive->cursor)), NULL,
                               NULL, NULL, &end);
    const char *text = source_text(reader, directive->file);
    return text && end > 0 && end <= directive->file->size && text[end - 1] == '"';
}

/* A package includes its parts in quotes, or from the folder that its listed header is in. */
static bool includes_part(struct reader *reader, const struct item *directive)
{
    if (is_quoted(reader, directive))
        return true;
    size_t folder = strcspn(directive->name, "/");
    for (size_t i = 0; directive->name[folder] && i < reader->request->headers.count; i++)
        if (strncmp(reader->request->headers.items[i], directive->name, folder + 1) == 0)
            return true;
    return false;
}

static void scan_inclusion(struct scan *scan, const struct item *directive)
{
    struct reader *reader = scan->reader;
    struct source_file *file = find_file(reader, clang_getIncludedFile(directive->cursor));
    if (!file)
        return;
    if (reader->request->survey)
        survey_inclusion(reader, directive, file, is_quoted(reader, directive));
    note_libc(reader, directive, file);
    if (clang_Location_isFromMainFile(clang_getCursorLocation(directive->cursor))) {
        file->listed = file->near = file->own = true;
        file->companion = companion_of(reader, directive->name);
    } else if (includes_part(reader, directive)) {
        scan->parts = arena_grow(reader->arena, scan->parts, scan->part_count, sizeof *scan->parts);
        scan->parts[scan->part_count++] = (struct inclusion){directive->file, file};
    }
}

static void add_item(struct reader *reader, struct items *items, struct item *item)
{
    items->at = arena_grow(reader->arena, items->at, items->count, sizeof(struct item *));
    items->at[items->count++] = item;
}

/* A name keeps its first place in the order, and takes the meaning that it has last. */
static void add_named(struct reader *reader, struct items *items, struct table *by_name,
                      struct item *item)
{
    struct item *earlier = table_get_name(by_name, item->name);
    if (!earlier) {
        table_put_name(reader->arena, by_name, item->name, item);
        add_item(reader, items, item);
    } else if (item->kind == CXCursor_MacroDefinition) {
        *earlier = *item;
    } else {
        earlier->cursor = item->cursor;
    }
}

static void scan_type(struct reader *reader, struct item *item)
{
    add_item(reader, &reader->types, item);
    const char *spelling =
        take_string(reader, clang_getTypeSpelling(clang_getCursorType(item->cursor)));
    table_put_name(reader->arena, &reader->type_by_name, spelling, item);
}

static enum CXChildVisitResult scan_cursor(CXCursor cursor, CXCursor parent, CXClientData data)
{
    (void)parent;
    struct scan *scan = data;
    struct reader *reader = scan->reader;
    if (cursor.kind == CXCursor_MacroExpansion)
        return CXChildVisit_Continue;

    CXFile handle = NULL;
    struct item *item = arena_alloc(reader->arena, sizeof *item);
    CXSourceLocation location = clang_getCursorLocation(cursor);
    clang_getExpansionLocation(location, &handle, NULL, NULL, &item->offset);
    item->file = find_file(reader, handle);
    if (!item->file)
        return CXChildVisit_Continue;
    item->file->system = clang_Location_isInSystemHeader(location);
    item->cursor = cursor;
    item->kind = cursor.kind;
    item->name = cursor_name(reader, cursor);

    if (cursor.kind == CXCursor_InclusionDirective)
        scan_inclusion(scan, item);
    else if (cursor.kind == CXCursor_MacroDefinition)
        add_named(reader, &reader->macros, &reader->macro_by_name, item);
    else if (cursor.kind == CXCursor_FunctionDecl)
        add_named(reader, &reader->functions, &reader->function_by_name, item);
    else if (cursor.kind == CXCursor_VarDecl)
        add_item(reader, &reader->variables, item);
    else if (cursor.kind == CXCursor_TypedefDecl || cursor.kind == CXCursor_EnumDecl ||
             cursor.kind == CXCursor_StructDecl || cursor.kind == CXCursor_UnionDecl)
        scan_type(reader, item);
    return CXChildVisit_Continue;
}

static void spread_nearness(const struct scan *scan)
{
    for (bool spread = true; spread;) {
        spread = false;
        for (size_t i = 0; i < scan->part_count; i++)
            if (scan->parts[i].from->near && !scan->parts[i].to->near)
                spread = scan->parts[i].to->near = true;
    }
}

void scan_unit(struct reader *reader)
{
    struct scan scan = {.reader = reader};
    clang_visitChildren(clang_getTranslationUnitCursor(reader->unit), scan_cursor, &scan);
    spread_nearness(&scan);
    for (size_t i = 0; i < reader->functions.count; i++) {
        const struct item *function = reader->functions.at[i];
        if (is_library_function(reader, function->file, function->name))
            function->file->own = true;
    }
    if (reader->request->survey)
        survey_finish(reader);
}

bool is_library_function(const struct reader *reader, const struct source_file *file,
                         const char *name)
{
    const struct strings *patterns = &reader->request->include;
    if (patterns->count == 0)
        return file->near;
    for (size_t i = 0; (file->near || !file->system) && i < patterns->count; i++)
        if (glob_match(patterns->items[i], name))
            return true;
    return false;
}

bool is_library_item(const struct reader *reader, const struct item *item)
{
    const struct strings *patterns = &reader->request->include;
    if (item->file->own || strings_contain(&reader->request->wanted, item->name))
        return true;
    if (!item->file->near)
        return false;
    /* Libraries share headers of types, so there the name decides: "foo*" takes FOO_MAX too. */
    for (size_t i = 0; i < patterns->count; i++)
        if (glob_match(text_upper(reader->arena, patterns->items[i]),
                       text_upper(reader->arena, item->name)))
            return true;
    return patterns->count == 0;
}
