/* What check mode looks at in each call: handles by their types, and the rest from "checks". */
#include "bind/bind.h"

#include <string.h>

/* A counted handle may have holders that cushim never sees, and a device is always valid. */
static const json_t *checked_kind(const struct pass *pass, const json_t *type)
{
    const json_t *kind = kind_of_type(pass, type);
    return kind && (kind_is_ranged(kind) || !get_flag(kind, "counted")) ? kind : NULL;
}

static void add_use(struct operands *operands, json_t *function, const char *list,
                    const json_t *kind, const struct operand *operand)
{
    json_t *use = named_object(operand->text);
    set_string(use, "kind", kind_id(kind));
    set_string(use, "value", operand_number(operands, operand, NULL));
    set_string(use, "condition", operands_condition(operands));
    append_to(function, list, use);
}

static void add_parameter(struct pass *pass, json_t *function, const json_t *parameter)
{
    /* A destroy's shim checks its own handle, and a create may be given a dead address. */
    const char *name = get_string(parameter, "name");
    const json_t *create = json_object_get(function, "create");
    if (member_is(create, "handle_parameter", name) ||
        member_is(json_object_get(function, "destroy"), "handle_parameter", name))
        return;

    struct operands operands = operands_of(pass, function);
    const struct operand *operand = operand_of_parameter(&operands, parameter);
    const json_t *kind = checked_kind(pass, operand->type), *pointee = type_pointee(operand->type);
    if (kind && !(create && kind_is_ranged(kind))) {
        add_use(&operands, function, "uses", kind, operand);
        return;
    }
    /* A handle that the library lends may lie where a dead one did. Addresses and contexts are
     * checked with the driver instead, which hands out dead contexts too. */
    kind = get_flag(pointee, "const") ? NULL : checked_kind(pass, pointee);
    if (kind && !kind_is_ranged(kind) && !kind_is_context(kind))
        add_use(&operands, function, "loans", kind, operand_follow(&operands, operand));
}

/* Of an entry's possible addresses, the one that this function has a parameter for. */
static const json_t *pick_address(struct operands *operands, const json_t *entry)
{
    size_t i;
    json_t *choice, *choices = list_of(json_object_get(entry, "address"));
    json_array_foreach (choices, i, choice)
        if (operands_have(operands, json_string_value(choice)))
            return choice;
    return NULL;
}

/* An empty copy or fill is valid at any address. The end of one allocation, where an empty slice
 * points, is often the start of a freed one. */
static void accept_if_empty(json_t *function, const json_t *range)
{
    size_t i;
    json_t *use;
    json_array_foreach (json_object_get(function, "uses"), i, use)
        if (member_is(use, "name", get_string(range, "name")))
            append_to(use, "widths", json_object_get(range, "width"));
}

static bool add_range(struct pass *pass, json_t *function, const json_t *entry, const char *side)
{
    struct operands operands = operands_of(pass, function);
    operands.side = side;
    operands.start = get_string(entry, "in");
    const json_t *path = pick_address(&operands, entry);
    if (!path)
        return false;
    operands_require(&operands, entry);
    const struct operand *address = operand_at(&operands, json_string_value(path), path);
    json_t *range = named_object(address ? address->text : "");
    set_string(range, "address", operand_number(&operands, address, path));
    operands.start = NULL;
    bind_quantity(&operands, range, entry, "each");
    operands.start = get_string(entry, "in");
    static const char *const keys[] = {"x", "y", "z", "width", "height", "depth", "pitch", "rows"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        bind_quantity(&operands, range, entry, keys[i]);
    set_string(range, "condition", operands_condition(&operands));
    if (!get_flag(range, "each") && operands.has_items)
        pass_error(pass, entry, "a path with [] needs \"each\", the number of items");
    if (!get_flag(range, "each"))
        accept_if_empty(function, range);
    append_to(function, "ranges", range);
    return true;
}

static void add_ranges(struct pass *pass, json_t *function, const json_t *entry)
{
    if (!json_object_get(entry, "width")) {
        pass_error(pass, entry, "the range of %s needs a \"width\", or a \"shape\" that has one",
                   get_string(function, "name"));
        return;
    }
    const json_t *sides = json_object_get(entry, "sides");
    bool added = !sides && add_range(pass, function, entry, NULL);
    size_t i;
    json_t *side;
    json_array_foreach (sides, i, side)
        added |= add_range(pass, function, entry, json_string_value(side));
    if (!added)
        pass_error(pass, entry, "%s has no parameter that \"address\" names",
                   get_string(function, "name"));
}

static void add_launch(struct pass *pass, json_t *function, const json_t *entry)
{
    struct operands operands = operands_of(pass, function);
    json_t *launch = json_object();
    bind_handle(&operands, launch, entry, "kernel");
    const struct operand *stream = bind_handle(&operands, launch, entry, "stream");
    bind_handle(&operands, launch, entry, "parameters");
    bind_handle(&operands, launch, entry, "extra");
    bind_handle(&operands, launch, entry, "exec");
    bind_quantity(&operands, launch, entry, "shared");
    static const char *const shapes[] = {"grid", "block"};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        size_t axis;
        json_t *extent, *extents = json_array();
        json_array_foreach (json_object_get(entry, shapes[i]), axis, extent)
            json_array_append(extents, named_object(operand_quantity(&operands, extent)));
        json_object_set(launch, shapes[i], extents);
    }
    set_string(launch, "condition", operands_condition(&operands));
    if (!get_flag(function, "returns_status"))
        pass_error(pass, entry, "a launch must return a status");
    json_object_set(function, "launch", launch);

    /* A stream inside a structure is not found by its type. */
    if (!stream || stream->step != OPERAND_FIELD || !checked_kind(pass, stream->type))
        return;
    struct operands inner = operands_of(pass, function);
    operands_guard(&inner, stream);
    add_use(&inner, function, "uses", checked_kind(pass, stream->type), stream);
}

static void add_wait(struct pass *pass, json_t *function, const json_t *entry)
{
    struct operands operands = operands_of(pass, function);
    json_t *wait = json_object();
    bind_handle(&operands, wait, entry, "stream");
    bind_handle(&operands, wait, entry, "context");
    if (operands.condition_count)
        pass_error(pass, entry, "\"stream\" and \"context\" must be parameters, not fields");
    json_object_set(function, "wait", wait);
}

static void add_switch(struct pass *pass, json_t *function, const json_t *entry)
{
    struct operands operands = operands_of(pass, function);
    json_t *change = json_object();
    bind_handle(&operands, change, entry, "exec");
    bind_handle(&operands, change, entry, "node");
    bind_quantity(&operands, change, entry, "enabled");
    if (operands.condition_count)
        pass_error(pass, entry,
                   "\"exec\", \"node\" and \"enabled\" must be parameters, not fields");
    json_object_set(function, "node_switch", change);
}

static void add_start(struct pass *pass, json_t *function, const json_t *entry)
{
    json_t *start = json_pack("{s[]ss}", "remedies", "otherwise", "NULL"), *text;
    const char *code;
    json_object_foreach (json_object_get(entry, "remedies"), code, text) {
        const char *literal = text_c_literal(pass->arena, json_string_value(text));
        if (strcmp(code, "else") == 0)
            set_string(start, "otherwise", literal);
        else
            append_to(start, "remedies", json_pack("{ssss}", "name", code, "literal", literal));
    }
    if (!get_flag(function, "returns_status"))
        pass_error(pass, entry, "a start must return a status");
    json_object_set(function, "library_start", start);
}

static void add_hidden_loan(struct pass *pass, json_t *function, const json_t *entry)
{
    struct operands operands = operands_of(pass, function);
    operands_require(&operands, entry);
    json_t *loan =
        json_pack("{ssss}", "kind", kind_id(kind_named(pass, json_object_get(entry, "kind"))),
                  "condition", operands_condition(&operands));
    append_to(function, "hidden_loans", loan);
}

/* For a handle whose type does not give it away. */
static void add_named_uses(struct pass *pass, json_t *function, const json_t *entry)
{
    const json_t *kind = kind_named(pass, json_object_get(entry, "kind"));
    size_t i;
    json_t *path, *paths = list_of(json_object_get(entry, "handle"));
    json_array_foreach (paths, i, path) {
        struct operands operands = operands_of(pass, function);
        operands_require(&operands, entry);
        const struct operand *handle = operand_at(&operands, json_string_value(path), path);
        if (kind && handle)
            add_use(&operands, function, "uses", kind, handle);
    }
}

static void remove_uses(struct pass *pass, json_t *function, const json_t *entry)
{
    (void)pass;
    (void)entry;
    json_object_del(function, "uses");
}

static void for_each_rule(struct pass *pass, const json_t *rules,
                          void (*add)(struct pass *, json_t *, const json_t *))
{
    size_t i;
    json_t *rule;
    json_array_foreach (rules, i, rule)
        if (pass_applies(pass, rule))
            for_each_function(pass, json_object_get(rule, "functions"), rule, add);
}

void bind_checks(struct pass *pass)
{
    const json_t *section = json_object_get(pass->spec, "checks");
    size_t i, j;
    json_t *each, *parameter;
    json_array_foreach (json_object_get(pass->model, "functions"), i, each)
        json_array_foreach (json_object_get(each, "parameters"), j, parameter)
            add_parameter(pass, each, parameter);
    for_each_rule(pass, json_object_get(section, "uses"), add_named_uses);
    for_each_function(pass, json_object_get(section, "accept_dead"), NULL, remove_uses);
    for_each_function(pass, json_object_get(section, "launches"), NULL, add_launch);
    for_each_function(pass, json_object_get(section, "waits"), NULL, add_wait);
    for_each_function(pass, json_object_get(section, "switches"), NULL, add_switch);
    for_each_function(pass, json_object_get(section, "starts"), NULL, add_start);
    for_each_rule(pass, json_object_get(section, "hidden_loans"), add_hidden_loan);
    for_each_rule(pass, json_object_get(section, "ranges"), add_ranges);

    /* Headers gain codes, so one that this header lacks is no error. */
    json_object_set(pass->model, "faults", json_array());
    json_array_foreach (json_object_get(section, "faults"), i, each)
        if (pass_find_constant(pass, json_string_value(each)))
            append_to(pass->model, "faults", named_object(json_string_value(each)));

    bool watches_all = get_flag(pass->model, "faults") ||
                       json_object_get(json_object_get(pass->spec, "status"), "not_initialized");
    static const char *const reasons[] = {"uses",   "loans", "hidden_loans", "ranges",
                                          "launch", "wait",  "node_switch",  "library_start"};
    json_array_foreach (json_object_get(pass->model, "functions"), i, each) {
        bool checked = watches_all && get_flag(each, "returns_status");
        for (j = 0; j < sizeof reasons / sizeof *reasons; j++)
            checked |= get_flag(each, reasons[j]);
        set_flag(each, "checked", checked);
    }
}
