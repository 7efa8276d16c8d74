#include "bind/bind.h"

#include <string.h>

void bind_decorate(struct pass *pass)
{
    bind_driver(pass);
    bind_kinds(pass);
    bind_objects(pass);
    bind_traits(pass);
    bind_callbacks(pass);
    bind_undecided(pass);
    bind_special(pass);
    bind_checks(pass);
    bind_work(pass);
    bind_retries(pass);
    bind_names(pass);
}

json_t *list_of(const json_t *value)
{
    if (json_is_array(value))
        return (json_t *)value;
    json_t *list = json_array();
    if (value)
        json_array_append(list, (json_t *)value);
    return list;
}

bool is_listed(const json_t *list, const char *text)
{
    size_t i;
    json_t *item;
    json_array_foreach (list, i, item)
        if (text && strcmp(json_string_value(item), text) == 0)
            return true;
    return false;
}

/* An older version follows its family's entry, unless it has one of its own among `entries`. */
static void add_matches(struct pass *pass, json_t *pairs, const char *pattern, json_t *entry,
                        const json_t *entries)
{
    size_t i;
    json_t *function, *matches = pass_match(pass, pattern, entry);
    json_array_foreach (matches, i, function) {
        const json_t *own = json_object_get(entries, get_string(function, "name"));
        if (!own || own == entry || !get_flag(function, "current"))
            json_array_append(pairs, json_pack("{sOsO}", "function", function, "entry", entry));
    }
}

json_t *functions_of(struct pass *pass, const json_t *value)
{
    json_t *pairs = json_array(), *entry;
    if (json_is_object(value)) {
        const char *pattern;
        json_object_foreach ((json_t *)value, pattern, entry)
            add_matches(pass, pairs, pattern, entry, value);
        return pairs;
    }
    size_t i;
    json_t *names = list_of(value);
    json_array_foreach (names, i, entry)
        add_matches(pass, pairs, json_string_value(entry), entry, NULL);
    return pairs;
}

void for_each_function(struct pass *pass, const json_t *functions, const json_t *shared_entry,
                       void (*add)(struct pass *, json_t *, const json_t *))
{
    size_t i;
    json_t *pair, *pairs = functions_of(pass, functions);
    json_array_foreach (pairs, i, pair) {
        json_t *function = json_object_get(pair, "function");
        pass->subject = function;
        add(pass, function, shared_entry ? shared_entry : json_object_get(pair, "entry"));
    }
    pass->subject = NULL;
}

const char *constant_text(struct pass *pass, const json_t *node)
{
    if (json_is_integer(node))
        return arena_printf(pass->arena, "%" JSON_INTEGER_FORMAT, json_integer_value(node));
    return pass_constant(pass, json_string_value(node), node) ? json_string_value(node) : "0";
}
