/* Makes the Python function for one entry of the tables. */
#include "calls/binding.h"

#include "base/lazy.h"
#include "calls/call.h"
#include "calls/callback.h"
#include "calls/doc.h"
#include "calls/frame.h"
#include "calls/raising.h"
#include "values/enum.h"

static bool describe(struct binding *binding, const char *name)
{
    const struct function *function = binding->function;
    bool writes_back = false;
    for (int i = 0; i < function->count; i++) {
        const struct parameter *parameter = &function->parameters[i];
        binding->arguments += takes_argument(parameter);
        binding->outputs += gives_output(parameter);
        binding->reads_closures |= gives_output(parameter) && has_callback_field(parameter->type);
        writes_back |= parameter->role == ROLE_REFERENCE && parameter->type->kind == KIND_HANDLE;
    }
    bool owns_input = binding->owned && !(function->owned.call &&
                                          gives_output(&function->parameters[function->handle]));
    binding->outputs += owns_input;
    binding->lends = function->effect == EFFECT_QUEUES || function->effect == EFFECT_SETS_NODE ||
                     (owns_input && function->owned.call);
    binding->is_bare = !binding->outputs && !writes_back;

    const struct library *library = binding->library;
    /* Only the driver's getters have been seen to return while a host function blocks it. */
    binding->ignores_work = library->driver == library;
    binding->bare_success =
        lazy_share(Py_BuildValue("(N)", enum_from_c(library->status, library->ok)));
    binding->doc = binding->bare_success ? doc_of_binding(binding, name, owns_input) : NULL;
    const char *doc = binding->doc ? PyUnicode_AsUTF8(binding->doc) : NULL;
    PyCFunction entry = choose_entry(binding);
    binding->entry = (fast_call)(any_function)entry;
    binding->method = (PyMethodDef){name, binding->raises ? METHOD(call_raising) : entry,
                                    METH_FASTCALL | METH_KEYWORDS, doc};
    return doc != NULL;
}

PyObject *binding_new(struct library *library, const struct member *member, PyObject *module,
                      bool raises)
{
    struct binding *binding = (struct binding *)PyType_GenericAlloc(&binding_class, 0);
    if (!binding)
        return NULL;
    binding->function = member->function;
    binding->library = library;
    binding->owned = member->owned;
    binding->raises = raises;
    binding->module_name = Py_NewRef(module);
    PyObject *function = describe(binding, member->name)
                             ? PyCFunction_NewEx(&binding->method, (PyObject *)binding, module)
                             : NULL;
    Py_DECREF(binding);
    return lazy_share(function);
}

static void binding_dealloc(PyObject *self)
{
    Py_XDECREF(((struct binding *)self)->bare_success);
    Py_XDECREF(((struct binding *)self)->doc);
    Py_XDECREF(((struct binding *)self)->module_name);
    Py_XDECREF(((struct binding *)self)->latest);
    Py_TYPE(self)->tp_free(self);
}

PyObject *reduce_to_module(PyObject *name)
{
    PyObject *importlib = PyImport_ImportModule("importlib");
    PyObject *import = importlib ? PyObject_GetAttrString(importlib, "import_module") : NULL;
    Py_XDECREF(importlib);
    return import ? Py_BuildValue("N(O)", import, name) : NULL;
}

static PyObject *binding_reduce(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return reduce_to_module(((struct binding *)self)->module_name);
}

static PyMethodDef methods[] = {{"__reduce__", binding_reduce, METH_NOARGS, NULL}, {0}};

PyTypeObject binding_class = {
    .ob_base = STATIC_CLASS,
    .tp_name = "cushim._native.Binding",
    .tp_basicsize = sizeof(struct binding),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_dealloc = binding_dealloc,
    .tp_methods = methods,
};
