/* Builds a call's result: the status, then the outputs in the order of the parameters. After a
 * failure the outputs are None, since the library may have left them unwritten. */
#include "calls/callback.h"
#include "calls/frame.h"
#include "calls/steps.h"
#include "owned/owned.h"
#include "values/enum.h"
#include "values/handle.h"
#include "values/pins.h"
#include "values/value.h"

#include <string.h>

static PyObject *single_output(const struct frame *frame, const struct parameter *parameter,
                               int index)
{
    if (!frame->slots[index].pointer)
        Py_RETURN_NONE;
    if (parameter->type->kind == KIND_RECORD) {
        PyObject *record = frame->objects[index];
        return closures_recover((struct record *)record) ? Py_NewRef(record) : NULL;
    }
    PyObject *value = value_from_c(parameter->type, &frame->cells[index]);
    if (value && frame->kept && parameter->type->kind == KIND_HANDLE)
        ((struct handle *)value)->kept = Py_NewRef(frame->kept);
    return value;
}

static PyObject *output(const struct frame *frame, const struct parameter *parameter, int index)
{
    const union slot *slot = &frame->slots[index];
    switch (parameter->role) {
    case ROLE_INOUT:
    case ROLE_OUT:
        return single_output(frame, parameter, index);
    case ROLE_OUT_BYTES:
        return PyBytes_FromStringAndSize(slot->pointer, (Py_ssize_t)frame->lengths[index]);
    case ROLE_OUT_LIST:
        return list_from_c(parameter->type, slot->pointer, frame->lengths[index]);
    case ROLE_OUT_BORROWED:
        return list_from_c(parameter->type, frame->cells[index].pointer,
                           (size_t)frame_integer(frame, index + parameter->length));
    case ROLE_RESULT:
        return parameter->type->kind == KIND_RECORD ? Py_NewRef(frame->objects[index])
                                                    : value_from_c(parameter->type, slot);
    default:
        return variant_output(frame, index);
    }
}

/* `value` is a new handle, or a list of them. */
static void set_whole(PyObject *value, PyObject *given)
{
    if (PyObject_TypeCheck(value, &handle_class))
        handle_set_whole(value, given);
    for (Py_ssize_t i = 0; PyList_Check(value) && i < PyList_GET_SIZE(value); i++)
        handle_set_whole(PyList_GET_ITEM(value, i), given);
}

static PyObject *own(struct frame *frame, PyObject *handle)
{
    cushim_ref ref = frame->ref, loan = frame->loan;
    frame->ref = frame->loan = 0;
    return owned_new(ref, handle, loan, frame->views);
}

/* For a call that owns what it was given: a callback, or the memory that it registered. */
static PyObject *own_input(struct frame *frame)
{
    const struct function *function = frame->function;
    if (!function->owned.call)
        return own(frame, Py_NewRef(Py_None));
    const struct parameter *parameter = &function->parameters[function->handle];
    return own(frame, value_from_c(parameter->type, &frame->slots[function->handle]));
}

/* A handle that was passed by reference shows what the library left in it, as it would in C. */
static void write_back(const struct frame *frame, const struct parameter *parameter, int index)
{
    PyObject *given = frame->objects[index];
    if (parameter->type->kind == KIND_HANDLE && PyObject_TypeCheck(given, &handle_class) &&
        handle_family(((struct handle *)given)->type) == handle_family(parameter->type))
        memcpy(((struct handle *)given)->where, &frame->cells[index], parameter->type->size);
}

static bool fill(const struct binding *binding, struct frame *frame, bool ok, PyObject *result)
{
    const struct function *function = frame->function;
    Py_ssize_t filled = 1;
    for (int i = 0; i < function->count; i++) {
        const struct parameter *parameter = &function->parameters[i];
        if (parameter->role == ROLE_REFERENCE && ok)
            write_back(frame, parameter, i);
        if (!gives_output(parameter))
            continue;
        PyObject *value =
            ok || parameter->on_failure ? output(frame, parameter, i) : Py_NewRef(Py_None);
        if (value && parameter->whole)
            set_whole(value, frame->objects[i + parameter->whole]);
        if (binding->owned && ok && function->owned.call && i == function->handle)
            value = own(frame, value);
        if (!value)
            return false;
        PyTuple_SET_ITEM(result, filled++, value);
    }
    if (filled > binding->outputs)
        return true;
    PyObject *owned = ok ? own_input(frame) : Py_NewRef(Py_None);
    PyTuple_SET_ITEM(result, filled, owned);
    return owned != NULL;
}

PyObject *outputs_start(const struct binding *binding, int64_t status)
{
    PyObject *code = status == binding->library->ok
                         ? Py_NewRef(PyTuple_GET_ITEM(binding->bare_success, 0))
                         : enum_from_c(binding->library->status, status);
    PyObject *result = code ? PyTuple_New(binding->outputs + 1) : NULL;
    if (result)
        PyTuple_SET_ITEM(result, 0, code);
    else
        Py_XDECREF(code);
    return result;
}

PyObject *outputs_convert(const struct binding *binding, struct frame *frame, int64_t status)
{
    bool ok = status == binding->library->ok;
    if (ok && binding->is_bare)
        return Py_NewRef(binding->bare_success);
    PyObject *result = outputs_start(binding, status);
    if (result && !fill(binding, frame, ok, result))
        Py_CLEAR(result);
    return result;
}
