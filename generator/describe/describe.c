/* Runs the steps of describe.h in order, and adds the flags that a template branches on. */
#include "describe/describe.h"

void describe_as(json_t *object, const char *word)
{
    json_object_set_new(object, "is", word ? json_pack("{sb}", word, true) : json_object());
}

json_t *describe_pointer_to(json_t *pointee, const char *spelling)
{
    return json_pack("{sssssisbsO}", "spelling", spelling, "kind", "pointer", "size",
                     (int)sizeof(void *), "const", false, "pointee", pointee);
}

/* No other language has C's habit of writing a pointer parameter as an array. */
static json_t *as_passed(struct arena *arena, json_t *type)
{
    if (!member_is(type, "kind", "array"))
        return type;
    json_t *element = json_copy(json_object_get(type, "element"));
    const char *spelling = get_string(type, "spelling");
    if (get_flag(type, "const"))
        set_flag(element, "const", true);
    if (!json_object_get(type, "typedef") && !member_is(element, "kind", "array"))
        spelling = arena_printf(arena, "%s *", get_string(element, "spelling"));
    return describe_pointer_to(element, spelling);
}

static void reach_type(struct description *description, json_t *type);

/* `item` is a parameter or a field. */
static void reach_item(struct description *description, json_t *item)
{
    json_t *type = json_object_get(item, "type");
    /* Within the type, "length" must not find the item's. */
    if (json_object_get(item, "length") && !json_object_get(type, "length")) {
        type = json_copy(type);
        json_object_set(type, "length", json_null());
        json_object_set(item, "type", type);
    }
    describe_as(item, get_string(item, "direction"));
    reach_type(description, type);
}

static void reach_signature(struct description *description, const json_t *holder)
{
    size_t i = 0;
    json_t *parameter = NULL;
    reach_type(description, json_object_get(holder, "result"));
    json_array_foreach (json_object_get(holder, "parameters"), i, parameter) {
        set_integer(parameter, "index", (json_int_t)i);
        if (description->language)
            json_object_set(parameter, "type",
                            as_passed(description->arena, json_object_get(parameter, "type")));
        reach_item(description, parameter);
    }
}

static void reach_type(struct description *description, json_t *type)
{
    const void *key = type;
    if (!json_is_object(type) || table_get(&description->seen, &key, sizeof key))
        return;
    table_put(description->arena, &description->seen, &key, sizeof key, type);
    describe_as(type, get_string(type, "kind"));
    /* The runtime's types come from exported JSON, which leaves out what is false. */
    set_flag(type, "const", get_flag(type, "const"));
    set_integer(type, "size", get_integer(type, "size"));
    reach_type(description, json_object_get(type, "pointee"));
    reach_type(description, json_object_get(type, "element"));
    reach_signature(description, type);
    json_array_append(description->types, type);
}

static json_t *functions_of_unit(const json_t *unit)
{
    json_t *functions = json_array();
    static const char *const lists[] = {"functions", "older", "loader_functions"};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        json_array_extend(functions, json_object_get(unit, lists[i]));
    return functions;
}

/* A language's closure carries its own data, so it is passed only the other parameters. */
static void reach_callback(struct description *description, json_t *callback)
{
    size_t i = 0;
    json_t *parameter = NULL, *passed = json_array();
    reach_signature(description, callback);
    json_array_foreach (json_object_get(callback, "parameters"), i, parameter)
        if (!get_flag(parameter, "is_data"))
            json_array_append(passed, parameter);
    json_object_set(callback, "passed", passed);
}

static void mark_status_enum(const struct description *description, const json_t *function)
{
    const char *name = get_string(json_object_get(function, "result"), "enum");
    if (name && get_flag(function, "returns_status"))
        set_flag(json_object_get(description->enums, name), "is_status", true);
}

static void reach_unit(struct description *description, json_t *unit)
{
    size_t i = 0, j = 0;
    json_t *each = NULL, *inner = NULL, *functions = functions_of_unit(unit);
    json_object_set(unit, "forms", json_array());
    json_array_foreach (functions, i, each) {
        reach_signature(description, each);
        mark_status_enum(description, each);
        forms_add(description, each);
        json_array_extend(json_object_get(unit, "forms"), json_object_get(each, "forms"));
        inner = json_object_get(each, "closure");
        describe_as(inner, get_string(inner, "lifetime"));
    }
    json_array_foreach (json_object_get(unit, "forms"), i, each)
        reach_signature(description, each);
    json_array_foreach (json_object_get(unit, "records"), i, each)
        json_array_foreach (json_object_get(each, "fields"), j, inner)
            reach_item(description, inner);
    json_array_foreach (json_object_get(unit, "typedefs"), i, each)
        reach_type(description, json_object_get(each, "type"));
    json_array_foreach (json_object_get(unit, "constants"), i, each)
        reach_type(description, json_object_get(each, "type"));
    json_array_foreach (json_object_get(unit, "callbacks"), i, each)
        reach_callback(description, each);
    json_array_foreach (json_object_get(unit, "kinds"), i, each)
        describe_as(each, get_string(each, "role"));
}

static bool can_pass(const struct description *description, const json_t *type)
{
    return !get_flag(type, "unspelled") && !members_change_passing(description, type);
}

static bool can_be_called(const struct description *description, const json_t *function)
{
    const json_t *parameters = json_object_get(function, "parameters");
    for (size_t i = 0; i < json_array_size(parameters); i++)
        if (!can_pass(description, json_object_get(json_array_get(parameters, i), "type")))
            return false;
    return can_pass(description, json_object_get(function, "result"));
}

static void keep_callable(struct description *description, json_t *unit)
{
    size_t i = 0, j = 0;
    json_t *function = NULL, *form = NULL, *functions = functions_of_unit(unit);
    json_t *kept = json_array();
    json_array_foreach (functions, i, function) {
        if (!can_be_called(description, function)) {
            json_array_clear(json_object_get(function, "forms"));
            append_to(unit, "skipped",
                      json_pack("{ssss}", "name", get_string(function, "name"), "reason",
                                "it passes a type that this language lacks"));
        }
        json_array_foreach (json_object_get(function, "forms"), j, form) {
            idents_give_parameters(description, json_object_get(form, "parameters"));
            json_array_append(kept, form);
        }
    }
    json_object_set(unit, "forms", kept);
}

static void keep_spelled_constants(json_t *unit)
{
    json_t *constants = json_object_get(unit, "constants"), *kept = json_array(), *each = NULL;
    size_t i = 0;
    json_array_foreach (constants, i, each)
        if (get_flag(each, "ident") && !get_flag(json_object_get(each, "type"), "unspelled"))
            json_array_append(kept, each);
    json_object_set(unit, "constants", kept);
}

static void spell(struct description *description, json_t *const units[], size_t count)
{
    size_t i = 0;
    json_t *each = NULL, *declared = json_object();
    idents_start(description);
    for (size_t unit = 0; unit < count; unit++)
        idents_give_globals(description, units[unit]);
    json_array_foreach (description->types, i, each)
        idents_give_type(description, each);
    for (size_t unit = 0; unit < count; unit++) {
        keep_spelled_constants(units[unit]);
        order_types(description, units[unit], declared);
        json_array_foreach (json_object_get(units[unit], "records"), i, each)
            members_add(description, each);
        keep_callable(description, units[unit]);
    }
}

static json_t *index_both(const json_t *model, const char *key)
{
    json_t *index = index_by_name(json_object_get(json_object_get(model, "runtime"), key));
    json_object_update(index, index_by_name(json_object_get(model, key)));
    return index;
}

void describe_decorate(struct pass *pass)
{
    json_t *model = pass->model;
    meanings_add(pass->arena, model);
    json_object_update(model, runtime_describe(pass->arena, model));
    struct description description = {.arena = pass->arena,
                                      .prefix = get_string(model, "prefix"),
                                      .language = pass->language,
                                      .records = index_both(model, "records"),
                                      .enums = index_both(model, "enums"),
                                      .typedefs = index_both(model, "typedefs"),
                                      .types = json_array()};
    /* The runtime comes first, so that its names are the same beside every library. */
    json_t *const units[] = {json_object_get(model, "runtime"), model};
    const size_t count = sizeof units / sizeof(json_t *);
    for (size_t i = 0; i < count; i++)
        reach_unit(&description, units[i]);
    if (pass->language)
        spell(&description, units, count);
}
