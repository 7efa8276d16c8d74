/* Turns what the spec says about objects, callbacks and checks into what templates need. */
#ifndef CUSHIM_BIND_H
#define CUSHIM_BIND_H

#include "bind/operands.h"

/* Whether a type is the one that a spec calls `name`: a typedef, or a spelling. */
bool type_is(const json_t *type, const char *name);
bool type_is_integer(const json_t *type);
const json_t *type_pointee(const json_t *type);
/* Converts a uint64_t variable back to a handle's type. */
const char *type_from_number(struct pass *pass, const json_t *type, const char *variable);
/* The spelling of a record's type without const. */
const char *type_unqualified_record(const struct pass *pass, const json_t *type);

/* A value that may stand alone or in a list, as a list. */
json_t *list_of(const json_t *value);
/* Whether a list of strings has this one, which may be NULL. */
bool is_listed(const json_t *list, const char *text);
/* Functions given as a name, a list of names or an object of entries, as an array of
 * {function, entry} for those that the header has. A bare name is its own entry. */
json_t *functions_of(struct pass *pass, const json_t *value);
/* Calls `add` for each of those, with its own entry unless all have one. */
void for_each_function(struct pass *pass, const json_t *functions, const json_t *shared_entry,
                       void (*add)(struct pass *, json_t *function, const json_t *entry));
/* C text for a constant's name or an integer; "0" after an error. */
const char *constant_text(struct pass *pass, const json_t *node);

/* The parameter that holds a kind's handle, directly or behind a pointer. */
const struct operand *kind_handle(struct operands *operands, const json_t *kind,
                                  const json_t *entry, bool is_result);
/* By name, reporting if there is none; and the first with a role or type, or NULL. */
json_t *kind_named(struct pass *pass, const json_t *name);
json_t *kind_with_role(const struct pass *pass, const char *role);
json_t *kind_of_type(const struct pass *pass, const json_t *type);
json_t *kind_of_type_name(const struct pass *pass, const char *name);
const char *kind_id(const json_t *kind);
/* Whether its objects are ranges of addresses. */
bool kind_is_ranged(const json_t *kind);
bool kind_is_context(const json_t *kind);

/* The paths from a function's parameters to function pointers, as an array of strings. `barren`
 * starts as an empty object, and saves work from one call to the next. */
json_t *function_pointers_of(struct pass *pass, const json_t *function, json_t *barren);
/* The entry of the model's "callbacks" for a function pointer, made at its first use. */
json_t *callback_for(struct pass *pass, const json_t *function, const json_t *pointer,
                     const json_t *handle_type, const json_t *at);

/* What a create's shim puts into cushim_extras, or false if it needs none. */
json_t *describe_extras(struct pass *pass, json_t *kind, const json_t *function,
                        const json_t *entry, const struct operand *handle);

/* The steps, in order. */
void bind_driver(struct pass *pass);
void bind_kinds(struct pass *pass);
void yield_to_users_kinds(struct pass *pass);
void bind_objects(struct pass *pass);
void bind_traits(struct pass *pass);
void bind_callbacks(struct pass *pass);
void bind_undecided(struct pass *pass);
void bind_special(struct pass *pass);
void bind_checks(struct pass *pass);
void bind_work(struct pass *pass);
void bind_retries(struct pass *pass);
void bind_names(struct pass *pass);

#endif
