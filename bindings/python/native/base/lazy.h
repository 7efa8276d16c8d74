/* Classes that are made on first use. */
#ifndef CUSHIM_PYTHON_LAZY_H
#define CUSHIM_PYTHON_LAZY_H

#include "base/cpython.h"

void *lazy_publish(struct type *type, void *made);
/* For objects that no other thread has seen yet, and that all threads will use. */
PyObject *lazy_share(PyObject *object);
/* Makes and publishes the class of a handle or record: borrowed, and valid for ever. Consumes
 * `accessors`, which like `methods` may be NULL. */
PyTypeObject *lazy_class(struct type *type, PyTypeObject *base, PyGetSetDef *accessors,
                         PyMethodDef *methods);
/* The type of a class that lazy_class made from `base`, or of a user's subclass of one. */
struct type *class_type(PyTypeObject *class, const PyTypeObject *base);
const char *short_name(const struct type *type);

#endif
