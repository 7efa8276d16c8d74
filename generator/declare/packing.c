/* The model has each field's offset, and not the attributes that led to it. So this lays the record
 * out as a compiler would, first plainly and then ever more tightly packed, until every field can
 * be brought to its place. The output asserts the result. */
#include "declare/declare.h"

#include <limits.h>

enum { LOOSEST_PACK = 16 };

static json_int_t round_up(json_int_t value, json_int_t step)
{
    return (value + step - 1) / step * step;
}

static bool is_bit_field(const json_t *field)
{
    return json_object_get(field, "bits") != NULL;
}

static json_int_t width_of(const json_t *field)
{
    return is_bit_field(field) ? get_integer(field, "bits")
                               : get_integer(json_object_get(field, "type"), "size") * CHAR_BIT;
}

static json_int_t align_of(const json_t *field, json_int_t pack)
{
    json_int_t align = get_integer(field, "type_align");
    return align < 1 ? 1 : pack && pack < align ? pack : align;
}

/* The bit at which a compiler puts the field, if the one before it ends at `end`. */
static json_int_t natural_place(const json_t *field, json_int_t end, json_int_t pack)
{
    if (!is_bit_field(field))
        return round_up(end, align_of(field, pack) * CHAR_BIT);
    json_int_t unit = align_of(field, 0) * CHAR_BIT;
    json_int_t room = get_integer(json_object_get(field, "type"), "size") * CHAR_BIT;
    bool straddles = !pack && end % unit + width_of(field) > room;
    return straddles || width_of(field) == 0 ? round_up(end, unit) : end;
}

/* Brings a field from `end` to `place`: by an alignment of at most `most`, or else by filling. */
static struct field_packing close_gap(const json_t *field, json_int_t end, json_int_t place,
                                      json_int_t most)
{
    bool can_align = !is_bit_field(field) && !get_flag(field, "anonymous");
    for (json_int_t align = 2; can_align && align <= most; align *= 2)
        if (round_up(end, align * CHAR_BIT) == place)
            return (struct field_packing){.align = align};
    return (struct field_packing){.from = end, .to = place};
}

/* Some processors pass a record by the alignment of its fields, so it matters which one asks. */
static void raise_alignment(const json_t *record, struct packing *packing)
{
    const json_t *fields = json_object_get(record, "fields");
    packing->align = get_integer(record, "own_align");
    for (size_t i = 0; !packing->pack && i < json_array_size(fields); i++) {
        const json_t *field = json_array_get(fields, i);
        if (get_flag(field, "aligned") && !is_bit_field(field) && !get_flag(field, "anonymous") &&
            get_integer(field, "offset") % packing->align == 0) {
            packing->fields[i].align = packing->align;
            packing->align = 0;
            return;
        }
    }
}

static bool try_pack(const json_t *record, struct packing *packing)
{
    const json_t *fields = json_object_get(record, "fields");
    json_int_t wanted = get_integer(record, "own_align");
    json_int_t pack = packing->pack;
    json_int_t end = 0;
    json_int_t align = 1;
    for (size_t i = 0; i < json_array_size(fields); i++) {
        const json_t *field = json_array_get(fields, i);
        json_int_t place =
            get_integer(field, "offset") * CHAR_BIT + get_integer(field, "bit_offset");
        if (natural_place(field, place, pack) != place)
            return false;
        packing->fields[i] =
            natural_place(field, end, pack) == place
                ? (struct field_packing){0}
                : close_gap(field, end, place, pack && pack < wanted ? pack : wanted);
        json_int_t asked = packing->fields[i].align;
        if (!asked && (get_flag(field, "name") || !is_bit_field(field)))
            asked = align_of(field, pack);
        align = asked > align ? asked : align;
        end = get_flag(record, "union") ? 0 : place + width_of(field);
    }
    if (align < wanted)
        raise_alignment(record, packing);
    return align <= wanted;
}

struct packing find_packing(struct arena *arena, const json_t *record)
{
    size_t count = json_array_size(json_object_get(record, "fields"));
    struct packing packing = {.fields = arena_alloc(arena, (count + 1) * sizeof *packing.fields)};
    while (!try_pack(record, &packing) && packing.pack != 1)
        packing.pack = packing.pack ? packing.pack / 2 : LOOSEST_PACK;
    return packing;
}
