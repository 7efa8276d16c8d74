/* The steps of loading a spec, in the order in which spec.c takes them. */
#ifndef CUSHIM_SPEC_LOAD_H
#define CUSHIM_SPEC_LOAD_H

#include "spec/places.h"
#include "spec/spec.h"

struct load {
    struct arena *arena;
    struct diag *diag;
    struct places *places;
    size_t earlier_errors;   /* those that `diag` held before this load */
    bool incomplete;         /* a file could not be read, so a missing key proves nothing */
    json_t *implied_lengths; /* by rule, the node that spec_imply last gave it */
};

/* Each step stops early then, so that a file of nothing but errors is refused quickly. */
static inline bool load_has_given_up(const struct load *load)
{
    return load->diag->errors - load->earlier_errors >= SPEC_MAX_ERRORS;
}

/* The file as terminated UTF-8 without a byte order mark, or NULL after an error. */
const char *spec_decode(struct load *load, const char *file, const char *data, size_t size);

/* Reads past the usual slips, reporting each. NULL if the text cannot be understood. */
json_t *spec_parse(struct load *load, const char *file, const char *text);

/* Reports each shape of `over` that would change one of `base`. */
void spec_keep_shapes(struct load *load, const json_t *base, const json_t *over);

/* Lays `over` onto `base`, leaving out the notes. */
void spec_merge(struct load *load, json_t *base, json_t *over);

/* Adds the keys that follow from others, in what has been merged so far. */
void spec_imply(struct load *load, json_t *root);

/* Checks a document against the built-in schema at this path. */
void spec_validate(struct load *load, json_t *root, const char *schema);

/* Sorts the keys of every object in the tree. */
void spec_sort(struct arena *arena, json_t *node);

#endif
