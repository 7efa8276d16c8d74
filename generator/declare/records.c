#include "declare/declare.h"
#include "header/declare.h"

#include <limits.h>
#include <string.h>

const json_t *written_base(const json_t *type)
{
    for (;;) {
        const json_t *inner = json_object_get(type, "pointee");
        if (member_is(type, "kind", "array"))
            inner = json_object_get(type, "element");
        if (!inner || json_object_get(type, "typedef"))
            return type;
        type = inner;
    }
}

static json_t *nameless_record(const struct pass *pass, const json_t *type)
{
    type = written_base(type);
    bool nameless = get_flag(type, "anonymous") && !json_object_get(type, "typedef");
    return nameless && get_flag(type, "record")
               ? json_object_get(pass->records, get_string(type, "record"))
               : NULL;
}

void find_nested_records(struct pass *pass)
{
    const json_t *records = json_object_get(pass->model, "records");
    for (size_t i = 0; i < json_array_size(records); i++) {
        const json_t *fields = json_object_get(json_array_get(records, i), "fields");
        for (size_t j = 0; j < json_array_size(fields); j++) {
            const json_t *field = json_array_get(fields, j);
            json_t *inner = nameless_record(pass, json_object_get(field, "type"));
            /* A field that C++ calls otherwise is written twice. */
            if (inner)
                set_flag(inner, "nested",
                         !json_object_get(inner, "nested") &&
                             !is_keyword(get_string(field, "name")));
        }
    }
}

/* The record that is written within this field's declaration, or NULL. */
static json_t *nested_record(const struct pass *pass, const json_t *field)
{
    json_t *record = nameless_record(pass, json_object_get(field, "type"));
    return get_flag(record, "nested") ? record : NULL;
}

static const char *keyword_of(const json_t *entity)
{
    return json_object_get(entity, "values") ? "enum"
           : get_flag(entity, "union")       ? "union"
                                             : "struct";
}

const char *type_name(struct pass *pass, const json_t *entity)
{
    if (get_flag(entity, "spelling"))
        return get_string(entity, "spelling");
    return arena_printf(pass->arena, "%s %s", keyword_of(entity), get_string(entity, "name"));
}

static const char *aligned(struct arena *arena, const char *before, json_int_t align,
                           const char *after)
{
    if (!align)
        return "";
    return arena_printf(arena, "%sCUSHIM_ALIGNED(%" JSON_INTEGER_FORMAT ")%s", before, align,
                        after);
}

/* Templates look a missing name up in the objects around, so a member has every one. */
static void add_member(json_t *body, const char *text, const char *in_cxx, json_t *inner)
{
    append_to(body, "members",
              json_pack("{sssssO?}", "text", text, "in_cxx", in_cxx, "inner", inner));
}

/* Bit-fields without a name leave initializers as they are. */
static void add_filling(struct arena *arena, json_t *body, struct field_packing gap)
{
    for (json_int_t at = gap.from, bits; at < gap.to; at += bits) {
        bits = CHAR_BIT - at % CHAR_BIT;
        bits = bits < gap.to - at ? bits : gap.to - at;
        add_member(body, arena_printf(arena, "unsigned char : %d", (int)bits), "", NULL);
    }
}

static const char *spell_field(struct arena *arena, const json_t *field, const char *name,
                               json_int_t align)
{
    struct text text = {.arena = arena};
    text_add(&text, aligned(arena, "", align, " "));
    text_add(&text, type_declare(arena, json_object_get(field, "type"), name));
    if (json_object_get(field, "bits"))
        text_printf(&text, " : %d", (int)get_integer(field, "bits"));
    return text.data;
}

static json_t *spell_body(struct pass *pass, const json_t *record, const char *before,
                          const char *tag, const char *after, bool within_packed);

/* The body stands where the declaration has the made-up name. */
static json_t *spell_nested(struct pass *pass, const json_t *record, const char *declaration,
                            bool within_packed)
{
    const char *name = type_name(pass, record);
    const char *found = strstr(declaration, name);
    return spell_body(pass, record,
                      arena_strndup(pass->arena, declaration, (size_t)(found - declaration)), "",
                      found + strlen(name), within_packed);
}

static json_t *spell_body(struct pass *pass, const json_t *record, const char *before,
                          const char *tag, const char *after, bool within_packed)
{
    struct arena *arena = pass->arena;
    struct packing packing = find_packing(arena, record);
    json_t *body = json_pack("{s[]ss}", "members", "closing", after);
    set_string(body, "opening",
               arena_printf(arena, "%s%s%s%s", before, keyword_of(record),
                            aligned(arena, " ", packing.align, ""), tag));
    json_object_set_new(body, "pack",
                        packing.pack || within_packed ? json_integer(packing.pack) : json_null());

    const json_t *fields = json_object_get(record, "fields");
    for (size_t i = 0; i < json_array_size(fields); i++) {
        const json_t *field = json_array_get(fields, i);
        const json_t *inner = nested_record(pass, field);
        const char *name = get_string(field, "name");
        json_int_t align = packing.fields[i].align;
        const char *text = spell_field(arena, field, name, align);
        const char *in_cxx =
            is_keyword(name) ? spell_field(arena, field, arena_printf(arena, "%s_", name), align)
                             : "";
        add_filling(arena, body, packing.fields[i]);
        add_member(body, text, in_cxx,
                   inner ? spell_nested(pass, inner, text, packing.pack != 0) : NULL);
    }
    return body;
}

json_t *spell_record(struct pass *pass, const json_t *record)
{
    const char *name = type_name(pass, record);
    const char *tag = strchr(name, ' ');
    if (tag)
        return spell_body(pass, record, "", tag, "", false);
    json_int_t align = get_integer(record, "align");
    align = align == get_integer(record, "own_align") ? 0 : align;
    return spell_body(
        pass, record, "typedef ", "",
        arena_printf(pass->arena, " %s%s", name, aligned(pass->arena, " ", align, "")), false);
}
