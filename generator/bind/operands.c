/* From a path in the spec to a C expression. */
#include "bind/bind.h"

#include <string.h>

bool type_is(const json_t *type, const char *name)
{
    return member_is(type, "typedef", name) || member_is(type, "spelling", name);
}

const json_t *type_pointee(const json_t *type)
{
    return json_object_get(type, member_is(type, "kind", "array") ? "element" : "pointee");
}

static bool is_integer(const json_t *type)
{
    return member_is(type, "kind", "int") || member_is(type, "kind", "enum");
}

const char *type_from_number(struct pass *pass, const json_t *type, const char *variable)
{
    return arena_printf(pass->arena, "(%s)%s%s", get_string(type, "spelling"),
                        is_integer(type) ? "" : "(uintptr_t)", variable);
}

struct operands operands_of(struct pass *pass, const json_t *function)
{
    return (struct operands){.pass = pass, .function = function, .conditions = json_array()};
}

static void require(struct operands *operands, const char *condition)
{
    size_t i;
    json_t *known;
    json_array_foreach (operands->conditions, i, known)
        if (strcmp(json_string_value(known), condition) == 0)
            return;
    json_array_append(operands->conditions, json_string(condition));
}

const char *operands_condition(const struct operands *operands)
{
    struct text text = {.arena = operands->pass->arena};
    size_t i;
    json_t *condition;
    json_array_foreach (operands->conditions, i, condition)
        text_printf(&text, "%s%s", i ? " && " : "", json_string_value(condition));
    return text_string(&text);
}

const char *operands_expand(const struct operands *operands, const char *path)
{
    static const char placeholder[] = "{side}";
    const char *place = operands->side ? strstr(path, placeholder) : NULL;
    if (!place)
        return path;
    return arena_printf(operands->pass->arena, "%.*s%s%s", (int)(place - path), path,
                        operands->side, place + strlen(placeholder));
}

struct operand operand_of_parameter(const json_t *parameter)
{
    return (struct operand){get_string(parameter, "name"), json_object_get(parameter, "type")};
}

struct operand operand_follow(struct operands *operands, struct operand pointer)
{
    require(operands, pointer.text);
    return (struct operand){arena_printf(operands->pass->arena, "*%s", pointer.text),
                            type_pointee(pointer.type)};
}

static struct operand select_field(struct operands *operands, struct operand whole,
                                   const char *name, const json_t *at)
{
    struct pass *pass = operands->pass;
    const json_t *pointee = type_pointee(whole.type);
    const char *record = get_string(pointee ? pointee : whole.type, "record");
    if (!record) {
        pass_error(pass, at, "%s of %s is a %s, which has no field \"%s\"", whole.text,
                   get_string(operands->function, "name"), get_string(whole.type, "spelling"),
                   name);
        return (struct operand){0};
    }
    const json_t *field = pass_field(pass, pass_record(pass, record, at), name, at);
    if (!field)
        return (struct operand){0};
    if (pointee)
        require(operands, whole.text);
    return (struct operand){
        arena_printf(pass->arena, "%s%s%s", whole.text, pointee ? "->" : ".", name),
        json_object_get(field, "type")};
}

static struct operand select_item(struct operands *operands, struct operand list, const json_t *at)
{
    if (get_integer(type_pointee(list.type), "size") == 0) {
        pass_error(operands->pass, at, "%s is not an array", list.text);
        return (struct operand){0};
    }
    require(operands, list.text);
    return (struct operand){arena_printf(operands->pass->arena, "%s[item]", list.text),
                            type_pointee(list.type)};
}

struct operand operand_at(struct operands *operands, const char *path, const json_t *at)
{
    struct pass *pass = operands->pass;
    path = operands_expand(operands, path);
    size_t length = strcspn(path, ".[");
    const char *name = arena_strndup(pass->arena, path, length);
    struct operand operand =
        operand_of_parameter(pass_parameter(pass, operands->function, name, at));

    for (path += length; operand.text && *path; path += length) {
        if (text_starts_with(path, "[]")) {
            length = 2;
            operand = select_item(operands, operand, at);
        } else {
            length = 1 + strcspn(path + 1, ".[");
            name = arena_strndup(pass->arena, path + 1, length - 1);
            operand = select_field(operands, operand, name, at);
        }
    }
    return operand;
}

const char *operand_number(struct operands *operands, struct operand operand, const json_t *at)
{
    if (!operand.text)
        return "0";
    if (is_integer(operand.type))
        return operand.text;
    if (!type_pointee(operand.type))
        pass_error(operands->pass, at, "%s of %s is a %s, but an integer or a pointer is needed",
                   operand.text, get_string(operands->function, "name"),
                   get_string(operand.type, "spelling"));
    return arena_printf(operands->pass->arena, "(uintptr_t)%s", operand.text);
}

static const char *factor_text(struct operands *operands, const json_t *node)
{
    if (json_is_integer(node))
        return constant_text(operands->pass, node);
    struct operand operand = operand_at(operands, json_string_value(node), node);
    if (operand.text && is_integer(type_pointee(operand.type)))
        operand = operand_follow(operands, operand);
    if (operand.text && !is_integer(operand.type))
        pass_error(operands->pass, node, "%s of %s is a %s, but an integer is needed", operand.text,
                   get_string(operands->function, "name"), get_string(operand.type, "spelling"));
    return operand.text ? operand.text : "0";
}

const char *operand_quantity(struct operands *operands, const json_t *node)
{
    struct text text = {.arena = operands->pass->arena};
    size_t i;
    json_t *factor, *factors = list_of(node);
    if (json_array_size(factors) > 1)
        text_add(&text, "(uint64_t)");
    json_array_foreach (factors, i, factor)
        text_printf(&text, "%s%s", i ? " * " : "", factor_text(operands, factor));
    return text_string(&text);
}

void operands_require(struct operands *operands, const json_t *entry)
{
    const char *path;
    json_t *wanted;
    json_object_foreach (json_object_get(entry, "when"), path, wanted) {
        const char *value = operand_number(operands, operand_at(operands, path, wanted), wanted);
        struct text text = {.arena = operands->pass->arena};
        size_t i;
        json_t *constant, *constants = list_of(wanted);
        json_array_foreach (constants, i, constant)
            text_printf(&text, "%s%s == %s", i ? " || " : "", value,
                        constant_text(operands->pass, constant));
        require(operands, i > 1 ? arena_printf(text.arena, "(%s)", text.data) : text_string(&text));
    }
}

void bind_quantity(struct operands *operands, json_t *view, const json_t *entry, const char *key)
{
    set_string(view, key, operand_quantity(operands, json_object_get(entry, key)));
}

void bind_handle(struct operands *operands, json_t *view, const json_t *entry, const char *key)
{
    const json_t *node = json_object_get(entry, key);
    const char *path = json_string_value(node);
    set_string(view, key,
               path ? operand_number(operands, operand_at(operands, path, node), node) : "");
}
