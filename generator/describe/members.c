/* Lays a record out as a language does that knows only natural alignment. A field that lands in
 * C's place that way is a member. The rest of the bytes are covered by fillers, and the fields in
 * them are reached through accessors. */
#include "describe/describe.h"

enum { WIDEST_FILLER = 8, LARGEST_IN_REGISTERS = 32 };

struct layout {
    struct description *description;
    json_t *record;
    json_t *used; /* idents */
    json_int_t end, align, wanted_align;
    unsigned fillers, anonymous;
    bool overlaps; /* it is a union, and the language has those */
};

static json_int_t least(json_int_t a, json_int_t b)
{
    return a < b ? a : b;
}

static json_int_t round_up(json_int_t value, json_int_t step)
{
    return (value + step - 1) / step * step;
}

static json_t *record_of(const struct description *description, const json_t *type)
{
    const char *name = get_string(type, "record");
    return name ? json_object_get(description->records, name) : NULL;
}

static json_int_t within_limit(const struct description *description, json_int_t align)
{
    json_int_t limit = get_integer(description->language, "max_align");
    return limit ? least(align, limit) : align;
}

/* In the target's language. */
static json_int_t align_of(struct description *description, const json_t *type)
{
    json_t *record = record_of(description, type);
    if (record) {
        members_add(description, record);
        return get_integer(record, "target_align");
    }
    if (json_object_get(type, "element"))
        return align_of(description, json_object_get(type, "element"));
    return within_limit(description, get_integer(type, "size"));
}

static void add_member(struct layout *layout, json_t *member, json_int_t size, json_int_t align)
{
    json_int_t end = get_integer(member, "offset") + size;
    append_to(layout->record, "members", member);
    layout->end = end > layout->end ? end : layout->end;
    layout->align = align > layout->align ? align : layout->align;
}

/* In the widest units that fit, since they may be all that aligns the record. */
static void add_filler(struct layout *layout, json_int_t from, json_int_t to)
{
    const struct description *description = layout->description;
    json_int_t unit = within_limit(description, least(layout->wanted_align, WIDEST_FILLER));
    while (from % unit || to % unit)
        unit /= 2;
    const char *name = arena_printf(description->arena, "_filler%u", ++layout->fillers);
    json_t *member = json_pack("{sssssIs{sssI}}", "name", "", "ident",
                               idents_of_field(description, name, layout->used), "offset", from,
                               "filler", "scalar", idents_of_number(description, "uint", unit),
                               "count", (to - from) / unit);
    add_member(layout, member, to - from, unit);
}

static bool can_be_member(struct layout *layout, const json_t *field)
{
    const json_t *type = json_object_get(field, "type");
    if (json_object_get(field, "bits") || get_flag(type, "unspelled") ||
        get_integer(type, "size") == 0 || (get_flag(layout->record, "union") && !layout->overlaps))
        return false;
    json_int_t align = align_of(layout->description, type);
    return align <= layout->wanted_align && get_integer(field, "offset") % align == 0;
}

/* `base` is where the record that has the field starts within this one. */
static void add_accessors(struct layout *layout, const json_t *field, json_int_t base)
{
    const json_t *type = json_object_get(field, "type");
    json_int_t offset = base + get_integer(field, "offset");
    if (get_flag(field, "anonymous")) {
        const json_t *fields = json_object_get(record_of(layout->description, type), "fields");
        for (size_t i = 0; i < json_array_size(fields); i++)
            add_accessors(layout, json_array_get(fields, i), offset);
    } else if (get_flag(field, "name") && !get_flag(type, "unspelled")) {
        json_t *accessor = json_copy((json_t *)field);
        set_integer(accessor, "offset", offset);
        set_string(accessor, "ident",
                   idents_of_field(layout->description, get_string(field, "name"), layout->used));
        append_to(layout->record, "accessors", accessor);
    }
}

static void add_field(struct layout *layout, json_t *field)
{
    bool is_member = can_be_member(layout, field);
    if (!is_member || get_flag(field, "anonymous"))
        add_accessors(layout, field, 0);
    if (!is_member)
        return;
    const json_t *type = json_object_get(field, "type");
    json_int_t offset = get_integer(field, "offset"), align = align_of(layout->description, type);
    if (!layout->overlaps && round_up(layout->end, align) != offset)
        add_filler(layout, layout->end, offset);
    const char *name = get_string(field, "name");
    if (!*name)
        name = arena_printf(layout->description->arena, "anonymous%u", ++layout->anonymous);
    set_string(field, "ident", idents_of_field(layout->description, name, layout->used));
    add_member(layout, field, get_integer(type, "size"), align);
}

/* A copy need not keep padding, so a field that is no member must lie in a filler. */
static json_int_t end_of_field(const json_t *field)
{
    json_int_t size = json_object_get(field, "bits")
                          ? (get_integer(field, "bit_offset") + get_integer(field, "bits") + 7) / 8
                          : get_integer(json_object_get(field, "type"), "size");
    return get_integer(field, "offset") + size;
}

/* After all the fields have their names, which come first. */
static void name_setters(const struct layout *layout)
{
    size_t i = 0;
    json_t *field = NULL;
    json_array_foreach (json_object_get(layout->record, "accessors"), i, field) {
        const char *name =
            arena_printf(layout->description->arena, "set_%s", get_string(field, "name"));
        set_string(field, "setter", idents_of_field(layout->description, name, layout->used));
    }
}

static void add_fields(struct layout *layout)
{
    json_int_t size = get_integer(layout->record, "size"), data_end = 0;
    size_t i = 0;
    json_t *field = NULL;
    json_array_foreach (json_object_get(layout->record, "fields"), i, field) {
        if (!layout->overlaps && data_end > layout->end && can_be_member(layout, field))
            add_filler(layout, layout->end, get_integer(field, "offset"));
        add_field(layout, field);
        data_end = end_of_field(field) > data_end ? end_of_field(field) : data_end;
    }
    name_setters(layout);
    bool can_raise = !json_object_get(layout->description->language, "max_align");
    json_int_t align = can_raise ? layout->wanted_align : layout->align;
    if (data_end > layout->end || round_up(layout->end, align) != size)
        add_filler(layout, layout->overlaps ? 0 : layout->end, size);
    set_flag(layout->record, "raises_align", can_raise && align > layout->align);
    set_integer(layout->record, "target_align", can_raise ? align : layout->align);
}

void members_add(struct description *description, json_t *record)
{
    if (json_object_get(record, "members"))
        return;
    json_object_set(record, "members", json_array());
    json_object_set(record, "accessors", json_array());
    /* A typedef may raise the alignment above the size, which only C allows. */
    json_int_t align = get_integer(record, "align");
    if (align && get_integer(record, "size") % align)
        align = get_integer(record, "own_align");
    struct layout layout = {.wanted_align = align ? align : 1,
                            .description = description,
                            .record = record,
                            .used = json_object(),
                            .align = 1,
                            .overlaps = get_flag(record, "union") &&
                                        get_flag(description->language, "unions") &&
                                        get_integer(record, "size") > 0};
    describe_as(record, get_flag(record, "opaque") ? "opaque"
                        : layout.overlaps          ? "union"
                                                   : "struct");
    add_fields(&layout);
}

struct contents {
    bool filler, real, misaligned;
};

static void survey(const struct description *description, const json_t *type,
                   struct contents *contents)
{
    while (json_object_get(type, "element"))
        type = json_object_get(type, "element");
    contents->real |= member_is(type, "kind", "float") || member_is(type, "kind", "other");
    const json_t *record = record_of(description, type);
    size_t i = 0;
    json_t *each = NULL;
    json_array_foreach (json_object_get(record, "members"), i, each)
        contents->filler |= get_flag(each, "filler");
    json_array_foreach (json_object_get(record, "fields"), i, each) {
        json_int_t align = get_integer(each, "type_align");
        contents->misaligned |=
            align && !json_object_get(each, "bits") && get_integer(each, "offset") % align;
        survey(description, json_object_get(each, "type"), contents);
    }
}

/* A filler is integers. A small record with only those beside it still travels as C's does. */
bool members_change_passing(const struct description *description, const json_t *type)
{
    struct contents contents = {0};
    if (get_integer(type, "size") <= LARGEST_IN_REGISTERS &&
        !get_flag(description->language, "calls_through_c"))
        survey(description, type, &contents);
    return contents.filler && (contents.real || contents.misaligned);
}
