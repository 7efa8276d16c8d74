/* The libraries, and their classes and functions by name. Nothing here sets an error. */
#ifndef CUSHIM_PYTHON_MEMBERS_H
#define CUSHIM_PYTHON_MEMBERS_H

#include "base/cpython.h"

/* Ends with NULL. */
extern struct library *const libraries[];

const struct member *member_named(const struct library *library, const char *name);
/* The type that another binding's class, or a base of it, has the name of. NULL if none. */
const struct type *type_named_like(const PyTypeObject *class);

#endif
