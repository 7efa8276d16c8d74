/* One trampoline for each type of callback: which argument is the user's data, and what a queued
 * call must copy. */
#include "bind/bind.h"

static const json_t *data_parameter(struct pass *pass, const json_t *signature, const json_t *rule,
                                    const char *name, const json_t *at)
{
    const json_t *given = json_object_get(rule, "data");
    if (given)
        return pass_parameter(pass, signature, json_string_value(given), given);
    const json_t *found = NULL;
    size_t i, count = 0;
    json_t *parameter;
    json_array_foreach (json_object_get(signature, "parameters"), i, parameter) {
        if (type_is(json_object_get(parameter, "type"), "void *")) {
            found = parameter;
            count++;
        }
    }
    if (count == 1)
        return found;
    pass_error(pass, at, "cannot tell which argument of the callback %s(%s) is the user's data",
               name, get_string(signature, "declarations"));
    diag_mend(pass->diag, "add \"%s\": {\"data\": NAME} to \"types\" under \"callbacks\"", name);
    return NULL;
}

/* Text, and structures whose size is known, are copied. Other pointers are handles. */
static void describe_copy(struct pass *pass, json_t *callback, const json_t *signature,
                          const json_t *parameter, const json_t *rule)
{
    const char *name = get_string(parameter, "name");
    const json_t *pointee = type_pointee(json_object_get(parameter, "type"));
    const json_t *length = json_object_get(json_object_get(rule, "lengths"), name);
    bool is_text = type_is(pointee, "char") || type_is(pointee, "const char");
    if (!length && !is_text && !(get_string(pointee, "record") && get_integer(pointee, "size")))
        return;
    struct operands operands = operands_of(pass, signature);
    json_t *copy = named_object(name);
    set_string(copy, "length", operand_quantity(&operands, length));
    set_flag(copy, "is_text", is_text);
    set_flag(copy, "is_text_list", is_text && is_listed(json_object_get(rule, "text_lists"), name));
    if (get_flag(copy, "is_text_list"))
        set_flag(pass->model, "has_text_lists", true);
    append_to(callback, "copies", copy);
}

json_t *callback_for(struct pass *pass, const json_t *function, const json_t *pointer,
                     const json_t *handle_type, const json_t *at)
{
    const char *name = get_string(pointer, "typedef");
    if (!name)
        name = get_string(function, "name");
    json_t *callback = get_named(json_object_get(pass->model, "callbacks"), name);
    if (callback)
        return callback;

    const json_t *signature = type_pointee(pointer);
    const json_t *rule =
        json_object_get(json_object_get(json_object_get(pass->spec, "callbacks"), "types"), name);
    if (!pass_applies(pass, rule))
        rule = NULL;
    const json_t *data = data_parameter(pass, signature, rule, name, at);
    if (get_flag(signature, "variadic"))
        pass_error(pass, at, "the callback %s is variadic, so it cannot be forwarded", name);

    callback = json_copy((json_t *)signature);
    set_string(callback, "name", name);
    set_string(callback, "id", name);
    set_string(callback, "pointer_type", get_string(pointer, "spelling"));
    set_string(callback, "data", data ? get_string(data, "name") : "");
    json_object_set(callback, "parameters", json_array());
    json_object_set(callback, "copies", json_array());

    size_t i;
    json_t *original;
    json_array_foreach (json_object_get(signature, "parameters"), i, original) {
        json_t *parameter = json_copy(original);
        const json_t *type = json_object_get(original, "type");
        const char *member = get_string(original, "name");
        set_flag(parameter, "is_data", original == data);
        /* The library passes its own handle, but the user knows only the token. */
        set_flag(parameter, "is_handle",
                 get_flag(handle_type, "typedef") &&
                     type_is(type, get_string(handle_type, "typedef")));
        const char *alias = get_string(type, "typedef");
        if (alias && text_ends_with(alias, "va_list"))
            pass_error(pass, at, "the callback %s takes a va_list, so it cannot be forwarded",
                       name);
        if (member_is(type, "kind", "array"))
            set_string(
                parameter, "declaration",
                pass_declare(pass, type_pointee(type), arena_printf(pass->arena, "*%s", member)));
        append_to(callback, "parameters", parameter);
        if (original != data && !get_flag(parameter, "is_handle"))
            describe_copy(pass, callback, signature, original, rule);
    }
    append_to(pass->model, "callbacks", callback);
    return callback;
}
