/* What a binding in another language needs of the model. Each step runs only if it will be used.
 *
 * For every target, and the exported JSON:
 *   meanings.c   directions, lengths, nullability, kinds and may_block
 *   runtime.c    the runtime's own declarations, and the library's _load and _has
 * For a user's templates, and a target with a language table:
 *   describe.c   flags to branch on
 *   forms.c      one entry for each C function that a binding can call
 * For a target with a language table:
 *   idents.c     a name in that language for everything
 *   members.c    what to declare so that a record has C's layout
 *   order.c      the types, each after those it mentions
 */
#ifndef CUSHIM_DESCRIBE_DESCRIBE_H
#define CUSHIM_DESCRIBE_DESCRIBE_H

#include "model/pass.h"
#include "support/table.h"

struct description {
    struct arena *arena;
    const char *prefix;                 /* of the shims' names */
    const json_t *language;             /* the target's table, or NULL */
    json_t *records, *enums, *typedefs; /* by name: the library's and the runtime's */
    json_t *types;                      /* every TYPE, once, after those within it */
    struct table seen;                  /* the same, by address */
    json_t *taken;                      /* keywords, and the idents given at file scope */
    json_t *keywords;
};

/* Further members for some of the model's objects. */
struct facts {
    struct table by_object;
    json_t *objects;
};

/* meanings.c */
/* Those that the model does not hold yet. It only reads the model. */
struct facts meanings_find(struct arena *arena, const json_t *model);
/* NULL if there are none. */
json_t *facts_of(const struct facts *facts, const json_t *object);
void meanings_add(struct arena *arena, json_t *model);

/* runtime.c: a new object with the members "runtime" and "loader_functions". It only reads the
 * model, so it may run beside the templates. */
json_t *runtime_describe(struct arena *arena, const json_t *model);

/* describe.c */
/* Sets "is" to {word: true}. */
void describe_as(json_t *object, const char *word);
json_t *describe_pointer_to(json_t *pointee, const char *spelling);

/* forms.c */
void forms_add(struct description *description, json_t *function);

/* idents.c. A unit is the model or its "runtime". */
void idents_start(struct description *description);
void idents_give_globals(struct description *description, json_t *unit);
void idents_give_type(struct description *description, json_t *type);
void idents_give_parameters(struct description *description, const json_t *parameters);
/* A name for a field that `used` lacks, and then has. */
const char *idents_of_field(const struct description *description, const char *name, json_t *used);
/* The table's name for a kind of number, such as "uint" of 4 bytes, or NULL. */
const char *idents_of_number(const struct description *description, const char *kind,
                             json_int_t size);

/* members.c */
void members_add(struct description *description, json_t *record);
/* Whether fillers may put a value of this type in other registers than C does. */
bool members_change_passing(const struct description *description, const json_t *type);

/* order.c */
void order_types(struct description *description, json_t *unit, json_t *declared);

#endif
