/* What each shim tracks: what its function creates, destroys or starts to capture. */
#include "bind/bind.h"
#include "support/match.h"

#include <string.h>

static bool has_role(const json_t *function)
{
    return get_flag(function, "create") || get_flag(function, "destroy") ||
           get_flag(function, "start");
}

static void give_role(struct pass *pass, json_t *function, const char *role, json_t *view,
                      const json_t *entry)
{
    if (has_role(function))
        pass_error(pass, entry, "%s is already a create, a destroy or the start of a capture",
                   get_string(function, "name"));
    json_object_set(function, role, view);
}

static json_t *describe_parents(struct pass *pass, const json_t *function, const json_t *entry)
{
    json_t *parents = json_array(), *choice, *choices = list_of(json_object_get(entry, "parent"));
    size_t i;
    json_array_foreach (choices, i, choice) {
        const json_t *kind = kind_named(pass, json_object_get(choice, "kind"));
        if (!kind)
            continue;
        struct operands operands = operands_of(pass, function);
        operands_require(&operands, choice);
        json_t *parent = json_object();
        set_string(parent, "kind", kind_id(kind));
        set_string(parent, "value",
                   operand_number(&operands, kind_handle(&operands, kind, choice, false), choice));
        set_string(parent, "condition", operands_condition(&operands));
        json_array_append(parents, parent);
    }
    return parents;
}

static const struct operand *returned_handle(struct operands *operands, const json_t *entry)
{
    const json_t *function = operands->function;
    if (get_flag(function, "returns_void") || get_flag(function, "returns_status"))
        pass_error(operands->pass, entry, "%s does not return a handle",
                   get_string(function, "name"));
    return operand_of_result(operands);
}

/* Notes which parameter is the handle or points to it, if one does. */
static void name_parameter(json_t *view, const struct operand *handle)
{
    const char *name = operand_parameter_name(operand_or_its_pointer(handle));
    set_string(view, "handle_parameter", name ? name : "");
}

static void add_create(struct pass *pass, json_t *kind, json_t *function, const json_t *entry)
{
    json_t *create = json_object();
    struct operands inputs = operands_of(pass, function), results = operands_of(pass, function);
    bool returned = member_is(entry, "handle", "return");
    const struct operand *handle =
        returned ? returned_handle(&results, entry) : kind_handle(&results, kind, entry, true);
    set_string(create, "kind", kind_id(kind));
    set_string(create, "kind_name", get_string(kind, "name"));
    set_flag(create, "returned", returned);
    set_string(create, "value", operand_number(&results, handle, entry));
    set_string(create, "handle",
               !handle    ? ""
               : returned ? "return"
                          : operand_or_its_pointer(handle)->text);
    name_parameter(create, handle);
    /* Nothing else would show that a call which could not be made has created nothing. */
    if (!get_flag(function, "returns_status") && handle && handle->step == OPERAND_TARGET &&
        operand_parameter_name(handle->from))
        set_string(function, "cleared_output", operand_parameter_name(handle->from));
    bind_quantity(&results, create, entry, "size");
    bind_quantity(&results, create, entry, "count");

    const json_t *context = json_object_get(entry, "context");
    const struct operand *output =
        context ? operand_at(&results, json_string_value(context), context) : NULL;
    if (output && !type_pointee(type_pointee(output->type)))
        pass_error(pass, context, "%s is not where a context is stored", output->text);
    else if (!context && member_is(kind, "role", "primary context"))
        pass_error(pass, entry, "this needs \"context\": the parameter that receives it");
    set_string(create, "context",
               output ? operand_number(&results, operand_follow(&results, output), context) : "");
    set_string(create, "condition", operands_condition(&results));

    bind_handle(&inputs, create, entry, "stream");
    if (inputs.condition_count)
        pass_error(pass, entry, "\"stream\" must be a parameter, not a field");
    set_string(create, "stream_kind", kind_id(kind_with_role(pass, "stream")));
    set_flag(create, "ends_capture", get_flag(entry, "ends_capture"));
    json_object_set(create, "parents", describe_parents(pass, function, entry));
    json_object_set(create, "extras", describe_extras(pass, kind, function, entry, handle));
    /* A handle that the caller gives, as to a registration, is real if the call accepts it. */
    if (operand_parameter_name(handle) && member_is(kind, "role", "handle"))
        set_flag(kind, "null_is_valid", true);
    json_object_set(create, "retry", json_object_get(entry, "retry"));
    set_flag(create, "can_be_owned", get_flag(kind, "release"));
    give_role(pass, function, "create", create, entry);
}

static void add_destroy(struct pass *pass, json_t *kind, json_t *function, const json_t *entry)
{
    /* Kinds of one space may share a destroy, which finds its record by value. */
    if (member_is(json_object_get(function, "destroy"), "space", get_string(kind, "space")))
        return;
    json_t *destroy = json_object();
    struct operands operands = operands_of(pass, function);
    operands_require(&operands, entry);
    const char *effect = get_string(entry, "effect");
    bool any_device = member_is(entry, "effect", "reset") && !get_flag(function, "parameters");
    const struct operand *handle = any_device ? NULL : kind_handle(&operands, kind, entry, false);
    set_string(destroy, "kind", kind_id(kind));
    set_string(destroy, "space", get_string(kind, "space"));
    name_parameter(destroy, handle);
    set_string(destroy, "value", any_device ? "" : operand_number(&operands, handle, entry));
    set_flag(destroy, "needs_context", get_flag(kind, "per_context"));
    set_string(destroy, "effect", effect ? text_upper(pass->arena, effect) : "");
    bind_quantity(&operands, destroy, entry, "size");
    bind_quantity(&operands, destroy, entry, "count");
    set_string(destroy, "condition", operands_condition(&operands));
    give_role(pass, function, "destroy", destroy, entry);
}

static void add_start(struct pass *pass, json_t *unused, json_t *function, const json_t *entry)
{
    (void)unused;
    json_t *start = json_object();
    struct operands operands = operands_of(pass, function);
    bind_handle(&operands, start, entry, "stream");
    bind_handle(&operands, start, entry, "graph");
    const json_t *graph =
        pass_find_parameter(function, get_flag(entry, "graph") ? get_string(entry, "graph") : "");
    set_string(start, "graph_kind", kind_id(kind_of_type(pass, json_object_get(graph, "type"))));
    if (operands.condition_count)
        pass_error(pass, entry, "\"stream\" and \"graph\" must be parameters, not fields");
    give_role(pass, function, "start", start, entry);
}

static void add_each(struct pass *pass, json_t *kind, const json_t *pairs,
                     void (*add)(struct pass *, json_t *, json_t *, const json_t *))
{
    size_t i;
    json_t *pair;
    json_array_foreach (pairs, i, pair) {
        json_t *function = json_object_get(pair, "function");
        pass->subject = function;
        add(pass, kind, function, json_object_get(pair, "entry"));
    }
    pass->subject = NULL;
}

static bool matches_any(const json_t *patterns, const char *name)
{
    size_t i;
    json_t *pattern;
    json_array_foreach (patterns, i, pattern)
        if (glob_match(json_string_value(pattern), name))
            return true;
    return false;
}

/* A new create is safe to call through its plain shim, so it does not stop generation. */
void bind_undecided(struct pass *pass)
{
    const json_t *section = json_object_get(pass->spec, "objects");
    json_t *ignored = json_object(), *pair, *function;
    size_t i;
    json_t *pairs = functions_of(pass, json_object_get(section, "ignore"));
    json_array_foreach (pairs, i, pair)
        set_flag(ignored, get_string(json_object_get(pair, "function"), "name"), true);

    json_object_set(pass->model, "undecided", json_array());
    json_array_foreach (json_object_get(pass->model, "functions"), i, function) {
        const char *name = get_string(function, "name");
        if (has_role(function) || get_flag(function, "unregister") || get_flag(ignored, name) ||
            get_flag(function, "closure") || !matches_any(json_object_get(section, "expect"), name))
            continue;
        append_to(pass->model, "undecided", named_object(name));
        pass_undecided(pass, function, true,
                       "looks like a create or destroy; add it to a kind or to \"ignore\" "
                       "under \"objects\"");
    }
}

void bind_objects(struct pass *pass)
{
    const json_t *section = json_object_get(pass->spec, "objects");
    size_t i;
    json_t *kind;
    json_array_foreach (json_object_get(pass->model, "kinds"), i, kind) {
        add_each(pass, kind, json_object_get(kind, "creates"), add_create);
        add_each(pass, kind, json_object_get(kind, "destroys"), add_destroy);
        json_object_del(kind, "creates");
        json_object_del(kind, "destroys");
    }
    add_each(pass, NULL, functions_of(pass, json_object_get(section, "captures")), add_start);

    const json_t *code = json_object_get(section, "in_progress");
    if (code)
        set_string(pass->model, "in_progress", constant_text(pass, code));
}
