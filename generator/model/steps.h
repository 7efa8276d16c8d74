/* The passes that every model goes through, in order. */
#ifndef CUSHIM_MODEL_STEPS_H
#define CUSHIM_MODEL_STEPS_H

#include "model/pass.h"
#include "support/file.h"

/* library.c: the version, and the sonames and folders to load from. */
void library_decorate(struct pass *pass);
/* Adds the macros that library_decorate will look up. */
void library_wanted(struct arena *arena, const json_t *spec, struct strings *wanted);

/* versions.c: adds the older ABI versions to the functions. */
void versions_decorate(struct pass *pass);

/* selection.c: drops what the spec excludes or skips, and names the shims of the rest. */
void selection_decorate(struct pass *pass);
/* Templates put a reason in a comment, which it must neither end nor continue. */
const char *selection_fit_for_comment(struct arena *arena, const char *reason);

/* status.c: what each function returns when it cannot be called. */
void status_decorate(struct pass *pass);
void status_wanted(struct arena *arena, const json_t *spec, struct strings *wanted);

/* succession.c, after bind_decorate: which version follows which, and in what release. */
void succession_decorate(struct pass *pass);

/* clashes.c: refuses a shim whose name is taken. */
void clashes_decorate(struct pass *pass);

#endif
