/* The kinds of object, and how the runtime destroys one of each. */
#include "bind/bind.h"
#include "support/match.h"

#include <string.h>

static json_t *kinds_of(const struct pass *pass)
{
    return json_object_get(pass->model, "kinds");
}

json_t *kind_named(struct pass *pass, const json_t *name)
{
    json_t *kind = get_named(kinds_of(pass), json_string_value(name));
    if (!kind) {
        pass_error(pass, name, "there is no kind \"%s\" with a create or destroy in this header",
                   json_string_value(name));
        diag_suggest(pass->diag,
                     suggest_key(json_string_value(name), index_by_name(kinds_of(pass))));
    }
    return kind;
}

json_t *kind_with_role(const struct pass *pass, const char *role)
{
    return json_object_get(pass->kinds_by_role, role);
}

static bool has_handle_type(const json_t *kind, const json_t *type)
{
    size_t i;
    json_t *name;
    json_array_foreach (json_object_get(kind, "handle_types"), i, name)
        if (type_is(type, json_string_value(name)))
            return true;
    return false;
}

/* Only a typedef tells a handle from any other void * or int. */
json_t *kind_of_type_name(const struct pass *pass, const char *name)
{
    const json_t *place =
        name ? json_object_get(json_object_get(pass->model, "kind_of_type"), name) : NULL;
    return place ? json_array_get(kinds_of(pass), (size_t)json_integer_value(place)) : NULL;
}

json_t *kind_of_type(const struct pass *pass, const json_t *type)
{
    return kind_of_type_name(pass, get_string(type, "typedef"));
}

const char *kind_id(const json_t *kind)
{
    return kind ? get_string(kind, "id") : "";
}

bool kind_is_ranged(const json_t *kind)
{
    return member_is(kind, "role", "memory") || member_is(kind, "role", "address range");
}

bool kind_is_context(const json_t *kind)
{
    return member_is(kind, "role", "context") || member_is(kind, "role", "primary context") ||
           member_is(kind, "role", "green context");
}

static const json_t *find_parameter(const json_t *function, const json_t *kind, bool behind_pointer)
{
    size_t i;
    json_t *parameter;
    json_array_foreach (json_object_get(function, "parameters"), i, parameter) {
        const json_t *its = json_object_get(parameter, "type");
        if (has_handle_type(kind, behind_pointer ? type_pointee(its) : its))
            return parameter;
    }
    return NULL;
}

const struct operand *kind_handle(struct operands *operands, const json_t *kind,
                                  const json_t *entry, bool is_result)
{
    const char *type = get_string(kind, "handle_type");
    const json_t *path = json_object_get(entry, "handle");
    const struct operand *handle;
    if (path) {
        handle = operand_at(operands, json_string_value(path), path);
    } else {
        const json_t *parameter = find_parameter(operands->function, kind, is_result);
        if (!parameter && !(parameter = find_parameter(operands->function, kind, !is_result))) {
            pass_error(operands->pass, entry, "%s has no parameter of type %s",
                       get_string(operands->function, "name"), type);
            diag_mend(operands->pass->diag, "name the one that holds the %s with \"handle\"",
                      get_string(kind, "name"));
        }
        handle = operand_of_parameter(operands, parameter);
    }
    if (handle && !has_handle_type(kind, handle->type) &&
        has_handle_type(kind, type_pointee(handle->type)))
        return operand_follow(operands, handle);
    return handle;
}

static const char *other_argument(struct pass *pass, const json_t *function,
                                  const json_t *parameter, const json_t *entry, bool on_stream)
{
    const char *name = get_string(parameter, "name");
    const json_t *type = json_object_get(parameter, "type");
    const json_t *constant = json_object_get(json_object_get(entry, "with"), name);
    if (constant)
        return constant_text(pass, constant);
    if (!on_stream && (member_is(entry, "size", name) || member_is(entry, "count", name)))
        return type_from_number(pass, type, member_is(entry, "size", name) ? "size" : "count");
    if (on_stream && member_is(kind_of_type(pass, type), "role", "stream"))
        return type_from_number(pass, type, "stream");
    pass_error(pass, entry, "cushim cannot call %s: nothing says what to pass as %s",
               get_string(function, "name"), name);
    diag_mend(pass->diag, "add \"with\": {\"%s\": CONSTANT}", name);
    return "0";
}

static json_t *describe_release(struct pass *pass, const json_t *kind, const json_t *pair,
                                bool on_stream)
{
    const json_t *function = json_object_get(pair, "function");
    const json_t *entry = json_object_get(pair, "entry");
    struct operands operands = operands_of(pass, function);
    const struct operand *handle = kind_handle(&operands, kind, entry, false);
    if (!handle)
        return json_false();

    struct text arguments = {.arena = pass->arena};
    size_t i;
    json_t *parameter;
    bool by_address = handle->step == OPERAND_TARGET;
    const char *receiver = operand_parameter_name(operand_or_its_pointer(handle));
    json_array_foreach (json_object_get(function, "parameters"), i, parameter) {
        text_add(&arguments, i ? ", " : "");
        if (member_is(parameter, "name", receiver))
            text_add(&arguments, by_address ? "&handle" : "handle");
        else
            text_add(&arguments, other_argument(pass, function, parameter, entry, on_stream));
    }

    json_t *release = json_copy((json_t *)function);
    set_string(release, "arguments", text_string(&arguments));
    set_string(release, "handle_declaration", pass_declare(pass, handle->type, "handle"));
    set_string(release, "handle_value", type_from_number(pass, handle->type, "value"));
    set_flag(release, "uses_size", json_object_get(entry, "size") != NULL);
    set_flag(release, "uses_count", json_object_get(entry, "count") != NULL);
    return release;
}

/* The destroy that `name` picks, or else the first that really destroys. */
static const json_t *pick_destroy(struct pass *pass, const json_t *kind, const json_t *name)
{
    size_t i;
    json_t *pair;
    json_array_foreach (json_object_get(kind, "destroys"), i, pair) {
        if (name ? member_is(json_object_get(pair, "function"), "name", json_string_value(name))
                 : !get_string(json_object_get(pair, "entry"), "effect"))
            return pair;
    }
    if (name && pass_function(pass, json_string_value(name), name))
        pass_error(pass, name, "%s is not under \"destroy\" of this kind", json_string_value(name));
    return NULL;
}

/* For what may be released with no context current, where the library's destroy would make one. */
static json_t *describe_driver_release(struct pass *pass, const json_t *kind, const json_t *symbol,
                                       const json_t *pair)
{
    json_t *driver = json_object_get(pass->model, "driver");
    if (!driver || get_flag(driver, "is_this_library")) {
        pass_error(pass, symbol, "this is for a library on top of the driver");
        diag_mend(pass->diag, "add \"extends\": \"parts/driver\", or use \"release\"");
        return json_false();
    }
    json_t *release = named_object(get_string(json_object_get(pair, "function"), "name"));
    json_t *in_driver = named_object(json_string_value(symbol));
    json_object_set(in_driver, "index",
                    json_integer((json_int_t)json_array_size(json_object_get(driver, "releases"))));
    set_flag(in_driver, "takes_address", kind_is_ranged(kind));
    append_to(driver, "releases", in_driver);
    json_object_set(release, "in_driver", in_driver);
    set_flag(release, "uses_size", false);
    set_flag(release, "uses_count", get_flag(json_object_get(pair, "entry"), "count"));
    return release;
}

static json_t *describe_step(struct pass *pass, const json_t *kind, const json_t *entry)
{
    const json_t *name = json_object_get(entry, "call");
    json_t *function = name ? pass_function(pass, json_string_value(name), name) : NULL;
    if (!function)
        return json_false();
    return describe_release(pass, kind, json_pack("{sOsO}", "function", function, "entry", entry),
                            false);
}

/* A call that clears the way for the destroy, and one whose failure shows that it is needed. */
static void add_remedy(struct pass *pass, json_t *kind, const json_t *entry)
{
    const json_t *unless = json_object_get(entry, "unless");
    json_t *remedy = describe_step(pass, kind, entry), *probe = describe_step(pass, kind, unless);
    if (!json_is_object(remedy) || !json_is_object(probe))
        return;
    if (!get_flag(probe, "returns_status"))
        pass_error(pass, unless, "%s must return a status", get_string(probe, "name"));
    json_object_set(remedy, "probe", probe);
    json_object_set(json_object_get(kind, "release"), "remedy", remedy);
}

static void add_releases(struct pass *pass, json_t *kind, const json_t *entry)
{
    const json_t *pair = pick_destroy(pass, kind, json_object_get(entry, "release"));
    const json_t *symbol = json_object_get(entry, "release_in_driver");
    pass->subject = json_object_get(pair, "function");
    json_object_set(kind, "release",
                    !pair    ? json_false()
                    : symbol ? describe_driver_release(pass, kind, symbol, pair)
                             : describe_release(pass, kind, pair, false));
    add_remedy(pass, kind, json_object_get(entry, "before_release"));
    const json_t *name = json_object_get(json_object_get(entry, "progress"), "abort");
    pair = name ? pick_destroy(pass, kind, name) : NULL;
    json_object_set(kind, "abort", pair ? describe_release(pass, kind, pair, false) : json_false());
    name = json_object_get(entry, "release_on_stream");
    pair = name ? pick_destroy(pass, kind, name) : NULL;
    pass->subject = json_object_get(pair, "function");
    json_object_set(kind, "release_on_stream",
                    pair ? describe_release(pass, kind, pair, true) : json_false());
    pass->subject = NULL;
}

static const char *string_or(const json_t *entry, const char *key, const char *otherwise)
{
    const char *value = get_string(entry, key);
    return value ? value : otherwise;
}

static const char *as_identifier(struct pass *pass, const char *name)
{
    char *id = arena_strdup(pass->arena, name);
    for (char *space = id; (space = strchr(space, ' '));)
        *space = '_';
    return id;
}

static json_t *describe_kind(struct pass *pass, const char *name, const json_t *entry)
{
    const char *role = string_or(entry, "role", "handle");
    const char *fate = string_or(entry, "context", "none");
    json_t *kind = named_object(name);
    set_string(kind, "id", as_identifier(pass, name));
    json_t *types = list_of(json_object_get(entry, "type"));
    json_object_set(kind, "handle_types", types);
    json_object_set(kind, "handle_type", json_array_get(types, 0));
    set_flag(kind, "borrowed",
             !json_object_get(entry, "create") && !json_object_get(entry, "destroy"));
    set_string(kind, "space", string_or(entry, "space", name));
    set_string(kind, "family", string_or(entry, "family", name));
    set_string(kind, "role", role);
    set_string(kind, "upper_role", text_upper(pass->arena, as_identifier(pass, role)));
    set_string(kind, "upper_fate", text_upper(pass->arena, fate));
    set_flag(kind, "counted", get_flag(entry, "counted"));
    set_flag(kind, "per_context", get_flag(entry, "per_context"));
    set_flag(kind, "thread_bound", get_flag(entry, "thread_bound"));
    set_flag(kind, "outside_captures", get_flag(entry, "outside_captures"));
    set_flag(kind, "always_recorded",
             strcmp(role, "handle") != 0 || get_flag(entry, "counted") ||
                 get_flag(entry, "always_recorded"));
    if ((strcmp(fate, "none") != 0 || kind_is_context(kind)) &&
        !json_object_get(pass->model, "driver")) {
        pass_error(pass, entry, "kind \"%s\" has to do with contexts, which needs a driver", name);
        diag_mend(pass->diag, "add \"extends\": \"parts/driver\"");
    }
    json_object_set(kind, "creates", functions_of(pass, json_object_get(entry, "create")));
    json_object_set(kind, "destroys", functions_of(pass, json_object_get(entry, "destroy")));
    return kind;
}

static void check_clashes(struct pass *pass, const json_t *kind, const json_t *entry)
{
    size_t i;
    json_t *other;
    json_array_foreach (kinds_of(pass), i, other) {
        if (member_is(other, "id", kind_id(kind)))
            pass_error(pass, entry, "kinds \"%s\" and \"%s\" need names that differ in C",
                       get_string(other, "name"), get_string(kind, "name"));
        if (member_is(other, "space", get_string(kind, "space")) &&
            kind_is_ranged(other) != kind_is_ranged(kind))
            pass_error(pass, entry, "\"%s\" and \"%s\" share a space, but only one has addresses",
                       get_string(other, "name"), get_string(kind, "name"));
    }
}

/* Of kinds with one type, the first stands for it. */
static void add_kind(struct pass *pass, json_t *kind)
{
    json_t *index = json_object_get(pass->model, "kind_of_type"), *name;
    json_t *place = json_integer((json_int_t)json_array_size(kinds_of(pass)));
    size_t i;
    json_array_foreach (json_object_get(kind, "handle_types"), i, name)
        if (!json_object_get(index, json_string_value(name)))
            json_object_set(index, json_string_value(name), place);
    append_to(pass->model, "kinds", kind);
    const char *role = get_string(kind, "role");
    if (!kind_with_role(pass, role))
        json_object_set(pass->kinds_by_role, role, kind);
}

void bind_kinds(struct pass *pass)
{
    json_object_set(pass->model, "kind_of_type", json_object());
    json_t *entries = json_object_get(json_object_get(pass->spec, "objects"), "kinds"), *entry;
    json_object_set(pass->model, "kinds", json_array());
    pass->kinds_by_role = json_object();
    const char *name;
    json_object_foreach (entries, name, entry) {
        if (!pass_applies(pass, entry))
            continue;
        json_t *kind = describe_kind(pass, name, entry);
        check_clashes(pass, kind, entry);
        if (get_flag(kind, "creates") || get_flag(kind, "destroys") || get_flag(kind, "borrowed"))
            add_kind(pass, kind);
    }
    yield_to_users_kinds(pass);
    size_t i;
    json_t *kind;
    json_array_foreach (kinds_of(pass), i, kind)
        add_releases(pass, kind, json_object_get(entries, get_string(kind, "name")));
}
