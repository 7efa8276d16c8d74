/* libclang cannot evaluate a macro. So the second parse ends in one line for each name of
 * interest, which initialises variables from it; a line with an error marks a name that is no
 * expression. That parse defines the per-thread macro, so it also shows the other stream variants.
 */
#include "header/reader.h"

#include <stdlib.h>
#include <string.h>

#define VALUE_PREFIX "cushim_value_"
#define INTEGER_PREFIX "cushim_integer_"

struct probing {
    struct reader *reader;
    struct text source;
    struct probe **probes; /* one for each line after the #include lines */
    size_t count;
};

static void add_probe(struct probing *probing, const char *name, bool may_be_pointer)
{
    struct reader *reader = probing->reader;
    if (table_get_name(&reader->probes, name))
        return;
    struct probe *probe = arena_alloc(reader->arena, sizeof *probe);
    *probe = (struct probe){name, false, clang_getNullCursor(), clang_getNullCursor()};
    table_put_name(reader->arena, &reader->probes, name, probe);

    size_t number = probing->count++;
    probing->probes = arena_grow(reader->arena, probing->probes, number, sizeof(struct probe *));
    probing->probes[number] = probe;
    text_printf(&probing->source, "__auto_type " VALUE_PREFIX "%zu = (%s);", number, name);
    /* Pointers are evaluated only once they are cast. */
    if (may_be_pointer)
        text_printf(&probing->source, "__auto_type " INTEGER_PREFIX "%zu = (__UINTPTR_TYPE__)(%s);",
                    number, name);
    text_add(&probing->source, "\n");
}

static void choose_probes(struct probing *probing)
{
    struct reader *reader = probing->reader;
    for (size_t i = 0; i < reader->macros.count; i++) {
        struct item *macro = reader->macros.at[i];
        if (is_library_item(reader, macro) && macro_is_usable(reader, macro))
            add_probe(
                probing, macro->name,
                !table_get_name(&reader->function_by_name, macro_resolve(reader, macro->name)));
    }
    for (size_t i = 0; i < reader->variables.count; i++) {
        const struct item *variable = reader->variables.at[i];
        if (is_library_item(reader, variable))
            add_probe(probing, variable->name, true);
    }
    for (size_t i = 0; reader->request->per_thread_macro && i < reader->functions.count; i++)
        if (reader->functions.at[i]->file->own)
            add_probe(probing, reader->functions.at[i]->name, false);
}

static void fail_line(void *context, unsigned line)
{
    const struct probing *probing = context;
    size_t number = line - probing->reader->request->headers.count - 1;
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

static enum CXChildVisitResult find_variable(CXCursor cursor, CXCursor parent, CXClientData data)
{
    (void)parent;
    const struct probing *probing = data;
    if (cursor.kind != CXCursor_VarDecl)
        return CXChildVisit_Continue;
    const char *name = cursor_name(probing->reader, cursor);
    struct probe *probe = probe_named(probing, name, VALUE_PREFIX);
    if (probe)
        probe->value = cursor;
    probe = probe_named(probing, name, INTEGER_PREFIX);
    if (probe)
        probe->as_integer = cursor;
    return CXChildVisit_Continue;
}

bool probe_names(struct reader *reader)
{
    struct probing probing = {.reader = reader, .source = parse_preamble(reader)};
    choose_probes(&probing);
    if (probing.count == 0)
        return true;
    reader->probe_unit = parse_source(reader, text_string(&probing.source), true);
    if (!reader->probe_unit || !parse_check(reader, reader->probe_unit, fail_line, &probing))
        return false;
    clang_visitChildren(clang_getTranslationUnitCursor(reader->probe_unit), find_variable,
                        &probing);
    return true;
}

const struct probe *probe_find(const struct reader *reader, const char *name)
{
    const struct probe *probe = table_get_name(&reader->probes, name);
    return probe && !probe->failed && !clang_Cursor_isNull(probe->value) ? probe : NULL;
}

CXCursor probe_function(const struct reader *reader, const char *name)
{
    const struct probe *probe = probe_find(reader, name);
    if (!probe)
        return clang_getNullCursor();
    CXCursor expression = cursor_bare(cursor_last_child(probe->value));
    CXCursor function = clang_getCursorReferenced(expression);
    return expression.kind == CXCursor_DeclRefExpr && function.kind == CXCursor_FunctionDecl
               ? function
               : clang_getNullCursor();
}
