/* Typedefs that follow the headers in the first parse, and are no part of the library. */
#include "header/reader.h"

#include <string.h>

void appendix_write(const struct reader *reader, struct text *source)
{
    const struct strings *lines = &reader->request->appendix;
    if (lines->count)
        text_add(source, "#line 1 \"" APPENDIX_FILE "\"\n");
    for (size_t i = 0; i < lines->count; i++)
        text_printf(source, "%s\n", lines->items[i]);
}

/* Counted from 1; 0 if the place is elsewhere. */
static unsigned line_of(struct reader *reader, CXSourceLocation place)
{
    CXString file;
    unsigned line = 0;
    clang_getPresumedLocation(place, &file, &line, NULL);
    return strcmp(take_string(reader, file), APPENDIX_FILE) == 0 ? line : 0;
}

void appendix_read(struct reader *reader)
{
    size_t count = reader->request->appendix.count;
    json_t *types = reader->header->appendix = json_array();
    if (count == 0)
        return;
    bool *failed = arena_alloc(reader->arena, (count + 1) * sizeof *failed);
    for (unsigned i = 0; i < clang_getNumDiagnostics(reader->unit); i++) {
        CXDiagnostic diagnostic = clang_getDiagnostic(reader->unit, i);
        unsigned line = line_of(reader, clang_getDiagnosticLocation(diagnostic));
        if (line <= count && clang_getDiagnosticSeverity(diagnostic) >= CXDiagnostic_Error)
            failed[line] = true;
        clang_disposeDiagnostic(diagnostic);
    }
    for (size_t i = 0; i < count; i++)
        json_array_append(types, json_null());
    for (size_t i = reader->types.count; i-- > 0;) {
        CXCursor cursor = reader->types.at[i]->cursor;
        unsigned line = line_of(reader, clang_getCursorLocation(cursor));
        if (line == 0)
            break;
        if (line > count || failed[line] || cursor.kind != CXCursor_TypedefDecl)
            continue;
        json_t *type =
            read_declared_type(reader, clang_getTypedefDeclUnderlyingType(cursor), cursor, "");
        if (!signature_problem(json_object_get(type, "pointee")))
            json_array_set(types, line - 1, type);
    }
}
