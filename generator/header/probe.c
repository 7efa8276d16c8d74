/* libclang cannot evaluate a macro. So the second parse ends in one line for each name of
 * interest, which initialises variables from it; a line with an error marks a name that is no
 * expression. That parse defines the per-thread macro, so it also shows the other stream variants.
 */
#include "header/reader.h"

#include <stdlib.h>
#include <string.h>

#define VALUE_PREFIX "cushim_value_"
#define INTEGER_PREFIX "cushim_integer_"
#define END_NAME "cushim_end"

enum { LINES_PER_PROBE = 3 };

enum probe_kind {
    PROBE_VALUE,   /* may be anything */
    PROBE_RENAME,  /* a macro for a function */
    PROBE_FUNCTION /* a function, which may be a macro in per-thread mode */
};

struct probing {
    struct reader *reader;
    struct text source;
    struct probe **probes; /* in the order of their lines */
    size_t count;
    bool saw_end;
};

static void add_probe(struct probing *probing, const char *name, enum probe_kind kind)
{
    struct reader *reader = probing->reader;
    if (table_get_name(&reader->probes, name))
        return;
    struct probe *probe = arena_alloc(reader->arena, sizeof *probe);
    *probe = (struct probe){name, false, clang_getNullCursor(), clang_getNullCursor(),
                            clang_getNullCursor()};
    table_put_name(reader->arena, &reader->probes, name, probe);

    size_t number = probing->count++;
    probing->probes = arena_grow(reader->arena, probing->probes, number, sizeof(struct probe *));
    probing->probes[number] = probe;
    /* Most functions are not renamed, and their declarations tell as much for less. */
    text_printf(&probing->source, kind == PROBE_FUNCTION ? "#ifdef %s\n" : "#if 1 /* %s */\n",
                name);
    text_printf(&probing->source, "__auto_type " VALUE_PREFIX "%zu = (%s);", number, name);
    /* Pointers are evaluated only once they are cast. */
    if (kind == PROBE_VALUE)
        text_printf(&probing->source, "__auto_type " INTEGER_PREFIX "%zu = (__UINTPTR_TYPE__)(%s);",
                    number, name);
    text_add(&probing->source, "\n#endif\n");
}

static void choose_probes(struct probing *probing)
{
    struct reader *reader = probing->reader;
    for (size_t i = 0; i < reader->macros.count; i++) {
        struct item *macro = reader->macros.at[i];
        if (!is_library_item(reader, macro) || !macro_is_usable(reader, macro))
            continue;
        bool renames =
            table_get_name(&reader->function_by_name, macro_resolve(reader, macro->name));
        add_probe(probing, macro->name, renames ? PROBE_RENAME : PROBE_VALUE);
    }
    for (size_t i = 0; i < reader->variables.count; i++) {
        const struct item *variable = reader->variables.at[i];
        if (is_library_item(reader, variable))
            add_probe(probing, variable->name, PROBE_VALUE);
    }
    for (size_t i = 0; reader->request->per_thread_macro && i < reader->functions.count; i++)
        if (reader->functions.at[i]->file->own)
            add_probe(probing, reader->functions.at[i]->name, PROBE_FUNCTION);
}

static void fail_line(void *context, unsigned line)
{
    const struct probing *probing = context;
    size_t number = (line - 1) / LINES_PER_PROBE;
    if (number < probing->count)
        probing->probes[number]->failed = true;
}

static struct probe *probe_named(const struct probing *probing, const char *name,
                                 const char *prefix)
{
    if (!text_starts_with(name, prefix))
        return NULL;
    size_t number = strtoul(name + strlen(prefix), NULL, 10);
    return number < probing->count ? probing->probes[number] : NULL;
}

static enum CXChildVisitResult find_declaration(CXCursor cursor, CXCursor parent, CXClientData data)
{
    (void)parent;
    struct probing *probing = data;
    if (cursor.kind != CXCursor_VarDecl && cursor.kind != CXCursor_FunctionDecl)
        return CXChildVisit_Continue;
    const char *name = cursor_name(probing->reader, cursor);
    probing->saw_end = strcmp(name, END_NAME) == 0;
    struct probe *probe = table_get_name(&probing->reader->probes, name);
    if (probe && cursor.kind == CXCursor_FunctionDecl)
        probe->function = cursor;
    probe = probe_named(probing, name, VALUE_PREFIX);
    if (probe)
        probe->value = cursor;
    probe = probe_named(probing, name, INTEGER_PREFIX);
    if (probe)
        probe->as_integer = cursor;
    return CXChildVisit_Continue;
}

struct probing *probe_choose(struct reader *reader)
{
    struct probing *probing = arena_alloc(reader->arena, sizeof *probing);
    *probing = (struct probing){.reader = reader, .source = {.arena = reader->arena}};
    text_add(&probing->source, "#line 1 \"" PROBE_FILE "\"\n");
    choose_probes(probing);
    text_add(&probing->source, "int " END_NAME ";\n");
    return probing;
}

const char *probe_source(const struct probing *probing)
{
    return text_string(&probing->source);
}

bool probe_read(struct probing *probing, const struct parse *parse)
{
    struct reader *reader = probing->reader;
    if (!parse_check(reader, parse, fail_line, probing))
        return false;
    clang_visitChildren(clang_getTranslationUnitCursor(parse->unit), find_declaration, probing);
    /* Otherwise constants and stream variants would be missing without a word. */
    if (!probing->saw_end)
        diag_error(reader->diag, NOWHERE, "libclang stopped while evaluating the macros of %s",
                   reader->request->headers.items[0]);
    return probing->saw_end;
}

const struct probe *probe_find(const struct reader *reader, const char *name)
{
    const struct probe *probe = table_get_name(&reader->probes, name);
    return probe && !probe->failed && !clang_Cursor_isNull(probe->value) ? probe : NULL;
}

CXCursor probe_function(const struct reader *reader, const char *name)
{
    const struct probe *probe = table_get_name(&reader->probes, name);
    if (!probe || probe->failed)
        return clang_getNullCursor();
    if (clang_Cursor_isNull(probe->value))
        return probe->function;
    CXCursor expression = cursor_bare(cursor_last_child(probe->value));
    CXCursor function = clang_getCursorReferenced(expression);
    return expression.kind == CXCursor_DeclRefExpr && function.kind == CXCursor_FunctionDecl
               ? function
               : clang_getNullCursor();
}
