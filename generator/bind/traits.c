/* What only some kinds and creates need: a result that comes late or despite a failure, a context
 * other than the current one, and calls on an object that the runtime must hear of. */
#include "bind/bind.h"

/* One record stands for it, under its value alone. */
static bool is_simple_handle(const json_t *kind)
{
    return member_is(kind, "role", "handle") && !get_flag(kind, "counted") &&
           !get_flag(kind, "per_context");
}

/* A function that is no create or destroy may do several of these at once. */
static json_t *notices_of(json_t *function)
{
    if (!json_object_get(function, "notices"))
        json_object_set(function, "notices", json_object());
    return json_object_get(function, "notices");
}

static void add_collector(struct pass *pass, json_t *function, const json_t *entry)
{
    (void)pass;
    (void)entry;
    set_flag(notices_of(function), "collects", true);
}

static const char *late_condition(struct pass *pass, const json_t *function, const json_t *late)
{
    struct operands operands = operands_of(pass, function);
    operands_require(&operands, json_pack("{sO*}", "when", json_object_get(late, "unless")));
    const char *exception = operands_condition(&operands);
    return *exception ? arena_printf(pass->arena, "!(%s)", exception) : "true";
}

/* The runtime reads such a result itself, as a pointer. */
static void describe_output(struct pass *pass, json_t *extras, const json_t *function,
                            const json_t *entry, const struct operand *handle)
{
    const char *name = operand_parameter_name(operand_holder(handle));
    if (!name || handle->step != OPERAND_TARGET || !type_pointee(handle->type) ||
        !get_flag(function, "returns_status")) {
        pass_error(pass, entry,
                   "for \"late\" or \"even_on_failure\", %s must return a status, and store a "
                   "pointer through a parameter",
                   get_string(function, "name"));
        return;
    }
    set_string(extras, "output", name);
    set_flag(extras, "even_on_failure", get_flag(entry, "even_on_failure"));
    const json_t *late = json_object_get(entry, "late");
    if (!late)
        return;
    set_string(extras, "late", late_condition(pass, function, late));
    for_each_function(pass, json_object_get(late, "collected_by"), NULL, add_collector);
}

static void describe_graph(struct pass *pass, json_t *extras, json_t *kind, const json_t *function,
                           const json_t *entry)
{
    struct operands operands = operands_of(pass, function);
    const struct operand *graph = bind_handle(&operands, extras, entry, "graph");
    json_t *graph_kind = graph ? kind_of_type(pass, graph->type) : NULL;
    if (graph && (!graph_kind || operands.condition_count))
        pass_error(pass, entry, "\"graph\" must be a parameter that has a kind's type");
    if (!is_simple_handle(kind) || !member_is(kind, "upper_fate", "DIES") || kind == graph_kind)
        pass_error(pass, entry, "\"graph\" is for an uncounted handle that dies with its context");
    set_flag(kind, "spans_contexts", true);
    set_flag(kind, "linked", true);
    set_flag(graph_kind, "linked", true);
    set_string(extras, "graph_kind", kind_id(graph_kind));
}

static void describe_kind_in_context(struct pass *pass, json_t *extras, const json_t *kind,
                                     const json_t *name)
{
    const json_t *other = kind_named(pass, name);
    if (other && (!member_is(kind, "role", "memory") || !member_is(other, "role", "memory") ||
                  !member_is(other, "upper_fate", "DIES") || !get_flag(other, "release")))
        pass_error(
            pass, name,
            "both kinds must be memory, and \"%s\" must have a destroy and die with its context",
            get_string(other, "name"));
    set_string(extras, "kind_in_context", kind_id(other));
}

json_t *describe_extras(struct pass *pass, json_t *kind, const json_t *function,
                        const json_t *entry, const struct operand *handle)
{
    json_t *extras = json_object();
    if (handle && (json_object_get(entry, "late") || get_flag(entry, "even_on_failure")))
        describe_output(pass, extras, function, entry, handle);
    if (get_flag(extras, "output") && !is_simple_handle(kind))
        pass_error(pass, entry, "\"late\" and \"even_on_failure\" are for an uncounted handle");
    if (json_object_get(entry, "graph"))
        describe_graph(pass, extras, kind, function, entry);
    if (json_object_get(entry, "if_in_context"))
        describe_kind_in_context(pass, extras, kind, json_object_get(entry, "if_in_context"));
    return json_object_size(extras) ? extras : json_false();
}

/* The first parameter that has a kind's type, or NULL. */
static const struct operand *parameter_of_kind(struct operands *operands, const json_t *kind)
{
    size_t i;
    json_t *parameter;
    json_array_foreach (json_object_get(operands->function, "parameters"), i, parameter)
        if (kind && kind_of_type(operands->pass, json_object_get(parameter, "type")) == kind)
            return operand_of_parameter(operands, parameter);
    return NULL;
}

static json_t *describe_object(struct operands *operands, const json_t *kind,
                               const struct operand *handle, const json_t *at)
{
    return json_pack("{ssss}", "kind", kind_id(kind), "value",
                     operand_number(operands, handle, at));
}

static void add_binders(struct pass *pass, const json_t *kind, const json_t *names)
{
    size_t i;
    json_t *pair, *pairs = functions_of(pass, names);
    json_array_foreach (pairs, i, pair) {
        json_t *function = json_object_get(pair, "function");
        const json_t *entry = json_object_get(pair, "entry");
        struct operands operands = operands_of(pass, function);
        const struct operand *handle = parameter_of_kind(&operands, kind);
        if (handle)
            json_object_set(notices_of(function), "binds",
                            describe_object(&operands, kind, handle, entry));
        else
            pass_error(pass, entry, "%s has no parameter of type %s", get_string(function, "name"),
                       get_string(kind, "handle_type"));
    }
}

static json_t *describe_query(struct pass *pass, const json_t *kind, const json_t *name)
{
    const json_t *function = pass_function(pass, json_string_value(name), name);
    if (!function)
        return json_false();
    const json_t *parameters = json_object_get(function, "parameters");
    const json_t *handle = json_object_get(json_array_get(parameters, 0), "type");
    const json_t *state = type_pointee(json_object_get(json_array_get(parameters, 1), "type"));
    if (json_array_size(parameters) != 2 || !get_flag(function, "returns_status") ||
        kind_of_type(pass, handle) != kind ||
        !type_is(state, get_string(json_object_get(pass->spec, "status"), "type"))) {
        pass_error(pass, name, "%s must take a %s, and both store and return a status",
                   get_string(function, "name"), get_string(kind, "handle_type"));
        return json_false();
    }
    if (!get_flag(pass->model, "in_progress"))
        pass_error(pass, name, "this needs \"in_progress\" under \"objects\"");
    return json_pack("{ssssss}", "symbol", get_string(function, "symbol"), "handle_declaration",
                     pass_declare(pass, handle, "handle"), "handle_value",
                     type_from_number(pass, handle, "value"));
}

static void add_traits(struct pass *pass, json_t *kind, const json_t *entry)
{
    const json_t *binders = json_object_get(entry, "bound_by");
    if ((binders || get_flag(entry, "in_primary")) &&
        (member_is(kind, "upper_fate", "NONE") || !is_simple_handle(kind)))
        pass_error(
            pass, entry,
            "\"bound_by\" and \"in_primary\" are for an uncounted handle that has a \"context\"");
    add_binders(pass, kind, binders);
    const json_t *query = json_object_get(json_object_get(entry, "progress"), "query");
    json_object_set(kind, "progress", query ? describe_query(pass, kind, query) : json_false());
    if (get_flag(entry, "ends_first") && !member_is(kind, "upper_fate", "DIES"))
        pass_error(pass, entry, "\"ends_first\" is for a kind that dies with its context");

    bool has_traits = query != NULL;
    static const char *const flags[] = {
        "null_is_valid",    "spans_contexts", "ends_first",     "in_primary",
        "needs_its_thread", "ignores_work",   "callers_memory", "linked"};
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++) {
        set_flag(kind, flags[i], get_flag(kind, flags[i]) || get_flag(entry, flags[i]));
        has_traits |= get_flag(kind, flags[i]);
    }
    set_flag(kind, "has_traits", has_traits);
    if (get_flag(kind, "needs_its_thread"))
        set_flag(kind, "thread_bound", true);
}

void bind_traits(struct pass *pass)
{
    const json_t *entries = json_object_get(json_object_get(pass->spec, "objects"), "kinds");
    size_t i;
    json_t *kind;
    json_array_foreach (json_object_get(pass->model, "kinds"), i, kind)
        add_traits(pass, kind, json_object_get(entries, get_string(kind, "name")));
}
