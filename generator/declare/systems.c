/* Which layouts cannot be foretold for Windows from a header that was read on Linux. There a long
 * has 32 bits, the C library has its own types, and bit-fields follow other rules. */
#include "declare/declare.h"

#include <string.h>

static bool has_fixed_width(const char *name)
{
    bool is_integer = text_starts_with(name, "int") || text_starts_with(name, "uint");
    return is_integer ? !strstr(name, "fast")
                      : text_ends_with(name, "size_t") || strcmp(name, "ptrdiff_t") == 0;
}

bool record_varies(const struct pass *pass, const json_t *record, bool by_bit_fields)
{
    size_t i;
    const json_t *field;
    json_array_foreach (json_object_get(record, "fields"), i, field)
        if ((by_bit_fields && json_object_get(field, "bits")) ||
            type_varies(pass, json_object_get(field, "type"), by_bit_fields))
            return true;
    return get_flag(record, "libc");
}

bool type_varies(const struct pass *pass, const json_t *type, bool by_bit_fields)
{
    if (member_is(type, "kind", "pointer"))
        return false;
    const char *name = get_string(type, "typedef");
    const json_t *entity = name ? pass_find_typedef(pass, name) : NULL;
    if (name && (!entity || get_flag(entity, "libc")))
        return !has_fixed_width(name);
    if (entity)
        return type_varies(pass, json_object_get(entity, "type"), by_bit_fields);
    if (member_is(type, "kind", "array"))
        return type_varies(pass, json_object_get(type, "element"), by_bit_fields);
    if (member_is(type, "kind", "record"))
        return record_varies(pass, json_object_get(pass->records, get_string(type, "record")),
                             by_bit_fields);
    const char *spelling = get_string(type, "spelling");
    return !member_is(type, "kind", "enum") && strstr(spelling, "long") &&
           !strstr(spelling, "long long");
}
