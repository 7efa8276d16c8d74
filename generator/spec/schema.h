/* The built-in JSON Schema files: following their references and matching their patterns. */
#ifndef CUSHIM_SPEC_SCHEMA_H
#define CUSHIM_SPEC_SCHEMA_H

#include "support/table.h"

#include <jansson.h>
#include <stdbool.h>

/* One node of a schema file. */
struct schema {
    const char *file; /* its embedded path */
    json_t *rules;
};

/* Starts as {.arena = arena}; holds what has been parsed or compiled so far. */
struct schemas {
    struct arena *arena;
    json_t *files;
    struct table resolved; /* by the address of a "$ref" */
    struct pattern *patterns;
};

/* `reference` is "FILE", "#/POINTER" or both, as written in `from`. NULL rules if there is none. */
struct schema schemas_resolve(struct schemas *schemas, const char *from, const char *reference);
/* What the node's "$ref" names. NULL rules if it has none. */
struct schema schemas_follow(struct schemas *schemas, struct schema schema);
/* `pattern` is a POSIX extended expression; one that does not compile matches nothing. */
bool schemas_match(struct schemas *schemas, const char *pattern, const char *string);
void schemas_free(struct schemas *schemas);

#endif
