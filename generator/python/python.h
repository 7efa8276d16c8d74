/* The pass for --target python. It adds one object, model.python, which holds the rows of the
 * tables that bindings/python/native/tables.h declares:
 *
 *   types[]      each after those it refers to          bound[]  functions, with their roles
 *   members[]    the module's names, sorted             integers[], unbound[] */
#ifndef CUSHIM_PYTHON_H
#define CUSHIM_PYTHON_H

#include "model/pass.h"

enum { PYTHON_MAX_PARAMETERS = 35 }; /* one more row may hold the result */

struct python {
    struct pass *pass;
    json_t *section; /* the spec's "parameters" */
    json_t *output;
    json_t *types;      /* by id */
    json_t *tagged;     /* the enums and records among them, by tag */
    json_t *members;    /* by name */
    json_t *used_rules; /* by key */
    json_t *places;     /* every "owner.name" that could have a rule */
};

/* rules.c */

/* The most specific rule for a parameter or field, or NULL. */
json_t *python_rule(struct python *python, const char *owner, const char *name);
void python_report_unused_rules(struct python *python);
/* The value of the most specific key that matches a name, or NULL. */
json_t *python_best_match(const struct python *python, json_t *by_pattern, const char *name,
                          const char **best);
/* How far the first row whose c_name matches `name` is from row `from`. Reports one that is
 * missing. */
int python_distance(struct python *python, const json_t *items, size_t from, const char *owner,
                    const json_t *name);
/* The rule for a pointer or for a handle of device memory; otherwise NULL. */
json_t *python_rule_for_type(struct python *python, const char *owner, const char *name,
                             const json_t *type, bool is_pointer);
/* Applies the keys that parameters and fields share: "box", "unit" and "kernel". */
void python_apply_shared_rule(struct python *python, json_t *items, size_t index, const char *owner,
                              json_t *rule);
/* Sets KEY to the word in upper case, and "is" to {word: true}, for templates to branch on. */
void python_set_word(struct python *python, json_t *row, const char *key, const char *word);
bool python_is(const json_t *row, const char *word);
/* The name, with an underscore if it is a Python keyword. */
const char *python_identifier(struct python *python, const char *name);

/* types.c: these return a row of types[], or NULL for what Python cannot represent */

bool is_kind(const json_t *type, const char *kind);
/* What a pointer or an array parameter points to, or NULL. */
json_t *pointee_of(const json_t *type);
bool is_char(const json_t *type);
/* A function pointer, or the library's own typedef of an integer or an opaque pointer. */
bool is_handle(const json_t *type);
/* `hint` names a function pointer that has no typedef. */
json_t *python_type(struct python *python, const json_t *type, const char *hint);
/* By a typedef's name, or by one of the spec's own words such as "flag" or "int[]". */
json_t *python_named_type(struct python *python, const char *name, const json_t *at);
json_t *python_plain_type(struct python *python, const char *kind);
/* A class of this name that holds a value of the plain type. */
void python_number_class(struct python *python, const char *name, const json_t *plain);
json_t *python_list_type(struct python *python, json_t *element);
void python_add_member(struct python *python, const char *name, const char *key, json_t *row);
void python_export_types(struct python *python);

/* borrowed.c */

/* A row that only names a class of the driver's module. */
json_t *python_driver_type(struct python *python, const char *name, const json_t *at);
void python_add_base(struct python *python, json_t *row);
void python_add_borrowed_names(struct python *python);

/* records.c */

void python_add_fields(struct python *python, json_t *row, const json_t *record);

/* parameters.c */

/* Returns the rows, or NULL and the reason why the function cannot be bound. */
json_t *python_parameters(struct python *python, const json_t *function, const char **why_not);
json_t *python_callback(struct python *python, const json_t *type, const char *name);

/* choices.c */

/* Gives a variant or options parameter what each value of its selector means. */
void python_add_variants(struct python *python, json_t *row, const json_t *selector,
                         const json_t *at);
void python_add_option_sizes(struct python *python, json_t *row, const json_t *selector);
/* For an address that is only "kept" if a list of options has the one that `when` names. */
void python_add_keeping_option(struct python *python, json_t *rows, size_t index, const char *owner,
                               json_t *when);
/* From the function's "when" under "callbacks". */
void python_add_callback_tag(struct python *python, json_t *row, const char *function);

/* effects.c */

void python_add_effect(json_t *bound, const json_t *function);
/* The functions that tell streams apart and describe kernels, if the library has them. */
void python_add_queries(struct python *python);

/* functions.c */

void python_add_functions(struct python *python);
void python_add_unbound(struct python *python, const char *name, const char *reason);

/* help.c */

void python_add_help(struct python *python);

/* former.c */
void python_add_former_names(struct python *python);
bool python_is_former_field(const struct python *python, const char *owner, const char *name);
void python_add_former_fields(struct python *python, json_t *row);

#endif
