/* Matches positional and keyword arguments to a function's parameters. */
#include "calls/frame.h"
#include "calls/steps.h"

static bool is_called(const struct parameter *parameter, PyObject *name)
{
    return PyUnicode_CompareWithASCIIString(name, parameter->name) == 0 ||
           (parameter->former_name &&
            PyUnicode_CompareWithASCIIString(name, parameter->former_name) == 0);
}

static bool place_keyword(const struct binding *binding, PyObject *name, PyObject *value,
                          PyObject **sorted, bool *queued)
{
    const struct function *function = binding->function;
    for (int i = 0; i < function->count; i++) {
        if (!takes_argument(&function->parameters[i]))
            continue;
        if (is_called(&function->parameters[i], name)) {
            if (*sorted) {
                PyErr_Format(PyExc_TypeError, "%s() got multiple values for argument %R",
                             binding->method.ml_name, name);
                return false;
            }
            *sorted = value;
            return true;
        }
        sorted++;
    }
    if (function->closure.call && PyUnicode_CompareWithASCIIString(name, "queued") == 0) {
        int truth = PyObject_IsTrue(value);
        *queued = truth > 0;
        return truth >= 0;
    }
    PyErr_Format(PyExc_TypeError, "%s() got an unexpected keyword argument %R",
                 binding->method.ml_name, name);
    return false;
}

static bool fill_defaults(const struct binding *binding, PyObject **sorted)
{
    const struct function *function = binding->function;
    for (int i = 0, taken = 0; i < function->count; i++) {
        if (!takes_argument(&function->parameters[i]))
            continue;
        if (!sorted[taken] && taken < binding->arguments - function->optional) {
            PyErr_Format(PyExc_TypeError, "%s() missing required argument '%s'",
                         binding->method.ml_name, function->parameters[i].name);
            return false;
        }
        if (!sorted[taken])
            sorted[taken] = Py_False; /* a 0 that needs no reference */
        taken++;
    }
    return true;
}

bool keywords_sort(const struct binding *binding, PyObject *const *arguments, Py_ssize_t count,
                   PyObject *keywords, PyObject **sorted, bool *queued)
{
    if (count > binding->arguments) {
        PyErr_Format(PyExc_TypeError, "%s() takes %d positional arguments but %zd were given",
                     binding->method.ml_name, binding->arguments, count);
        return false;
    }
    for (int i = 0; i < binding->arguments; i++)
        sorted[i] = i < count ? arguments[i] : NULL;
    for (Py_ssize_t i = 0; keywords && i < PyTuple_GET_SIZE(keywords); i++)
        if (!place_keyword(binding, PyTuple_GET_ITEM(keywords, i), arguments[count + i], sorted,
                           queued))
            return false;
    return fill_defaults(binding, sorted);
}
