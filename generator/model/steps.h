/* The passes that every model goes through, in order. */
#ifndef CUSHIM_MODEL_STEPS_H
#define CUSHIM_MODEL_STEPS_H

#include "model/pass.h"
#include "support/file.h"

/* library.c: the version, and the sonames and folders to load from. */
void library_decorate(struct pass *pass);
/* Adds the macros that library_decorate will look up. */
void library_wanted(struct arena *arena, const json_t *spec, struct strings *wanted);

/* selection.c: drops what the spec excludes or skips, and names the shims of the rest. */
void selection_decorate(struct pass *pass);

/* status.c: what each function returns when it cannot be called. */
void status_decorate(struct pass *pass);
void status_wanted(struct arena *arena, const json_t *spec, struct strings *wanted);

#endif
