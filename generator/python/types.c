/* One row for each C type that Python sees. Enums, records and handles also get a class. */
#include "python/python.h"

#include "support/match.h"

#include <string.h>

enum { POINTER_SIZE = 8 };

bool is_kind(const json_t *type, const char *kind)
{
    const char *actual = get_string(type, "kind");
    return actual && strcmp(actual, kind) == 0;
}

json_t *pointee_of(const json_t *type)
{
    return json_object_get(type, is_kind(type, "array") ? "element" : "pointee");
}

bool is_char(const json_t *type)
{
    return is_kind(type, "int") && get_integer(type, "size") == 1;
}

static bool is_standard(const char *name)
{
    static const char *const standard[] = {"int*_t", "uint*_t", "size_t", "ssize_t", "ptrdiff_t"};
    for (size_t i = 0; i < sizeof standard / sizeof *standard; i++)
        if (glob_match(standard[i], name))
            return true;
    return false;
}

bool is_handle(const json_t *type)
{
    const char *name = get_string(type, "typedef");
    const json_t *pointee = json_object_get(type, "pointee");
    return is_kind(pointee, "function") ||
           (name && !is_standard(name) && (is_kind(type, "int") || get_flag(pointee, "opaque")));
}

/* Finds the row, or starts it. A new row goes into types[] once `finish` is called. */
static json_t *start(struct python *python, const char *id, const char *kind, json_int_t size,
                     bool *is_new)
{
    json_t *row = json_object_get(python->types, id);
    *is_new = !row;
    if (row)
        return row;
    row = json_pack("{sssIsI}", "id", id, "size", size, "align", size);
    python_set_word(python, row, "kind", kind);
    json_object_set(python->types, id, row);
    return row;
}

static json_t *finish(struct python *python, json_t *row)
{
    set_flag(row, "finished", true);
    append_to(python->output, "types", row);
    return row;
}

static json_t *scalar(struct python *python, const char *kind, json_int_t size, bool is_signed)
{
    bool is_new = false;
    const char *sign = strcmp(kind, "int") == 0 && !is_signed ? "u" : "";
    const char *id = arena_printf(python->pass->arena, "%s%s%d", sign, kind, (int)size * 8);
    json_t *row = start(python, id, kind, size, &is_new);
    set_flag(row, "signed", is_signed);
    return is_new ? finish(python, row) : row;
}

static void set_protocol(struct python *python, json_t *row, const char *protocol)
{
    set_string(row, "protocol", text_upper(python->pass->arena, protocol));
    json_object_set_new(row, "speaks", json_pack("{sb}", protocol, true));
}

json_t *python_plain_type(struct python *python, const char *kind)
{
    bool is_new = false;
    bool is_memory = strcmp(kind, "memory") == 0; /* an address that may be the device's */
    json_t *row = start(python, kind, is_memory ? "address" : kind, POINTER_SIZE, &is_new);
    if (is_new && is_memory)
        set_protocol(python, row, "device_memory");
    return is_new ? finish(python, row) : row;
}

json_t *python_list_type(struct python *python, json_t *element)
{
    /* A record that leads back to itself would make the rows a cycle. */
    if (!get_flag(element, "finished"))
        return python_plain_type(python, "address");
    bool is_new = false;
    const char *id = arena_printf(python->pass->arena, "list_of_%s", get_string(element, "id"));
    json_t *row = start(python, id, "list", POINTER_SIZE, &is_new);
    json_object_set(row, "element", element);
    return is_new ? finish(python, row) : row;
}

static json_t *array(struct python *python, const json_t *type)
{
    struct arena *arena = python->pass->arena;
    int count = (int)get_integer(type, "length");
    bool is_bytes = is_char(pointee_of(type)), is_new = false;
    json_t *element = is_bytes ? NULL : python_type(python, pointee_of(type), NULL);
    if (count == 0 || (!is_bytes && !element))
        return NULL;
    const char *id = is_bytes
                         ? arena_printf(arena, "bytes%d", count)
                         : arena_printf(arena, "array%d_of_%s", count, get_string(element, "id"));
    json_t *row =
        start(python, id, is_bytes ? "bytes" : "array", get_integer(type, "size"), &is_new);
    set_integer(row, "count", count);
    set_integer(row, "align", is_bytes ? 1 : get_integer(element, "align"));
    json_object_set(row, "element", element);
    return is_new ? finish(python, row) : row;
}

void python_add_member(struct python *python, const char *name, const char *key, json_t *row)
{
    if (json_object_get(python->members, name))
        return;
    json_t *member = json_pack("{sssO}", "name", name, key, row);
    set_flag(member, "alias",
             strcmp(name, get_string(row, "id")) != 0 || get_flag(row, "is_borrowed"));
    json_object_set_new(python->members, name, member);
}

static json_t *finish_class(struct python *python, json_t *row)
{
    set_flag(row, "has_class", true);
    set_flag(row, "shared", !get_flag(python->section, "driver_module"));
    python_add_base(python, row);
    python_add_member(python, get_string(row, "id"), "class", row);
    return finish(python, row);
}

void python_number_class(struct python *python, const char *name, const json_t *plain)
{
    bool is_new = false;
    json_t *row = start(python, name, "handle", get_integer(plain, "size"), &is_new);
    if (!is_new)
        return;
    set_flag(row, "signed", get_flag(plain, "signed"));
    set_flag(row, "pointer", python_is(plain, "address"));
    set_protocol(python, row, "number");
    finish_class(python, row);
}

static bool is_versioned(const char *name)
{
    return glob_match("*_v[0-9]", name);
}

/* A class is named for the first typedef that has no version, else the first, else the tag. */
static const char *class_name(const struct python *python, const char *kind, const char *tag)
{
    const char *first = NULL, *name = NULL;
    json_t *entry = NULL;
    json_object_foreach (python->pass->typedefs, name, entry) {
        const char *named = get_string(json_object_get(entry, "type"), kind);
        if (!named || strcmp(named, tag) != 0)
            continue;
        if (!is_versioned(name))
            return name;
        first = first ? first : name;
    }
    return first ? first : tag;
}

static void add_docs(const struct python *python, json_t *row)
{
    size_t i = 0;
    json_t *enumerator = NULL;
    json_array_foreach (json_object_get(row, "enumerators"), i, enumerator) {
        const char *sentence =
            get_string(json_object_get(python->section, "docs"), get_string(enumerator, "name"));
        if (sentence)
            append_to(row, "docs",
                      json_pack("{sIss}", "number", (json_int_t)i, "sentence", sentence));
    }
}

static json_t *tagged(struct python *python, const char *kind, const char *tag)
{
    json_t *row = json_object_get(python->tagged, tag);
    if (row)
        return row;
    bool is_enum = strcmp(kind, "enum") == 0, is_new = false;
    const json_t *source =
        json_object_get(is_enum ? python->pass->enums : python->pass->records, tag);
    if (!source || get_flag(source, "opaque"))
        return NULL;
    row = start(python, class_name(python, kind, tag), kind, get_integer(source, "size"), &is_new);
    json_object_set(python->tagged, tag, row);
    if (is_enum) {
        set_flag(row, "signed", get_flag(source, "signed"));
        json_object_set(row, "enumerators", json_object_get(source, "values"));
        set_integer(row, "count", (json_int_t)json_array_size(json_object_get(source, "values")));
        add_docs(python, row);
    } else {
        set_integer(row, "align", get_integer(source, "align"));
        python_add_fields(python, row, source);
    }
    finish_class(python, row);
    python_add_member(python, tag, "class", row);
    return row;
}

/* X_v2 and X share a class, if X is a typedef of X_v2. */
static const char *handle_name(const struct python *python, const char *name)
{
    if (!is_versioned(name))
        return name;
    const char *plain = arena_strndup(python->pass->arena, name, strlen(name) - strlen("_v1"));
    const char *target =
        get_string(json_object_get(pass_find_typedef(python->pass, plain), "type"), "typedef");
    return target && strcmp(target, name) == 0 ? plain : name;
}

static json_t *handle(struct python *python, const json_t *type, const char *name)
{
    bool is_new = false;
    json_t *row = name ? start(python, name, "handle", get_integer(type, "size"), &is_new) : NULL;
    if (!is_new)
        return row;
    set_flag(row, "signed", get_flag(type, "signed"));
    set_flag(row, "pointer", is_kind(type, "pointer"));
    if (is_kind(pointee_of(type), "function"))
        json_object_set(row, "callback", python_callback(python, pointee_of(type), name));

    const json_t *rule = json_object_get(json_object_get(python->section, "types"), name);
    const char *protocol = get_string(rule, "protocol"), *other = get_string(rule, "accepts");
    if (protocol)
        set_protocol(python, row, protocol);
    json_t *accepted = other ? python_named_type(python, other, rule) : NULL;
    if (get_flag(accepted, "finished"))
        json_object_set(row, "element", accepted);
    return finish_class(python, row);
}

/* The first typedef of a pointer to this struct, for where a header spells the pointer out. */
static const char *pointer_typedef(const struct python *python, const char *tag)
{
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach (python->pass->typedefs, name, entry)
        if (member_is(json_object_get(json_object_get(entry, "type"), "pointee"), "record", tag))
            return name;
    return NULL;
}

json_t *python_type(struct python *python, const json_t *type, const char *hint)
{
    const char *kind = get_string(type, "kind"), *name = get_string(type, "typedef");
    const json_t *pointee = pointee_of(type);
    json_int_t size = get_integer(type, "size");
    if (is_handle(type))
        return handle(python, type, name ? handle_name(python, name) : hint);
    if (is_kind(type, "int") || is_kind(type, "bool") || is_kind(type, "float"))
        return size > POINTER_SIZE || (is_kind(type, "float") && size < 4)
                   ? NULL
                   : scalar(python, kind, size, get_flag(type, "signed"));
    if (is_kind(type, "enum") || is_kind(type, "record"))
        return tagged(python, kind, get_string(type, kind));
    if (is_kind(type, "array"))
        return array(python, type);
    if (!pointee)
        return NULL;
    if (get_flag(pointee, "opaque") &&
        (name = pointer_typedef(python, get_string(pointee, "record"))))
        return handle(python, type, handle_name(python, name));
    return python_plain_type(python,
                             is_char(pointee) && get_flag(pointee, "const") ? "string" : "address");
}

static json_t *typedef_type(struct python *python, const json_t *entry)
{
    json_t *type = json_copy(json_object_get(entry, "type"));
    json_object_set(type, "typedef", json_object_get(entry, "name"));
    return python_type(python, type, NULL);
}

json_t *python_named_type(struct python *python, const char *name, const json_t *at)
{
    static const struct {
        const char *name, *kind;
        int size;
        bool is_signed;
    } words[] = {{"int", "int", 4, true},
                 {"unsigned", "int", 4, false},
                 {"uint64", "int", 8, false},
                 {"bool", "bool", 1, false},
                 {"flag", "bool", 4, false}};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (strcmp(name, words[i].name) == 0)
            return scalar(python, words[i].kind, words[i].size, words[i].is_signed);
    if (strcmp(name, "address") == 0 || strcmp(name, "string") == 0)
        return python_plain_type(python, name);
    if (text_starts_with(name, "driver."))
        return python_driver_type(python, name + strlen("driver."), at);
    if (text_ends_with(name, "[]")) {
        const char *element = arena_strndup(python->pass->arena, name, strlen(name) - 2);
        return python_list_type(python, python_named_type(python, element, at));
    }
    const json_t *entry = pass_typedef(python->pass, name, at);
    json_t *row = entry ? typedef_type(python, entry) : NULL;
    if (entry && !row)
        pass_error(python->pass, at, "Python cannot represent %s", name);
    return row;
}

void python_export_types(struct python *python)
{
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach (json_object_get(python->section, "types"), name, entry)
        if (pass_applies(python->pass, entry) && !get_flag(entry, "optional"))
            pass_typedef(python->pass, name, entry);
    json_object_foreach (python->pass->typedefs, name, entry) {
        json_t *row = is_standard(name) ? NULL : typedef_type(python, entry);
        if (get_flag(row, "has_class"))
            python_add_member(python, name, "class", row);
    }
    json_object_foreach (python->pass->enums, name, entry)
        tagged(python, "enum", name);
    json_object_foreach (python->pass->records, name, entry)
        if (!get_flag(entry, "libc") && !get_flag(entry, "anonymous"))
            tagged(python, "record", name);
}
