/* Tells from names alone whether a type holds a status, and which of its values are failures.
 * `cushim init` drafts a status from this, and a function that its spec does not cover gets a
 * result from it. */
#ifndef CUSHIM_MODEL_CODES_H
#define CUSHIM_MODEL_CODES_H

#include "support/file.h"
#include "support/table.h"
#include "support/value.h"

/* The arrays of a header or a model. */
struct vocabulary {
    struct arena *arena;
    const json_t *functions, *enums, *records, *constants;
    struct loose_codes *loose; /* NULL at first: of the constants that belong to no type in use */
    struct table examined;     /* the codes of each TYPE so far */
};

enum meaning {
    NO_STATUS,        /* or one for which 0 is a failure */
    PERHAPS_A_STATUS, /* nothing says whether 0 means success or false */
    ZERO_IS_SUCCESS,
};

struct codes {
    enum meaning meaning;
    const json_t *type;
    const char *field; /* that holds the code, if the type is a struct */
    bool generic;      /* an integer type that may also hold counts and truth values */
    const json_t *ok;  /* {name, value}; NULL if no constant is named for success */
    json_t *failures;  /* the constants that go with it */
    json_t *chosen;    /* private: what codes_failure has answered, by key */
};

struct codes codes_of(struct vocabulary *vocabulary, const json_t *type);

/* The failure that is named for a key of "status", such as "no_library"; with NULL, for failure in
 * general. NULL if there is none. */
const json_t *codes_failure(struct arena *arena, const struct codes *codes, const char *key);

/* Whether the name says that the result is a truth value or an amount, whatever its type. */
bool answers_a_question(struct arena *arena, const json_t *function);
/* Whether the name says that the result is a status, as that of foo_last_error is. */
bool tells_a_status(struct arena *arena, const json_t *function);
/* The parameter through which the function seems to store a status, or NULL. */
const json_t *find_status_output(struct vocabulary *vocabulary, const json_t *function);

#endif
