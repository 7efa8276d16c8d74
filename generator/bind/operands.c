/* From a path in the spec to an operand, and the conditions under which it can be read. */
#include "bind/bind.h"

#include <string.h>

struct operands operands_of(struct pass *pass, const json_t *function)
{
    return (struct operands){.pass = pass, .function = function};
}

const json_t *operand_type(const struct operand *operand)
{
    return operand ? operand->type : NULL;
}

bool operand_equals(const struct operand *a, const struct operand *b)
{
    for (; a && b; a = a->from, b = b->from)
        if (a->step != b->step || (a->name && strcmp(a->name, b->name) != 0))
            return false;
    return a == b;
}

const struct operand *operand_holder(const struct operand *operand)
{
    for (; operand && operand->from; operand = operand->from)
        if (type_pointee(operand->from->type))
            return operand->from;
    return NULL;
}

const struct operand *operand_or_its_pointer(const struct operand *operand)
{
    return operand && operand->step == OPERAND_TARGET ? operand->from : operand;
}

const char *operand_parameter_name(const struct operand *operand)
{
    return operand && operand->step == OPERAND_PARAMETER ? operand->name : NULL;
}

const char *operand_path(struct operands *operands, const struct operand *operand)
{
    operand = operand_or_its_pointer(operand);
    if (!operand || !operand->from)
        return !operand ? "" : operand->step == OPERAND_RESULT ? "return" : operand->name;
    const char *start = operand_path(operands, operand->from);
    return operand->step == OPERAND_ITEM
               ? arena_printf(operands->pass->arena, "%s[]", start)
               : arena_printf(operands->pass->arena, "%s.%s", start, operand->name);
}

static void require(struct operands *operands, const struct operand *operand,
                    const json_t *constants)
{
    for (size_t i = 0; i < operands->condition_count; i++) {
        const struct condition *known = &operands->conditions[i];
        if (operand_equals(known->operand, operand) &&
            (known->constants == constants || json_equal(known->constants, constants)))
            return;
    }
    operands->conditions = arena_grow(operands->pass->arena, operands->conditions,
                                      operands->condition_count, sizeof *operands->conditions);
    operands->conditions[operands->condition_count++] = (struct condition){operand, constants};
}

void operands_guard(struct operands *operands, const struct operand *operand)
{
    const struct operand *holder = operand_holder(operand);
    if (!holder)
        return;
    operands_guard(operands, holder);
    require(operands, holder, NULL);
}

static const struct operand *add(struct operands *operands, struct operand step)
{
    struct operand *operand = arena_alloc(operands->pass->arena, sizeof *operand);
    *operand = step;
    operands_guard(operands, operand);
    return operand;
}

const struct operand *operand_of_parameter(struct operands *operands, const json_t *parameter)
{
    const char *name = get_string(parameter, "name");
    if (!name)
        return NULL;
    return add(operands, (struct operand){OPERAND_PARAMETER, NULL, name,
                                          json_object_get(parameter, "type"), name});
}

const struct operand *operand_of_result(struct operands *operands)
{
    return add(operands, (struct operand){OPERAND_RESULT, NULL, NULL,
                                          json_object_get(operands->function, "result"), ""});
}

const struct operand *operand_follow(struct operands *operands, const struct operand *pointer)
{
    if (!pointer)
        return NULL;
    const char *text = arena_printf(operands->pass->arena, "*%s", pointer->text);
    return add(operands,
               (struct operand){OPERAND_TARGET, pointer, NULL, type_pointee(pointer->type), text});
}

const struct operand *operand_field(struct operands *operands, const struct operand *whole,
                                    const char *name, const json_t *at)
{
    if (!whole)
        return NULL;
    struct pass *pass = operands->pass;
    const json_t *pointee = type_pointee(whole->type);
    const char *record = get_string(pointee ? pointee : whole->type, "record");
    if (!record) {
        pass_error(pass, at, "%s of %s is a %s, which has no field \"%s\"", whole->text,
                   get_string(operands->function, "name"), get_string(whole->type, "spelling"),
                   name);
        return NULL;
    }
    const json_t *field = pass_field(pass, pass_record(pass, record, at), name, at);
    if (!field)
        return NULL;
    const char *text = arena_printf(pass->arena, "%s%s%s", whole->text, pointee ? "->" : ".", name);
    return add(operands,
               (struct operand){OPERAND_FIELD, whole, name, json_object_get(field, "type"), text});
}

static const struct operand *select_item(struct operands *operands, const struct operand *list,
                                         const json_t *at)
{
    const json_t *type = type_pointee(list->type);
    if (get_integer(type, "size") == 0) {
        pass_error(operands->pass, at, "%s is not an array", list->text);
        return NULL;
    }
    operands->has_items = true;
    const char *text = arena_printf(operands->pass->arena, "%s[item]", list->text);
    return add(operands, (struct operand){OPERAND_ITEM, list, NULL, type, text});
}

static const char *whole_path(const struct operands *operands, const char *path)
{
    static const char placeholder[] = "{side}";
    if (operands->start)
        path = arena_printf(operands->pass->arena, "%s.%s", operands->start, path);
    const char *place = operands->side ? strstr(path, placeholder) : NULL;
    if (!place)
        return path;
    return arena_printf(operands->pass->arena, "%.*s%s%s", (int)(place - path), path,
                        operands->side, place + strlen(placeholder));
}

/* Takes one name off the front of a path. */
static const char *take_name(const struct operands *operands, const char **path)
{
    const char *start = *path;
    *path += strcspn(start, ".[");
    return **path ? arena_strndup(operands->pass->arena, start, (size_t)(*path - start)) : start;
}

bool operands_have(const struct operands *operands, const char *path)
{
    path = whole_path(operands, path);
    return pass_find_parameter(operands->function, take_name(operands, &path)) != NULL;
}

const struct operand *operand_at(struct operands *operands, const char *path, const json_t *at)
{
    path = whole_path(operands, path);
    const char *name = take_name(operands, &path);
    const struct operand *operand = operand_of_parameter(
        operands, pass_parameter(operands->pass, operands->function, name, at));
    while (operand && *path) {
        if (text_starts_with(path, "[]")) {
            path += 2;
            operand = select_item(operands, operand, at);
        } else {
            path++;
            operand = operand_field(operands, operand, take_name(operands, &path), at);
        }
    }
    return operand;
}

void operands_require(struct operands *operands, const json_t *entry)
{
    const char *path;
    json_t *wanted;
    json_object_foreach (json_object_get(entry, "when"), path, wanted) {
        const struct operand *operand = operand_at(operands, path, wanted);
        size_t i;
        json_t *constant, *constants = list_of(wanted);
        if (member_is(type_pointee(operand_type(operand)), "kind", "enum") &&
            json_is_string(json_array_get(constants, 0)))
            operand = operand_follow(operands, operand);
        bool comparable = operand_is_number(operands, operand, wanted);
        json_array_foreach (constants, i, constant)
            if (json_is_string(constant) &&
                !pass_constant(operands->pass, json_string_value(constant), constant))
                comparable = false;
        if (comparable)
            require(operands, operand, constants);
    }
}

bool operand_is_number(struct operands *operands, const struct operand *operand, const json_t *at)
{
    if (!operand)
        return false;
    if (type_is_integer(operand->type) || type_pointee(operand->type))
        return true;
    pass_error(operands->pass, at, "%s of %s is a %s, but an integer or a pointer is needed",
               operand->text, get_string(operands->function, "name"),
               get_string(operand->type, "spelling"));
    return false;
}
