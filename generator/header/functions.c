/* The library's functions, and a reason for each thing that cannot be shimmed. */
#include "header/declare.h"
#include "header/reader.h"

#include <string.h>

void add_skipped(struct reader *reader, const char *name, const char *reason)
{
    json_t *skipped = named_object(name);
    set_string(skipped, "reason", reason);
    json_array_append_new(reader->header->skipped, skipped);
}

static const char *reason_to_skip(struct reader *reader, const struct item *function)
{
    CXType type = clang_getCanonicalType(clang_getCursorType(function->cursor));
    if (function->hidden_by)
        return arena_printf(reader->arena, "a macro gives its name to %s",
                            function->hidden_by->name);
    if (!cursor_is_exported(function->cursor))
        return "inline: the library does not export it";
    if (type.kind == CXType_FunctionProto && clang_isFunctionTypeVariadic(type))
        return "variadic: C cannot forward its arguments";
    if (clang_getCursorAvailability(function->cursor) == CXAvailability_NotAvailable)
        return "marked unavailable";
    if (!text_is_identifier(function->public_name) ||
        !text_is_identifier(cursor_symbol(reader, function->cursor)))
        return "its name or symbol is not a plain C identifier";
    return NULL;
}

static const char *type_problem(const json_t *type)
{
    if (get_flag(type, "opaque"))
        return "passes an incomplete type by value";
    return type_is_nameable(type) ? NULL : "has a type that cannot be written a second time";
}

const char *signature_problem(const json_t *function)
{
    const json_t *parameters = json_object_get(function, "parameters");
    const char *problem = type_problem(json_object_get(function, "result"));
    for (size_t i = 0; !problem && i < json_array_size(parameters); i++)
        problem = type_problem(json_object_get(json_array_get(parameters, i), "type"));
    return problem;
}

static void add_variant(json_t *function, const char *symbol, bool per_thread)
{
    json_t *variant = json_object();
    set_string(variant, "symbol", symbol);
    set_flag(variant, "per_thread", per_thread);
    append_to(function, "variants", variant);
}

static void read_variants(struct reader *reader, json_t *function)
{
    const char *symbol = get_string(function, "symbol");
    add_variant(function, symbol, false);
    set_flag(function, "per_thread_inline", false);
    CXCursor other = probe_function(reader, get_string(function, "name"));
    if (!reader->request->per_thread_macro || clang_Cursor_isNull(other))
        return;
    if (!cursor_is_exported(other))
        other = cursor_forwards_to(reader, other);
    if (clang_Cursor_isNull(other)) {
        set_flag(function, "per_thread_inline", true);
        return;
    }
    const char *other_symbol = cursor_symbol(reader, other);
    if (strcmp(other_symbol, symbol) != 0 && text_is_identifier(other_symbol))
        add_variant(function, other_symbol, true);
}

static struct cursors parameter_cursors(struct reader *reader, CXCursor function)
{
    int count = clang_Cursor_getNumArguments(function);
    struct cursors parameters = {.count = count > 0 ? (size_t)count : 0};
    parameters.at = arena_alloc(reader->arena, (parameters.count + 1) * sizeof *parameters.at);
    for (unsigned i = 0; i < parameters.count; i++)
        parameters.at[i] = clang_Cursor_getArgument(function, i);
    return parameters;
}

static json_t *start_function(struct reader *reader, const struct item *item)
{
    json_t *function = named_object(item->name);
    set_string(function, "symbol", item->name);
    read_signature(reader, function, clang_getCursorType(item->cursor),
                   parameter_cursors(reader, item->cursor), item->name);
    return function;
}

void start_functions(struct reader *reader)
{
    for (size_t i = 0; i < reader->functions.count; i++) {
        struct item *item = reader->functions.at[i];
        if (is_library_function(reader, item->file, item->name) && cursor_is_exported(item->cursor))
            item->json = start_function(reader, item);
    }
}

static bool is_deprecated(const struct item *function)
{
    return function && clang_getCursorAvailability(function->cursor) == CXAvailability_Deprecated;
}

static json_t *read_function(struct reader *reader, const struct item *item)
{
    const char *symbol = cursor_symbol(reader, item->cursor);
    const struct item *wrapper = table_get_name(&reader->function_by_name, item->public_name);
    if (wrapper && wrapper->forwards != item)
        wrapper = NULL;

    json_t *function = item->json ? item->json : start_function(reader, item);
    set_string(function, "name", item->public_name);
    set_string(function, "identifier", item->name);
    set_string(function, "symbol", symbol);
    if (item->file->companion)
        set_string(function, "companion", item->file->companion->name);
    set_flag(function, "renamed", strcmp(symbol, item->public_name) != 0);
    set_flag(function, "inline", wrapper != NULL);
    set_flag(function, "deprecated", is_deprecated(item) || is_deprecated(wrapper));
    json_object_set_new(function, "aliases", json_array());
    for (size_t i = 0; i < item->aliases.count; i++)
        append_to(function, "aliases", named_object(item->aliases.items[i]));
    read_variants(reader, function);
    return function;
}

/* `symbols` holds the functions so far: assembler labels can give two of them one symbol. */
static void add_function(struct reader *reader, const struct item *item, json_t *symbols)
{
    const char *reason = reason_to_skip(reader, item);
    json_t *function = reason ? NULL : read_function(reader, item);
    const json_t *twin = function ? json_object_get(symbols, get_string(function, "symbol")) : NULL;
    if (twin)
        reason = arena_printf(reader->arena, "has the symbol of %s", get_string(twin, "name"));
    else if (function)
        reason = signature_problem(function);
    if (reason) {
        add_skipped(reader, item->public_name, reason);
        return;
    }
    json_object_set(symbols, get_string(function, "symbol"), function);
    json_array_append_new(reader->header->functions, function);
}

void read_functions(struct reader *reader)
{
    json_t *symbols = json_object();
    for (size_t i = 0; i < reader->functions.count; i++) {
        const struct item *item = reader->functions.at[i];
        if (item->forwards)
            continue;
        if (is_library_function(reader, item->file, item->public_name))
            add_function(reader, item, symbols);
        else if (item->file->listed)
            add_skipped(reader, item->public_name, "not matched by \"include\"");
    }
    for (size_t i = 0; i < reader->macros.count; i++) {
        const struct item *macro = reader->macros.at[i];
        if (clang_Cursor_isMacroFunctionLike(macro->cursor) && *macro->name != '_' &&
            is_library_function(reader, macro->file, macro->name) &&
            !table_get_name(&reader->function_by_name, macro->name))
            add_skipped(reader, macro->name, "function-like macro: the library does not export it");
    }
}
