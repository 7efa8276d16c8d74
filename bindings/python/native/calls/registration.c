/* Finds the callback of a call, among its arguments or inside a record. A Python callable is noted
 * in the frame, to become a closure once nothing can fail any more. An address passes through. */
#include "base/errors.h"
#include "base/interpreter.h"
#include "base/number.h"
#include "base/seats.h"
#include "calls/callback.h"
#include "calls/frame.h"
#include "calls/steps.h"
#include "values/handle.h"
#include "values/pins.h"
#include "values/scratch.h"
#include "values/value.h"

#include <string.h>

bool registration_from_arguments(struct frame *frame, int index)
{
    const struct parameter *parameter = &frame->function->parameters[index];
    PyObject *value = frame->objects[index];
    /* One that stays registered gets a handle. */
    bool stays = gives_output(&frame->function->parameters[frame->function->count - 1]);
    if (!is_python_callable(value)) {
        /* A C function may attach too, as those of ctypes do. One that stays counts for good. */
        if (stays) {
            seats_add_callback(CALLBACK_OPAQUE);
            atomic_fetch_add(&listeners, parameter->selector != 0);
        }
        return handle_to_c(parameter->type, value, &frame->slots[index], &frame->scratch);
    }

    int data = index + parameter->selector;
    frame->slots[index].function = handle_trampoline(parameter->type);
    frame->callable = value;
    frame->listens = stays;
    frame->data = parameter->selector ? frame->objects[data] : Py_None;
    frame->data_at = parameter->selector ? &frame->slots[data].pointer : NULL;
    return true;
}

struct search {
    struct frame *frame;
    struct record *record;
    union slot *slot; /* points at the record, or at the copy that stands in for it */
};

/* The object that the user assigned to a field: borrowed from the scratch, or NULL. */
static PyObject *assigned(const struct search *search, char *base, const struct field *field)
{
    PyObject *value = pin_get_object(search->record, base + field->offset, field);
    bool found = value && scratch_keep(&search->frame->scratch, value);
    Py_XDECREF(value);
    return found ? value : NULL;
}

/* The user's record may serve many calls at once, so each call's data goes into a copy. */
static void **place_in_copy(const struct search *search, const char *at)
{
    const struct record *record = search->record;
    char *copy = scratch_take(&search->frame->scratch, 1, record->size, record->type->align);
    if (!copy)
        return NULL;
    search->slot->pointer = memcpy(copy, record->data, record->size);
    return (void **)(copy + (at - record->data));
}

static bool visit(void *state, char *base, const struct field *field)
{
    const struct search *search = state;
    struct frame *frame = search->frame;
    const struct field *data_field = field + field->data;
    PyObject *callable = assigned(search, base, field);
    PyObject *data = PyErr_Occurred() ? NULL : assigned(search, base, data_field);
    if (PyErr_Occurred() || (!callable && !data))
        return !PyErr_Occurred();

    void **place = place_in_copy(search, base + data_field->offset);
    if (!place)
        return false;
    if (!callable)
        return value_to_c(data_field->type, data, (void *)place, &frame->scratch) ||
               error_at("field '%s'", data_field->name);
    frame->callable = callable;
    frame->listens = false;
    frame->data = data ? data : Py_None;
    frame->data_at = place;
    return true;
}

bool registration_from_record(struct frame *frame, int index, struct record *record)
{
    /* In a tagged union, only the member that the tag selects is a callback. */
    const struct parameter *parameter = &frame->function->parameters[index];
    const struct field *tag = &record->type->fields[parameter->tag_field];
    if (parameter->choices &&
        integer_load(tag->type, record->data + tag->offset) != parameter->choices->key)
        return true;
    struct search search = {frame, record, &frame->slots[index]};
    return each_callback_field(record->type, record->data, visit, &search);
}
