/* The functions of cushim.raising. Each makes the plain call, by whichever way is fastest for it,
 * and then takes the status off the result. */
#include "calls/raising.h"

#include "base/errors.h"
#include "calls/frame.h"
#include "calls/steps.h"
#include "values/enum.h"
#include "values/value.h"

#include <string.h>

/* Empty if there is none to read. */
static PyObject *read_log(const struct function *reader, PyObject *handle)
{
    const struct function *measure = reader->parameters[1].measure;
    union slot size = {0}, slots[] = {{0}, {.pointer = &size}};
    struct scratch scratch;
    scratch_open(&scratch, false);
    PyObject *log = NULL;
    if (value_to_c(reader->parameters[0].type, handle, &slots[0], &scratch)) {
        PyThreadState *thread = PyEval_SaveThread();
        measure->plain.call(measure->plain.shims[0], slots);
        char *text = slots[1].pointer = PyMem_RawCalloc(size.integer + 1, 1);
        if (text && size.integer)
            reader->plain.call(reader->plain.shims[0], slots);
        PyEval_RestoreThread(thread);
        size_t length = text ? strlen(text) : 0;
        while (length && text[length - 1] == '\n')
            length--;
        log = text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)length, "replace") : PyErr_NoMemory();
        PyMem_RawFree(text);
    }
    scratch_close(&scratch);
    return log;
}

static PyObject *explain(const struct binding *binding, PyObject *const *arguments,
                         Py_ssize_t count, PyObject *keywords)
{
    const char *said = cushim_last_error();
    if (*said || binding->function != binding->library->log_writer)
        return PyUnicode_DecodeFSDefault(said);
    PyObject *sorted[MAX_PARAMETERS];
    bool queued;
    return keywords_sort(binding, arguments, count, keywords, sorted, &queued)
               ? read_log(binding->library->log_reader, sorted[0])
               : NULL;
}

static PyObject *make_message(const struct binding *binding, int64_t status, PyObject *explanation)
{
    const char *call = binding->method.ml_name;
    const struct type *type = binding->library->status;
    uint32_t i = 0;
    while (i < type->count && type->enumerators[i].value != status)
        i++;
    PyObject *message = i < type->count
                            ? PyUnicode_FromFormat("%s: %s", call, type->enumerators[i].name)
                            : PyUnicode_FromFormat("%s: status %lld", call, (long long)status);
    const char *meaning = i < type->count ? enum_sentence(type, &type->enumerators[i]) : NULL;
    if (message && PyUnicode_Tailmatch(explanation, message, 0, PY_SSIZE_T_MAX, -1) == 1) {
        Py_DECREF(message); /* check mode has begun with the same words */
        return Py_NewRef(explanation);
    }
    if (message && PyUnicode_GET_LENGTH(explanation))
        PyUnicode_AppendAndDel(&message, PyUnicode_FromFormat(": %U", explanation));
    else if (message && meaning)
        PyUnicode_AppendAndDel(&message, PyUnicode_FromFormat(": %s", meaning));
    return message;
}

static PyObject *find_details(const struct function *function, PyObject *result)
{
    PyObject *details = PyDict_New();
    for (int i = 0, place = 0; details && i < function->count; i++) {
        const struct parameter *parameter = &function->parameters[i];
        place += gives_output(parameter);
        if (parameter->on_failure &&
            PyDict_SetItemString(details, parameter->name, PyTuple_GET_ITEM(result, place)) != 0)
            Py_CLEAR(details);
    }
    return details;
}

static PyObject *refuse(const struct binding *binding, PyObject *result, PyObject *const *arguments,
                        Py_ssize_t count, PyObject *keywords)
{
    const struct function *function = binding->function;
    PyObject *status = PyTuple_GET_ITEM(result, 0);
    int64_t code = PyLong_AsLongLong(status);
    if (function->answers && code == function->no)
        Py_RETURN_FALSE;
    PyObject *explanation = explain(binding, arguments, count, keywords);
    PyObject *message = explanation ? make_message(binding, code, explanation) : NULL;
    PyObject *attributes =
        message
            ? Py_BuildValue("{sOsssOsN}", "status", status, "function", binding->method.ml_name,
                            "explanation", explanation, "details", find_details(function, result))
            : NULL;
    Py_XDECREF(explanation);
    return error_raise(message, attributes);
}

PyObject *call_raising(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                       PyObject *keywords)
{
    const struct binding *binding = (struct binding *)self;
    cushim_clear_error(); /* so that an explanation is known to be this call's */
    PyObject *result = binding->entry(self, arguments, count, keywords), *outputs;
    if (!result)
        return NULL;
    if (PyTuple_GET_ITEM(result, 0) != PyTuple_GET_ITEM(binding->bare_success, 0))
        outputs = refuse(binding, result, arguments, count, keywords);
    else if (binding->outputs == 0)
        outputs = Py_NewRef(binding->function->answers ? Py_True : Py_None);
    else if (binding->outputs == 1)
        outputs = Py_NewRef(PyTuple_GET_ITEM(result, 1));
    else
        outputs = PyTuple_GetSlice(result, 1, binding->outputs + 1);
    Py_DECREF(result);
    return outputs;
}
