/* Enums are IntEnum classes. Their members are also kept in C, to return one without a lookup. */
#include "values/enum.h"

#include "base/errors.h"
#include "base/lazy.h"
#include "base/number.h"

#include <string.h>

struct made_enum {
    struct made_enum *earlier;
    const struct type *type;
    PyObject *class;
    PyObject *members[]; /* in the order of the enumerators */
};

/* The enums of all libraries, latest first. Each is listed before it is published, so that no
 * thread holds a member of one that is missing here. One that then loses the race stays listed. */
static struct made_enum *_Atomic all_enums;

/* Whether it is an enum of the same module. Another's may well have the same values. */
static bool is_neighbour(const struct type *type, const PyTypeObject *class)
{
    const struct made_enum *made = atomic_load(&all_enums);
    while (made && made->class != (const PyObject *)class)
        made = made->earlier;
    return made && strncmp(made->type->name, type->name, short_name(type) - type->name) == 0;
}

static PyObject *name_value_pairs(const struct type *type)
{
    PyObject *pairs = PyTuple_New(type->count);
    for (uint32_t i = 0; pairs && i < type->count; i++) {
        const struct constant *enumerator = &type->enumerators[i];
        PyObject *pair = Py_BuildValue("sL", enumerator->name, (long long)enumerator->value);
        if (pair)
            PyTuple_SET_ITEM(pairs, i, pair);
        else
            Py_CLEAR(pairs);
    }
    return pairs;
}

static PyObject *make_class(const struct type *type)
{
    const char *name = short_name(type);
    PyObject *module = PyImport_ImportModule("enum");
    PyObject *base = module ? PyObject_GetAttrString(module, "IntEnum") : NULL;
    PyObject *arguments = base ? Py_BuildValue("sN", name, name_value_pairs(type)) : NULL;
    PyObject *keywords =
        arguments ? Py_BuildValue("{ss#}", "module", type->name, name - type->name - 1) : NULL;
    PyObject *class = keywords ? PyObject_Call(base, arguments, keywords) : NULL;
    Py_XDECREF(module);
    Py_XDECREF(base);
    Py_XDECREF(arguments);
    Py_XDECREF(keywords);
    return class;
}

/* After an underscore, or where a capital follows a small letter. */
static bool starts_word(const char *name, size_t at)
{
    return name[at - 1] == '_' || (Py_ISLOWER(name[at - 1]) && Py_ISUPPER(name[at]));
}

/* How much of their names all the enumerators share, in whole words. */
static size_t shared_prefix(const struct type *type)
{
    const char *first = type->enumerators[0].name;
    size_t length = strlen(first);
    for (uint32_t i = 1; i < type->count; i++)
        while (strncmp(first, type->enumerators[i].name, length) != 0)
            length--;
    while (length && !starts_word(first, length))
        length--;
    return length;
}

const char *enum_sentence(const struct type *type, const struct constant *enumerator)
{
    const char *sentence = type->docs ? type->docs[enumerator - type->enumerators] : NULL;
    for (uint32_t i = 0; !sentence && type->base && i < type->base->count; i++)
        if (type->base->enumerators[i].value == enumerator->value)
            sentence = enum_sentence(type->base, &type->base->enumerators[i]);
    return sentence;
}

/* What the spec says, or else the name in words, such as "Stack size (CUlimit 0)." */
static bool describe_member(const struct type *type, const struct constant *enumerator,
                            size_t prefix, PyObject *member)
{
    static const char error[] = "error";
    const char *name = enumerator->name + prefix;
    if (PyOS_strnicmp(name, error, strlen(error)) == 0 && name[strlen(error)])
        name += strlen(error) + (name[strlen(error)] == '_');
    char words[128];
    size_t length = 0;
    for (size_t i = 0; name[i] && length < sizeof words - 2; i++) {
        if (i && starts_word(name, i))
            words[length++] = ' ';
        if (name[i] != '_')
            words[length++] = (char)(i ? Py_TOLOWER(name[i]) : name[i]);
    }
    words[length] = '\0';
    const char *sentence = enum_sentence(type, enumerator);
    PyObject *doc = sentence ? PyUnicode_FromString(sentence)
                             : PyUnicode_FromFormat("%s (%s %lld).", words, short_name(type),
                                                    (long long)enumerator->value);
    bool done = doc && PyObject_SetAttrString(member, "__doc__", doc) == 0;
    Py_XDECREF(doc);
    return done;
}

static void discard(struct made_enum *made, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        Py_XDECREF(made->members[i]);
    Py_XDECREF(made->class);
    PyMem_RawFree(made);
}

static const struct made_enum *make(struct type *type)
{
    struct made_enum *made = PyMem_RawCalloc(1, sizeof *made + type->count * sizeof(PyObject *));
    if (!made)
        return (void *)PyErr_NoMemory();
    made->type = type;
    bool complete = (made->class = make_class(type)) != NULL;
    for (uint32_t i = 0; complete && i < type->count; i++) {
        made->members[i] =
            lazy_share(PyMapping_GetItemString(made->class, type->enumerators[i].name));
        complete = made->members[i] != NULL;
    }
    /* Backwards, so that a member with several names is described by its first. */
    size_t prefix = type->count ? shared_prefix(type) : 0;
    for (uint32_t i = type->count; complete && i-- > 0;)
        complete = describe_member(type, &type->enumerators[i], prefix, made->members[i]);
    if (!complete) {
        discard(made, type->count);
        return NULL;
    }
    made->earlier = atomic_load(&all_enums);
    while (!atomic_compare_exchange_weak(&all_enums, &made->earlier, made))
        continue;
    return lazy_publish(type, made);
}

static const struct made_enum *find_or_make(struct type *type)
{
    const struct made_enum *made = atomic_load(&type->made);
    return made ? made : make(type);
}

PyTypeObject *enum_class(struct type *type)
{
    const struct made_enum *made = find_or_make(type);
    return made ? (PyTypeObject *)made->class : NULL;
}

PyTypeObject *enum_class_if_made(const struct type *type)
{
    const struct made_enum *made = atomic_load(&type->made);
    return made ? (PyTypeObject *)made->class : NULL;
}

PyObject *enum_from_c(struct type *type, int64_t value)
{
    const struct made_enum *made = find_or_make(type);
    if (!made)
        return NULL;
    for (uint32_t i = 0; i < type->count; i++)
        if (type->enumerators[i].value == value)
            return Py_NewRef(made->members[i]);
    return PyLong_FromLongLong(value); /* combined flags, or a newer library's value */
}

bool enum_to_c(struct type *type, PyObject *value, void *to)
{
    PyTypeObject *class = Py_TYPE(value);
    if (class != &PyLong_Type && class != enum_class_if_made(type) &&
        (!integer_like(value) || is_neighbour(type, class)))
        return error_expected(short_name(type), value);
    return integer_to_c(type->size, type->is_signed, value, to);
}
