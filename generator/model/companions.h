/* Further headers that are read where they are installed, and that the output does not include. */
#ifndef CUSHIM_MODEL_COMPANIONS_H
#define CUSHIM_MODEL_COMPANIONS_H

#include "header/header.h"
#include "header/toolkit.h"
#include "model/pass.h"

/* Adds to the request those of the spec's that the toolkit has, in the order of their names.
 * `only_users` leaves out those that it inherits from a bundled spec. */
void companions_find(struct arena *arena, const struct spec *spec, bool only_users,
                     const struct toolkit *toolkit, struct header_request *request);

/* Writes their functions' prototypes without their types, and lists the "companion_tags" that
 * these need. */
void companions_decorate(struct pass *pass);

#endif
