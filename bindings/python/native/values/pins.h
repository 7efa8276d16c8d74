/* What the pointers in a record lead to. */
#ifndef CUSHIM_PYTHON_PINS_H
#define CUSHIM_PYTHON_PINS_H

#include "values/scratch.h"

/* A struct or union, an array of anything, or a view of a part of one. */
struct record {
    PyObject ob_base;
    struct type *type;
    char *data;
    size_t size;
    struct record *root; /* the owner of a view's memory; NULL in the owner */
    void *allocation;    /* NULL in views, and where `_ptr` named the memory */
    PyObject *pins;      /* in the owner: a dict, see pins.c */
    atomic_bool exposed; /* in the owner: others may know its address, see exposed.c */
};

struct pin {
    const struct field *field;  /* NULL for an item of a list */
    uint64_t stored;            /* the pointer or handle that was written */
    Py_ssize_t length;          /* of what it points to */
    struct arguments arguments; /* if it points to a kernel's */
    bool readonly;              /* it points to memory that must not be written */
    bool is_object;             /* the value is a callable or its data, as the user gave it */
};

bool pins_init(void);
/* For a new owner. `is_foreign` says that its memory is no record's. */
PyObject *pins_new(bool is_foreign);
/* Writes `pin.stored`, and pins `value` unless that is NULL. */
bool pin_store(struct record *record, char *at, struct pin pin, PyObject *value);
/* A new reference, or NULL if nothing is pinned. Either way, `pin->stored` is what `at` holds. */
PyObject *pin_get(struct record *record, const char *at, struct pin *pin);
/* The callable or data that was assigned to such a field: a new reference, or NULL. */
PyObject *pin_get_object(struct record *record, const char *at, const struct field *field);
/* Copies a record's bytes together with their pins. */
bool pins_copy(struct record *to, char *at, struct record *from);
/* Visits the pins that count in a record with memory of its own, until a visit fails. */
bool pins_each(struct record *record,
               bool (*visit)(struct record *record, char *at, struct pin pin, PyObject *value));
/* Before a call: checks lengths, and holds what the record points to. */
bool pins_check(struct record *record, struct scratch *scratch);

#endif
