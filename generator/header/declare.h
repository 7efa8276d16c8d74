/* Writes C declarations from the model's TYPE objects. */
#ifndef CUSHIM_HEADER_DECLARE_H
#define CUSHIM_HEADER_DECLARE_H

#include "support/arena.h"
#include "support/value.h"

/* Such as "void (*name)(int count)". An empty name gives the type's spelling. */
const char *type_declare(struct arena *arena, const json_t *type, const char *name);
/* Text that declares whatever name follows it: "int ", "char *" or "__typeof__(int (*)(void)) ". */
const char *type_prefix(struct arena *arena, const json_t *type);
/* False if its spelling holds a made-up name or lacks an inner array's length. */
bool type_is_nameable(const json_t *type);

bool is_keyword(const char *name);
/* Whether a field, or the last in a path, is space that a later release may give to new ones. */
bool is_padding(const char *name);

#endif
