/* Finds the name that users write for each function. A header renames in three ways:
 *
 *   #define foo foo_v2   before   int foo(void);
 *   #define foo foo_v2   beside   int foo_v2(void);
 *   static inline int foo(void) { return foo_v2(); }
 */
#include "header/reader.h"

#include <ctype.h>
#include <string.h>

/* Whether the letters of `name` appear in `symbol` in order, as in foo_64 and foo_v2_64. */
static bool is_abridged(const char *name, const char *symbol)
{
    for (; *name && *symbol; symbol++)
        if (*name == *symbol)
            name++;
    return !*name;
}

/* An unrelated name, such as an old one kept for compatibility, does not displace the function's.
 */
static void offer_name(struct reader *reader, struct item *function, const char *name)
{
    if (strcmp(name, function->name) == 0 || strcmp(name, function->public_name) == 0)
        return;
    bool is_private =
        *function->name == '_' || !is_library_function(reader, function->file, function->name);
    if (function->public_name == function->name &&
        (is_private || is_abridged(name, function->name)))
        function->public_name = name;
    else
        strings_add(reader->arena, &function->aliases, name);
}

static bool names_function(const struct reader *reader, const char *name)
{
    return !clang_Cursor_isNull(probe_function(reader, name));
}

/* The macro that stands where the declaration has its name, if there is one. */
static const char *written_name(struct reader *reader, const struct item *function)
{
    const char *text = source_text(reader, function->file);
    size_t end = function->offset;
    if (!text)
        return NULL;
    while (end < function->file->size && (isalnum((unsigned char)text[end]) || text[end] == '_'))
        end++;
    const struct item *macro =
        table_get(&reader->macro_by_name, text + function->offset, end - function->offset);
    if (!macro || strcmp(macro->name, function->name) == 0 || !names_function(reader, macro->name))
        return NULL;
    return macro->name;
}

static struct item *macro_target(struct reader *reader, const char *name)
{
    const char *resolved = macro_resolve(reader, name);
    if (!table_get_name(&reader->macro_by_name, resolved) || !reader->request->per_thread_macro) {
        struct item *function = table_get_name(&reader->function_by_name, resolved);
        if (function && strcmp(resolved, name) != 0)
            return function;
    }
    return table_get_name(&reader->function_by_name,
                          cursor_name(reader, probe_function(reader, name)));
}

static void name_from_inline(struct reader *reader, struct item *function)
{
    CXCursor callee = cursor_forwards_to(reader, function->cursor);
    if (clang_Cursor_isNull(callee))
        return;
    struct item *target = table_get_name(&reader->function_by_name, cursor_name(reader, callee));
    /* A wrapper of another library's function does not make that function ours. */
    if (!target || !target->file->own)
        return;
    function->forwards = target;
    offer_name(reader, target, function->public_name);
}

void name_functions(struct reader *reader)
{
    struct table taken = {0};
    for (size_t i = 0; i < reader->functions.count; i++) {
        struct item *function = reader->functions.at[i];
        const char *written = function->file->own ? written_name(reader, function) : NULL;
        function->public_name = written ? written : function->name;
        if (written)
            table_put_name(reader->arena, &taken, written, function);
    }
    for (size_t i = 0; i < reader->macros.count; i++) {
        const char *name = reader->macros.at[i]->name;
        if (table_get_name(&taken, name) || !names_function(reader, name))
            continue;
        struct item *function = macro_target(reader, name);
        if (function && function->file->own) {
            offer_name(reader, function, name);
            table_put_name(reader->arena, &taken, name, function);
        }
    }
    for (size_t i = 0; i < reader->functions.count; i++) {
        struct item *function = reader->functions.at[i];
        const struct item *holder = table_get_name(&taken, function->public_name);
        if (holder && holder != function)
            function->hidden_by = holder;
        else if (function->file->own && !cursor_is_exported(function->cursor))
            name_from_inline(reader, function);
    }
}
