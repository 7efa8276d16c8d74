/* The "work" section: which functions put work on a stream or in a graph, and where it goes.
 * uses.c finds what the work uses, and parts.c what a call tells about graphs and their parts. */
#include "bind/work.h"

json_t *work_view_of(json_t *function)
{
    if (!json_object_get(function, "work"))
        json_object_set(function, "work", json_object());
    return json_object_get(function, "work");
}

const json_t *work_setting(const struct pass *pass, const char *key)
{
    return json_object_get(json_object_get(pass->spec, "work"), key);
}

bool work_type_is(const struct pass *pass, const json_t *type, const char *role)
{
    const char *name = get_string(work_setting(pass, "types"), role);
    return name && type_is(type, name);
}

bool type_is_stream(const struct pass *pass, const json_t *type)
{
    return is_listed(json_object_get(kind_with_role(pass, "stream"), "handle_types"),
                     get_string(type, "typedef"));
}

/* The first parameter that is a stream or points to one, or NULL. */
static const json_t *stream_parameter(const struct pass *pass, const json_t *function)
{
    size_t i;
    json_t *parameter;
    json_array_foreach (json_object_get(function, "parameters"), i, parameter) {
        const json_t *type = json_object_get(parameter, "type");
        if (type_is_stream(pass, type) || type_is_stream(pass, type_pointee(type)))
            return parameter;
    }
    return NULL;
}

static json_t *place_on_stream(struct operands *operands, const json_t *entry)
{
    struct pass *pass = operands->pass;
    const json_t *path = json_object_get(entry, "stream");
    const struct operand *stream =
        path ? operand_at(operands, json_string_value(path), path)
             : operand_of_parameter(operands, stream_parameter(pass, operands->function));
    if (type_is_stream(pass, type_pointee(operand_type(stream))))
        stream = operand_follow(operands, stream);
    json_t *place = json_object();
    set_string(place, "stream", operand_number(operands, stream, path));
    bind_quantity(operands, place, entry, "each");
    if (operands->has_items != get_flag(place, "each"))
        pass_error(pass, entry, "a \"stream\" with [] and \"each\" go together");
    set_flag(place, "joins", get_flag(entry, "joins"));
    if (get_flag(entry, "joins") && operands->condition_count)
        pass_error(pass, entry, "with \"joins\", the stream must be a parameter");
    /* What has a record is ordered by the runtime, and its free is the common one. */
    set_flag(place, "if_unrecorded", get_flag(operands->function, "destroy"));
    return place;
}

/* The first parameter of the type that has this role, or that receives one. */
static const struct operand *parameter_with_role(struct operands *operands, const char *role)
{
    size_t i;
    json_t *parameter;
    json_array_foreach (json_object_get(operands->function, "parameters"), i, parameter) {
        const json_t *type = json_object_get(parameter, "type"), *pointee = type_pointee(type);
        if (work_type_is(operands->pass, type, role))
            return operand_of_parameter(operands, parameter);
        if (work_type_is(operands->pass, pointee, role) && !get_flag(pointee, "const"))
            return operand_follow(operands, operand_of_parameter(operands, parameter));
    }
    return NULL;
}

/* Adds the parameter that is the place to `named`, since the work does not use it. */
static json_t *place_in_graph(struct operands *operands, const json_t *entry, json_t *named)
{
    const struct operand *node = parameter_with_role(operands, "node");
    bool is_new = node && node->step == OPERAND_TARGET;
    const struct operand *holder = parameter_with_role(operands, is_new ? "graph" : "exec");
    if (!node || (is_new && !holder)) {
        pass_error(operands->pass, entry, "%s takes no %s", get_string(operands->function, "name"),
                   node ? "graph for its new node" : "node");
        diag_mend(operands->pass->diag, "its type is named in \"types\" under \"work\"");
    }
    if (operand_parameter_name(holder))
        set_flag(named, operand_parameter_name(holder), true);
    return json_pack("{sssssssbss}", "node", operand_number(operands, node, entry), "holder",
                     operand_number(operands, holder, entry), "holder_role",
                     holder && !is_new ? "exec" : "graph", "joins", false, "each", "");
}

static void add_work(struct pass *pass, json_t *function, const json_t *entry, bool on_stream)
{
    json_t *work = work_view_of(function), *named = json_object();
    if (json_object_get(work, "place"))
        pass_error(pass, entry, "%s is under both \"on_streams\" and \"in_graphs\"",
                   get_string(function, "name"));
    struct operands operands = operands_of(pass, function);
    json_t *place =
        on_stream ? place_on_stream(&operands, entry) : place_in_graph(&operands, entry, named);
    set_flag(place, "on_stream", on_stream);
    set_flag(work, "changes_graph", !on_stream);
    set_string(place, "condition", operands_condition(&operands));
    json_object_set(place, "uses", describe_uses(&operands, entry, named));
    json_object_set(work, "place", place);

    operands = operands_of(pass, function);
    bind_handle(&operands, work, entry, "launches");
    if (operands.condition_count)
        pass_error(pass, entry, "\"launches\" must be a parameter, not a field");
}

/* {function, entry} by name. Of two entries for a function, the one that selects fewer wins. */
static json_t *closest_entries(struct pass *pass, const json_t *functions)
{
    json_t *chosen = json_object(), *counts = json_object(), *pair;
    json_t *pairs = functions_of(pass, functions);
    size_t count = json_array_size(pairs);
    for (size_t start = 0, end = 0; start < count; start = end) {
        const json_t *entry = json_object_get(json_array_get(pairs, start), "entry");
        while (end < count && json_object_get(json_array_get(pairs, end), "entry") == entry)
            end++;
        for (size_t i = start; i < end; i++) {
            pair = json_array_get(pairs, i);
            const char *name = get_string(json_object_get(pair, "function"), "name");
            if (json_object_get(counts, name) && (size_t)get_integer(counts, name) < end - start)
                continue;
            json_object_set(counts, name, json_integer((json_int_t)(end - start)));
            json_object_set(chosen, name, pair);
        }
    }
    return chosen;
}

static void add_each(struct pass *pass, const char *key, bool on_stream, const json_t *ignored)
{
    const char *name;
    json_t *pair, *pairs = closest_entries(pass, work_setting(pass, key));
    json_object_foreach (pairs, name, pair) {
        json_t *function = json_object_get(pair, "function");
        pass->subject = function;
        if (!json_object_get(ignored, name))
            add_work(pass, function, json_object_get(pair, "entry"), on_stream);
    }
    pass->subject = NULL;
}

/* A spec answers only for its own headers, and only if it speaks of work at all. */
static void report_undecided(struct pass *pass, const json_t *ignored)
{
    const json_t *decided = work_setting(pass, "on_streams");
    if (!decided || (pass_is_bundled(pass, decided) &&
                     !pass_is_bundled(pass, json_object_get(pass->spec, "headers"))))
        return;
    size_t i;
    json_t *function;
    json_array_foreach (json_object_get(pass->model, "functions"), i, function) {
        bool is_decided =
            get_flag(function, "work") || json_object_get(ignored, get_string(function, "name"));
        if (!is_decided && stream_parameter(pass, function))
            pass_undecided(pass, function, true,
                           "takes a stream; add it to \"on_streams\" or to \"ignore\" under "
                           "\"work\"");
    }
}

static void add_function_finder(struct pass *pass, const json_t *name)
{
    const json_t *function = name ? pass_function(pass, json_string_value(name), name) : NULL;
    if (!function)
        return;
    const json_t *parameters = json_object_get(function, "parameters");
    const json_t *found = type_pointee(json_object_get(json_array_get(parameters, 0), "type"));
    const json_t *address = json_object_get(json_array_get(parameters, 1), "type");
    if (json_array_size(parameters) != 2 || !get_flag(function, "returns_status") ||
        !type_pointee(found) || !type_pointee(address)) {
        pass_error(pass, name, "%s must return a status, and store a handle for an address",
                   get_string(function, "name"));
        return;
    }
    json_object_set(pass->model, "function_finder",
                    json_pack("{ssssss}", "symbol", get_string(function, "symbol"), "declaration",
                              pass_declare(pass, found, "found"), "address",
                              type_from_number(pass, address, "address")));
}

/* A user's spec may have deleted the kind that a bundled one counts on. */
static bool has_streams(struct pass *pass)
{
    const json_t *functions = work_setting(pass, "on_streams");
    if (kind_with_role(pass, "stream"))
        return true;
    if (functions && !pass_is_bundled(pass, functions)) {
        pass_error(pass, functions, "this needs a kind whose role is \"stream\"");
        diag_mend(pass->diag, "for the driver's streams, add \"extends\": \"parts/on-streams\"");
    }
    return false;
}

void bind_work(struct pass *pass)
{
    if (!json_object_get(pass->spec, "work"))
        return;
    index_work_structs(pass);
    add_function_finder(pass, work_setting(pass, "function_of"));
    const json_t *ignored = closest_entries(pass, work_setting(pass, "ignore"));
    if (has_streams(pass))
        add_each(pass, "on_streams", true, ignored);
    add_each(pass, "in_graphs", false, ignored);
    report_undecided(pass, ignored);
    bind_parts(pass);
}
