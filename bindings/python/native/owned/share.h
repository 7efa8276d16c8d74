/* An owned object, held for another library that is using it. */
#ifndef CUSHIM_PYTHON_SHARE_H
#define CUSHIM_PYTHON_SHARE_H

#include "owned/hold.h"

/* Constant but for its count. It is apart from its Python object, so that a thread which is not
 * attached can let go of it. */
struct share {
    atomic_size_t users;
    cushim_scope scope; /* its handle is the address of memory */
    uint64_t size;
    const char *kind; /* of memory, or NULL */
    bool is_readonly;
};

extern PyTypeObject share_class;

/* A new instance of that class. */
PyObject *share_new(PyObject *owned);
struct share *share_of(PyObject *object);
/* From any thread, at any time. */
void share_put(struct share *share);

/* dlpack.c: the method Share.capsule. */
PyObject *dlpack_capsule(PyObject *self, PyObject *arguments);

#endif
