/* Checks the names in templates against the model's schema, whether or not they get rendered. */
#ifndef CUSHIM_RENDER_VOCABULARY_H
#define CUSHIM_RENDER_VOCABULARY_H

#include "render/mustache.h"

/* Warns once of each tag whose name nothing around it has, wherever its partial is included. */
void vocabulary_check(struct diag *diag, const struct mustache_template *const templates[],
                      size_t count);

#endif
