/* The history of a library's functions, from the header of typedefs that NVIDIA ships beside the
 * main one: X.h has XTypedefs.h, with a PFN_family_vVERSION[_suffix] for every signature. */
#ifndef CUSHIM_SIM_RELEASES_H
#define CUSHIM_SIM_RELEASES_H

#include "model/pass.h"

/* An array of {family, since, suffix, declarations, arguments}, or NULL after an error. The last
 * two are missing where the signature needs types that the header keeps to itself. */
json_t *releases_read(struct pass *pass);

#endif
