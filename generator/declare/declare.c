/* Adds "own_declarations" to the model, for parts/declarations.mustache: sections of items, where
 * each item follows all that it names, and a section is what the real header has under one guard.
 */
#include "declare/declare.h"
#include "support/match.h"

#include <string.h>

struct writer {
    struct pass *pass;
    json_t *result, *section;
    json_t *written;   /* as a set: typedefs by name, definitions by their mark */
    json_t *mentioned; /* as a set: the tags that C knows by now */
};

static void write_typedef(struct writer *writer, const json_t *entity);
static void write_record(struct writer *writer, const json_t *record);

static bool is_new(json_t *set, const char *key)
{
    return !json_object_get(set, key) && json_object_set_new(set, key, json_true()) == 0;
}

static json_t *add_item(struct writer *writer, const json_t *entity, const char *kind)
{
    const char *guard = get_string(entity, "guard");
    if (!member_is(writer->section, "guard", guard)) {
        writer->section = json_pack("{ss}", "guard", guard);
        append_to(writer->result, "sections", writer->section);
    }
    json_t *item = json_object();
    append_to(writer->section, "items", json_pack("{so}", kind, item));
    return item;
}

static void add_line(struct writer *writer, const json_t *entity, const char *text)
{
    set_string(add_item(writer, entity, "line"), "text", text);
}

/* Names the macro by which the headers of several libraries define a shared type once. */
static const char *mark_of(struct writer *writer, const json_t *entity)
{
    char *mark = arena_printf(writer->pass->arena, "type_%s", type_name(writer->pass, entity));
    char *gap = strchr(mark, ' ');
    if (!gap)
        return mark;
    *gap = '_';
    return mark + strlen("type_");
}

static void write_enum(struct writer *writer, const json_t *entity)
{
    struct arena *arena = writer->pass->arena;
    if (!get_flag(entity, "declared") || !is_new(writer->written, mark_of(writer, entity)))
        return;
    const char *name = type_name(writer->pass, entity);
    const char *tag = strchr(name, ' ');
    const json_t *values = json_object_get(entity, "values");
    json_t *item = add_item(writer, entity, "enumeration");
    set_string(item, "mark", mark_of(writer, entity));
    set_string(item, "type", name);
    set_string(item, "tag", tag ? tag : "");
    set_integer(item, "size", get_integer(entity, "size"));
    set_flag(item, "packed", get_integer(entity, "size") < (json_int_t)sizeof(int));
    for (size_t i = 0; i < json_array_size(values); i++) {
        json_t *value = json_copy(json_array_get(values, i));
        set_string(value, "text", spell_integer(arena, json_object_get(value, "value"), ""));
        append_to(item, "values", value);
    }
}

enum need {
    NEED_MENTION, /* a mention of the tag declares it */
    NEED_TAG,     /* within a list of parameters, where a mention would declare another type */
    NEED_SIZE
};

static void write_tag(struct writer *writer, const json_t *record, enum need need)
{
    const char *name = type_name(writer->pass, record);
    if (is_new(writer->mentioned, name) && need == NEED_TAG)
        add_line(writer, record, name);
}

static void need_type(struct writer *writer, const json_t *type, enum need need);

static void need_fields(struct writer *writer, const json_t *record)
{
    const json_t *fields = json_object_get(record, "fields");
    for (size_t i = 0; i < json_array_size(fields); i++)
        need_type(writer, json_object_get(json_array_get(fields, i), "type"), NEED_SIZE);
}

static void need_record(struct writer *writer, const json_t *record, enum need need)
{
    if (!get_flag(record, "declared"))
        return;
    if (get_flag(record, "nested"))
        need_fields(writer, record);
    else if (!get_flag(record, "opaque") &&
             (need == NEED_SIZE || !strchr(type_name(writer->pass, record), ' ')))
        write_record(writer, record);
    else
        write_tag(writer, record, need);
}

static void need_type(struct writer *writer, const json_t *type, enum need need)
{
    const struct pass *pass = writer->pass;
    const json_t *parameters = json_object_get(type, "parameters");
    if (get_flag(type, "typedef")) {
        write_typedef(writer, pass_find_typedef(pass, get_string(type, "typedef")));
        if (need != NEED_SIZE || !get_flag(type, "record"))
            return;
    }
    if (get_flag(type, "record")) {
        need_record(writer, json_object_get(pass->records, get_string(type, "record")), need);
    } else if (get_flag(type, "enum")) {
        write_enum(writer, json_object_get(pass->enums, get_string(type, "enum")));
    } else if (member_is(type, "kind", "array")) {
        need_type(writer, json_object_get(type, "element"), NEED_SIZE);
    } else if (member_is(type, "kind", "pointer")) {
        need_type(writer, json_object_get(type, "pointee"), NEED_TAG);
    } else if (member_is(type, "kind", "function")) {
        need_type(writer, json_object_get(type, "result"), NEED_TAG);
        for (size_t i = 0; i < json_array_size(parameters); i++)
            need_type(writer, json_object_get(json_array_get(parameters, i), "type"), NEED_TAG);
    }
}

static void write_record(struct writer *writer, const json_t *record)
{
    if (!is_new(writer->written, mark_of(writer, record)))
        return;
    need_fields(writer, record);
    is_new(writer->mentioned, type_name(writer->pass, record));
    json_t *item = add_item(writer, record, "record");
    json_object_update(item, spell_record(writer->pass, record));
    set_string(item, "mark", mark_of(writer, record));
    set_string(item, "type", type_name(writer->pass, record));
    /* An empty record has a size in C++. */
    if (get_integer(record, "size"))
        set_integer(item, "size", get_integer(record, "size"));
    set_integer(item, "align", get_integer(record, "align"));
    /* Bit-fields without a name are not copied, so where there may be some it is asserted. */
    set_flag(item, "varies", record_varies(writer->pass, record, false));
}

/* C11 and C++ allow a typedef to be repeated, so it needs no mark. */
static void write_typedef(struct writer *writer, const json_t *entity)
{
    struct arena *arena = writer->pass->arena;
    const char *name = get_string(entity, "name");
    if (!get_flag(entity, "declared") ||
        !is_new(writer->written, arena_printf(arena, "typedef %s", name)))
        return;
    const json_t *type = json_object_get(entity, "type");
    const json_t *pointee = json_object_get(type, "pointee");
    need_type(writer, pointee && !get_flag(type, "typedef") ? pointee : type, NEED_MENTION);
    if (member_is(type, "spelling", name)) /* it is its type's only name, and was written there */
        return;
    struct text text = {.arena = arena};
    text_printf(&text, "typedef %s", get_string(entity, "declaration"));
    if (get_integer(entity, "align"))
        text_printf(&text, " CUSHIM_ALIGNED(%d)", (int)get_integer(entity, "align"));
    add_line(writer, entity, text.data);
}

static void write_types(struct writer *writer)
{
    const json_t *typedefs = json_object_get(writer->pass->model, "typedefs");
    for (size_t i = 0; i < json_array_size(typedefs); i++) {
        const json_t *entity = json_array_get(typedefs, i);
        write_typedef(writer, entity);
        if (get_flag(entity, "declared"))
            need_type(writer, json_object_get(entity, "type"), NEED_SIZE);
    }
    const json_t *enums = json_object_get(writer->pass->model, "enums");
    for (size_t i = 0; i < json_array_size(enums); i++)
        write_enum(writer, json_array_get(enums, i));
    const json_t *records = json_object_get(writer->pass->model, "records");
    for (size_t i = 0; i < json_array_size(records); i++)
        if (!get_flag(json_array_get(records, i), "nested"))
            need_record(writer, json_array_get(records, i),
                        get_flag(json_array_get(records, i), "opaque") ? NEED_TAG : NEED_SIZE);
}

static void write_macros(struct writer *writer, const json_t *macros)
{
    for (size_t i = 0; i < json_array_size(macros); i++) {
        const json_t *macro = json_array_get(macros, i);
        if (!get_flag(macro, "declared"))
            continue;
        json_t *item = add_item(writer, macro, "macro");
        set_string(item, "name", get_string(macro, "name"));
        set_string(item, "text",
                   json_object_get(macro, "value") ? spell_constant(writer->pass, macro)
                                                   : get_string(macro, "same_as"));
    }
}

static bool is_iso_type(const char *name)
{
    static const char *const patterns[] = {"_*", "int*", "uint*", "size_t", "ptrdiff_t", "*char*"};
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        if (glob_match(patterns[i], name))
            return true;
    return false;
}

/* In strict C, the first of the C library's headers settles for good that POSIX's names are left
 * out. Its integer types and tags can be stated again, so the order of headers does not matter. */
static void restate_posix(struct writer *writer)
{
    struct pass *pass = writer->pass;
    size_t i;
    const json_t *each;
    json_array_foreach (json_object_get(pass->model, "typedefs"), i, each) {
        const json_t *type = json_object_get(each, "type");
        if (get_flag(each, "libc") && !is_iso_type(get_string(each, "name")) &&
            member_is(type, "kind", "int") && !get_flag(type, "typedef"))
            append_to(writer->result, "posix",
                      json_sprintf("typedef %s", get_string(each, "declaration")));
    }
    json_array_foreach (json_object_get(pass->model, "records"), i, each)
        if (get_flag(each, "libc") && !is_iso_type(get_string(each, "name")) &&
            strchr(get_string(each, "spelling"), ' '))
            append_to(writer->result, "posix", json_object_get(each, "spelling"));
}

/* A guard that the output itself defines no longer shows that the real header was included. */
static void list_own_guards(struct writer *writer, const json_t *guards)
{
    for (size_t i = 0; i < json_array_size(guards); i++) {
        json_t *guard = json_array_get(guards, i);
        if (get_flag(guard, "claimed") ||
            pass_find_constant(writer->pass, get_string(guard, "name")))
            append_to(writer->result, "own_guards", guard);
    }
}

void declare_decorate(struct pass *pass)
{
    if (!pass->origins)
        return;
    struct writer writer = {.pass = pass,
                            .result = json_object(),
                            .written = json_object(),
                            .mentioned = json_object()};
    json_object_set(writer.result, "includes", json_object_get(pass->origins, "includes"));
    list_own_guards(&writer, json_object_get(pass->origins, "guards"));
    restate_posix(&writer);
    find_nested_records(pass);
    write_types(&writer);
    write_macros(&writer, json_object_get(pass->model, "constants"));
    write_macros(&writer, json_object_get(pass->origins, "type_macros"));
    json_object_set_new(pass->model, "own_declarations", writer.result);
}
