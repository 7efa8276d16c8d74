/* Handles: integers and pointers with a class of their own. */
#ifndef CUSHIM_PYTHON_HANDLE_H
#define CUSHIM_PYTHON_HANDLE_H

#include "owned/hold.h"
#include "values/scratch.h"

struct handle {
    PyObject ob_base;
    struct type *type;
    void *where; /* &value, or the memory that `_ptr` named */
    uint64_t value;
    PyObject *kept;  /* what the object behind the handle points into, or NULL */
    PyObject *whole; /* the Owned that it is a part of, as a function is of a module; or NULL */
};

extern PyTypeObject handle_class;

static inline bool whole_was_released(const struct handle *handle)
{
    return handle->whole && atomic_load(&((struct owned *)handle->whole)->released);
}

/* The same for all the types that name one thing, as cudaStream_t and CUstream do. */
static inline const struct type *handle_family(const struct type *type)
{
    return type->base ? type->base : type;
}

/* Of a function pointer type. A host function may be set through one library and read back through
 * another. It gets nothing but its data, so one trampoline serves both, and both recognise it. */
static inline any_function handle_trampoline(const struct type *type)
{
    const struct callback *own = type->callback;
    bool takes_only_data = own->count == 1 && own->parameters[0].role == ROLE_USER_DATA;
    return (takes_only_data ? handle_family(type)->callback : own)->trampoline;
}

bool error_whole_released(const struct handle *handle);
/* Makes a new handle keep alive `given`, if that is an Owned, or else what `given` is a part of. */
void handle_set_whole(PyObject *handle, PyObject *given);
/* Borrowed, and valid for ever. */
PyTypeObject *handle_class_of(struct type *type);
PyObject *handle_from_c(struct type *type, const void *from);
bool handle_to_c(struct type *type, PyObject *value, void *to, struct scratch *scratch);

#endif
