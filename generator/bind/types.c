/* Questions about the model's types. */
#include "bind/bind.h"

bool type_is(const json_t *type, const char *name)
{
    return member_is(type, "typedef", name) || member_is(type, "spelling", name);
}

bool type_is_integer(const json_t *type)
{
    return member_is(type, "kind", "int") || member_is(type, "kind", "enum");
}

const json_t *type_pointee(const json_t *type)
{
    return json_object_get(type, member_is(type, "kind", "array") ? "element" : "pointee");
}

const char *type_from_number(struct pass *pass, const json_t *type, const char *variable)
{
    return arena_printf(pass->arena, "(%s)%s%s", get_string(type, "spelling"),
                        type_is_integer(type) ? "" : "(uintptr_t)", variable);
}

const char *type_unqualified_record(const struct pass *pass, const json_t *type)
{
    const char *name = get_string(type, "typedef");
    return name ? name : get_string(pass_find_record(pass, get_string(type, "record")), "spelling");
}
