/* What the files that bind the "work" section share. */
#ifndef CUSHIM_BIND_WORK_H
#define CUSHIM_BIND_WORK_H

#include "bind/bind.h"

/* A member of the section, or NULL. */
const json_t *work_setting(const struct pass *pass, const char *key);
/* Whether it is the type that "types" gives for "graph", "exec" or "node". */
bool work_type_is(const struct pass *pass, const json_t *type, const char *role);
bool type_is_stream(const struct pass *pass, const json_t *type);
/* The function's "work" in the model, made at its first use. */
json_t *work_view_of(json_t *function);

void index_work_structs(struct pass *pass);
/* The statements that name what a function's work uses: by the entry's rules, and by the types of
 * the parameters that are neither in a rule nor keys of `named`. `place` has run before them. */
json_t *describe_uses(const struct operands *place, const json_t *entry, json_t *named);

void bind_parts(struct pass *pass);

#endif
