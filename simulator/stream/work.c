#include "stream/work.h"

#include "code/code.h"
#include "memory/memory.h"

#include <stdlib.h>
#include <string.h>

static unsigned char *row(const struct rows *rows, size_t y, size_t z)
{
    return rows->bytes + y * rows->row_pitch + z * rows->layer_pitch;
}

void copy_rows(const struct rows *to, const struct rows *from, const struct extent *extent)
{
    for (size_t z = 0; z < extent->depth; z++)
        for (size_t y = 0; y < extent->height; y++)
            memmove(row(to, y, z), row(from, y, z), extent->width);
}

static void fill_row(unsigned char *bytes, size_t size, uint32_t value, unsigned element_size)
{
    uint16_t half = (uint16_t)value;
    if (element_size == 1)
        memset(bytes, (unsigned char)value, size);
    else
        for (size_t i = 0; i < size; i += element_size)
            memcpy(bytes + i, element_size == 2 ? (void *)&half : (void *)&value, element_size);
}

static void call_user(const struct work *work, CUresult fault)
{
    this_thread->in_callback = true;
    unlock();
    if (work->type == WORK_CALLBACK)
        work->callback.function(work->callback.stream, fault, work->callback.data);
    else
        work->host.function(work->host.data);
    lock();
    this_thread->in_callback = false;
}

static void raise_fault(struct context *context, CUresult fault)
{
    if (fault == CUDA_SUCCESS || !context || devices[context->device].fault != CUDA_SUCCESS)
        return;
    context->owner->fault = fault;
    devices[context->device].fault = fault;
}

bool work_is_instant(const struct work *work)
{
    if (work->type == WORK_KERNEL)
        return !kernel_has_stand_in(work->kernel.name);
    return work->type == WORK_NOTHING || work->type == WORK_SETTLE;
}

void work_run(const struct work *work, struct context *context)
{
    CUresult fault = context ? devices[context->device].fault : CUDA_SUCCESS;
    if (fault == CUDA_SUCCESS && context && context->object.live)
        work_check(work);
    switch (fault == CUDA_SUCCESS || work->type >= WORK_CALLBACK ? work->type : WORK_NOTHING) {
    case WORK_NOTHING:
    case WORK_WAIT:
        break;
    case WORK_COPY:
        copy_rows(&work->copy.to, &work->copy.from, &work->copy.extent);
        break;
    case WORK_FILL:
        for (size_t y = 0; y < work->fill.extent.height; y++)
            fill_row(row(&work->fill.to, y, 0), work->fill.extent.width, work->fill.value,
                     work->fill.element_size);
        break;
    case WORK_VALUES:
        if (context)
            values_run(work, &devices[context->device]);
        break;
    case WORK_KERNEL:
        raise_fault(context, kernel_run(work));
        break;
    case WORK_FAULT:
        raise_fault(context, work->fault);
        break;
    case WORK_HOST_FUNCTION:
    case WORK_CALLBACK:
        call_user(work, fault);
        break;
    case WORK_SETTLE:
        work->settle.function(work->settle.subject, work->settle.serial);
        break;
    }
    if (work->type == WORK_COPY)
        free(work->copy.staging);
}
