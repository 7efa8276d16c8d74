/* A short way through the commonest calls: those whose parameters are all integers, enums and
 * handles, given by position and in their usual classes. Anything else goes to call(), which also
 * words every error.
 *
 * A query mostly returns the same few values, so it keeps their result tuples. A slot of `answers`
 * is filled once, by compare-and-swap, and its answer then never changes and is never freed. */
#include "calls/scalar.h"

#include "base/lazy.h"
#include "calls/call.h"
#include "calls/frame.h"
#include "calls/steps.h"
#include "owned/loan.h"
#include "values/value.h"

#include <string.h>

enum { MAX_SCALARS = 8 };

struct answer {
    uint64_t value;
    PyObject *result;
};

/* How a getter's output is checked against an answer. */
enum shape { SHAPE_NUMBER, SHAPE_HANDLE, SHAPE_TEXT };

/* False if an argument needs call(). */
__attribute__((always_inline)) static inline bool fill_slots(const struct function *function,
                                                             PyObject *const *arguments,
                                                             union slot *slots, union slot *cells)
{
    for (int i = 0; i < function->count; i++) {
        const struct parameter *parameter = &function->parameters[i];
        if (parameter->role != ROLE_VALUE) {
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
        if (parameter->role == ROLE_VALUE)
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

/* As zip() does, a function fills its latest result again if nothing else refers to that. */
static PyObject *reuse_result(struct binding *binding, const union slot *cell)
{
#ifdef Py_GIL_DISABLED
    return make_result(binding, binding->library->ok, cell);
#else
    PyObject *result = binding->latest;
    struct handle *handle = result ? (struct handle *)PyTuple_GET_ITEM(result, 1) : NULL;
    if (result && Py_REFCNT(result) == 1 && Py_REFCNT(handle) == 1) {
        handle->value = (uint64_t)integer_load(handle->type, cell);
#if PY_VERSION_HEX >= 0x030e0000
        ((PyTupleObject *)result)->ob_hash = -1;
#endif
        return Py_NewRef(result);
    }
    if ((result = make_result(binding, binding->library->ok, cell)))
        Py_XSETREF(binding->latest, Py_NewRef(result));
    return result;
#endif
}

static PyObject *call_scalars(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                              PyObject *keywords)
{
    struct binding *binding = (struct binding *)self;
    union slot slots[MAX_SCALARS], cells[MAX_SCALARS];
    if (keywords || count != binding->arguments ||
        !fill_slots(binding->function, arguments, slots, cells))
        return call(self, arguments, count, keywords);
    int64_t status = call_plain(binding, slots);
    if (status == binding->library->ok && !binding->outputs)
        return Py_NewRef(binding->bare_success);
    if (status == binding->library->ok && binding->only_output &&
        binding->only_output->kind == KIND_HANDLE)
        return reuse_result(binding, cells);
    return make_result(binding, status, cells);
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

/* C code may have written to a handle through getPtr(), and a library may reuse a text's memory. */
static inline bool still_holds(const struct answer *answer, uint64_t value, enum shape shape)
{
    if (answer->value != value || shape == SHAPE_NUMBER)
        return answer->value == value;
    PyObject *output = PyTuple_GET_ITEM(answer->result, 1);
    return shape == SHAPE_HANDLE
               ? ((struct handle *)output)->value == value
               : !value || strcmp(PyBytes_AS_STRING(output), (const char *)(uintptr_t)value) == 0;
}

__attribute__((always_inline)) static inline PyObject *
call_getter(PyObject *self, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords,
            enum shape shape)
{
    struct binding *binding = (struct binding *)self;
    const struct function *function = binding->function;
    union slot slots[MAX_SCALARS], cell = {0};
    if (keywords || count != binding->arguments || !fill_slots(function, arguments, slots, &cell))
        return call(self, arguments, count, keywords);

    int64_t status = call_plain(binding, slots);
    if (shape == SHAPE_TEXT && function->parameters[function->count - 1].role == ROLE_RESULT)
        cell = slots[function->count - 1];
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
    if (answer && still_holds(answer, value, shape))
        return Py_NewRef(answer->result);
    PyObject *result = make_result(binding, status, &cell);
    if (result && !answer)
        remember(place, value, result);
    return result;
}

static PyObject *get_number(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                            PyObject *keywords)
{
    return call_getter(self, arguments, count, keywords, SHAPE_NUMBER);
}

static PyObject *get_handle(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                            PyObject *keywords)
{
    return call_getter(self, arguments, count, keywords, SHAPE_HANDLE);
}

static PyObject *get_text(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                          PyObject *keywords)
{
    return call_getter(self, arguments, count, keywords, SHAPE_TEXT);
}

static bool is_scalar(const struct parameter *parameter, bool is_getter)
{
    if (parameter->type->kind == KIND_STRING)
        return is_getter && (parameter->role == ROLE_OUT || parameter->role == ROLE_RESULT);
    return (parameter->role == ROLE_VALUE || parameter->role == ROLE_OUT) && !parameter->whole &&
           is_scalar_type(parameter->type);
}

PyCFunction choose_entry(struct binding *binding)
{
    const struct function *function = binding->function;
    bool is_getter = function->never_blocks && binding->outputs == 1 && !awaits_work(function);
    if (binding->owned || function->loads_code || function->count > MAX_SCALARS)
        return METHOD(call);
    for (int i = 0; i < function->count; i++) {
        const struct parameter *parameter = &function->parameters[i];
        if (!is_scalar(parameter, is_getter))
            return METHOD(call);
        if (gives_output(parameter) && binding->outputs == 1)
            binding->only_output = parameter->type;
    }
    if (awaits_work(function))
        return METHOD(call_wait);
    /* What other functions return in a handle is new, and is the caller's to change. */
    if (!binding->only_output || (!is_getter && binding->only_output->kind == KIND_HANDLE))
        return METHOD(call_scalars);
    return binding->only_output->kind == KIND_STRING   ? METHOD(get_text)
           : binding->only_output->kind == KIND_HANDLE ? METHOD(get_handle)
                                                       : METHOD(get_number);
}
