/* Builds the model, the one tree that templates see, from a spec and its headers. */
#ifndef CUSHIM_MODEL_MODEL_H
#define CUSHIM_MODEL_MODEL_H

#include "model/pass.h"
#include "support/file.h"

enum { MODEL_FORMAT = 1 };

struct model_options {
    struct strings folders; /* -I */
    struct strings defines; /* -D */
    const char *target;     /* NULL for "c" */
    FILE *notes;            /* told which headers are used; may be NULL */
    const json_t *language; /* the target's table, or NULL */
    bool described;         /* add what only templates other than the C ones use */
    bool standalone;        /* the output must compile without the headers */
    bool own_companions;    /* read no companion that a bundled spec names */
    bool tolerant;          /* a spec that does not fit the header is no error */
};

struct model {
    json_t *root;
    struct strings files;        /* the headers that were read */
    json_t *undecided, *misfits; /* if tolerant: as in struct pass */
};

/* False after reporting every error. */
bool model_build(struct arena *arena, struct diag *diag, const struct spec *spec,
                 const struct model_options *options, struct model *model);

/* The stable fields as JSON, with one function, record or enum on each line. */
const char *model_export(struct arena *arena, const json_t *model);

#endif
