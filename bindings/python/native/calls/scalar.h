/* The quick conversion of an integer, enum or handle that is given in its usual class. */
#ifndef CUSHIM_PYTHON_SCALAR_H
#define CUSHIM_PYTHON_SCALAR_H

#include "base/number.h"
#include "values/enum.h"
#include "values/handle.h"

static inline bool is_scalar_type(const struct type *type)
{
    return type->kind == KIND_INT || type->kind == KIND_ENUM || type->kind == KIND_HANDLE ||
           type->kind == KIND_ADDRESS;
}

/* False, with no exception, for anything else. */
static inline bool scalar_to_c(const struct type *type, PyObject *value, union slot *slot)
{
    const PyTypeObject *class = Py_TYPE(value);
    if (class == &PyLong_Type)
        return natural_to_c(type->size, value, &slot->integer);
    if (type->kind == KIND_HANDLE && class == atomic_load(&type->made)) {
        const struct handle *handle = (struct handle *)value;
        slot->integer = handle->value;
        return handle->where == &handle->value && !whole_was_released(handle);
    }
    return type->kind == KIND_ENUM && class == enum_class_if_made(type) &&
           natural_to_c(type->size, value, &slot->integer);
}

#endif
