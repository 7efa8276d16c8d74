/* Gives everything an "ident": its name in the target's language. C keeps tags apart from other
 * names, and few languages do, so all that is at file scope shares one space here. */
#include "describe/describe.h"

#include <ctype.h>
#include <limits.h>

static const char *from_table(const struct description *description, const char *key)
{
    return get_string(json_object_get(description->language, "types"), key);
}

const char *idents_of_number(const struct description *description, const char *kind,
                             json_int_t size)
{
    return from_table(description, arena_printf(description->arena, "%s%" JSON_INTEGER_FORMAT, kind,
                                                size * CHAR_BIT));
}

void idents_start(struct description *description)
{
    size_t i = 0;
    json_t *word = NULL;
    description->keywords = json_object();
    json_array_foreach (json_object_get(description->language, "keywords"), i, word)
        set_flag(description->keywords, json_string_value(word), true);
    description->taken = json_copy(description->keywords);
    json_array_foreach (json_object_get(description->language, "reserved"), i, word)
        set_flag(description->taken, json_string_value(word), true);
    const char *key = NULL;
    json_object_foreach (json_object_get(description->language, "types"), key, word)
        set_flag(description->taken, json_string_value(word), true);
}

static const char *styled(const struct description *description, const char *name)
{
    if (!get_flag(description->language, "capitalize"))
        return name;
    if (!isalpha((unsigned char)*name))
        return arena_printf(description->arena, "X%s", name);
    return arena_printf(description->arena, "%c%s", toupper((unsigned char)*name), name + 1);
}

static const char *claim(struct arena *arena, const char *name, const json_t *avoided, json_t *used)
{
    if (!name[strspn(name, "_")]) /* many languages take that for no name, however long */
        name = arena_printf(arena, "x%s", name);
    while (json_object_get(avoided, name) || json_object_get(used, name))
        name = arena_printf(arena, "%s_", name);
    set_flag(used, name, true);
    return name;
}

const char *idents_of_field(const struct description *description, const char *name, json_t *used)
{
    return claim(description->arena, styled(description, name), description->keywords, used);
}

/* A parameter must not hide a type or constant that its function's body may name. */
void idents_give_parameters(struct description *description, const json_t *parameters)
{
    size_t i = 0;
    json_t *used = json_object(), *parameter = NULL;
    json_array_foreach (parameters, i, parameter)
        set_string(
            parameter, "ident",
            claim(description->arena, get_string(parameter, "name"), description->taken, used));
}

static void give_global(struct description *description, json_t *entity)
{
    const char *name = styled(description, get_string(entity, "name"));
    set_string(entity, "ident", claim(description->arena, name, NULL, description->taken));
}

/* Text that means the same between double quotes in C's descendants. */
static const char *escaped(struct arena *arena, const char *string)
{
    struct text text = {.arena = arena};
    for (const unsigned char *at = (const unsigned char *)string; *at; at++) {
        if (*at < ' ' || *at > '~' || strchr("\"\\$", *at))
            text_printf(&text, "\\x%02x", *at);
        else
            text_append(&text, (const char *)at, 1);
    }
    return text_string(&text);
}

static const char *text_of_constant(struct arena *arena, const json_t *constant)
{
    const json_t *value = json_object_get(constant, "value");
    if (json_is_string(value))
        return escaped(arena, json_string_value(value));
    return json_dumps(value, JSON_ENCODE_ANY);
}

static void give_values(struct description *description, json_t *entity, json_t *enumerators)
{
    size_t i = 0;
    json_t *value = NULL, *seen = json_object();
    /* An enum without a name is only a list of constants, and C's are ints. */
    bool as_int = !get_flag(entity, "spelling") && get_integer(entity, "size") == sizeof(int);
    json_array_foreach (json_object_get(entity, "values"), i, value) {
        const char *text = text_of_constant(description->arena, value);
        give_global(description, value);
        set_flag(value, "repeats", get_flag(seen, text));
        set_flag(seen, text, true);
        as_int &= get_integer(value, "value") <= INT_MAX;
        set_flag(enumerators, get_string(value, "name"), true);
    }
    const char *scalar =
        idents_of_number(description, as_int || get_flag(entity, "signed") ? "int" : "uint",
                         get_integer(entity, "size"));
    set_string(entity, "scalar", scalar ? scalar : from_table(description, "int32"));
}

static const json_t *tagged_entity(const struct description *description, const json_t *type)
{
    const char *record = get_string(type, "record"), *name = get_string(type, "enum");
    if (record)
        return json_object_get(description->records, record);
    return name ? json_object_get(description->enums, name) : NULL;
}

/* `typedef struct X X` needs no second name, and a function type can have none. */
static bool needs_own_name(const struct description *description, const json_t *entity)
{
    const json_t *type = json_object_get(entity, "type");
    const char *name = get_string(entity, "name");
    const char *tag = get_string(tagged_entity(description, type), "name");
    return !from_table(description, name) && !get_flag(entity, "libc") &&
           !member_is(type, "kind", "function") && !(tag && strcmp(tag, name) == 0);
}

/* What programs name most often chooses first. */
void idents_give_globals(struct description *description, json_t *unit)
{
    size_t i = 0;
    json_t *each = NULL, *enumerators = json_object();
    json_array_foreach (json_object_get(unit, "forms"), i, each)
        give_global(description, each);
    json_array_foreach (json_object_get(unit, "typedefs"), i, each)
        if (needs_own_name(description, each))
            give_global(description, each);
    json_array_foreach (json_object_get(unit, "enums"), i, each)
        give_values(description, each, enumerators);
    json_array_foreach (json_object_get(unit, "constants"), i, each) {
        if (get_flag(enumerators, get_string(each, "name"))) /* #define X X */
            continue;
        give_global(description, each);
        set_string(each, "text", text_of_constant(description->arena, each));
    }
    json_array_foreach (json_object_get(unit, "enums"), i, each)
        give_global(description, each);
    json_array_foreach (json_object_get(unit, "records"), i, each)
        give_global(description, each);
}

static const char *scalar_of(const struct description *description, const json_t *type)
{
    const char *kind = get_string(type, "kind");
    json_int_t size = get_integer(type, "size");
    if (member_is(type, "kind", "int") || member_is(type, "kind", "enum"))
        return idents_of_number(description, get_flag(type, "signed") ? "int" : "uint", size);
    /* No language's float128 is the x87's long double. */
    if (member_is(type, "kind", "float"))
        return size > (json_int_t)sizeof(double) ? NULL : idents_of_number(description, kind, size);
    if (member_is(type, "kind", "complex"))
        return idents_of_number(description, kind, size);
    return from_table(description, kind);
}

static bool is_unspelled(const json_t *type, const char *scalar)
{
    if (member_is(type, "kind", "array"))
        return get_flag(json_object_get(type, "element"), "unspelled");
    if (!member_is(type, "kind", "function"))
        return !scalar && !member_is(type, "kind", "record");
    const json_t *parameters = json_object_get(type, "parameters");
    for (size_t i = 0; i < json_array_size(parameters); i++)
        if (get_flag(json_object_get(json_array_get(parameters, i), "type"), "unspelled"))
            return true;
    return get_flag(type, "variadic") || get_flag(json_object_get(type, "result"), "unspelled");
}

/* The name that the header's own choice of words leads to, or NULL. */
static const char *written_ident(const struct description *description, const json_t *type)
{
    const char *name = get_string(type, "typedef");
    if (!name) {
        name = get_string(type, "spelling");
        name += text_starts_with(name, "const ") ? strlen("const ") : 0;
        return member_is(type, "kind", "int") ? from_table(description, name) : NULL;
    }
    const json_t *entity = json_object_get(description->typedefs, name);
    if (from_table(description, name))
        return from_table(description, name);
    return get_string(entity, "ident");
}

void idents_give_type(struct description *description, json_t *type)
{
    const char *scalar = scalar_of(description, type);
    bool unspelled = is_unspelled(type, scalar);
    const char *bare = get_string(tagged_entity(description, type), "ident");
    if (unspelled) /* so that a pointer to it is one to void */
        bare = from_table(description, "void");
    else if (member_is(type, "kind", "pointer"))
        bare = get_flag(json_object_get(type, "pointee"), "unspelled") ? scalar : NULL;
    else if (!bare)
        bare = scalar;
    const char *written = unspelled ? NULL : written_ident(description, type);
    set_flag(type, "unspelled", unspelled);
    set_string(type, "scalar", scalar ? scalar : "");
    set_string(type, "bare_ident", bare ? bare : "");
    set_string(type, "ident", written ? written : bare ? bare : "");
    if (member_is(type, "kind", "array"))
        set_integer(type, "length", get_integer(type, "length"));
    idents_give_parameters(description, json_object_get(type, "parameters"));
}
