/* A Python callable and its data, as the user data of a `_closure` shim. A closure never changes,
 * and the runtime drops it once, after its last call: so a callback takes no lock.
 *
 * But a call that reads a node's parameters gets a bare pointer to its closure. So while there are
 * such readers, dropped closures wait on a list, and the last reader to leave frees them. */
#include "calls/callback.h"

#include "base/errors.h"
#include "base/interpreter.h"
#include "base/number.h"
#include "base/seats.h"
#include "base/system.h"
#include "values/handle.h"
#include "values/pins.h"
#include "values/value.h"

#include <stdlib.h>
#include <string.h>

struct closure {
    PyObject *callable, *data;
    bool queued, listens;
    struct closure *next; /* in `waiting` */
};

static system_mutex lock = SYSTEM_MUTEX_INIT; /* nothing is called under it */
static atomic_uint readers;                   /* written under the lock */
static struct closure *waiting;               /* guarded by the lock */

static _Thread_local struct closure *lent;

static enum callback_class class_of(const struct closure *closure)
{
    return closure->listens ? CALLBACK_LISTENS : CALLBACK_OF_WORK;
}

struct closure *closure_new(PyObject *callable, PyObject *data, bool queued, bool listens)
{
    struct closure *closure = PyMem_RawMalloc(sizeof *closure);
    if (!closure)
        return (struct closure *)PyErr_NoMemory();
    *closure = (struct closure){Py_NewRef(callable), Py_NewRef(data), queued, listens, NULL};
    if (listens)
        atomic_fetch_add(&listeners, 1);
    if (!queued)
        seats_add_callback(class_of(closure));
    return closure;
}

static void free_closure(struct closure *closure)
{
    Py_DECREF(closure->callable);
    Py_DECREF(closure->data);
    if (!closure->queued)
        seats_remove_callback(class_of(closure));
    if (closure->listens)
        atomic_fetch_sub(&listeners, 1);
    PyMem_RawFree(closure);
}

/* A reader that begins later cannot find it: the runtime shows only closures that are live. */
static bool leave_to_readers(struct closure *closure)
{
    if (!atomic_load(&readers))
        return false;
    system_lock(&lock);
    bool has_readers = atomic_load(&readers);
    if (has_readers) {
        closure->next = waiting;
        waiting = closure;
    }
    system_unlock(&lock);
    return has_readers;
}

/* With the seats closed: whether to attach might be to deadlock. */
static bool must_put_off(const struct closure *closure)
{
    return closure->listens && !closure->queued && !seats_are_vacated();
}

/* Runs `job` on the runtime's worker. False once the interpreter is exiting, or out of memory. */
static bool put_off(cushim_drop_fn job, void *data)
{
    cushim_ref ref = cushim_own(interpreter_client(false), job, data); /* which is open by now */
    return ref && cushim_release_later(ref) == CUSHIM_OK;
}

/* One that unregisters itself is dropped while the library still has its lock. */
void closure_drop(void *pointer)
{
    PyGILState_STATE state;
    if (leave_to_readers(pointer))
        return;
    seats_close();
    if (must_put_off(pointer)) {
        put_off(closure_drop, pointer);
    } else if (interpreter_attach(&state)) {
        free_closure(pointer);
        PyGILState_Release(state);
    }
    seats_open();
}

void closures_begin_reading(void)
{
    system_lock(&lock);
    atomic_fetch_add(&readers, 1);
    system_unlock(&lock);
}

/* A thread that is not attached leaves the waiting closures to the next reader. */
static void stop_reading(bool is_attached)
{
    struct closure *closure = NULL;
    system_lock(&lock);
    /* There may be none in the child of a fork. */
    if (atomic_load(&readers) && atomic_fetch_sub(&readers, 1) == 1 && is_attached) {
        closure = waiting;
        waiting = NULL;
    }
    system_unlock(&lock);
    for (struct closure *next; closure; closure = next) {
        next = closure->next;
        free_closure(closure);
    }
}

void closures_end_reading(void)
{
    stop_reading(true);
}

static void after_fork_in_child(void)
{
    lock = (system_mutex)SYSTEM_MUTEX_INIT;
    atomic_store(&readers, 0);
    waiting = NULL;
}

bool closures_init(void)
{
    return system_watch_forks(after_fork_in_child) || PyErr_NoMemory();
}

struct closure *closure_lend(struct closure *closure)
{
    struct closure *previous = lent;
    lent = closure;
    return previous;
}

static PyObject *argument_from_c(const struct parameter *parameter, const union slot *slot,
                                 const struct closure *closure)
{
    if (parameter->role == ROLE_USER_DATA)
        return Py_NewRef(closure->data);
    if (parameter->role == ROLE_VALUE)
        return value_from_c(parameter->type, slot);
    if (!slot->pointer)
        Py_RETURN_NONE;
    if (parameter->role == ROLE_REFERENCE)
        return value_from_c(parameter->type, slot->pointer);
    size_t length = strnlen(slot->pointer, slot[parameter->length].integer);
    return PyBytes_FromStringAndSize(slot->pointer, (Py_ssize_t)length);
}

static bool invoke(const struct callback *callback, const union slot *slots,
                   const struct closure *closure, union slot *result)
{
    PyObject *arguments[MAX_PARAMETERS];
    size_t count = 0;
    while (count < callback->count && (arguments[count] = argument_from_c(
                                           &callback->parameters[count], &slots[count], closure)))
        count++;
    PyObject *value = count == callback->count
                          ? PyObject_Vectorcall(closure->callable, arguments, count, NULL)
                          : NULL;
    while (count)
        Py_DECREF(arguments[--count]);

    const struct type *type = callback->result;
    bool done = value && (!type || value == Py_None ||
                          integer_to_c(type->size, type->is_signed, value, result) ||
                          error_at("the callback's result"));
    Py_XDECREF(value);
    return done;
}

static const struct closure *closure_of(const struct callback *callback, const union slot *slots)
{
    for (int i = 0; i < callback->count; i++)
        if (callback->parameters[i].role == ROLE_USER_DATA)
            return slots[i].pointer;
    return lent;
}

static union slot run_attached(const struct callback *callback, const union slot *arguments,
                               const struct closure *closure)
{
    /* Another extension may have called the library while an exception was on its way up. */
    union slot result = {0};
    PyObject *class, *error, *traceback;
    PyErr_Fetch(&class, &error, &traceback);
    if (!invoke(callback, arguments, closure, &result))
        PyErr_WriteUnraisable(closure->callable);
    PyErr_Restore(class, error, traceback);
    return result;
}

/* A call that was put off, with copies of what its arguments point to. It counts as a reader, which
 * keeps its closure. */
struct late_call {
    const struct callback *callback;
    union slot arguments[MAX_PARAMETERS];
    void *copies[MAX_PARAMETERS];
};

static void free_late_call(struct late_call *late)
{
    for (int i = 0; i < late->callback->count; i++)
        free(late->copies[i]);
    free(late);
}

static void run_late(void *pointer)
{
    struct late_call *late = pointer;
    PyGILState_STATE state;
    if (interpreter_attach(&state)) {
        run_attached(late->callback, late->arguments, closure_of(late->callback, late->arguments));
        closures_end_reading();
        PyGILState_Release(state);
    }
    free_late_call(late);
}

/* How much of what an argument points to argument_from_c reads. */
static size_t size_behind(const struct parameter *parameter, const union slot *slot)
{
    bool is_plain = parameter->role == ROLE_VALUE && parameter->type->kind != KIND_STRING;
    if (is_plain || parameter->role == ROLE_USER_DATA || !slot->pointer)
        return 0;
    if (parameter->role == ROLE_REFERENCE)
        return parameter->type->size;
    return strnlen(slot->pointer, parameter->length ? slot[parameter->length].integer : INT32_MAX);
}

static void call_later(const struct callback *callback, const union slot *arguments)
{
    struct late_call *late = calloc(1, sizeof *late);
    if (!late)
        return;
    late->callback = callback;
    bool is_whole = true;
    for (int i = 0; i < callback->count; i++) {
        const struct parameter *parameter = &callback->parameters[i];
        size_t size = size_behind(parameter, &arguments[i]);
        late->arguments[i] = arguments[i];
        if (!size && (parameter->type->kind != KIND_STRING || !arguments[i].pointer))
            continue;
        if ((late->copies[i] = calloc(1, size + 1)))
            late->arguments[i].pointer = memcpy(late->copies[i], arguments[i].pointer, size);
        else
            is_whole = false;
    }
    closures_begin_reading();
    if (is_whole && put_off(run_late, late))
        return;
    stop_reading(false);
    free_late_call(late);
}

union slot callback_run(const struct callback *callback, const union slot *arguments)
{
    union slot result = {0};
    const struct closure *closure = closure_of(callback, arguments);
    PyGILState_STATE state;
    if (!closure)
        return result;
    seats_close();
    if (must_put_off(closure)) {
        call_later(callback, arguments);
    } else if (interpreter_attach(&state)) {
        result = run_attached(callback, arguments, closure);
        PyGILState_Release(state);
    }
    seats_open();
    return result;
}

static bool recover(void *record, char *base, const struct field *field)
{
    const struct field *data = field + field->data;
    struct closure **at = (struct closure **)(base + data->offset);
    any_function trampoline = handle_trampoline(field->type);
    if (*(any_function *)(base + field->offset) != trampoline || !*at)
        return true;
    const struct closure *closure = *at;
    *at = NULL;
    struct pin callable_pin = {.field = field, .stored = (uintptr_t)trampoline, .is_object = true};
    struct pin data_pin = {.field = data, .is_object = true};
    return pin_store(record, base + field->offset, callable_pin, closure->callable) &&
           pin_store(record, (char *)at, data_pin, closure->data);
}

bool each_callback_field(const struct type *type, char *base, callback_visitor *visit, void *state)
{
    for (uint32_t i = 0; i < type->count; i++) {
        const struct field *field = &type->fields[i];
        if (field->data ? !visit(state, base, field)
                        : field->type->kind == KIND_RECORD &&
                              !each_callback_field(field->type, base + field->offset, visit, state))
            return false;
    }
    return true;
}

bool has_callback_field(const struct type *type)
{
    for (uint32_t i = 0; type->kind == KIND_RECORD && i < type->count; i++)
        if (type->fields[i].data || has_callback_field(type->fields[i].type))
            return true;
    return false;
}

bool closures_recover(struct record *record)
{
    return each_callback_field(record->type, record->data, recover, record);
}
