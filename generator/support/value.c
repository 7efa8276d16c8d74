#include "support/value.h"

#include <string.h>

const char *get_string(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

json_int_t get_integer(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool get_flag(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    if (json_is_array(value))
        return json_array_size(value) > 0;
    if (json_is_string(value))
        return json_string_length(value) > 0;
    return value && !json_is_null(value) && !json_is_false(value);
}

bool member_is(const json_t *object, const char *key, const char *value)
{
    const char *string = get_string(object, key);
    return string && value && strcmp(string, value) == 0;
}

json_t *get_named(const json_t *array, const char *name)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (member_is(json_array_get(array, i), "name", name))
            return json_array_get(array, i);
    return NULL;
}

void set_string(json_t *object, const char *key, const char *value)
{
    json_object_set_new_nocheck(object, key, json_string(value));
}

void set_integer(json_t *object, const char *key, json_int_t value)
{
    json_object_set_new_nocheck(object, key, json_integer(value));
}

void set_flag(json_t *object, const char *key, bool value)
{
    json_object_set_new_nocheck(object, key, json_boolean(value));
}

void append_to(json_t *object, const char *key, json_t *item)
{
    if (!json_is_array(json_object_get(object, key)))
        json_object_set_new(object, key, json_array());
    json_array_append(json_object_get(object, key), item);
}

json_t *named_object(const char *name)
{
    json_t *object = json_object();
    set_string(object, "name", name);
    return object;
}

json_t *index_by_name(const json_t *array)
{
    json_t *index = json_object();
    for (size_t i = 0; i < json_array_size(array); i++) {
        json_t *item = json_array_get(array, i);
        json_object_set_nocheck(index, get_string(item, "name"), item);
    }
    return index;
}
