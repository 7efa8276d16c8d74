/* Shorthand for members of JSON objects. Getters accept a NULL object. */
#ifndef CUSHIM_SUPPORT_VALUE_H
#define CUSHIM_SUPPORT_VALUE_H

#include <jansson.h>
#include <stdbool.h>

/* NULL unless the member is a string. */
const char *get_string(const json_t *object, const char *key);
/* 0 unless the member is an integer. */
json_int_t get_integer(const json_t *object, const char *key);
/* False for NULL, null, false, [] and "", as in a template. */
bool is_truthy(const json_t *value);
/* The same for a member, which may be missing. */
bool get_flag(const json_t *object, const char *key);
/* The item of an array that has this "name", or NULL. */
json_t *get_named(const json_t *array, const char *name);
/* Whether the member is this string. */
bool member_is(const json_t *object, const char *key, const char *value);

void set_string(json_t *object, const char *key, const char *value);
void set_integer(json_t *object, const char *key, json_int_t value);
void set_flag(json_t *object, const char *key, bool value);
/* Appends to the array under `key`, which is made if it is missing. */
void append_to(json_t *object, const char *key, json_t *item);

/* A new object that holds only this "name". */
json_t *named_object(const char *name);
/* An object that maps the "name" of each item of an array to the item. */
json_t *index_by_name(const json_t *array);

#endif
