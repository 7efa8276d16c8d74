/* Types as text: as people read them, and as the calling convention sees them. */
#ifndef CUSHIM_DIFF_SHAPE_H
#define CUSHIM_DIFF_SHAPE_H

#include "support/text.h"
#include "support/value.h"

/* Equal for two types if they differ only in typedefs, qualifiers and parameter names. A function
 * of the model counts as a type. Records go by name: their layouts are compared separately. */
const char *type_shape(struct arena *arena, const json_t *type);

/* The fields of a record as {name, offset, bits, bit_offset, type, declaration}. Those of nested
 * anonymous records stand in their place, with dotted names and offsets from the outer start. */
json_t *flat_fields(struct arena *arena, const json_t *records_by_name, const json_t *record);

#endif
