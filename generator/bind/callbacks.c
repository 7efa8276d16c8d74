/* The "callbacks" section: a decision for every function pointer, and the closures that follow. */
#include "bind/bind.h"

#include <string.h>

static void report_further(struct pass *pass, const json_t *function, const char *path)
{
    pass_undecided(pass, function, false,
                   arena_printf(pass->arena,
                                "also takes a callback in %s; list it under \"unmanaged\" in its "
                                "entry if it may pass straight through",
                                path));
}

/* The one function pointer that the entry is about. */
static const char *pointer_path(struct pass *pass, const json_t *function, const json_t *entry,
                                const json_t *paths)
{
    const char *chosen = get_string(entry, "function");
    size_t i;
    json_t *each;
    json_array_foreach (paths, i, each) {
        const char *path = json_string_value(each);
        if (is_listed(json_object_get(entry, "unmanaged"), path))
            continue;
        if (!chosen)
            chosen = path;
        else if (strcmp(chosen, path) != 0)
            report_further(pass, function, path);
    }
    if (!chosen)
        pass_error(pass, entry, "%s takes no callback", get_string(function, "name"));
    return chosen;
}

/* What "data" names, or else the only void * beside the function pointer. */
static const struct operand *find_data(struct operands *operands, const json_t *entry,
                                       const struct operand *pointer)
{
    struct pass *pass = operands->pass;
    if (get_string(entry, "data"))
        return operand_at(operands, get_string(entry, "data"), entry);
    const struct operand *whole = pointer->step == OPERAND_FIELD ? pointer->from : NULL;
    const json_t *siblings = json_object_get(operands->function, "parameters");
    if (whole) {
        const json_t *pointee = type_pointee(whole->type);
        const char *record = get_string(pointee ? pointee : whole->type, "record");
        siblings = json_object_get(pass_find_record(pass, record), "fields");
    }
    const json_t *found = NULL;
    size_t i, count = 0;
    json_t *sibling;
    json_array_foreach (siblings, i, sibling) {
        if (type_is(json_object_get(sibling, "type"), "void *")) {
            found = sibling;
            count++;
        }
    }
    if (count == 1)
        return whole ? operand_field(operands, whole, get_string(found, "name"), entry)
                     : operand_of_parameter(operands, found);
    pass_error(pass, entry, "cannot tell which argument of %s is the user's data",
               get_string(operands->function, "name"));
    diag_mend(pass->diag, "name it with \"data\"; a callback without data is \"unmanaged\"");
    return NULL;
}

/* Fills in where the function and its data are. Returns the pointer's type, or NULL. */
static const json_t *locate(struct operands *operands, json_t *view, const json_t *entry,
                            const json_t *paths)
{
    struct pass *pass = operands->pass;
    const char *path = pointer_path(pass, operands->function, entry, paths);
    const struct operand *pointer = path ? operand_at(operands, path, entry) : NULL;
    const struct operand *data = pointer ? find_data(operands, entry, pointer) : NULL;
    if (!data)
        return NULL;

    /* The shim changes a copy of the structure, so both must lie within it. */
    const struct operand *holder = operand_holder(pointer);
    if (!member_is(type_pointee(pointer->type), "kind", "function") ||
        !type_is(data->type, "void *") || !operand_equals(holder, operand_holder(data)) ||
        (holder && !operand_parameter_name(holder)) || operands->has_items) {
        pass_error(pass, entry,
                   "%s and %s must be a function pointer and a void *, both parameters or both "
                   "within the structure that one parameter points to",
                   pointer->text, data->text);
        return NULL;
    }
    set_string(view, "holder", holder ? holder->name : "");
    set_string(view, "holder_type",
               holder ? type_unqualified_record(pass, type_pointee(holder->type)) : "");
    set_string(view, "function", path);
    set_string(view, "data", operand_path(operands, data));
    set_string(view, "function_value", pointer->text);
    set_string(view, "data_value", data->text);
    set_string(view, "function_member", operand_member(operands, pointer));
    set_string(view, "data_member", operand_member(operands, data));
    set_string(view, "type", get_string(pointer->type, "spelling"));
    operands_require(operands, entry);
    set_string(view, "condition", operands_condition(operands));
    return pointer->type;
}

/* An output parameter of the entry's, or NULL. */
static const json_t *output(struct pass *pass, const json_t *function, const json_t *entry,
                            const char *key)
{
    const json_t *name = json_object_get(entry, key);
    const json_t *parameter =
        name ? pass_parameter(pass, function, json_string_value(name), name) : NULL;
    if (parameter && !type_pointee(type_pointee(json_object_get(parameter, "type")))) {
        pass_error(pass, name, "%s is not where a pointer-sized handle is stored",
                   json_string_value(name));
        return NULL;
    }
    return parameter;
}

/* Returns the type of the registration's handle, or NULL. */
static const json_t *add_unregister(struct pass *pass, json_t *function, json_t *closure,
                                    const json_t *entry)
{
    const json_t *handle = output(pass, function, entry, "handle");
    const json_t *name = json_object_get(entry, "unregister");
    json_t *ender = name ? pass_function(pass, json_string_value(name), name) : NULL;
    if (!handle || !ender || !get_flag(ender, "returns_status")) {
        pass_error(pass, entry,
                   "this needs a \"handle\", and an \"unregister\" that returns a status");
        return NULL;
    }
    const json_t *type = type_pointee(json_object_get(handle, "type"));
    set_string(closure, "handle", get_string(handle, "name"));
    set_string(closure, "handle_type", get_string(type, "spelling"));

    json_t *unregister = json_object(), *parameter;
    struct operands operands = operands_of(pass, ender), own = operands_of(pass, function);
    struct text arguments = {.arena = pass->arena};
    size_t i;
    set_string(unregister, "key", "");
    json_array_foreach (json_object_get(ender, "parameters"), i, parameter) {
        const struct operand *argument = operand_of_parameter(&operands, parameter);
        const char *role = type_is(argument->type, get_string(type, "spelling")) ? "handle" : "key";
        if (get_flag(unregister, role))
            pass_error(pass, name, "%s takes more than a handle and one key",
                       json_string_value(name));
        set_string(unregister, role, operand_number(&operands, argument, name));
        text_printf(&arguments, "%s%s", i ? ", " : "",
                    type_from_number(pass, argument->type, role));
        /* The key is the registering function's parameter of the same name. */
        if (strcmp(role, "key") == 0)
            set_string(closure, "key",
                       operand_number(&own, operand_at(&own, argument->name, name), name));
    }
    if (!get_flag(unregister, "handle"))
        pass_error(pass, name, "%s takes no %s", json_string_value(name),
                   get_string(type, "spelling"));
    set_string(unregister, "site", get_string(function, "symbol"));
    /* The runtime knows a token by this name, and one unregister may serve several functions. */
    const char *first = get_string(json_object_get(ender, "unregister"), "registrar");
    set_string(unregister, "registrar", first ? first : get_string(function, "name"));
    set_string(closure, "registrar", get_string(unregister, "registrar"));
    if (!member_is(type, "spelling", "void *")) /* which would not tell it from anything else */
        set_string(json_object_get(pass->model, "site_of_handle_type"),
                   get_string(type, "spelling"), get_string(function, "symbol"));
    json_object_set(ender, "unregister", unregister);
    json_object_set(closure, "ender",
                    json_pack("{ssss}", "symbol", get_string(ender, "symbol"), "arguments",
                              text_string(&arguments)));
    return type;
}

static const char *kind_of_parameter(struct pass *pass, const json_t *function, const json_t *entry,
                                     const char *key)
{
    const json_t *parameter =
        get_flag(entry, key) ? pass_find_parameter(function, get_string(entry, key)) : NULL;
    const json_t *type = json_object_get(parameter, "type");
    json_t *kind = kind_of_type(pass, type);
    /* A handle need have no typedef, as "sqlite3 *" has none. A void * could be of any kind. */
    if (!kind && member_is(type_pointee(type), "kind", "record"))
        kind = kind_of_type_name(pass, get_string(type, "spelling"));
    /* The closure's end is tied to that object's record. */
    if (kind)
        set_flag(kind, "always_recorded", true);
    return kind_id(kind);
}

static void check_needs(struct pass *pass, const json_t *function, const json_t *closure,
                        const json_t *entry)
{
    static const char *const needs[] = {"stream", "graph", "node"};
    for (size_t i = 0; i < sizeof needs / sizeof *needs; i++) {
        if (!member_is(entry, "lifetime", needs[i]))
            continue;
        if (!get_flag(entry, needs[i]))
            pass_error(pass, entry, "this lifetime needs \"%s\", the parameter that holds it",
                       needs[i]);
        if (!json_object_get(pass->model, "driver"))
            pass_error(pass, entry, "this lifetime needs \"extends\": \"parts/driver\"");
    }
    if (member_is(entry, "lifetime", "capture") &&
        !(get_flag(entry, "stream") && get_flag(function, "start")))
        pass_error(pass, entry,
                   "this lifetime needs \"stream\", and a function under \"captures\"");
    if (get_flag(closure, "owner") && !get_flag(closure, "owner_kind"))
        pass_error(pass, json_object_get(entry, "owner"), "no kind under \"objects\" has its type");
}

static void add_closure(struct pass *pass, json_t *function, const json_t *entry,
                        const json_t *paths)
{
    json_t *closure = json_pack("{sssssb}", "handle", "", "key", "", "ender", false);
    struct operands operands = operands_of(pass, function);
    const json_t *pointer = locate(&operands, closure, entry, paths);
    if (!pointer)
        return;
    const char *lifetime = get_string(entry, "lifetime");
    set_string(closure, "site", get_string(function, "symbol"));
    set_string(closure, "lifetime", lifetime);
    set_string(closure, "upper_lifetime", text_upper(pass->arena, lifetime));
    static const char *const handles[] = {"stream", "graph", "node", "owner"};
    for (size_t i = 0; i < sizeof handles / sizeof *handles; i++)
        bind_handle(&operands, closure, entry, handles[i]);
    set_string(closure, "graph_kind", kind_of_parameter(pass, function, entry, "graph"));
    set_string(closure, "owner_kind", kind_of_parameter(pass, function, entry, "owner"));
    const json_t *new_node = output(pass, function, entry, "new_node");
    set_string(closure, "new_node", new_node ? get_string(new_node, "name") : "");
    check_needs(pass, function, closure, entry);

    bool registers = strcmp(lifetime, "registered") == 0, replaces = strcmp(lifetime, "owner") == 0;
    const json_t *handle_type = registers ? add_unregister(pass, function, closure, entry) : NULL;
    set_flag(closure, "replaces", replaces);
    set_flag(closure, "serves_plain_form", registers || replaces);
    if ((registers || replaces) && (get_flag(function, "create") || get_flag(function, "destroy")))
        pass_error(pass, entry, "a create or destroy cannot also have this lifetime");
    set_string(closure, "callback",
               get_string(callback_for(pass, function, pointer, handle_type, entry), "id"));
    json_object_set(function, "closure", closure);
}

/* A getter that stores the function and its data through two parameters. */
static void locate_outputs(struct operands *operands, json_t *getter, const json_t *entry,
                           const struct operand *pointer)
{
    const char *path = get_string(entry, "data");
    const struct operand *data = path ? operand_at(operands, path, entry) : NULL;
    if (!type_is(operand_type(data), "void **")) {
        pass_error(operands->pass, entry, "this getter needs \"data\": the void ** beside %s",
                   pointer->text);
        return;
    }
    pointer = operand_follow(operands, pointer);
    set_string(getter, "function_value", pointer->text);
    set_string(getter, "data_value", operand_follow(operands, data)->text);
    set_string(getter, "type", get_string(pointer->type, "spelling"));
    operands_require(operands, entry);
    set_string(getter, "condition", operands_condition(operands));
}

static void add_getter(struct pass *pass, json_t *function, const json_t *entry,
                       const json_t *paths)
{
    json_t *getter = json_object();
    struct operands operands = operands_of(pass, function);
    const char *only =
        json_array_size(paths) == 1 ? json_string_value(json_array_get(paths, 0)) : "";
    const struct operand *output =
        operand_of_parameter(&operands, pass_find_parameter(function, only));
    if (type_pointee(type_pointee(operand_type(output))))
        locate_outputs(&operands, getter, entry, output);
    else if (locate(&operands, getter, entry, paths) && !get_flag(getter, "holder"))
        pass_error(pass, entry, "a getter must store the function and its data, not take them");
    json_object_set(function, "getter", getter);
}

/* With a list of its pointers, an entry notices one that a later header adds. */
static void pass_through(struct pass *pass, const json_t *function, const json_t *entry,
                         const json_t *paths)
{
    const json_t *known = json_object_get(entry, "unmanaged");
    size_t i;
    json_t *path;
    json_array_foreach (paths, i, path)
        if (known && !is_listed(known, json_string_value(path)))
            report_further(pass, function, json_string_value(path));
}

static void decide(struct pass *pass, json_t *function, const json_t *entry, const json_t *paths)
{
    if (json_array_size(paths))
        set_string(function, "callback_lifetime", get_string(entry, "lifetime"));
    if (member_is(entry, "lifetime", "getter"))
        add_getter(pass, function, entry, paths);
    else if (member_is(entry, "lifetime", "call") || member_is(entry, "lifetime", "unmanaged"))
        pass_through(pass, function, entry, paths);
    else
        add_closure(pass, function, entry, paths);
}

void bind_callbacks(struct pass *pass)
{
    const json_t *section = json_object_get(pass->spec, "callbacks");
    json_t *entries = json_object(), *barren = json_object(), *each;
    json_t *pairs = functions_of(pass, json_object_get(section, "functions"));
    size_t i;
    json_array_foreach (pairs, i, each) {
        const char *name = get_string(json_object_get(each, "function"), "name");
        pass->subject = json_object_get(each, "function");
        if (json_object_get(entries, name))
            pass_error(pass, json_object_get(each, "entry"), "%s has another entry already", name);
        json_object_set(entries, name, json_object_get(each, "entry"));
    }

    json_object_set(pass->model, "callbacks", json_array());
    json_object_set(pass->model, "site_of_handle_type", json_object());
    json_array_foreach (json_object_get(pass->model, "functions"), i, each) {
        const json_t *entry = json_object_get(entries, get_string(each, "name"));
        const json_t *paths = function_pointers_of(pass, each, barren);
        pass->subject = each;
        if (entry)
            decide(pass, each, entry, paths);
        else if (json_array_size(paths))
            pass_undecided(pass, each, false,
                           arena_printf(pass->arena,
                                        "takes a callback in %s; give it a \"lifetime\" in "
                                        "\"functions\" under \"callbacks\", or exclude it",
                                        json_string_value(json_array_get(paths, 0))));
    }
    pass->subject = NULL;
}
