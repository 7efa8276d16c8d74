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

bool is_truthy(const json_t *value)
{
    if (json_is_array(value))
        return json_array_size(value) > 0;
    if (json_is_string(value))
        return json_string_length(value) > 0;
    return value && !json_is_null(value) && !json_is_false(value);
}

bool get_flag(const json_t *object, const char *key)
{
    return is_truthy(json_object_get(object, key));
}

bool member_is(const json_t *object, const char *key, const char *value)
{
    const char *string = get_string(object, key);
    return string && value && strcmp(string, value) == 0;
}

json_t *get_named(const json_t *array, const char *name)
{
    json_t *item = NULL;
    for (size_t i = 0; (item = json_array_get(array, i)); i++)
        if (member_is(item, "name", name))
            break;
    return item;
}

/* As json_string, whose check for UTF-8 is slow, and needless for ASCII. */
static json_t *new_string(const char *value)
{
    size_t length = 0;
    while (value && (signed char)value[length] > 0)
        length++;
    return value && !value[length] ? json_stringn_nocheck(value, length) : json_string(value);
}

void set_string(json_t *object, const char *key, const char *value)
{
    json_object_set_new_nocheck(object, key, new_string(value));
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
    json_t *array = json_object_get(object, key);
    if (!json_is_array(array)) {
        array = json_array();
        json_object_set_new(object, key, array);
    }
    json_array_append(array, item);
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
