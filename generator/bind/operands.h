/* The values that a spec names by a path: a parameter, then fields after dots, with [] for the
 * current item of an array. Pointers are followed as needed.
 *
 * A path is checked against the types and becomes an operand, so no C from a spec reaches the
 * output. Passes ask the operand what they need to know. Its C text is only ever printed. */
#ifndef CUSHIM_BIND_OPERANDS_H
#define CUSHIM_BIND_OPERANDS_H

#include "model/pass.h"

enum operand_step {
    OPERAND_PARAMETER,
    OPERAND_RESULT, /* has no text: the template names the variable */
    OPERAND_FIELD,  /* of `from`, or of what `from` points to */
    OPERAND_ITEM,   /* of the array `from`, at the template's variable `item` */
    OPERAND_TARGET, /* what `from` points to */
};

/* The last step of a path. It lives in the arena. A function that returns one returns NULL after
 * an error, which it has reported, and every function that takes one accepts NULL. */
struct operand {
    enum operand_step step;
    const struct operand *from;
    const char *name; /* of a parameter or field */
    const json_t *type;
    const char *text; /* a C expression, for templates and messages */
};

/* A pointer is not NULL, or a value is one of some constants. */
struct condition {
    const struct operand *operand;
    const json_t *constants; /* an array of names and integers, or NULL for a pointer */
};

/* The operands of one statement, and what must hold before it runs. */
struct operands {
    struct pass *pass;
    const json_t *function;
    const char *side;  /* replaces {side} in paths, or NULL */
    const char *start; /* a path that goes before each path, or NULL */
    bool has_items;    /* a path has [], so the statement belongs in a loop */
    struct condition *conditions;
    size_t condition_count;
};

struct operands operands_of(struct pass *pass, const json_t *function);

/* Making operands. Each pointer that is followed becomes a condition. */

const struct operand *operand_at(struct operands *operands, const char *path, const json_t *at);
const struct operand *operand_of_parameter(struct operands *operands, const json_t *parameter);
const struct operand *operand_of_result(struct operands *operands);
const struct operand *operand_field(struct operands *operands, const struct operand *whole,
                                    const char *name, const json_t *at);
const struct operand *operand_follow(struct operands *operands, const struct operand *pointer);
/* Whether the function has the parameter at which a path starts. */
bool operands_have(const struct operands *operands, const char *path);
/* Adds the conditions for reading an operand that was made for another statement. */
void operands_guard(struct operands *operands, const struct operand *operand);
/* Adds an entry's "when": each path equals its constant, or one in its list. */
void operands_require(struct operands *operands, const json_t *entry);

/* Asking about them. */

const json_t *operand_type(const struct operand *operand);
bool operand_equals(const struct operand *a, const struct operand *b);
/* The last pointer that is followed to reach it, or NULL if it lies in the arguments themselves. */
const struct operand *operand_holder(const struct operand *operand);
/* The pointer if the operand is all that a pointer leads to, and else the operand. */
const struct operand *operand_or_its_pointer(const struct operand *operand);
/* The name of the parameter that the operand is, or NULL if it is anything else. */
const char *operand_parameter_name(const struct operand *operand);
/* Whether it is an integer or a pointer. Reports that it is not. */
bool operand_is_number(struct operands *operands, const struct operand *operand, const json_t *at);
/* The path that a spec would write for it. */
const char *operand_path(struct operands *operands, const struct operand *operand);

/* Writing them as C. */

/* An integer or a pointer, as an expression that converts to uint64_t. */
const char *operand_number(struct operands *operands, const struct operand *operand,
                           const json_t *at);
/* The operand without its holder: "a.b" for p->a.b. */
const char *operand_member(struct operands *operands, const struct operand *operand);
/* The product of a path, an integer or a list of them. Follows pointers to integers. */
const char *operand_quantity(struct operands *operands, const json_t *node);
/* All conditions joined by &&, or "" if there is none. */
const char *operands_condition(struct operands *operands);

/* Sets `key` in `view` from the entry's member of that name, or to "" if it has none. */
void bind_quantity(struct operands *operands, json_t *view, const json_t *entry, const char *key);
const struct operand *bind_handle(struct operands *operands, json_t *view, const json_t *entry,
                                  const char *key);

#endif
