/* Says which libclang, headers and driver are found, and what to do about each problem. */
#ifndef CUSHIM_DOCTOR_DOCTOR_H
#define CUSHIM_DOCTOR_DOCTOR_H

#include "support/diag.h"
#include "support/file.h"

/* `folders` are the -I options. Returns the number of problems; `diag` gets an error only if the
 * examination itself could not be made. */
size_t doctor_run(struct arena *arena, struct diag *diag, const struct strings *folders, FILE *out);

#endif
