/* Parameters whose meaning depends on an enum: attribute values, options and tagged unions. */
#include "python/python.h"

#include "support/match.h"

#include <string.h>

static void add_choice(json_t *row, const json_t *enumerator, json_t *choice)
{
    set_string(choice, "key", get_string(enumerator, "name"));
    append_to(row, "choices", choice);
    set_integer(row, "choice_count", (json_int_t)json_array_size(json_object_get(row, "choices")));
}

void python_add_variants(struct python *python, json_t *row, const json_t *selector,
                         const json_t *at)
{
    const json_t *type = json_object_get(selector, "type");
    json_t *table =
        json_object_get(json_object_get(python->section, "variants"), get_string(type, "id"));
    if (!table || !python_is(type, "enum")) {
        pass_error(python->pass, at, "\"%s\" is not of an enum that \"variants\" lists",
                   get_string(selector, "c_name"));
        return;
    }
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (table, key, value)
        if (!glob_is_pattern(key))
            pass_constant(python->pass, key, value);

    size_t i = 0;
    json_t *enumerator = NULL;
    json_array_foreach (json_object_get(type, "enumerators"), i, enumerator) {
        value = python_best_match(python, table, get_string(enumerator, "name"), &key);
        json_t *chosen = value ? python_named_type(python, json_string_value(value), value) : NULL;
        if (chosen)
            add_choice(row, enumerator, json_pack("{sO}", "chosen", chosen));
    }
}

void python_add_option_sizes(struct python *python, json_t *row, const json_t *selector)
{
    const json_t *enumerators = json_object_get(json_object_get(selector, "type"), "enumerators");
    const char *key = NULL;
    json_t *size = NULL;
    json_object_foreach (json_object_get(python->section, "option_sizes"), key, size)
        if (pass_constant(python->pass, key, size) &&
            pass_constant(python->pass, json_string_value(size), size) &&
            get_named(enumerators, key))
            add_choice(row, get_named(enumerators, key), json_pack("{sO}", "size_key", size));
}

void python_add_keeping_option(struct python *python, json_t *rows, size_t index, const char *owner,
                               json_t *when)
{
    json_t *row = json_array_get(rows, index), *value = NULL;
    const char *key = NULL;
    json_object_foreach (when, key, value) {
        int distance = python_distance(python, rows, index, owner, json_string(key));
        if (!json_is_string(value) || !python_is(json_array_get(rows, index + distance), "list")) {
            pass_error(python->pass, value, "this \"when\" needs a list and one constant");
            return;
        }
        const json_t *option = pass_constant(python->pass, json_string_value(value), value);
        set_integer(row, "selector", distance);
        if (option)
            add_choice(row, option, json_object());
    }
}

void python_add_callback_tag(struct python *python, json_t *row, const char *function)
{
    const char *key = NULL;
    const json_t *callbacks = json_object_get(python->pass->spec, "callbacks");
    json_t *entry =
        python_best_match(python, json_object_get(callbacks, "functions"), function, &key);
    const json_t *type = json_object_get(row, "type"), *fields = json_object_get(type, "fields");
    const char *prefix = arena_printf(python->pass->arena, "%s.", get_string(row, "c_name"));
    json_t *value = NULL;
    json_object_foreach (json_object_get(entry, "when"), key, value) {
        if (!text_starts_with(key, prefix))
            continue;
        if (!json_is_string(value) || get_flag(row, "choices")) {
            pass_error(python->pass, value,
                       "the python target needs one field and one constant here");
            return;
        }
        size_t end = json_array_size(fields);
        int distance = python_distance(python, fields, end, get_string(type, "id"),
                                       json_string(key + strlen(prefix)));
        set_integer(row, "tag_field", (json_int_t)end + distance);
        add_choice(row, pass_find_constant(python->pass, json_string_value(value)), json_object());
    }
}
