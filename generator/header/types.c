/* Turns libclang's types into TYPE objects, one for all uses of a type. Spellings are put together
 * here: libclang's hold file paths, and differ between its versions. */
#include "header/declare.h"
#include "header/reader.h"

#include <string.h>

static const struct cursors NO_NAMES;

static json_t *build_type(struct reader *reader, CXType type, struct cursors names,
                          const char *hint);

static bool is_function(CXType type)
{
    return type.kind == CXType_FunctionProto || type.kind == CXType_FunctionNoProto;
}

static bool is_array(CXType type)
{
    return type.kind == CXType_ConstantArray || type.kind == CXType_IncompleteArray ||
           type.kind == CXType_VariableArray;
}

static json_t *new_type(const char *kind)
{
    json_t *type = json_object();
    set_string(type, "spelling", "");
    set_string(type, "kind", kind);
    return type;
}

static const char *qualified(struct reader *reader, CXType type, const char *name)
{
    return arena_printf(reader->arena, "%s%s%s", clang_isConstQualifiedType(type) ? "const " : "",
                        clang_isVolatileQualifiedType(type) ? "volatile " : "", name);
}

static bool is_signed(CXType type)
{
    return type.kind >= CXType_Char_S && type.kind <= CXType_Int128;
}

static const char *basic_kind(CXType type)
{
    if (type.kind == CXType_Void)
        return "void";
    if (type.kind == CXType_Bool)
        return "bool";
    if (type.kind >= CXType_Char_U && type.kind <= CXType_Int128)
        return "int";
    if ((type.kind >= CXType_Float && type.kind <= CXType_LongDouble) ||
        type.kind == CXType_Float128 || type.kind == CXType_Half || type.kind == CXType_Float16)
        return "float";
    return type.kind == CXType_Complex ? "complex" : "other";
}

static json_t *build_basic(struct reader *reader, CXType type)
{
    json_t *result = new_type(basic_kind(type));
    const char *spelling = take_string(reader, clang_getTypeSpelling(type));
    if (type.kind == CXType_Bool) /* C++ has no _Bool */
        spelling = qualified(reader, type,
                             table_get_name(&reader->macro_by_name, "bool") ? "bool" : "_Bool");
    set_string(result, "spelling", spelling);
    if (member_is(result, "kind", "int"))
        set_flag(result, "signed", is_signed(type));
    if (type.kind == CXType_Complex)
        json_object_set(result, "element", read_type(reader, clang_getElementType(type), ""));
    return result;
}

static json_t *build_typedef(struct reader *reader, CXType type, CXCursor declaration)
{
    const json_t *entity = reach_entity(reader, declaration, "");
    json_t *result = json_copy(json_object_get(entity, "type"));
    set_string(result, "spelling", qualified(reader, type, get_string(entity, "name")));
    json_object_set(result, "typedef", json_object_get(entity, "name"));
    return result;
}

static json_t *build_tagged(struct reader *reader, CXType type, CXCursor declaration,
                            const char *hint)
{
    const json_t *entity = reach_entity(reader, declaration, hint);
    bool is_enum = declaration.kind == CXCursor_EnumDecl;
    const char *kind = is_enum ? "enum" : "record";
    const char *spelling = get_string(entity, "spelling");
    json_t *result = new_type(kind);
    json_object_set(result, kind, json_object_get(entity, "name"));
    if (get_flag(entity, "anonymous")) {
        const char *keyword = get_flag(entity, "union") ? "union" : "struct";
        spelling = arena_printf(reader->arena, "%s %s", is_enum ? "enum" : keyword,
                                get_string(entity, "name"));
        set_flag(result, "anonymous", true);
    }
    set_string(result, "spelling", qualified(reader, type, spelling));
    if (is_enum)
        set_flag(result, "signed", get_flag(entity, "signed"));
    if (get_flag(entity, "opaque"))
        set_flag(result, "opaque", true);
    return result;
}

static json_t *read_inner(struct reader *reader, CXType type, struct cursors names,
                          const char *hint)
{
    return names.count ? build_type(reader, type, names, hint) : read_type(reader, type, hint);
}

static json_t *build_derived(struct reader *reader, CXType type, struct cursors names,
                             const char *hint)
{
    json_t *result = NULL;
    if (type.kind == CXType_Pointer) {
        result = new_type("pointer");
        json_object_set(result, "pointee",
                        read_inner(reader, clang_getPointeeType(type), names, hint));
        if (clang_isRestrictQualifiedType(type))
            set_flag(result, "restrict", true);
    } else if (is_array(type)) {
        result = new_type("array");
        json_object_set(result, "element",
                        read_inner(reader, clang_getArrayElementType(type), names, hint));
        if (type.kind == CXType_ConstantArray)
            set_integer(result, "length", clang_getArraySize(type));
    } else {
        result = new_type("function");
        read_signature(reader, result, type, names, hint);
    }
    return result;
}

static json_t *build_type(struct reader *reader, CXType type, struct cursors names,
                          const char *hint)
{
    CXType canonical = clang_getCanonicalType(type);
    CXType named = type.kind == CXType_Elaborated ? clang_Type_getNamedType(type) : type;
    bool derived = type.kind == CXType_Pointer || is_array(type) || is_function(type);
    json_t *result = NULL;
    if (derived)
        result = build_derived(reader, type, names, hint);
    else if (named.kind == CXType_Typedef)
        result = build_typedef(reader, type, clang_getTypeDeclaration(named));
    else if (named.kind == CXType_Record || named.kind == CXType_Enum)
        result = build_tagged(reader, type, clang_getTypeDeclaration(named), hint);
    else if (!clang_equalTypes(type, canonical)) /* such as typeof */
        return build_type(reader, canonical, names, hint);
    else
        result = build_basic(reader, type);

    bool sized = canonical.kind != CXType_Void && !is_function(canonical);
    long long size = sized ? clang_Type_getSizeOf(type) : 0;
    set_integer(result, "size", size > 0 ? size : 0);
    set_flag(result, "const", clang_isConstQualifiedType(canonical));
    if (clang_isVolatileQualifiedType(canonical))
        set_flag(result, "volatile", true);
    if (derived)
        set_string(result, "spelling", type_declare(reader->arena, result, ""));
    return result;
}

json_t *read_type(struct reader *reader, CXType type, const char *hint)
{
    json_t *result = table_get(&reader->type_cache, type.data, sizeof type.data);
    if (!result) {
        result = build_type(reader, type, NO_NAMES, hint);
        table_put(reader->arena, &reader->type_cache, type.data, sizeof type.data, result);
    }
    return result;
}

json_t *read_declared_type(struct reader *reader, CXType type, CXCursor declaration,
                           const char *hint)
{
    CXType inner = type;
    while (inner.kind == CXType_Pointer || is_array(inner))
        inner = is_array(inner) ? clang_getArrayElementType(inner) : clang_getPointeeType(inner);
    if (!is_function(inner))
        return read_type(reader, type, hint);

    struct cursors children = cursor_children(reader, declaration);
    struct cursors names = {.at = children.at};
    for (size_t i = 0; i < children.count; i++)
        if (children.at[i].kind == CXCursor_ParmDecl)
            names.at[names.count++] = children.at[i];
    return read_inner(reader, type, names, hint);
}

/* A parameter of function type is a pointer; saying so leaves callbacks one form. */
static json_t *point_to(struct reader *reader, json_t *function)
{
    json_t *pointer = new_type("pointer");
    json_object_set(pointer, "pointee", function);
    set_integer(pointer, "size", sizeof(void (*)(void)));
    set_flag(pointer, "const", false);
    set_string(pointer, "spelling", type_declare(reader->arena, pointer, ""));
    return pointer;
}

static bool is_taken(struct reader *reader, const char *name, const struct strings *names)
{
    struct item *macro = table_get_name(&reader->macro_by_name, name);
    return is_keyword(name) || strings_contain(names, name) ||
           (macro && !clang_Cursor_isMacroFunctionLike(macro->cursor));
}

/* The header's names where they are usable in C and C++; else name_, or argN for none. */
static struct strings parameter_names(struct reader *reader, struct cursors declarations,
                                      size_t count)
{
    static const struct strings none;
    struct strings names = {0};
    for (size_t i = 0; i < count; i++)
        strings_add(reader->arena, &names,
                    declarations.count ? cursor_name(reader, declarations.at[i]) : "");
    for (size_t i = 0; i < count; i++) {
        const char *name = names.items[i];
        if (text_is_identifier(name) && !is_taken(reader, name, &none))
            continue;
        if (!text_is_identifier(name))
            name = arena_printf(reader->arena, "arg%zu", i);
        while (is_taken(reader, name, &names))
            name = arena_printf(reader->arena, "%s_", name);
        names.items[i] = name;
    }
    return names;
}

static json_t *make_parameter(struct reader *reader, const char *name, size_t index, json_t *type)
{
    if (member_is(type, "kind", "function"))
        type = point_to(reader, type);
    json_t *parameter = named_object(name);
    set_integer(parameter, "index", (json_int_t)index);
    json_object_set(parameter, "type", type);
    set_string(parameter, "declaration", type_declare(reader->arena, type, name));
    return parameter;
}

static void join_parameters(struct reader *reader, json_t *object, bool variadic)
{
    const json_t *parameters = json_object_get(object, "parameters");
    struct text declarations = {.arena = reader->arena};
    struct text arguments = {.arena = reader->arena};
    for (size_t i = 0; i < json_array_size(parameters); i++) {
        text_add(&declarations, i ? ", " : "");
        text_add(&declarations, get_string(json_array_get(parameters, i), "declaration"));
        text_add(&arguments, i ? ", " : "");
        text_add(&arguments, get_string(json_array_get(parameters, i), "name"));
    }
    if (variadic) {
        text_add(&declarations, ", ...");
        set_flag(object, "variadic", true);
    }
    set_string(object, "declarations", declarations.length ? declarations.data : "void");
    set_string(object, "arguments", text_string(&arguments));
}

void read_signature(struct reader *reader, json_t *object, CXType type, struct cursors names,
                    const char *hint)
{
    json_t *result = read_type(reader, clang_getResultType(type), hint);
    json_object_set(object, "result", result);
    set_string(object, "result_prefix", type_prefix(reader->arena, result));
    set_flag(object, "returns_void", member_is(result, "kind", "void"));

    /* f() has no prototype in C11; its author means what C++ and C23 read, f(void). */
    bool has_prototype = clang_getCanonicalType(type).kind == CXType_FunctionProto;
    size_t count = has_prototype ? (size_t)clang_getNumArgTypes(type) : 0;
    if (names.count != count)
        names = NO_NAMES;
    struct strings usable = parameter_names(reader, names, count);
    json_t *parameters = json_array();
    for (unsigned i = 0; i < usable.count; i++) {
        json_t *parameter =
            names.count
                ? read_declared_type(reader, clang_getCursorType(names.at[i]), names.at[i], hint)
                : read_type(reader, clang_getArgType(type, i), hint);
        json_array_append_new(parameters, make_parameter(reader, usable.items[i], i, parameter));
    }
    json_object_set_new(object, "parameters", parameters);
    join_parameters(reader, object, has_prototype && clang_isFunctionTypeVariadic(type));
}
