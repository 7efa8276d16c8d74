/* Macros and static variables that have a constant value, as the compiler evaluates them. */
#include "header/reader.h"

#include <limits.h>

json_t *unsigned_value(struct reader *reader, unsigned long long value)
{
    if (value > LLONG_MAX)
        return json_string(arena_printf(reader->arena, "%llu", value));
    return json_integer((json_int_t)value);
}

static json_t *evaluate_number(struct reader *reader, CXCursor variable)
{
    CXEvalResult result = clang_Cursor_Evaluate(variable);
    json_t *value = NULL;
    if (!result)
        return NULL;
    if (clang_EvalResult_getKind(result) == CXEval_Float)
        value = json_real(clang_EvalResult_getAsDouble(result));
    else if (clang_EvalResult_getKind(result) != CXEval_Int)
        value = NULL;
    else if (clang_EvalResult_isUnsignedInt(result))
        value = unsigned_value(reader, clang_EvalResult_getAsUnsigned(result));
    else
        value = json_integer(clang_EvalResult_getAsLongLong(result));
    clang_EvalResult_dispose(result);
    return value;
}

static char unescape(const char **escape)
{
    static const char letters[] = "a\ab\bf\fn\nr\rt\tv\v";
    int code = 0;
    int digits = 0;
    for (; digits < 3 && **escape >= '0' && **escape <= '7'; digits++)
        code = 8 * code + (*(*escape)++ - '0');
    if (digits)
        return (char)code;
    char letter = *(*escape)++;
    for (const char *pair = letters; *pair; pair += 2)
        if (*pair == letter)
            return pair[1];
    return letter;
}

/* libclang evaluates no string in parentheses, but it prints one, joined and in a normal form. */
static json_t *evaluate_string(struct reader *reader, CXCursor literal)
{
    const char *at = cursor_name(reader, literal);
    struct text string = {.arena = reader->arena};
    if (*at++ != '"')
        return NULL;
    while (*at && *at != '"') {
        char byte = *at++;
        if (byte == '\\')
            byte = unescape(&at);
        if (!byte)
            return NULL;
        text_append(&string, &byte, 1);
    }
    return json_string(text_string(&string));
}

static bool add_constant(struct reader *reader, const char *name)
{
    const struct probe *probe = probe_find(reader, name);
    if (!probe)
        return false;
    CXCursor expression = cursor_bare(cursor_last_child(probe->value));
    bool is_string = expression.kind == CXCursor_StringLiteral;
    json_t *value =
        is_string ? evaluate_string(reader, expression) : evaluate_number(reader, probe->value);
    if (!value && clang_getCanonicalType(clang_getCursorType(expression)).kind == CXType_Pointer)
        value = evaluate_number(reader, probe->as_integer);
    if (!value)
        return false;

    json_t *constant = named_object(name);
    json_object_set(constant, "type", read_type(reader, clang_getCursorType(expression), name));
    json_object_set_new(constant, "value", value);
    if (is_string)
        set_string(constant, "literal", text_c_literal(reader->arena, json_string_value(value)));
    json_array_append_new(reader->header->constants, constant);
    return true;
}

void read_constants(struct reader *reader)
{
    for (size_t i = 0; i < reader->macros.count; i++)
        add_constant(reader, reader->macros.at[i]->name);
    for (size_t i = 0; i < reader->variables.count; i++) {
        const struct item *variable = reader->variables.at[i];
        if (clang_equalCursors(variable->cursor, clang_getCanonicalCursor(variable->cursor)) &&
            !table_get_name(&reader->macro_by_name, variable->name) &&
            !add_constant(reader, variable->name) &&
            is_library_function(reader, variable->file, variable->name))
            add_skipped(reader, variable->name, "a variable: only functions are shimmed");
    }
}
