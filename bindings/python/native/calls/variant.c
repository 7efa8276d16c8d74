/* Values behind a void pointer, whose meaning another parameter selects: attributes and options. */
#include "base/errors.h"
#include "base/number.h"
#include "calls/frame.h"
#include "calls/steps.h"
#include "values/pins.h"
#include "values/scratch.h"
#include "values/value.h"

#include <string.h>

/* Room for any scalar, even if a newer library writes a wider one than the spec says. */
enum { MIN_ROOM = 64, TEXT_ROOM = 4096 };

static struct type *choose(const struct parameter *parameter, int64_t key)
{
    for (int i = 0; i < parameter->choice_count; i++)
        if (parameter->choices[i].key == key)
            return parameter->choices[i].type;
    PyErr_Format(PyExc_ValueError, "its type is unknown when '%s' is %lld",
                 parameter[parameter->selector].name, (long long)key);
    return NULL;
}

static int64_t list_integer(const struct frame *frame, int index, size_t item)
{
    const struct type *type = frame->function->parameters[index].type;
    return integer_load(type, (char *)frame->slots[index].pointer + item * type->size);
}

static size_t natural_size(const struct type *type)
{
    return type->kind == KIND_STRING ? TEXT_ROOM : type->size;
}

static void *take_room(struct frame *frame, const struct type *type, size_t size)
{
    size_t least = natural_size(type) + MIN_ROOM;
    return scratch_take(&frame->scratch, size > least ? size : least, 1, type->align);
}

static PyObject *load(struct type *type, const void *room, size_t size)
{
    if (type->kind == KIND_STRING)
        return PyBytes_FromString(room);
    if (type->kind == KIND_LIST)
        return list_from_c(type->element, room, size / type->element->size);
    return value_from_c(type, room);
}

static bool prepare_one(struct frame *frame, const struct parameter *parameter, int index)
{
    struct type *type = choose(parameter, frame_integer(frame, index + parameter->selector));
    if (!type)
        return false;
    if (!parameter->length)
        frame->lengths[index] = natural_size(type);
    void **slot = &frame->slots[index].pointer;
    if (parameter->role == ROLE_VARIANT && type->kind == KIND_STRING) {
        if (!value_to_c(type, frame->objects[index], (void *)slot, &frame->scratch))
            return false;
        frame->lengths[index] = strlen(*slot) + 1;
        return true;
    }
    *slot = take_room(frame, type, frame->lengths[index]);
    return *slot && (parameter->role == ROLE_OUT_VARIANT ||
                     value_to_c(type, frame->objects[index], *slot, &frame->scratch));
}

static size_t item_size(const struct frame *frame, int index, size_t item)
{
    int8_t sizes = frame->function->parameters[index].sizes;
    return sizes ? (size_t)list_integer(frame, index + sizes, item) : 0;
}

static bool prepare_many(struct frame *frame, const struct parameter *parameter, int index)
{
    size_t count = frame->lengths[index];
    void **rooms = scratch_take(&frame->scratch, count, sizeof *rooms, sizeof *rooms);
    frame->slots[index].pointer = (void *)rooms;
    for (size_t i = 0; rooms && i < count; i++) {
        struct type *type = choose(parameter, list_integer(frame, index + parameter->selector, i));
        if (!type || !(rooms[i] = take_room(frame, type, item_size(frame, index, i))))
            return false;
    }
    return rooms != NULL;
}

bool variant_prepare(struct frame *frame, int index)
{
    const struct parameter *parameter = &frame->function->parameters[index];
    if (parameter->role == ROLE_OUT_VARIANTS)
        return prepare_many(frame, parameter, index);
    if (parameter->role != ROLE_VARIANT_SIZE)
        return prepare_one(frame, parameter, index);
    frame->cells[index].integer = frame->lengths[index + parameter->selector];
    frame->slots[index].pointer = &frame->cells[index];
    return true;
}

PyObject *variant_output(const struct frame *frame, int index)
{
    const struct parameter *parameter = &frame->function->parameters[index];
    int selector = index + parameter->selector;
    if (parameter->role == ROLE_OUT_VARIANT)
        return load(choose(parameter, frame_integer(frame, selector)), frame->slots[index].pointer,
                    frame->lengths[index]);

    void **rooms = frame->slots[index].pointer;
    PyObject *list = PyList_New((Py_ssize_t)frame->lengths[index]);
    for (size_t i = 0; list && i < frame->lengths[index]; i++) {
        struct type *type = choose(parameter, list_integer(frame, selector, i));
        PyObject *item = load(type, rooms[i], item_size(frame, index, i));
        if (item)
            PyList_SET_ITEM(list, (Py_ssize_t)i, item);
        else
            Py_CLEAR(list);
    }
    return list;
}

bool option_is_chosen(const struct frame *frame, int index)
{
    const struct parameter *parameter = &frame->function->parameters[index];
    int list = index + parameter->selector;
    for (size_t i = 0; frame->slots[list].pointer && i < frame->lengths[list]; i++)
        if (list_integer(frame, list, i) == parameter->choices->key)
            return true;
    return false;
}

/* The largest value given for an option, or 0. */
static uint64_t option_value(const struct frame *frame, int index, int64_t key)
{
    int keys = index + frame->function->parameters[index].selector;
    uint64_t largest = 0;
    for (size_t i = 0; i < frame->lengths[index]; i++) {
        uint64_t value = (uint64_t)list_integer(frame, index, i);
        if (list_integer(frame, keys, i) == key && value > largest)
            largest = value;
    }
    return largest;
}

static bool check_option(struct frame *frame, int index, size_t item, const struct choice *choice)
{
    PyObject *value = PyTuple_GET_ITEM(frame->objects[index], (Py_ssize_t)item);
    uint64_t needed = option_value(frame, index, choice->size_key);
    void *address;
    Py_ssize_t length;
    if (!address_to_c(value, true, &address, &length, &frame->scratch))
        return false;
    return length == UNKNOWN_LENGTH || (uint64_t)length >= needed ||
           error_too_short("bytes", length, needed);
}

bool options_check(struct frame *frame, int index)
{
    const struct parameter *parameter = &frame->function->parameters[index];
    for (size_t i = 0; i < frame->lengths[index]; i++) {
        int64_t key = list_integer(frame, index + parameter->selector, i);
        for (int c = 0; c < parameter->choice_count; c++)
            if (parameter->choices[c].key == key &&
                !check_option(frame, index, i, &parameter->choices[c]))
                return error_at("item %zu", i);
    }
    return true;
}
