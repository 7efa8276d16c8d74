/* The checks that need all of a call's arguments converted, and that most calls do not need. */
#include "base/errors.h"
#include "calls/steps.h"
#include "values/extent.h"
#include "values/signature.h"

static uint64_t read_parameter(const struct siblings *siblings, int distance)
{
    const struct frame *frame = siblings->values;
    const struct parameter *parameter = siblings->entry;
    return (uint64_t)frame_integer(frame,
                                   (int)(parameter - frame->function->parameters) + distance);
}

static uint64_t bytes_needed(const struct frame *frame, const struct parameter *parameter)
{
    const struct siblings siblings = {read_parameter, parameter, frame};
    if (parameter->box)
        return end_of_box(parameter->box, parameter->unit, &siblings);
    uint64_t length = parameter->length ? read_parameter(&siblings, parameter->length) : 0;
    return multiply_add(length, parameter->unit ? parameter->unit : 1, (uint64_t)parameter->extra);
}

static bool check_batch(const struct frame *frame, const struct parameter *parameter, int index)
{
    const uint64_t *addresses = frame->slots[index].pointer;
    const char *sizes = frame->slots[index + parameter->sizes].pointer;
    const struct type *type = parameter[parameter->sizes].type;
    for (size_t i = 0; addresses && sizes && i < frame->lengths[index]; i++) {
        uint64_t needed = (uint64_t)integer_load(type, sizes + i * type->size);
        if (!device_array_check(&frame->scratch, &addresses[i], needed, parameter->writable))
            return error_at("item %zu", i);
    }
    return true;
}

static bool check_parameter(const struct frame *frame, const struct parameter *parameter, int index)
{
    const struct scratch *scratch = &frame->scratch;
    if (parameter->kernel) {
        if (!frame->slots[index].pointer && parameter->or_next && frame->slots[index + 1].pointer)
            return true;
        int kernel = index + parameter->kernel;
        return signature_check(scratch->library, frame->slots[kernel].integer,
                               frame->objects[kernel], scratch->arguments);
    }
    if (!scratch->device_arrays || parameter->type->protocol != PROTOCOL_DEVICE_MEMORY)
        return true;
    if (parameter->role == ROLE_LIST && parameter->sizes)
        return check_batch(frame, parameter, index);
    return parameter->role != ROLE_VALUE ||
           device_array_check(scratch, &frame->slots[index], bytes_needed(frame, parameter),
                              parameter->writable);
}

/* Backwards, since a kernel's arguments come late, and are mostly all that there is to check. */
bool operands_check(const struct frame *frame, int *index)
{
    for (int i = frame->function->count - 1; i >= 0; i--) {
        const struct parameter *parameter = &frame->function->parameters[i];
        if (!check_parameter(frame, parameter, i)) {
            *index = i;
            return false;
        }
        if (parameter->kernel && !frame->scratch.device_arrays)
            break;
    }
    return true;
}
