/* Where each node and key was written, which Jansson does not keep. */
#ifndef CUSHIM_SPEC_PLACES_H
#define CUSHIM_SPEC_PLACES_H

#include "support/diag.h"

#include <jansson.h>

/* `file` is the answer for what has no place. */
struct places *places_new(struct arena *arena, const char *file);

/* With a NULL `key` these mean the node itself; otherwise that key of the object. */
void places_set(struct places *places, const json_t *node, const char *key, struct location at);
struct location places_get(const struct places *places, const json_t *node, const char *key);

/* The place of a member's value; of its key for true, false and null, which Jansson shares. */
struct location places_get_value(const struct places *places, const json_t *object,
                                 const char *key);

#endif
