/* The runtime calls the handler on the allocating thread, which has detached for its call. An Owned
 * puts off its release as it is collected, and the runtime waits for those before it tries again.
 *
 * The handler belongs to no client, so that it lasts into the child of a fork. Exit need not wait
 * for it, since it only attaches a thread that would do so anyway when its call returns. */
#include "owned/pressure.h"

#include "base/errors.h"
#include "base/interpreter.h"
#include "owned/loan.h"

enum { ATTEMPTS = 500, PAUSE_US = 2000 };

/* gc.collect, which unlike PyGC_Collect also works while the collector is disabled. */
static PyObject *collect; /* set once, on import */

/* The collector does nothing while another collection is running its finalizers, and does not say
 * so. A cycle of our own shows it. Returns 1 if it ran, 0 if not, or -1 with an exception. */
static int try_collecting(void)
{
    PyObject *witness = PyList_New(0);
    PyObject *cycle = witness ? Py_BuildValue("[O]", witness) : NULL;
    bool made = cycle && PyList_Append(cycle, cycle) == 0;
    Py_XDECREF(cycle);
    PyObject *count = made ? PyObject_CallNoArgs(collect) : NULL;
    int outcome = count ? Py_REFCNT(witness) == 1 : -1;
    Py_XDECREF(count);
    Py_XDECREF(witness);
    return outcome;
}

/* The other collection may be waiting for this thread, or be on it, so the attempts are limited. */
static void collect_garbage(void)
{
    loans_repay();
    int outcome = try_collecting();
    for (int i = 1; outcome == 0 && i < ATTEMPTS; i++) {
        interpreter_pause(PAUSE_US);
        outcome = try_collecting();
    }
    if (outcome < 0)
        PyErr_WriteUnraisable(collect);
}

static void on_pressure(void *Py_UNUSED(unused))
{
    /* C code may call the shims on a thread of its own, for which the GIL's holder is waiting. */
    PyGILState_STATE state;
    if (!PyGILState_GetThisThreadState() || !interpreter_attach(&state))
        return;
    PyObject *class, *error, *traceback;
    PyErr_Fetch(&class, &error, &traceback);
    collect_garbage();
    PyErr_Restore(class, error, traceback);
    PyGILState_Release(state);
}

bool pressure_init(void)
{
    PyObject *module = PyImport_ImportModule("gc");
    collect = module ? PyObject_GetAttrString(module, "collect") : NULL;
    Py_XDECREF(module);
    return collect && (cushim_on_pressure(NULL, on_pressure, NULL) == CUSHIM_OK ||
                       error_from_runtime(CUSHIM_FAILED));
}
