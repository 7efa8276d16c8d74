/* Records, enums and typedefs: the library's own, and all that those and its functions reach. */
#include "header/declare.h"
#include "header/reader.h"

#include <limits.h>
#include <string.h>

struct entity {
    json_t *json;
    CXCursor declaration; /* the definition, if there is one */
    bool listed;
    struct entity *next_unfinished;
};

static const char *type_spelling(struct reader *reader, CXCursor declaration)
{
    return take_string(reader, clang_getTypeSpelling(clang_getCursorType(declaration)));
}

/* The types of constants come from the second parse, and must not be read a second time. */
static CXCursor in_first_unit(struct reader *reader, CXCursor declaration)
{
    if (clang_Cursor_getTranslationUnit(declaration) == reader->unit)
        return declaration;
    const struct item *item =
        table_get_name(&reader->type_by_name, type_spelling(reader, declaration));
    return item ? item->cursor : declaration;
}

static const void *identity(CXCursor declaration)
{
    return clang_getCanonicalCursor(declaration).data[0];
}

static struct entity *find_entity(const struct reader *reader, CXCursor declaration)
{
    const void *key = identity(declaration);
    return table_get(&reader->entities, &key, sizeof key);
}

/* Sets name, spelling and anonymous. The name is the tag, else the typedef, else the hint. */
static json_t *name_tagged(struct reader *reader, CXCursor declaration, const char *hint)
{
    const char *spelling = type_spelling(reader, declaration);
    bool anonymous = strchr(spelling, '(') != NULL; /* "struct (unnamed at FILE:LINE:COLUMN)" */
    const char *tag = strchr(spelling, ' ');
    const char *name = tag ? tag + 1 : spelling;
    if (anonymous)
        name = hint;
    /* What is built into the compiler, as the inside of va_list is, has no name in C either. */
    anonymous = anonymous ||
                clang_equalLocations(clang_getCursorLocation(declaration), clang_getNullLocation());
    while (table_get_name(&reader->entity_names, name))
        name = arena_printf(reader->arena, "%s_", name);
    json_t *json = named_object(name);
    table_put_name(reader->arena, &reader->entity_names, name, json);
    set_string(json, "spelling", anonymous ? "" : spelling);
    set_flag(json, "anonymous", anonymous);
    return json;
}

static json_t *read_enum(struct reader *reader, CXCursor declaration)
{
    CXType base = clang_getEnumDeclIntegerType(declaration);
    const json_t *type = base.kind == CXType_Invalid ? NULL : read_type(reader, base, "");
    struct cursors children = cursor_children(reader, declaration);
    json_t *values = json_array();
    for (size_t i = 0; i < children.count; i++) {
        CXCursor child = children.at[i];
        if (child.kind != CXCursor_EnumConstantDecl)
            continue;
        json_t *value = named_object(cursor_name(reader, child));
        json_object_set_new(
            value, "value",
            get_flag(type, "signed")
                ? json_integer(clang_getEnumConstantDeclValue(child))
                : unsigned_value(reader, clang_getEnumConstantDeclUnsignedValue(child)));
        json_array_append_new(values, value);
    }
    const char *first = get_string(json_array_get(values, 0), "name");
    json_t *json = name_tagged(reader, declaration,
                               arena_printf(reader->arena, "%s_enum", first ? first : "empty"));
    set_integer(json, "size", get_integer(type, "size"));
    set_flag(json, "signed", get_flag(type, "signed"));
    json_object_set_new(json, "values", values);
    return json;
}

static json_t *start_record(struct reader *reader, CXCursor declaration, const char *hint)
{
    CXType type = clang_getCursorType(declaration);
    bool opaque = clang_Type_getSizeOf(type) < 0;
    json_t *json = name_tagged(reader, declaration, hint);
    /* A typedef that gives the record its only name may also raise its alignment. */
    const struct item *named = table_get_name(&reader->type_by_name, get_string(json, "spelling"));
    if (named)
        type = clang_getCursorType(named->cursor);
    set_flag(json, "union", declaration.kind == CXCursor_UnionDecl);
    set_flag(json, "opaque", opaque);
    if (clang_getCursorLexicalParent(declaration).kind != CXCursor_TranslationUnit)
        set_flag(json, "scoped", true); /* C++ knows it only within the record around it */
    set_integer(json, "size", opaque ? 0 : clang_Type_getSizeOf(type));
    set_integer(json, "align", opaque ? 0 : clang_Type_getAlignOf(type));
    json_object_set_new(json, "fields", json_array());
    return json;
}

/* Looks through the C library's private typedefs, which differ between systems. */
static CXType underlying_type(struct reader *reader, CXCursor declaration)
{
    CXType type = clang_getTypedefDeclUnderlyingType(declaration);
    for (;;) {
        CXCursor inner = clang_getTypeDeclaration(type);
        if (inner.kind != CXCursor_TypedefDecl || clang_isConstQualifiedType(type) ||
            !text_starts_with(cursor_name(reader, inner), "__"))
            return type;
        type = clang_getTypedefDeclUnderlyingType(inner);
    }
}

/* Where the typedef is its type's only name, that name also serves as a tag: "X X" is not C. */
static const char *declare_typedef(struct reader *reader, CXType underlying, const json_t *type,
                                   const char *name)
{
    const char *declaration = type_declare(reader->arena, type, name);
    if (!member_is(type, "spelling", name))
        return declaration;
    enum CXCursorKind kind = clang_getTypeDeclaration(underlying).kind;
    const char *keyword = kind == CXCursor_UnionDecl ? "union" : "struct";
    return arena_printf(reader->arena, "%s %s", kind == CXCursor_EnumDecl ? "enum" : keyword,
                        declaration);
}

static json_t *read_typedef(struct reader *reader, CXCursor declaration)
{
    const char *name = cursor_name(reader, declaration);
    json_t *json = named_object(name);
    CXType underlying = underlying_type(reader, declaration);
    json_t *type = read_declared_type(reader, underlying, declaration,
                                      arena_printf(reader->arena, "%s_record", name));
    json_object_set(json, "type", type);
    set_string(json, "declaration", declare_typedef(reader, underlying, type, name));
    CXType named = clang_getCursorType(declaration);
    long long align = clang_Type_getAlignOf(named);
    if (align > 0 && align != clang_Type_getAlignOf(clang_getCanonicalType(named)))
        set_integer(json, "align", align);
    return json;
}

json_t *reach_entity(struct reader *reader, CXCursor declaration, const char *hint)
{
    declaration = in_first_unit(reader, declaration);
    struct entity *entity = find_entity(reader, declaration);
    if (entity)
        return entity->json;

    entity = arena_alloc(reader->arena, sizeof *entity);
    CXCursor definition = clang_getCursorDefinition(declaration);
    entity->declaration = clang_Cursor_isNull(definition) ? declaration : definition;
    if (declaration.kind == CXCursor_TypedefDecl) {
        entity->declaration = clang_getCanonicalCursor(declaration);
        entity->json = read_typedef(reader, entity->declaration);
    } else if (declaration.kind == CXCursor_EnumDecl) {
        entity->json = read_enum(reader, entity->declaration);
    } else {
        /* Its fields wait, so that records may refer to each other at any depth. */
        entity->json = start_record(reader, entity->declaration, hint);
        entity->next_unfinished = reader->unfinished;
        reader->unfinished = entity;
    }
    const struct source_file *file = cursor_file(reader, entity->declaration, NULL);
    if (!file || file->libc)
        set_flag(entity->json, "libc", true);
    const void *key = identity(declaration);
    table_put(reader->arena, &reader->entities, &key, sizeof key, entity);
    reader->reached =
        arena_grow(reader->arena, reader->reached, reader->reached_count, sizeof(struct entity *));
    reader->reached[reader->reached_count++] = entity;
    return entity->json;
}

struct record_reading {
    struct reader *reader;
    json_t *record;
    unsigned anonymous_members;
};

static enum CXVisitorResult read_field(CXCursor cursor, CXClientData data)
{
    struct record_reading *reading = data;
    struct reader *reader = reading->reader;
    const char *record = get_string(reading->record, "name");
    const char *name = cursor_name(reader, cursor);
    if (strchr(name, '(')) /* later versions of libclang describe what has no name */
        name = "";
    bool anonymous = !*name && !clang_Cursor_isBitField(cursor);
    const char *hint = anonymous ? arena_printf(reader->arena, "%s_anonymous%u", record,
                                                ++reading->anonymous_members)
                                 : arena_printf(reader->arena, "%s_%s", record, name);
    json_t *type = read_declared_type(reader, clang_getCursorType(cursor), cursor, hint);
    long long offset = clang_Cursor_getOffsetOfField(cursor);

    json_t *field = named_object(name);
    json_object_set(field, "type", type);
    set_integer(field, "offset", offset / CHAR_BIT);
    set_flag(field, "anonymous", anonymous);
    set_string(field, "declaration", type_declare(reader->arena, type, name));
    if (clang_Cursor_isBitField(cursor)) {
        set_integer(field, "bits", clang_getFieldDeclBitWidth(cursor));
        set_integer(field, "bit_offset", offset % CHAR_BIT);
    }
    append_to(reading->record, "fields", field);
    return CXVisit_Continue;
}

/* The inside of FILE and its like is the C library's business, and differs between systems. */
static bool is_private(const struct reader *reader, const json_t *record)
{
    const struct item *item = table_get_name(&reader->type_by_name, get_string(record, "spelling"));
    return *get_string(record, "name") == '_' && item && item->file->system && !item->file->near;
}

void finish_records(struct reader *reader)
{
    while (reader->unfinished) {
        const struct entity *entity = reader->unfinished;
        reader->unfinished = entity->next_unfinished;
        struct record_reading reading = {.reader = reader, .record = entity->json};
        if (!get_flag(entity->json, "opaque") && !is_private(reader, entity->json))
            clang_Type_visitFields(clang_getCursorType(entity->declaration), read_field, &reading);
    }
}

static bool has_wanted_value(struct reader *reader, const struct item *item)
{
    if (item->kind != CXCursor_EnumDecl || reader->request->wanted.count == 0)
        return false;
    struct cursors values = cursor_children(reader, item->cursor);
    for (size_t i = 0; i < values.count; i++)
        if (strings_contain(&reader->request->wanted, cursor_name(reader, values.at[i])))
            return true;
    return false;
}

void reach_library_entities(struct reader *reader)
{
    for (size_t i = 0; i < reader->types.count; i++) {
        const struct item *item = reader->types.at[i];
        /* A record without a name is reached through whatever uses it, and named after that. */
        bool is_record = item->kind == CXCursor_StructDecl || item->kind == CXCursor_UnionDecl;
        if (is_record && !text_is_identifier(item->name))
            continue;
        if (is_library_item(reader, item) || has_wanted_value(reader, item))
            reach_entity(reader, item->cursor, item->name);
    }
}

static void list_entity(struct reader *reader, struct entity *entity)
{
    if (entity->listed)
        return;
    entity->listed = true;
    if (entity->declaration.kind == CXCursor_TypedefDecl) {
        json_array_append(reader->header->typedefs, entity->json);
    } else if (entity->declaration.kind == CXCursor_EnumDecl) {
        json_array_append(reader->header->enums, entity->json);
    } else {
        struct cursors nested = cursor_children(reader, entity->declaration);
        for (size_t i = 0; i < nested.count; i++) {
            struct entity *inner =
                clang_isCursorDefinition(nested.at[i]) ? find_entity(reader, nested.at[i]) : NULL;
            if (inner)
                list_entity(reader, inner);
        }
        json_array_append(reader->header->records, entity->json);
    }
}

/* In the order of their definitions, so that each follows what it holds by value. */
void list_entities(struct reader *reader)
{
    finish_records(reader);
    for (size_t i = 0; i < reader->types.count; i++) {
        CXCursor cursor = reader->types.at[i]->cursor;
        struct entity *entity = find_entity(reader, cursor);
        if (entity &&
            (entity->declaration.data[0] == cursor.data[0] || get_flag(entity->json, "opaque")))
            list_entity(reader, entity);
    }
    for (size_t i = 0; i < reader->reached_count; i++)
        list_entity(reader, reader->reached[i]);
}

bool is_reached(const struct reader *reader, CXCursor declaration)
{
    return find_entity(reader, declaration) != NULL;
}

void visit_entities(struct reader *reader, void (*visit)(struct reader *, json_t *, CXCursor))
{
    for (size_t i = 0; i < reader->reached_count; i++)
        visit(reader, reader->reached[i]->json, reader->reached[i]->declaration);
}
