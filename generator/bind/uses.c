/* What a piece of work uses: from the types of its parameters, and from the rules in "work". */
#include "bind/work.h"
#include "support/match.h"

enum { DEPTH_LIMIT = 8 };

struct search {
    json_t *uses;
    json_t *named; /* the parameters at which a rule starts */
    bool has_item; /* the statements run once for each item of an array */
    int depth;     /* of structs within structs */
};

static void apply_rules(struct search *search, const struct operands *outer, const json_t *rules);

/* Gives the entry's rules to each record that has a matching name or typedef. */
static bool index_struct(struct pass *pass, const char *pattern, const json_t *entry)
{
    json_t *records = json_object(), *value;
    const char *name;
    json_object_foreach (pass->records, name, value)
        if (glob_match(pattern, name))
            set_flag(records, name, true);
    json_object_foreach (pass->typedefs, name, value)
        if (glob_match(pattern, name) && pass_find_record(pass, name))
            set_flag(records, get_string(pass_find_record(pass, name), "name"), true);

    json_t *index = json_object_get(pass->model, "work_structs");
    json_object_foreach (records, name, value) {
        if (!json_object_get(index, name))
            json_object_set(index, name, json_array());
        json_array_extend(json_object_get(index, name), list_of(json_object_get(entry, "uses")));
    }
    return json_object_size(records) > 0;
}

void index_work_structs(struct pass *pass)
{
    json_object_set(pass->model, "work_structs", json_object());
    const char *pattern;
    json_t *entry, *entries = (json_t *)work_setting(pass, "structs");
    /* A user's spec may leave out every function that takes one of a bundled spec's structs. */
    json_object_foreach (entries, pattern, entry)
        if (pass_applies(pass, entry) && !index_struct(pass, pattern, entry) &&
            !get_flag(entry, "optional") && !pass_is_bundled(pass, entry))
            pass_error(pass, entry, "the header has no struct or union \"%s\"", pattern);
}

/* The complete record that a type is or points to, or NULL. */
static const json_t *record_of(const struct pass *pass, const json_t *type)
{
    const char *name = get_string(type_pointee(type) ? type_pointee(type) : type, "record");
    const json_t *record = name ? pass_find_record(pass, name) : NULL;
    return get_flag(record, "fields") ? record : NULL;
}

/* A graph outlives the streams that it was captured on, and a device is no object. */
static bool is_handle_or_address(const struct pass *pass, const json_t *type)
{
    const json_t *kind = kind_of_type(pass, type);
    if (kind)
        return !type_is_stream(pass, type) && !member_is(kind, "role", "primary context");
    return member_is(type_pointee(type), "kind", "void") || work_type_is(pass, type, "graph");
}

static bool may_hold_objects(const struct pass *pass, const json_t *record)
{
    size_t i;
    json_t *field;
    json_array_foreach (json_object_get(record, "fields"), i, field) {
        const json_t *type = json_object_get(field, "type");
        while (member_is(type, "kind", "array"))
            type = type_pointee(type);
        if (type_pointee(type) || is_handle_or_address(pass, type) ||
            may_hold_objects(pass, record_of(pass, type)))
            return true;
    }
    return false;
}

static void add_use(struct search *search, struct operands *operands, const char *form,
                    json_t *view)
{
    json_array_append(search->uses,
                      json_pack("{sssO}", "condition", operands_condition(operands), form, view));
}

/* Without a count, the operand is one struct or points to one. */
static void add_words(struct search *search, struct operands *operands,
                      const struct operand *operand, const char *count)
{
    add_use(search, operands, "as_words",
            json_pack("{sssssb}", "data", operand->text, "count", count, "is_pointer",
                      type_pointee(operand->type) != NULL));
}

static void add_value(struct search *search, struct operands *operands,
                      const struct operand *operand, const json_t *at)
{
    struct pass *pass = operands->pass;
    const json_t *record =
        is_handle_or_address(pass, operand->type) ? NULL : record_of(pass, operand->type);
    const json_t *rules = record ? json_object_get(json_object_get(pass->model, "work_structs"),
                                                   get_string(record, "name"))
                                 : NULL;
    if (rules && search->depth == DEPTH_LIMIT) {
        pass_error(pass, at, "the rules for %s lead back to it", get_string(record, "name"));
    } else if (rules) {
        operands->start = operand_path(operands, operand);
        search->depth++;
        apply_rules(search, operands, rules);
        search->depth--;
    } else if (record) {
        add_words(search, operands, operand, "");
    } else {
        add_use(search, operands,
                work_type_is(pass, operand->type, "graph") ? "as_graph" : "as_value",
                json_pack("{ss}", "value", operand_number(operands, operand, at)));
    }
}

/* The operand of a rule's key, or NULL. Its parameter is then left to the rules. */
static const struct operand *named_operand(struct search *search, struct operands *operands,
                                           const json_t *path)
{
    const struct operand *operand =
        path ? operand_at(operands, json_string_value(path), path) : NULL;
    for (const struct operand *step = operand; step; step = step->from)
        if (operand_parameter_name(step))
            set_flag(search->named, step->name, true);
    return operand;
}

static void add_values(struct search *search, const struct operands *outer, const json_t *rule)
{
    size_t i;
    json_t *path, *paths = list_of(json_object_get(rule, "value"));
    json_array_foreach (paths, i, path) {
        struct operands operands = *outer;
        const struct operand *operand = named_operand(search, &operands, path);
        const char *count = operand_quantity(&operands, json_object_get(rule, "count"));
        if (!operand)
            continue;
        if (operands.has_items && !search->has_item)
            pass_error(outer->pass, path, "name the array without [], and give its \"count\"");
        else if (!*count)
            add_value(search, &operands, operand, path);
        else if (get_integer(type_pointee(operand->type), "size") == 0)
            pass_error(outer->pass, path, "%s is not an array", operand->text);
        else
            add_words(search, &operands, operand, count);
    }
}

static const char *pointer_text(struct search *search, struct operands *operands,
                                const json_t *path)
{
    const struct operand *operand = named_operand(search, operands, path);
    if (operand && !type_pointee(operand->type))
        pass_error(operands->pass, path, "%s is not a pointer", operand->text);
    return operand ? operand->text : "NULL";
}

static void add_kernel(struct search *search, struct operands *operands, const json_t *rule)
{
    const json_t *path = json_object_get(rule, "kernel");
    const struct operand *kernel = named_operand(search, operands, path);
    json_t *view = json_object();
    set_string(view, "kernel", operand_number(operands, kernel, path));
    static const char *const keys[] = {"parameters", "extra"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        set_string(view, keys[i], pointer_text(search, operands, json_object_get(rule, keys[i])));
    /* A struct may name its kernel in another field. */
    if (kernel && kernel->step == OPERAND_FIELD)
        operand_follow(operands, kernel);
    add_use(search, operands, "as_kernel", view);
}

static void add_memory(struct search *search, struct operands *operands, const json_t *rule,
                       const char *key, const char *form)
{
    struct pass *pass = operands->pass;
    const json_t *path = json_object_get(rule, key), *name = json_object_get(rule, "kind");
    const struct operand *address = named_operand(search, operands, path);
    /* A user's spec may have deleted the kind that a bundled one counts on. */
    if (pass_is_bundled(pass, rule) &&
        !get_named(json_object_get(pass->model, "kinds"), json_string_value(name)))
        return;
    const json_t *kind = kind_named(pass, name);
    if (kind && !member_is(kind, "role", "memory"))
        pass_error(pass, name, "the role of \"%s\" must be \"memory\"", json_string_value(name));
    json_t *view = json_pack("{ssss}", "kind", kind_id(kind), "address",
                             operand_number(operands, address, path));
    bind_quantity(operands, view, rule, "size");
    add_use(search, operands, form, view);
}

static bool is_well_formed(struct pass *pass, const json_t *rule)
{
    static const char *const forms[] = {"value", "kernel", "allocates", "frees"};
    size_t count = 0;
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
        count += get_flag(rule, forms[i]);
    const char *fault = NULL;
    if (count != 1)
        fault = "a rule has one of \"value\", \"kernel\", \"allocates\" and \"frees\"";
    else if (get_flag(rule, "allocates") && !(get_flag(rule, "kind") && get_flag(rule, "size")))
        fault = "\"allocates\" needs a \"kind\" and a \"size\"";
    else if (get_flag(rule, "frees") && !get_flag(rule, "kind"))
        fault = "\"frees\" needs a \"kind\"";
    if (fault)
        pass_error(pass, rule, "%s", fault);
    return !fault;
}

/* Each statement starts from a copy of the conditions under which its struct is reached. */
static void apply_rules(struct search *search, const struct operands *outer, const json_t *rules)
{
    size_t i;
    json_t *rule;
    json_array_foreach (rules, i, rule) {
        if (!pass_applies(outer->pass, rule) || !is_well_formed(outer->pass, rule))
            continue;
        struct operands operands = *outer;
        operands_require(&operands, rule);
        if (get_flag(rule, "kernel"))
            add_kernel(search, &operands, rule);
        else if (get_flag(rule, "allocates"))
            add_memory(search, &operands, rule, "allocates", "as_allocation");
        else if (get_flag(rule, "frees"))
            add_memory(search, &operands, rule, "frees", "as_free");
        else
            add_values(search, &operands, rule);
        if (operands.has_items && !search->has_item)
            pass_error(outer->pass, rule, "a path with [] needs \"each\" beside \"stream\"");
    }
}

json_t *describe_uses(const struct operands *place, const json_t *entry, json_t *named)
{
    struct pass *pass = place->pass;
    struct search search = {.uses = json_array(), .named = named, .has_item = place->has_items};
    const struct operands start = operands_of(pass, place->function);
    apply_rules(&search, &start, list_of(json_object_get(entry, "uses")));

    size_t i;
    json_t *parameter;
    json_array_foreach (json_object_get(place->function, "parameters"), i, parameter) {
        const json_t *type = json_object_get(parameter, "type");
        struct operands operands = start;
        if (!get_flag(named, get_string(parameter, "name")) &&
            (is_handle_or_address(pass, type) || may_hold_objects(pass, record_of(pass, type))))
            add_value(&search, &operands, operand_of_parameter(&operands, parameter), entry);
    }
    return search.uses;
}
