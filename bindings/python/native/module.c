/* cushim._native: every library's tables, over one private copy of the runtime.
 *
 * Each folder uses only those before it: base/, owned/ (objects that hold refs), values/
 * (conversions) and calls/. The files beside this one put them together. */
#include "base/errors.h"
#include "base/interpreter.h"
#include "base/members.h"
#include "base/seats.h"
#include "calls/binding.h"
#include "calls/callback.h"
#include "library.h"
#include "owned/loan.h"
#include "owned/owned.h"
#include "owned/pressure.h"
#include "owned/scope.h"
#include "owned/share.h"
#include "runtime.h"
#include "values/extent.h"
#include "values/handle.h"
#include "values/value.h"

#include <string.h>

#define VERSION                                                                                 \
    Py_STRINGIFY(CUSHIM_VERSION_MAJOR) "." Py_STRINGIFY(CUSHIM_VERSION_MINOR) "." Py_STRINGIFY( \
        CUSHIM_VERSION_PATCH)

static PyObject *open_library(PyObject *Py_UNUSED(self), PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"name", "namespace", "raises", NULL};
    const char *name;
    PyObject *globals;
    int raises = false;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "sO!|$p", names, &name, &PyDict_Type,
                                     &globals, &raises))
        return NULL;
    for (struct library *const *library = libraries; *library; library++)
        if (strcmp((*library)->name, name) == 0)
            return library_open(*library, globals, raises) ? Py_NewRef(Py_None) : NULL;
    return PyErr_Format(PyExc_ValueError, "no library is named '%s'", name);
}

static bool add_classes(PyObject *module)
{
    PyTypeObject *classes[] = {&handle_class, &record_class,  &owned_class,  &scope_class,
                               &share_class,  &library_class, &binding_class};
    for (size_t i = 0; i < Py_ARRAY_LENGTH(classes); i++)
        if (PyModule_AddType(module, classes[i]) != 0)
            return false;
    return errors_init() && PyModule_AddObjectRef(module, "Error", error_class) == 0;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    static PyMethodDef functions[] = {
        {"open_library", METHOD(open_library), METH_VARARGS | METH_KEYWORDS, NULL}, {0}};
    /* A size of -1 has this run once per process, and keeps isolated subinterpreters out. */
    static PyModuleDef definition = {.m_base = PyModuleDef_HEAD_INIT,
                                     .m_name = "cushim._native",
                                     .m_size = -1,
                                     .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    if (!module)
        return NULL;
#ifdef Py_GIL_DISABLED
    PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
    if (PyModule_AddStringConstant(module, "__version__", VERSION) != 0 || !add_classes(module) ||
        !runtime_init(module) || !kernel_init() || !extent_init() || !pins_init() ||
        !closures_init() || !seats_init() || !interpreter_init() || !loans_init() ||
        !pressure_init())
        Py_CLEAR(module);
    return module;
}
