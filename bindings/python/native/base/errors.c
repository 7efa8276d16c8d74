/* Converters say what is wrong with a value, and their callers add where it was. So a call that
 * succeeds spends nothing on naming its parameters. */
#include "base/errors.h"

PyObject *error_class; /* set once, while the module is first imported */

static PyObject *error_reduce(PyObject *self, PyObject *Py_UNUSED(unused))
{
    PyObject *module = PyImport_ImportModule("cushim._pickling");
    PyObject *reduced = module ? PyObject_CallMethod(module, "reduce_error", "O", self) : NULL;
    Py_XDECREF(module);
    return reduced;
}

bool errors_init(void)
{
    static PyMethodDef reduce = {"__reduce__", error_reduce, METH_NOARGS, NULL};
    error_class =
        PyErr_NewExceptionWithDoc("cushim.Error",
                                  "A failure of a raising function, or of the runtime.\n\n"
                                  "status       the library's code, or 0\n"
                                  "function     the name of the raising function, or None\n"
                                  "explanation  what cushim knows beyond the status; may be empty\n"
                                  "details      by name, the outputs that describe the failure",
                                  PyExc_RuntimeError, NULL);
    PyObject *method = error_class ? PyDescr_NewMethod((PyTypeObject *)error_class, &reduce) : NULL;
    bool done = method && PyObject_SetAttrString(error_class, reduce.ml_name, method) == 0;
    Py_XDECREF(method);
    return done;
}

static bool is_about_a_value(const PyObject *class)
{
    return class == PyExc_TypeError || class == PyExc_ValueError || class == PyExc_OverflowError ||
           class == PyExc_BufferError || class == PyExc_MemoryError;
}

/* The pending exception, with its traceback. */
static PyObject *take_error(void)
{
    PyObject *class, *error, *traceback;
    PyErr_Fetch(&class, &error, &traceback);
    PyErr_NormalizeException(&class, &error, &traceback);
    if (traceback)
        PyException_SetTraceback(error, traceback);
    Py_XDECREF(class);
    Py_XDECREF(traceback);
    return error;
}

/* Gives the pending exception a cause, which it consumes. That may be NULL. */
static void set_cause(PyObject *cause)
{
    if (!cause)
        return;
    PyObject *error = take_error();
    PyException_SetCause(error, cause);
    PyErr_Restore(Py_NewRef(Py_TYPE(error)), error, NULL);
}

bool error_at(const char *format, ...)
{
    /* Other classes come from the user's own code, and may not take a message. */
    if (!is_about_a_value(PyErr_Occurred()) && !PyErr_ExceptionMatches(PyExc_UnicodeError))
        return false;

    PyObject *error = take_error(), *class = (PyObject *)Py_TYPE(error);
    va_list arguments;
    va_start(arguments, format);
    PyObject *place = PyUnicode_FromFormatV(format, arguments);
    va_end(arguments);
    if (place)
        PyErr_Format(is_about_a_value(class) ? class : PyExc_ValueError, "%U: %S", place, error);
    /* Only what Python code raised has a traceback by now. Our own is merely reworded. */
    PyObject *traceback = PyException_GetTraceback(error);
    set_cause(traceback ? Py_NewRef(error) : PyException_GetCause(error));
    Py_XDECREF(traceback);
    Py_XDECREF(place);
    Py_DECREF(error);
    return false;
}

bool error_in_protocol(const char *name)
{
    if (!PyErr_ExceptionMatches(PyExc_Exception) || PyErr_ExceptionMatches(PyExc_MemoryError))
        return false;
    PyObject *error = take_error();
    PyErr_Format(PyExc_TypeError, "its %s failed with %s: %S", name, Py_TYPE(error)->tp_name,
                 error);
    set_cause(error);
    return false;
}

PyObject *protocol_of(PyObject *value, const char *name)
{
    PyObject *found = PyObject_GetAttrString(value, name);
    if (found)
        return found;
    if (PyErr_ExceptionMatches(PyExc_AttributeError)) {
        /* A property raises this too, to say why this very object does not qualify. */
        PyObject *error = take_error();
        if (!PyObject_HasAttrString((PyObject *)Py_TYPE(value), name)) {
            Py_DECREF(error);
            return NULL;
        }
        PyErr_Restore(Py_NewRef(Py_TYPE(error)), error, PyException_GetTraceback(error));
    }
    error_in_protocol(name);
    return NULL;
}

bool error_expected(const char *wanted, PyObject *got)
{
    PyErr_Format(PyExc_TypeError, "expected %s, got %s", wanted, Py_TYPE(got)->tp_name);
    return false;
}

bool error_too_short(const char *unit, Py_ssize_t has, uint64_t needs)
{
    PyErr_Format(PyExc_ValueError, "too short: has %zd %s, and the call needs %llu", has, unit,
                 (unsigned long long)needs);
    return false;
}

PyObject *error_raise(PyObject *message, PyObject *attributes)
{
    PyObject *error = message && attributes ? PyObject_CallOneArg(error_class, message) : NULL;
    if (error && PyObject_SetAttrString(error, "__dict__", attributes) == 0)
        PyErr_SetObject(error_class, error);
    Py_XDECREF(message);
    Py_XDECREF(attributes);
    Py_XDECREF(error);
    return NULL;
}

PyObject *error_from_runtime(cushim_status status)
{
    long long code = status == CUSHIM_FAILED ? cushim_last_library_status() : 0;
    PyObject *message = PyUnicode_DecodeFSDefault(cushim_last_error());
    return error_raise(message, message ? Py_BuildValue("{sLsOsOs{}}", "status", code, "function",
                                                        Py_None, "explanation", message, "details")
                                        : NULL);
}
