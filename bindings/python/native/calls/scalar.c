/* A short way through the commonest calls: those whose parameters are all integers, enums and
 * handles, given by position and in their usual classes. Anything else goes to call(), which also
 * words every error.
 *
 * A getter mostly returns the same few values, so it keeps their result tuples. A slot of `answers`
 * is filled once, by compare-and-swap, and its answer then never changes and is never freed. */
#include "base/lazy.h"
#include "calls/call.h"
#include "calls/frame.h"
#include "calls/steps.h"
#include "owned/loan.h"
#include "values/enum.h"
#include "values/handle.h"
#include "values/value.h"

#include <string.h>

enum { MAX_SCALARS = 8 };

struct answer {
    uint64_t value;
    PyObject *result;
};

static bool is_scalar(const struct parameter *parameter)
{
    int kind = parameter->type->kind;
    return (parameter->role == ROLE_VALUE || parameter->role == ROLE_OUT) && !parameter->whole &&
           (kind == KIND_INT || kind == KIND_ENUM || kind == KIND_HANDLE || kind == KIND_ADDRESS);
}

static inline bool scalar_to_c(const struct type *type, PyObject *value, union slot *slot)
{
    const PyTypeObject *class = Py_TYPE(value);
    if (type->kind == KIND_HANDLE && class == atomic_load(&type->made)) {
        const struct handle *handle = (struct handle *)value;
        slot->integer = handle->value;
        return handle->where == &handle->value && !whole_was_released(handle);
    }
    if (class != &PyLong_Type && (type->kind != KIND_ENUM || class != enum_class_if_made(type)))
        return false;
    int overflow;
    int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow);
    slot->integer = (uint64_t)number;
    /* Negative numbers, and those with their type's top bit set, are left to call(). */
    return slot->integer >> (8 * type->size - 1) == 0;
}

/* False if an argument needs call(). */
static inline bool fill_slots(const struct function *function, PyObject *const *arguments,
                              union slot *slots, union slot *cells)
{
    for (int i = 0; i < function->count; i++) {
        const struct parameter *parameter = &function->parameters[i];
        if (parameter->role == ROLE_OUT) {
            cells->integer = 0;
            slots[i].pointer = cells++;
        } else if (!scalar_to_c(parameter->type, *arguments++, &slots[i])) {
            return false;
        }
    }
    return true;
}

__attribute__((noinline)) static PyObject *make_result(const struct binding *binding,
                                                       int64_t status, const union slot *cells)
{
    bool ok = status == binding->library->ok;
    if (ok && !binding->outputs)
        return Py_NewRef(binding->bare_success);
    PyObject *result = outputs_start(binding, status);
    const struct parameter *parameter = binding->function->parameters;
    for (int filled = 1; result && filled <= binding->outputs; parameter++) {
        if (parameter->role != ROLE_OUT)
            continue;
        PyObject *value =
            ok || parameter->on_failure ? value_from_c(parameter->type, cells) : Py_NewRef(Py_None);
        cells++;
        if (value)
            PyTuple_SET_ITEM(result, filled++, value);
        else
            Py_CLEAR(result);
    }
    return result;
}

static PyObject *call_scalars(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                              PyObject *keywords)
{
    struct binding *binding = (struct binding *)self;
    union slot slots[MAX_SCALARS], cells[MAX_SCALARS];
    if (keywords || count != binding->arguments ||
        !fill_slots(binding->function, arguments, slots, cells))
        return call(self, arguments, count, keywords);
    return make_result(binding, call_plain(binding, slots), cells);
}

static PyObject *call_wait(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                           PyObject *keywords)
{
    return (atomic_load(&queued_loans) ? call : call_scalars)(self, arguments, count, keywords);
}

__attribute__((cold)) static void remember(struct answer *_Atomic *place, uint64_t value,
                                           PyObject *result)
{
    struct answer *answer = PyMem_RawMalloc(sizeof *answer), *empty = NULL;
    if (!answer)
        return;
    *answer = (struct answer){value, lazy_share(Py_NewRef(result))};
    /* An enum member is shared already, and a small integer too. */
    if (Py_REFCNT(PyTuple_GET_ITEM(result, 1)) == 1)
        lazy_share(PyTuple_GET_ITEM(result, 1));
    if (!atomic_compare_exchange_strong(place, &empty, answer)) {
        Py_DECREF(result);
        PyMem_RawFree(answer);
    }
}

/* C code may have written to a handle through getPtr(). */
static inline bool still_holds(const struct answer *answer, uint64_t value, bool is_handle)
{
    return answer->value == value &&
           (!is_handle || ((struct handle *)PyTuple_GET_ITEM(answer->result, 1))->value == value);
}

static PyObject *call_getter(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                             PyObject *keywords)
{
    struct binding *binding = (struct binding *)self;
    const struct function *function = binding->function;
    union slot slots[MAX_SCALARS], cell = {0};
    if (keywords || count != binding->arguments || !fill_slots(function, arguments, slots, &cell))
        return call(self, arguments, count, keywords);

    any_function shim = attached_shim(binding);
    int64_t status = shim ? function->plain.call(shim, slots) : call_plain(binding, slots);
    if (status != binding->library->ok)
        return make_result(binding, status, &cell);

    /* A load wider than the library's store would stall until that has reached the cache. */
    uint32_t narrow;
    memcpy(&narrow, &cell, sizeof narrow);
    uint64_t value =
        binding->only_output->size == sizeof narrow ? narrow : *(volatile uint64_t *)&cell;
    uint64_t hash = value * UINT64_C(0x9e3779b97f4a7c15);
    struct answer *_Atomic *place = &binding->answers[hash >> (64 - ANSWER_BITS)];
    const struct answer *answer = atomic_load(place);
    if (answer && still_holds(answer, value, binding->only_output->kind == KIND_HANDLE))
        return Py_NewRef(answer->result);
    PyObject *result = make_result(binding, status, &cell);
    if (result && !answer)
        remember(place, value, result);
    return result;
}

PyCFunction choose_entry(struct binding *binding)
{
    const struct function *function = binding->function;
    if (binding->owned || function->loads_code || function->count > MAX_SCALARS)
        return METHOD(call);
    for (int i = 0; i < function->count; i++) {
        const struct parameter *parameter = &function->parameters[i];
        if (!is_scalar(parameter))
            return METHOD(call);
        if (parameter->role == ROLE_OUT && binding->outputs == 1)
            binding->only_output = parameter->type;
    }
    if (awaits_work(function))
        return METHOD(call_wait);
    return function->never_blocks && binding->only_output ? METHOD(call_getter)
                                                          : METHOD(call_scalars);
}
