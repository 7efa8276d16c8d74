/* Enums. */
#ifndef CUSHIM_PYTHON_ENUM_H
#define CUSHIM_PYTHON_ENUM_H

#include "base/cpython.h"

PyTypeObject *enum_class(struct type *type);
PyObject *enum_from_c(struct type *type, int64_t value);
bool enum_to_c(struct type *type, PyObject *value, void *to);
/* Borrowed, or NULL with no error while nothing has made the class. */
PyTypeObject *enum_class_if_made(const struct type *type);
/* What the spec says of this enumerator, or else of the base's that has the same value; or NULL. */
const char *enum_sentence(const struct type *type, const struct constant *enumerator);

#endif
