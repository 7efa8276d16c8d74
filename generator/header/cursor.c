/* Questions about libclang's cursors. */
#include "header/reader.h"

const char *take_string(struct reader *reader, CXString string)
{
    const char *text = clang_getCString(string);
    const char *copy = arena_strdup(reader->arena, text ? text : "");
    clang_disposeString(string);
    return copy;
}

const char *cursor_name(struct reader *reader, CXCursor cursor)
{
    return take_string(reader, clang_getCursorSpelling(cursor));
}

struct collector {
    struct arena *arena;
    struct cursors found;
};

static enum CXChildVisitResult collect(CXCursor cursor, CXCursor parent, CXClientData data)
{
    (void)parent;
    struct collector *collector = data;
    struct cursors *found = &collector->found;
    found->at = arena_grow(collector->arena, found->at, found->count, sizeof *found->at);
    found->at[found->count++] = cursor;
    return CXChildVisit_Continue;
}

struct cursors cursor_children(struct reader *reader, CXCursor cursor)
{
    struct collector collector = {.arena = reader->arena};
    clang_visitChildren(cursor, collect, &collector);
    return collector.found;
}

static enum CXChildVisitResult remember(CXCursor cursor, CXCursor parent, CXClientData last)
{
    (void)parent;
    *(CXCursor *)last = cursor;
    return CXChildVisit_Continue;
}

CXCursor cursor_last_child(CXCursor cursor)
{
    CXCursor last = clang_getNullCursor();
    clang_visitChildren(cursor, remember, &last);
    return last;
}

CXCursor cursor_bare(CXCursor expression)
{
    while (expression.kind == CXCursor_ParenExpr || expression.kind == CXCursor_UnexposedExpr) {
        CXCursor inner = cursor_last_child(expression);
        if (!clang_isExpression(inner.kind))
            break;
        expression = inner;
    }
    return expression;
}

bool cursor_is_defined(CXCursor function)
{
    return !clang_Cursor_isNull(clang_getCursorDefinition(function));
}

bool cursor_is_exported(CXCursor function)
{
    /* A header-only library may give its state one copy through weak, hidden functions. */
    if (cursor_is_defined(function) && clang_getCursorVisibility(function) == CXVisibility_Hidden)
        return false;
    return clang_getCursorLinkage(function) == CXLinkage_External &&
           (!clang_Cursor_isFunctionInlined(function) ||
            clang_Cursor_getStorageClass(function) == CX_SC_Extern);
}

const char *cursor_symbol(struct reader *reader, CXCursor function)
{
    if (clang_Cursor_hasAttrs(function)) {
        struct cursors children = cursor_children(reader, function);
        for (size_t i = 0; i < children.count; i++)
            if (children.at[i].kind == CXCursor_AsmLabelAttr)
                return cursor_name(reader, children.at[i]);
    }
    return cursor_name(reader, function);
}

static CXCursor only_call(struct reader *reader, CXCursor definition)
{
    CXCursor body = cursor_last_child(definition);
    if (body.kind != CXCursor_CompoundStmt || cursor_children(reader, body).count != 1)
        return clang_getNullCursor();
    CXCursor statement = cursor_last_child(body);
    if (statement.kind == CXCursor_ReturnStmt)
        statement = cursor_last_child(statement);
    statement = cursor_bare(statement);
    return statement.kind == CXCursor_CallExpr ? statement : clang_getNullCursor();
}

/* Whether every caller of the inline function could call the other one just as well. */
static bool can_stand_in(CXCursor callee, CXCursor inline_function)
{
    CXType taking = clang_getCanonicalType(clang_getCursorType(callee));
    CXType giving = clang_getCanonicalType(clang_getCursorType(inline_function));
    int count = clang_Cursor_getNumArguments(inline_function);
    bool fits = clang_equalTypes(clang_getResultType(taking), clang_getResultType(giving)) &&
                clang_Cursor_getNumArguments(callee) == count;
    for (unsigned i = 0; fits && i < (unsigned)count; i++) {
        CXType taken = clang_getArgType(taking, i);
        CXType given = clang_getArgType(giving, i);
        fits = clang_equalTypes(taken, given) ||
               (given.kind == CXType_Pointer &&
                clang_isConstQualifiedType(clang_getPointeeType(taken)));
    }
    return fits;
}

CXCursor cursor_forwards_to(struct reader *reader, CXCursor function)
{
    CXCursor none = clang_getNullCursor();
    CXCursor definition = clang_getCursorDefinition(function);
    CXCursor call = clang_Cursor_isNull(definition) ? none : only_call(reader, definition);
    CXCursor callee = clang_getCursorReferenced(call);
    int count = clang_Cursor_getNumArguments(definition);
    if (callee.kind != CXCursor_FunctionDecl || !cursor_is_exported(callee) ||
        !can_stand_in(callee, definition) || clang_Cursor_getNumArguments(call) != count)
        return none;
    for (unsigned i = 0; i < (unsigned)count; i++) {
        CXCursor argument = cursor_bare(clang_Cursor_getArgument(call, i));
        if (argument.kind != CXCursor_DeclRefExpr ||
            !clang_equalCursors(clang_getCursorReferenced(argument),
                                clang_Cursor_getArgument(definition, i)))
            return none;
    }
    return callee;
}
