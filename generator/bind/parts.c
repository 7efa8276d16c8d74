/* "copies" and "parts" under "work": calls which tell that a graph uses what another does, or that
 * a handle belongs to an object. */
#include "bind/work.h"

static bool is_number(const json_t *type)
{
    return type_is_integer(type) || type_pointee(type);
}

/* The handle at a path, or the one that the call has stored there. */
static const char *handle_text(struct operands *operands, const json_t *path)
{
    const struct operand *handle = operand_at(operands, json_string_value(path), path);
    if (is_number(type_pointee(operand_type(handle))))
        handle = operand_follow(operands, handle);
    return operand_number(operands, handle, path);
}

static void add_copy(struct pass *pass, json_t *function, const json_t *entry)
{
    struct operands operands = operands_of(pass, function);
    json_t *copy = json_object();
    set_string(copy, "copy", handle_text(&operands, json_object_get(entry, "copy")));
    set_string(copy, "original", handle_text(&operands, json_object_get(entry, "of")));
    set_string(copy, "condition", operands_condition(&operands));
    /* A new object must have its record first. */
    json_t *create = json_object_get(function, "create");
    json_object_set(create ? create : work_view_of(function), "copied", copy);
    if (!create)
        set_flag(work_view_of(function), "changes_graph", true);
}

/* For a call that fills a list and does not say how far. */
static json_t *describe_counter(struct operands *operands, const json_t *rule)
{
    struct pass *pass = operands->pass;
    const json_t *name = json_object_get(rule, "counted_by"), *path = json_object_get(rule, "of");
    const json_t *counter = pass_function(pass, json_string_value(name), name);
    const struct operand *whole = operand_at(operands, json_string_value(path), path);
    if (!counter || !whole)
        return NULL;
    const json_t *parameters = json_object_get(counter, "parameters");
    const json_t *count = type_pointee(json_object_get(json_array_get(parameters, 0), "type"));
    const json_t *asked = json_object_get(json_array_get(parameters, 1), "type");
    if (json_array_size(parameters) != 2 || !type_is_integer(count) ||
        !type_is(asked, get_string(whole->type, "spelling"))) {
        pass_error(pass, name, "%s must store a count for a %s", get_string(counter, "name"),
                   get_string(whole->type, "spelling"));
        return NULL;
    }
    return json_pack("{ssssss}", "symbol", get_string(counter, "symbol"), "type",
                     get_string(count, "spelling"), "asked", whole->text);
}

/* The list is the caller's, or the library's own if the call stores a pointer to it. A count that
 * the caller's list has behind a pointer is its room before the call. */
static bool describe_list(struct operands *operands, json_t *view, const json_t *rule,
                          const json_t *path)
{
    struct pass *pass = operands->pass;
    const struct operand *list = operand_at(operands, json_string_value(path), path);
    bool is_lent = is_number(type_pointee(type_pointee(operand_type(list))));
    list = is_lent ? operand_follow(operands, list) : list;
    if (!list)
        return false;
    if (!is_number(type_pointee(list->type))) {
        pass_error(pass, path, "%s is not an array of handles", list->text);
        return false;
    }
    operand_follow(operands, list);
    set_string(view, "part",
               arena_printf(pass->arena, is_lent ? "(uintptr_t)(%s)[item]" : "(uintptr_t)%s[item]",
                            list->text));
    bind_quantity(operands, view, rule, "count");
    const json_t *count = json_object_get(rule, "count");
    const struct operand *room = operand_at(operands, json_string_value(count), count);
    bool has_room = !is_lent && operand_parameter_name(room) && type_pointee(room->type);
    set_string(view, "room", has_room ? room->text : "");
    if (!json_object_get(rule, "counted_by"))
        return true;
    return json_object_set(view, "counter", describe_counter(operands, rule)) == 0;
}

/* The shim supplies a place for the size if its caller does not. */
static void describe_size(struct pass *pass, const json_t *function, json_t *view,
                          const json_t *path)
{
    struct operands operands = operands_of(pass, function);
    const struct operand *size = operand_at(&operands, json_string_value(path), path);
    if (!size)
        return;
    const json_t *type = type_pointee(size->type);
    if (!operand_parameter_name(size) || !type_is_integer(type)) {
        pass_error(pass, path, "%s is not a parameter that points to an integer", size->text);
        return;
    }
    set_string(view, "size", size->text);
    set_string(view, "size_type", get_string(type, "spelling"));
}

static void add_part(struct pass *pass, json_t *function, const json_t *rule, const json_t *path)
{
    struct operands operands = operands_of(pass, function);
    /* An older version of a function may hand out less. */
    if (get_flag(function, "current") && !operands_have(&operands, json_string_value(path)))
        return;
    operands_require(&operands, rule);
    json_t *view = json_pack("{sssssssb}", "count", "", "room", "", "size", "", "counter", false);
    if (!json_object_get(rule, "count"))
        set_string(view, "part", handle_text(&operands, path));
    else if (!describe_list(&operands, view, rule, path))
        return;
    if (json_object_get(rule, "size") && json_object_get(rule, "count"))
        pass_error(pass, rule, "a part has a \"size\" or a \"count\", not both");
    else if (json_object_get(rule, "size"))
        describe_size(pass, function, view, json_object_get(rule, "size"));
    set_string(view, "whole", handle_text(&operands, json_object_get(rule, "of")));
    set_string(view, "condition", operands_condition(&operands));
    if (operands.has_items)
        pass_error(pass, path, "name the array without [], and give its \"count\"");

    json_t *work = work_view_of(function);
    const char *room = get_string(view, "room");
    if (*room && get_flag(work, "room") && !member_is(work, "room", room))
        pass_error(pass, rule, "the lists of %s must share one count",
                   get_string(function, "name"));
    if (*room)
        set_string(work, "room", room);
    append_to(work, "parts", view);
}

static void add_parts(struct pass *pass, json_t *function, const json_t *entry)
{
    size_t i, j;
    json_t *rule, *rules = list_of(entry), *path;
    json_array_foreach (rules, i, rule) {
        json_t *paths = pass_applies(pass, rule) ? list_of(json_object_get(rule, "part")) : NULL;
        json_array_foreach (paths, j, path)
            add_part(pass, function, rule, path);
    }
}

void bind_parts(struct pass *pass)
{
    for_each_function(pass, work_setting(pass, "copies"), NULL, add_copy);
    for_each_function(pass, work_setting(pass, "parts"), NULL, add_parts);
}
