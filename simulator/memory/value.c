/* Stream memory operations: writing a value, and waiting for one. */
#include "memory/memory.h"

enum { MAX_BATCH = 255, POLL_MS = 1 };

typedef CUstreamBatchMemOpParams operation_t;

/* A wait and a write have the same fields, so `waitValue` serves for both. */
struct span value_span(const operation_t *operation)
{
    switch (operation->operation) {
    case CU_STREAM_MEM_OP_WAIT_VALUE_32:
    case CU_STREAM_MEM_OP_WRITE_VALUE_32:
        return (struct span){operation->waitValue.address, sizeof(uint32_t)};
    case CU_STREAM_MEM_OP_WAIT_VALUE_64:
    case CU_STREAM_MEM_OP_WRITE_VALUE_64:
        return (struct span){operation->waitValue.address, sizeof(uint64_t)};
    default:
        return (struct span){0};
    }
}

static bool is_wait(const operation_t *operation)
{
    return operation->operation == CU_STREAM_MEM_OP_WAIT_VALUE_32 ||
           operation->operation == CU_STREAM_MEM_OP_WAIT_VALUE_64;
}

static CUresult check_operation(const operation_t *operation)
{
    struct span span = value_span(operation);
    struct side side;
    if (operation->operation == CU_STREAM_MEM_OP_BARRIER)
        return CUDA_SUCCESS;
    REQUIRE(operation->operation);
    if (span.size == 0 || operation->waitValue.flags & CU_STREAM_WAIT_VALUE_FLUSH)
        return CUDA_ERROR_NOT_SUPPORTED;
    unsigned highest = is_wait(operation) ? (unsigned)CU_STREAM_WAIT_VALUE_NOR
                                          : (unsigned)CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER;
    REQUIRE(span.address % span.size == 0 && operation->waitValue.flags <= highest);
    return side_at(span.address, span.size, false, &side);
}

CUresult values_work(const operation_t *operations, unsigned count, unsigned flags,
                     struct work *work)
{
    REQUIRE(operations && count > 0 && count <= MAX_BATCH && flags == 0);
    for (unsigned i = 0; i < count; i++)
        TRY(check_operation(&operations[i]));
    *work = (struct work){WORK_VALUES,
                          .given = {.bytes = operations, .size = count * sizeof *operations}};
    return CUDA_SUCCESS;
}

/* A 32-bit value goes into the upper half, so that one comparison serves both widths. */
static bool is_satisfied(const operation_t *wait, const void *bytes, size_t size)
{
    bool wide = size == sizeof(uint64_t);
    uint64_t found = wide ? *(const _Atomic uint64_t *)bytes
                          : (uint64_t)atomic_load((const _Atomic uint32_t *)bytes) << 32;
    uint64_t wanted = wide ? wait->waitValue.value64 : (uint64_t)wait->waitValue.value << 32;
    switch (wait->waitValue.flags) {
    case CU_STREAM_WAIT_VALUE_GEQ:
        return (int64_t)(found - wanted) >= 0;
    case CU_STREAM_WAIT_VALUE_EQ:
        return found == wanted;
    case CU_STREAM_WAIT_VALUE_AND:
        return (found & wanted) != 0;
    default:
        return ~(found | wanted) >> (wide ? 0 : 32) != 0;
    }
}

/* Whether it is done. Memory that has left the address space has nothing to wait for. */
static bool attempt(const operation_t *operation)
{
    struct span span = value_span(operation);
    const struct block *block = span.size ? block_find(span.address, 1) : NULL;
    if (!block)
        return true;
    void *bytes = block->bytes + (span.address - block->address);
    if (is_wait(operation))
        return is_satisfied(operation, bytes, span.size);
    if (span.size == sizeof(uint64_t))
        *(_Atomic uint64_t *)bytes = operation->waitValue.value64;
    else
        *(_Atomic uint32_t *)bytes = operation->waitValue.value;
    return true;
}

/* The host writes to pinned memory without a call, so a wait can only poll. */
void values_run(const struct work *work, const struct device *device)
{
    static condition_t never = CONDITION_INITIALIZER;
    const operation_t *operations = (const void *)work->operands->bytes;
    for (size_t i = 0; i < work->operands->size / sizeof *operations; i++)
        while (device->fault == CUDA_SUCCESS && !attempt(&operations[i]))
            wait_until(&never, &driver_lock, deadline_in(POLL_MS));
}

CUresult sim_cuStreamBatchMemOp_v2(CUstream handle, unsigned int count, operation_t *operations,
                                   unsigned int flags)
{
    struct stream *stream;
    struct work work;
    TRY(stream_get_for_work(handle, &stream));
    TRY(values_work(operations, count, flags, &work));
    stream_submit(stream, &work);
    return CUDA_SUCCESS;
}

static CUresult submit_one(CUstream stream, CUstreamBatchMemOpType type, CUdeviceptr address,
                           uint64_t value, unsigned flags)
{
    operation_t operation = {.waitValue = {.operation = type, .address = address, .flags = flags}};
    if (value_span(&operation).size == sizeof value)
        operation.waitValue.value64 = value;
    else
        operation.waitValue.value = (uint32_t)value;
    return sim_cuStreamBatchMemOp_v2(stream, 1, &operation, 0);
}

CUresult sim_cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value,
                                    unsigned int flags)
{
    return submit_one(stream, CU_STREAM_MEM_OP_WAIT_VALUE_32, address, value, flags);
}

CUresult sim_cuStreamWaitValue64_v2(CUstream stream, CUdeviceptr address, cuuint64_t value,
                                    unsigned int flags)
{
    return submit_one(stream, CU_STREAM_MEM_OP_WAIT_VALUE_64, address, value, flags);
}

CUresult sim_cuStreamWriteValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value,
                                     unsigned int flags)
{
    return submit_one(stream, CU_STREAM_MEM_OP_WRITE_VALUE_32, address, value, flags);
}

CUresult sim_cuStreamWriteValue64_v2(CUstream stream, CUdeviceptr address, cuuint64_t value,
                                     unsigned int flags)
{
    return submit_one(stream, CU_STREAM_MEM_OP_WRITE_VALUE_64, address, value, flags);
}
