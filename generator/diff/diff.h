/* What changed between the models of two versions of a header. */
#ifndef CUSHIM_DIFF_DIFF_H
#define CUSHIM_DIFF_DIFF_H

#include "model/model.h"

/* Both models must have been built tolerantly. Returns what `cushim diff --json` prints:
 *
 *   {format, name, old: {version}, new: {version}, breaking: bool,
 *    changes: [{breaking, change, kind, name, old, new}],     breaking ones first
 *    undecided: [{name, reason}], spec_errors: [text]}
 */
json_t *diff_models(struct arena *arena, const struct model *before, const struct model *after);
bool diff_is_empty(const json_t *diff);
void diff_print(const json_t *diff, FILE *stream);

#endif
