/* A pass decorates the model from the spec: void NAME_decorate(struct pass *).
 *
 * All JSON lives in the arena, so references need no counting. TYPE objects are shared between
 * their uses and must not be changed; functions, their parameters and variants, records and fields
 * may be. A parameter named `at` or `entry` is the node of the spec that an error points to. The
 * pass_find_* functions return NULL quietly; their namesakes report an error first.
 */
#ifndef CUSHIM_MODEL_PASS_H
#define CUSHIM_MODEL_PASS_H

#include "support/diag.h"
#include "support/file.h"
#include "support/value.h"

struct older_sources;
struct spec;

struct pass {
    struct arena *arena;
    struct diag *diag;
    json_t *spec; /* checked against its schema, with "extends" merged in */
    json_t *model;
    const char *target;
    const struct older_sources *older;
    const json_t *language; /* the target's table, or NULL */

    /* The function that an entry is being applied to, or NULL. If the entry does not fit it, and
     * the user could not have known, the error goes into `excused` under the function's name. The
     * passes then start afresh, and no entry selects that function. */
    const json_t *subject;
    json_t *excused;

    /* If these are arrays, they get what is reported, for `cushim diff` to list:
     * pass_undecided adds {name, reason} to the first, and pass_error a string to the second. */
    json_t *undecided, *misfits;

    /* For the helpers below. */
    const struct spec *source;
    const json_t *origins;                                                /* as in struct header */
    json_t *functions, *skipped, *records, *enums, *typedefs, *constants; /* by name */
    json_t *kinds_by_role; /* the first kind with each role */
};

void bind_decorate(struct pass *pass);
void meanings_decorate(struct pass *pass);
void describe_decorate(struct pass *pass);
void declare_decorate(struct pass *pass);
void fit_decorate(struct pass *pass);
void sim_decorate(struct pass *pass);
void run_decorate(struct pass *pass);
void python_decorate(struct pass *pass);

/* Follow with diag_mend(pass->diag, ...) to say what to do. */
void pass_error(struct pass *pass, const json_t *at, const char *format, ...) PRINTF_LIKE(3, 4);
/* The spec must say something about this function and does not. `why` follows the function's name:
 * "takes a callback; add it to ...". It is a warning if a plain shim is safe, or if the headers are
 * those of a bundled spec, which they may be newer than. `cushim diff` lists it. */
void pass_undecided(struct pass *pass, const json_t *function, bool is_safe, const char *why);
/* For an entry that selects nothing: an error in the user's file, a warning in a bundled one. */
void pass_unused(struct pass *pass, const json_t *entry, const char *message);
bool pass_is_bundled(const struct pass *pass, const json_t *node);

/* Whether the header's version is within the entry's "since" and "until", if it has any. */
bool pass_applies(const struct pass *pass, const json_t *entry);
/* An array of the functions that an entry's name or pattern selects, in the header's order,
 * each followed by its older ABI versions. It is empty if the entry does not apply. Matching
 * nothing is an error unless the entry or "functions" makes the name optional or bounds it, or the
 * header has the function and it is skipped. */
json_t *pass_match(struct pass *pass, const char *pattern, const json_t *entry);
json_t *pass_find_matches(const struct pass *pass, const char *pattern, const json_t *entry);
/* The same for one name: its function, or NULL. */
json_t *pass_function(struct pass *pass, const char *name, const json_t *entry);
json_t *pass_find_function(const struct pass *pass, const char *name);

json_t *pass_parameter(struct pass *pass, const json_t *function, const char *name,
                       const json_t *at);
json_t *pass_find_parameter(const json_t *function, const char *name);

/* By its name in records[] or by a typedef of it. */
json_t *pass_record(struct pass *pass, const char *name, const json_t *at);
json_t *pass_find_record(const struct pass *pass, const char *name);

/* Looks inside anonymous members too: fields with "anonymous": true and an empty name. The
 * field's offset is then counted from the start of that member. */
json_t *pass_field(struct pass *pass, const json_t *record, const char *name, const json_t *at);
json_t *pass_find_field(const struct pass *pass, const json_t *record, const char *name);

/* {name, value} of a macro constant or an enumerator. */
json_t *pass_constant(struct pass *pass, const char *name, const json_t *at);
json_t *pass_find_constant(const struct pass *pass, const char *name);

/* Whether the spec lists this function or record in windows.differs. */
bool pass_differs_on_windows(const struct pass *pass, const char *name);

/* {name, type} */
json_t *pass_typedef(struct pass *pass, const char *name, const json_t *at);
json_t *pass_find_typedef(const struct pass *pass, const char *name);

json_t *pass_find_enum(const struct pass *pass, const char *name);

/* Whether two functions take and return the same types, whatever typedefs they are written with. */
bool same_signature(const json_t *a, const json_t *b);

/* C text that declares `name` with a TYPE, such as "void (*name)(int)". */
const char *pass_declare(struct pass *pass, const json_t *type, const char *name);

#endif
