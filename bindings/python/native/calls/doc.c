/* What help() shows. It is put together from the tables when a function is first used, so it adds
 * next to nothing to the package's size, and nothing to its import. */
#include "calls/doc.h"

#include "base/lazy.h"

/* After a failure `*doc` is NULL, and stays so. */
static void say(PyObject **doc, const char *format, ...)
{
    if (!*doc)
        return;
    va_list arguments;
    va_start(arguments, format);
    PyUnicode_AppendAndDel(doc, PyUnicode_FromFormatV(format, arguments));
    va_end(arguments);
}

/* In the form that inspect reads. */
static void say_signature(PyObject **doc, const struct binding *binding)
{
    const struct function *function = binding->function;
    int required = binding->arguments - function->optional, taken = 0;
    for (int i = 0; i < function->count; i++) {
        if (takes_argument(&function->parameters[i])) {
            say(doc, "%s%s%s", taken ? ", " : "", function->parameters[i].name,
                taken < required ? "" : "=0");
            taken++;
        }
    }
    say(doc, "%s)\n--\n\n", function->closure.call ? ", *, queued=False" : "");
}

static void say_returned(PyObject **doc, const struct binding *binding, bool owns_input)
{
    const struct function *function = binding->function;
    if (binding->raises && !binding->outputs) {
        say(doc, function->answers ? "Returns True or False.\n" : "Returns None.\n");
        return;
    }
    bool is_tuple = !binding->raises || binding->outputs > 1;
    const char *comma = binding->raises ? "" : ", ";
    say(doc, "Returns %s%s", is_tuple ? "(" : "", binding->raises ? "" : "status");
    for (int i = 0; i < function->count; i++) {
        if (gives_output(&function->parameters[i])) {
            say(doc, "%s%s", comma, function->parameters[i].name);
            comma = ", ";
        }
    }
    if (owns_input)
        say(doc, "%sowned", comma);
    say(doc, "%s%s.\n", binding->outputs ? "" : ",", is_tuple ? ")" : "");
}

static const char *python_type(const struct type *type)
{
    switch (type->kind) {
    case KIND_ENUM:
    case KIND_HANDLE:
    case KIND_RECORD:
        return short_name(type);
    case KIND_BOOL:
        return "bool";
    case KIND_FLOAT:
        return "float";
    case KIND_STRING:
    case KIND_BYTES:
        return "bytes";
    case KIND_ARRAY:
    case KIND_LIST:
        return "list";
    default:
        return "int";
    }
}

static void say_output(PyObject **doc, const struct parameter *parameter, bool is_owned)
{
    say(doc, "\n  %s: ", parameter->name);
    switch (parameter->role) {
    case ROLE_OUT_BYTES:
        say(doc, "bytes");
        break;
    case ROLE_OUT_LIST:
    case ROLE_OUT_BORROWED:
        say(doc, "list[%s]", python_type(parameter->type));
        break;
    case ROLE_OUT_VARIANT:
    case ROLE_OUT_VARIANTS:
        say(doc, "depends on %s", parameter[parameter->selector].name);
        break;
    default:
        say(doc, is_owned ? "Owned[%s]" : "%s", python_type(parameter->type));
    }
    if (parameter->whole)
        say(doc, ", which keeps an Owned %s alive", parameter[parameter->whole].name);
    if (parameter->on_failure)
        say(doc, ", which describes a failure");
}

static void say_outputs(PyObject **doc, const struct binding *binding, bool owns_input)
{
    const struct function *function = binding->function;
    for (int i = 0; i < function->count; i++)
        if (gives_output(&function->parameters[i]))
            say_output(doc, &function->parameters[i],
                       binding->owned && !owns_input && i == function->handle);
    if (owns_input)
        say(doc, "\n  owned: Owned");
    say(doc, binding->outputs ? "\n\n" : "\n");
}

static void say_failure(PyObject **doc, const struct binding *binding)
{
    const struct type *status = binding->library->status;
    for (uint32_t i = 0; binding->function->answers && i < status->count; i++)
        if (status->enumerators[i].value == binding->function->no)
            say(doc,
                binding->raises ? "False stands for %s.\n" : "%s is an answer, not a failure.\n",
                status->enumerators[i].name);
    if (binding->raises)
        say(doc, "A failure raises cushim.Error.\n");
    else if (binding->outputs)
        say(doc, "After a failure, an output is None unless it describes that.\n");
}

static void say_blocking(PyObject **doc, const struct binding *binding)
{
    const struct function *function = binding->function;
    if (function->never_blocks)
        say(doc, "Does not block.");
    else
        say(doc, "%s\nOther Python threads run during the call.",
            function->blocking ? binding->library->sentences[function->blocking]
                               : "May block in the library.");
}

PyObject *doc_of_binding(const struct binding *binding, const char *name, bool owns_input)
{
    const struct function *function = binding->function;
    PyObject *doc = PyUnicode_FromFormat("%s(", name);
    say_signature(&doc, binding);
    say_returned(&doc, binding, owns_input);
    say_outputs(&doc, binding, owns_input);
    say_failure(&doc, binding);
    say_blocking(&doc, binding);
    if (function->owns && !binding->owned)
        say(&doc, "\n\n%s_owned does the same, and returns an Owned.", function->name);
    if (function->owns)
        say(&doc, "%s%s\nwhen it is released or collected.", binding->owned ? "\n\n" : "\n",
            binding->library->sentences[function->owns]);
    return doc;
}
