/* Fills a frame's slots from the Python arguments, and makes room for the outputs. Parameters that
 * stand alone go first, then those that need a length, then those that need a list. */
#include "base/errors.h"
#include "base/number.h"
#include "calls/frame.h"
#include "calls/scalar.h"
#include "calls/steps.h"
#include "values/pins.h"
#include "values/scratch.h"
#include "values/value.h"

#include <string.h>

static int stage_of(const struct parameter *parameter)
{
    switch (parameter->role) {
    case ROLE_VALUE:
        return parameter->kept ? 2 : 0;
    case ROLE_REFERENCE:
    case ROLE_INOUT:
    case ROLE_OUT:
    case ROLE_OUT_BORROWED:
    case ROLE_RESULT:
        return 0;
    case ROLE_OPTIONS:
    case ROLE_OUT_VARIANTS:
    case ROLE_VARIANT_SIZE:
    case ROLE_USER_DATA:
        return 2;
    default:
        return 1;
    }
}

/* If the query fails it leaves 0, and the call itself then fails for the same reason. */
static int64_t measure(const struct frame *frame, const struct function *query)
{
    union slot slots[MAX_PARAMETERS], length = {0};
    memcpy(slots, frame->slots, (query->count - 1U) * sizeof *slots);
    slots[query->count - 1].pointer = &length;
    PyThreadState *thread = PyEval_SaveThread();
    query->plain.call(query->plain.shims[0], slots);
    PyEval_RestoreThread(thread);
    return integer_load(query->parameters[query->count - 1].type, &length);
}

static bool find_length(struct frame *frame, int index)
{
    const struct parameter *parameter = &frame->function->parameters[index];
    const struct parameter *counter = parameter + parameter->length;
    int64_t length = parameter->measure  ? measure(frame, parameter->measure)
                     : parameter->length ? frame_integer(frame, index + parameter->length)
                                         : 0;
    if (length < 0 && counter->type->is_signed) {
        PyErr_Format(PyExc_ValueError, "its length '%s' is negative", counter->name);
        return false;
    }
    bool vanishes = length >= 0 && length < -parameter->extra;
    frame->lengths[index] = vanishes ? 0 : (size_t)length + (size_t)parameter->extra;
    return true;
}

static bool convert_value(struct frame *frame, const struct parameter *parameter, int index)
{
    struct type *type = parameter->type;
    PyObject *value = frame->objects[index];
    void *to = &frame->slots[index];
    frame->slots[index].integer = 0;
    if (type->kind == KIND_INT)
        return number_to_c(type->size, type->is_signed, value, to);
    if (parameter->nullable && value == Py_None)
        return true;
    if (type->kind == KIND_RECORD && !(to = frame->slots[index].pointer = scratch_take(
                                           &frame->scratch, 1, type->size, type->align)))
        return false;
    return value_to_c(type, value, to, &frame->scratch);
}

static bool convert_pointer(struct frame *frame, const struct parameter *parameter, int index)
{
    PyObject *value = frame->objects[index];
    bool is_record = parameter->type->kind == KIND_RECORD;
    frame->cells[index].integer = 0;
    frame->slots[index].pointer = NULL;
    if (value == Py_None && (is_record || parameter->nullable))
        return true;
    if (!is_record) {
        frame->slots[index].pointer = &frame->cells[index];
        return value_to_c(parameter->type, value, &frame->cells[index], &frame->scratch);
    }
    struct record *record = record_cast(parameter->type, value, &frame->scratch);
    if (!record || !pins_check(record, &frame->scratch))
        return false;
    frame->slots[index].pointer = record->data;
    return !frame->function->closure.call || registration_from_record(frame, index, record);
}

static bool prepare_output(struct frame *frame, const struct parameter *parameter, int index)
{
    frame->cells[index].integer = 0;
    frame->slots[index].pointer = &frame->cells[index];
    if (parameter->type->kind != KIND_RECORD || parameter->role == ROLE_OUT_BORROWED)
        return true;
    struct record *record = record_new(parameter->type, 1);
    bool kept = record && scratch_keep(&frame->scratch, (PyObject *)record);
    Py_XDECREF(record);
    if (kept) {
        frame->objects[index] = (PyObject *)record;
        frame->slots[index].pointer = record->data;
    }
    return kept;
}

static bool convert_buffer(struct frame *frame, const struct parameter *parameter, int index)
{
    PyObject *value = frame->objects[index];
    void **to = &frame->slots[index].pointer;
    /* By convention, text is fetched into a bytes object that the caller has just made. */
    bool fresh_bytes = parameter->type->kind == KIND_STRING && PyBytes_CheckExact(value);
    Py_ssize_t length;
    if (!address_to_c(value, parameter->writable && !fresh_bytes, to, &length, &frame->scratch))
        return false;
    if (value == Py_None && !parameter->nullable)
        length = 0;
    if (length != UNKNOWN_LENGTH && (size_t)length < frame->lengths[index])
        return error_too_short("bytes", length, frame->lengths[index]);
    /* But the whole interpreter shares those of one byte or none. */
    if (fresh_bytes && length <= 1)
        *to = &frame->cells[index];
    return true;
}

static bool convert_items(struct frame *frame, const struct parameter *parameter, int index,
                          struct scratch *scratch)
{
    struct type *element = parameter->type;
    frame->slots[index].pointer = NULL;
    if (frame->objects[index] == Py_None && parameter->nullable)
        return true;
    PyObject *items = list_items(element, frame->objects[index]);
    bool kept = items && scratch_keep(scratch, items);
    Py_XDECREF(items);
    if (!kept)
        return false;
    frame->objects[index] = items;

    size_t count = (size_t)PyTuple_GET_SIZE(items);
    if (count == 0 && parameter->nullable)
        return true;
    if (count < frame->lengths[index])
        return error_too_short("items", (Py_ssize_t)count, frame->lengths[index]);
    if (count == 0)
        return true;
    void *array = scratch_take(scratch, count, element->size, element->align);
    frame->slots[index].pointer = array;
    return array && items_to_c(element, items, array, scratch);
}

static bool convert_kept(struct frame *frame, const struct parameter *parameter, int index)
{
    bool lent = frame->scratch.lends;
    frame->scratch.lends = !parameter->selector || option_is_chosen(frame, index);
    bool done = convert_value(frame, parameter, index);
    frame->scratch.lends = lent;
    return done;
}

static bool convert_list(struct frame *frame, const struct parameter *parameter, int index)
{
    if (!parameter->kept || (parameter->length && !frame->lengths[index]))
        return convert_items(frame, parameter, index, &frame->scratch);
    struct scratch lasting;
    scratch_open(&lasting, true);
    lasting.kept = Py_XNewRef(frame->kept);
    bool done = convert_items(frame, parameter, index, &lasting) &&
                (!lasting.kept || scratch_keep(&frame->scratch, lasting.kept));
    frame->kept = lasting.kept;
    scratch_close(&lasting);
    return done;
}

static bool prepare_array(struct frame *frame, const struct parameter *parameter, int index)
{
    size_t count = frame->lengths[index];
    /* With no room asked for, NULL makes the call say how much it needs. */
    if (count == 0 && parameter->length && parameter[parameter->length].role == ROLE_INOUT) {
        frame->slots[index].pointer = NULL;
        return true;
    }
    void *array =
        scratch_take(&frame->scratch, count, parameter->type->size, parameter->type->align);
    if (array && parameter->role == ROLE_OUT_BYTES)
        memset(array, ' ', count);
    frame->slots[index].pointer = array;
    return array != NULL;
}

static bool convert_dependent(struct frame *frame, const struct parameter *parameter, int index)
{
    if (!find_length(frame, index))
        return false;
    switch (parameter->role) {
    case ROLE_VALUE:
        return convert_kept(frame, parameter, index);
    case ROLE_BUFFER:
        return convert_buffer(frame, parameter, index);
    case ROLE_LIST:
        return convert_list(frame, parameter, index);
    case ROLE_OPTIONS:
        return convert_list(frame, parameter, index) && options_check(frame, index);
    case ROLE_OUT_BYTES:
    case ROLE_OUT_LIST:
        return prepare_array(frame, parameter, index);
    case ROLE_CALLBACK:
        return registration_from_arguments(frame, index);
    case ROLE_USER_DATA:
        return frame->callable || convert_value(frame, parameter, index);
    default:
        return variant_prepare(frame, index);
    }
}

static bool convert_alone(struct frame *frame, const struct parameter *parameter, int index)
{
    if (parameter->role == ROLE_VALUE)
        return convert_value(frame, parameter, index);
    if (takes_argument(parameter))
        return convert_pointer(frame, parameter, index);
    return prepare_output(frame, parameter, index);
}

static bool blame(const struct function *function, const struct parameter *parameter)
{
    return error_at("%s() %s '%s'", function->name,
                    takes_argument(parameter) ? "argument" : "output", parameter->name);
}

static bool convert_dependents(struct frame *frame)
{
    const struct function *function = frame->function;
    for (int stage = 1; stage <= 2; stage++) {
        for (int i = 0; i < function->count; i++) {
            const struct parameter *parameter = &function->parameters[i];
            if (stage_of(parameter) == stage && !convert_dependent(frame, parameter, i))
                return blame(function, parameter);
        }
    }
    return true;
}

bool inputs_convert(struct frame *frame, PyObject *const *arguments)
{
    const struct function *function = frame->function;
    bool has_dependents = false;
    for (int i = 0; i < function->count; i++) {
        const struct parameter *parameter = &function->parameters[i];
        if (takes_argument(parameter))
            frame->objects[i] = *arguments++;
        if (parameter->role == ROLE_VALUE && !parameter->kept && is_scalar_type(parameter->type) &&
            scalar_to_c(parameter->type, frame->objects[i], &frame->slots[i]))
            continue;
        if (stage_of(parameter) != 0)
            has_dependents = true;
        else if (!convert_alone(frame, parameter, i))
            return blame(function, parameter);
    }
    if (has_dependents && !convert_dependents(frame))
        return false;
    int index;
    return (!frame->scratch.arguments.are_known && !frame->scratch.device_arrays) ||
           operands_check(frame, &index) || blame(function, &function->parameters[index]);
}
