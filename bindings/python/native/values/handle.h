/* Handles: integers and pointers with a class of their own. */
#ifndef CUSHIM_PYTHON_HANDLE_H
#define CUSHIM_PYTHON_HANDLE_H

#include "values/scratch.h"

struct handle {
    PyObject ob_base;
    struct type *type;
    void *where; /* &value, or the memory that `_ptr` named */
    uint64_t value;
    PyObject *kept; /* what the object behind the handle points into, or NULL */
};

extern PyTypeObject handle_class;

/* Borrowed, and valid for ever. */
PyTypeObject *handle_class_of(struct type *type);
PyObject *handle_from_c(struct type *type, const void *from);
bool handle_to_c(struct type *type, PyObject *value, void *to, struct scratch *scratch);

#endif
