/* What converted values point into, and what they need kept. */
#ifndef CUSHIM_PYTHON_SCRATCH_H
#define CUSHIM_PYTHON_SCRATCH_H

#include "base/cpython.h"

#define UNKNOWN_LENGTH PY_SSIZE_T_MAX

/* Another library's device array, or a buffer where one would do. Its address is stored `at`. */
struct device_array {
    struct device_array *next;
    const void *at;
    Py_ssize_t length;
    bool readonly, is_buffer;
};

/* What is known of a kernel's arguments. */
struct arguments {
    bool are_known;
    size_t count;
    const size_t *sizes; /* see signature.h; NULL for a buffer of `count` pointers */
};

struct scratch {
    PyObject *kept;          /* a list, or NULL */
    PyObject *lent;          /* a list of the views whose addresses were taken, or NULL */
    struct cleanup *cleanup; /* buffers and holds to let go of */
    struct device_array *device_arrays; /* latest first */
    struct arguments arguments;         /* the latest that were converted */
    const struct library *library;      /* of the call, or NULL */
    size_t used;
    bool lasting; /* everything goes to `kept`, which alone keeps the values valid */
    bool lends;   /* the library may use an address after the call, so `lent` is filled */
    _Alignas(16) char space[768];
};

static inline void scratch_open(struct scratch *scratch, bool lasting)
{
    scratch->kept = scratch->lent = NULL;
    scratch->cleanup = NULL;
    scratch->device_arrays = NULL;
    scratch->arguments.are_known = false;
    scratch->library = NULL;
    scratch->used = 0;
    scratch->lasting = lasting;
    scratch->lends = false;
}

void scratch_close(struct scratch *scratch);
/* Zeroed memory. */
void *scratch_take(struct scratch *scratch, size_t count, size_t size, size_t align);
bool scratch_keep(struct scratch *scratch, PyObject *object);
const Py_buffer *scratch_view(struct scratch *scratch, PyObject *object);
/* For a buffer whose address goes to the library. */
const Py_buffer *scratch_address(struct scratch *scratch, PyObject *object);
bool scratch_lend(struct scratch *scratch, PyObject *view);
bool scratch_hold(struct scratch *scratch, PyObject *owned);

#endif
