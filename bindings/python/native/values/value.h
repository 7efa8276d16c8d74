/* Values of any type. A record has fields, which hold values, which may be records; and a kernel's
 * arguments are one value made of others. So the files behind this header call each other. */
#ifndef CUSHIM_PYTHON_VALUE_H
#define CUSHIM_PYTHON_VALUE_H

#include "values/pins.h"
#include "values/scratch.h"

/* value.c */

/* `length` receives a buffer's size, or UNKNOWN_LENGTH for a bare address. */
bool address_to_c(PyObject *value, bool writable, void **to, Py_ssize_t *length,
                  struct scratch *scratch);
bool value_to_c(struct type *type, PyObject *value, void *to, struct scratch *scratch);
PyObject *value_from_c(struct type *type, const void *from);
/* A tuple of the items of a list-like value, which no other thread can change. */
PyObject *list_items(const struct type *element, PyObject *value);
bool items_to_c(struct type *element, PyObject *items, void *to, struct scratch *scratch);
PyObject *list_from_c(struct type *element, const void *from, size_t count);

/* kernel.c */

bool kernel_init(void);
bool kernel_arguments_to_c(PyObject *value, void **to, struct scratch *scratch);

/* record.c */

extern PyTypeObject record_class;

/* Borrowed, and valid for ever. */
PyTypeObject *record_class_of(struct type *type);
struct record *record_new(struct type *type, size_t count);
/* A zeroed record of the same class and size, with memory of its own. */
struct record *record_like(struct record *record);
PyObject *record_view(struct record *parent, struct type *type, char *data);
/* Borrowed from `value` or the scratch. Another binding's struct of that name becomes a view. */
struct record *record_cast(struct type *type, PyObject *value, struct scratch *scratch);

/* copy.c: methods of records */

/* `memo` is NULL for a shallow copy. */
PyObject *record_copy(PyObject *self, PyObject *memo);
PyObject *record_reduce(PyObject *self, PyObject *unused);
PyObject *record_set_state(PyObject *self, PyObject *arguments);

/* field.c */

PyGetSetDef *field_accessors(const struct type *type);
/* `*methods` stays NULL for a type that has none. */
bool field_methods(const struct type *type, PyMethodDef **methods);
PyObject *field_get(PyObject *self, void *closure);

#endif
