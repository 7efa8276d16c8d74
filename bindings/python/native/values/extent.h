/* How much memory a call touches, and how much a device array has. */
#ifndef CUSHIM_PYTHON_EXTENT_H
#define CUSHIM_PYTHON_EXTENT_H

#include "values/scratch.h"

/* A parameter or field, as a way to the values of those beside it. */
struct siblings {
    uint64_t (*read)(const struct siblings *siblings, int distance);
    const void *entry, *values;
};

/* a * b + c, or the largest value if that overflows. */
uint64_t multiply_add(uint64_t a, uint64_t b, uint64_t c);
/* Where the bytes end that a strided copy touches. */
uint64_t end_of_box(const struct box *box, uint64_t unit, const struct siblings *siblings);

bool extent_init(void);
/* Its __cuda_array_interface__, which counts for more than its being an integer. NULL with no
 * exception if it has none. */
PyObject *device_interface_of(PyObject *value);
/* Stores the address from a __cuda_array_interface__, and notes the array in the scratch. */
bool device_array_to_c(PyObject *interface, void *to, struct scratch *scratch);
bool device_array_note(struct scratch *scratch, struct device_array array);
/* For the registration of a read-only buffer. */
bool read_only_note(struct scratch *scratch, const void *at);
bool error_read_only(const char *what);
/* Checks the array whose address was stored `at`, if there is one. */
bool device_array_check(const struct scratch *scratch, const void *at, uint64_t needed,
                        bool writable);

#endif
