/* What it takes to write a header's declarations again, beyond the model's own fields. Each type
 * and constant that is to be written gets "declared", and the "guard" under which the real header
 * has it. generator/declare does the writing. */
#include "header/guards.h"

#include <string.h>

static bool is_declared(const struct reader *reader, const struct source_file *file)
{
    return file && !file->libc && (reader->request->standalone || file->companion);
}

/* A guard is "claimed" if all the types within it are written. Defining it then makes the real
 * header skip them, should that come later. */
static void note_guard(struct reader *reader, const struct guard *guard, bool claimed)
{
    json_t *guards = json_object_get(reader->header->origins, "guards");
    json_t *known = get_named(guards, guard->macro);
    if (!known) {
        known = named_object(guard->macro);
        json_array_append_new(guards, known);
    }
    set_flag(known, "claimed", get_flag(known, "claimed") || (claimed && !guard->is_witness));
}

/* Headers share a few types under a guard within the file, which then stands for all of them. */
static struct guard *inner_guard(struct reader *reader, struct source_file *file, unsigned offset)
{
    struct guard *guard = guard_around(reader, file, offset, false);
    return guard == guard_around(reader, file, offset, true) ? NULL : guard;
}

void reach_guarded_entities(struct reader *reader)
{
    finish_records(reader);
    for (int completing = 0; completing < 2; completing++) {
        for (size_t i = 0; i < reader->types.count; i++) {
            const struct item *item = reader->types.at[i];
            struct guard *guard = is_declared(reader, item->file)
                                      ? inner_guard(reader, item->file, item->offset)
                                      : NULL;
            if (guard && !completing)
                guard->whole = guard->whole || is_reached(reader, item->cursor);
            else if (guard && guard->whole && text_is_identifier(item->name))
                reach_entity(reader, item->cursor, item->name);
        }
    }
}

static void place(struct reader *reader, json_t *json, struct source_file *file, unsigned offset,
                  bool outermost)
{
    const struct guard *guard = guard_around(reader, file, offset, outermost);
    set_flag(json, "declared", true);
    if (file->companion)
        set_string(json, "companion", file->companion->name);
    set_string(json, "guard", guard ? guard->macro : "");
    if (guard)
        note_guard(reader, guard, file->own || guard->whole);
}

static bool asks_for_alignment(struct reader *reader, CXCursor cursor)
{
    struct cursors children = cursor_children(reader, cursor);
    for (size_t i = 0; i < children.count; i++)
        if (children.at[i].kind == CXCursor_AlignedAttr)
            return true;
    return false;
}

struct field_reading {
    struct reader *reader;
    const json_t *fields;
    size_t next;
};

static enum CXVisitorResult describe_field(CXCursor cursor, CXClientData data)
{
    struct field_reading *reading = data;
    json_t *field = json_array_get(reading->fields, reading->next++);
    set_integer(field, "type_align", clang_Type_getAlignOf(clang_getCursorType(cursor)));
    set_flag(field, "aligned", asks_for_alignment(reading->reader, cursor));
    return CXVisit_Continue;
}

static void describe_record(struct reader *reader, json_t *record, CXType type)
{
    struct field_reading reading = {reader, json_object_get(record, "fields"), 0};
    set_integer(record, "own_align", clang_Type_getAlignOf(type));
    if (json_array_size(reading.fields))
        clang_Type_visitFields(type, describe_field, &reading);
}

static void describe_typedef(struct reader *reader, json_t *json, CXCursor declaration)
{
    /* The model looks through private typedefs, and what is behind these two has no name in C. */
    const char *written =
        take_string(reader, clang_getTypeSpelling(clang_getTypedefDeclUnderlyingType(declaration)));
    if (strcmp(written, "__builtin_va_list") == 0 || strcmp(written, "__gnuc_va_list") == 0)
        set_string(json, "declaration",
                   arena_printf(reader->arena, "__builtin_va_list %s", get_string(json, "name")));
}

static void describe_entity(struct reader *reader, json_t *json, CXCursor declaration)
{
    unsigned offset = 0;
    struct source_file *file = cursor_file(reader, declaration, &offset);
    if (!is_declared(reader, file))
        return;
    place(reader, json, file, offset, false);
    if (declaration.kind == CXCursor_TypedefDecl)
        describe_typedef(reader, json, declaration);
    else if (declaration.kind != CXCursor_EnumDecl && !get_flag(json, "opaque"))
        describe_record(reader, json, clang_getCursorType(declaration));
}

/* C++ tells an enumerator from its number, so a constant that names one must go on doing so. */
static void describe_constant(struct reader *reader, json_t *constant, const struct item *item)
{
    place(reader, constant, item->file, item->offset, true);
    CXCursor expression = cursor_bare(cursor_last_child(probe_find(reader, item->name)->value));
    CXCursor named = clang_getCursorReferenced(expression);
    if (expression.kind == CXCursor_DeclRefExpr && named.kind == CXCursor_EnumConstantDecl)
        set_string(constant, "same_as", cursor_name(reader, named));
}

static void describe_values(struct reader *reader, const struct items *items)
{
    const json_t *constants = index_by_name(reader->header->constants);
    const json_t *typedefs = index_by_name(reader->header->typedefs);
    for (size_t i = 0; i < items->count; i++) {
        const struct item *item = items->at[i];
        json_t *constant = json_object_get(constants, item->name);
        if (!is_declared(reader, item->file) || get_flag(constant, "declared"))
            continue;
        if (constant) {
            describe_constant(reader, constant, item);
        } else if (item->kind == CXCursor_MacroDefinition && is_library_item(reader, item)) {
            const char *meaning = macro_resolve(reader, item->name);
            if (!json_object_get(typedefs, meaning) || strcmp(meaning, item->name) == 0)
                continue;
            json_t *alias = named_object(item->name);
            set_string(alias, "same_as", meaning);
            place(reader, alias, item->file, item->offset, true);
            append_to(reader->header->origins, "type_macros", alias);
        }
    }
}

void read_origins(struct reader *reader)
{
    json_t *origins = json_pack("{s[]s[]s[]}", "includes", "guards", "type_macros");
    reader->header->origins = origins;
    for (size_t i = 0; reader->request->standalone && i < reader->libc_headers.count; i++)
        append_to(origins, "includes", named_object(reader->libc_headers.items[i]));
    visit_entities(reader, describe_entity);
    describe_values(reader, &reader->macros);
    describe_values(reader, &reader->variables);
}
