/* From operands and their conditions to the C expressions that templates print. */
#include "bind/bind.h"

const char *operand_number(struct operands *operands, const struct operand *operand,
                           const json_t *at)
{
    if (!operand_is_number(operands, operand, at))
        return "0";
    return type_is_integer(operand->type)
               ? operand->text
               : arena_printf(operands->pass->arena, "(uintptr_t)%s", operand->text);
}

const char *operand_member(struct operands *operands, const struct operand *operand)
{
    if (!operand || !operand->name)
        return "";
    if (operand->from == operand_holder(operand))
        return operand->name;
    return arena_printf(operands->pass->arena, "%s.%s", operand_member(operands, operand->from),
                        operand->name);
}

static const char *factor_text(struct operands *operands, const json_t *node)
{
    if (json_is_integer(node))
        return constant_text(operands->pass, node);
    const struct operand *operand = operand_at(operands, json_string_value(node), node);
    if (!operand)
        return "0";
    if (type_is_integer(type_pointee(operand->type)))
        operand = operand_follow(operands, operand);
    if (!type_is_integer(operand->type))
        pass_error(operands->pass, node, "%s of %s is a %s, but an integer is needed",
                   operand->text, get_string(operands->function, "name"),
                   get_string(operand->type, "spelling"));
    return operand->text;
}

const char *operand_quantity(struct operands *operands, const json_t *node)
{
    if (!json_is_array(node))
        return node ? factor_text(operands, node) : "";
    struct text text = {.arena = operands->pass->arena};
    size_t i;
    json_t *factor;
    if (json_array_size(node) > 1)
        text_add(&text, "(uint64_t)");
    json_array_foreach (node, i, factor)
        text_printf(&text, "%s%s", i ? " * " : "", factor_text(operands, factor));
    return text_string(&text);
}

static void add_comparisons(struct operands *operands, struct text *text,
                            const struct condition *condition)
{
    const char *value = operand_number(operands, condition->operand, NULL);
    bool several = json_array_size(condition->constants) > 1;
    size_t i;
    json_t *constant;
    text_add(text, several ? "(" : "");
    json_array_foreach (condition->constants, i, constant)
        text_printf(text, "%s%s == %s", i ? " || " : "", value,
                    constant_text(operands->pass, constant));
    text_add(text, several ? ")" : "");
}

const char *operands_condition(struct operands *operands)
{
    struct text text = {.arena = operands->pass->arena};
    for (size_t i = 0; i < operands->condition_count; i++) {
        const struct condition *condition = &operands->conditions[i];
        text_add(&text, i ? " && " : "");
        if (condition->constants)
            add_comparisons(operands, &text, condition);
        else
            text_add(&text, condition->operand->text);
    }
    return text_string(&text);
}

void bind_quantity(struct operands *operands, json_t *view, const json_t *entry, const char *key)
{
    set_string(view, key, operand_quantity(operands, json_object_get(entry, key)));
}

const struct operand *bind_handle(struct operands *operands, json_t *view, const json_t *entry,
                                  const char *key)
{
    const json_t *node = json_object_get(entry, key);
    const char *path = json_string_value(node);
    const struct operand *handle = path ? operand_at(operands, path, node) : NULL;
    set_string(view, key, path ? operand_number(operands, handle, node) : "");
    return handle;
}
