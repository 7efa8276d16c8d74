/* The simulator with the functions that import from another API or process, which it does not
 * model. Each makes an object of the simulator that has the same fate, so that it can judge them.
 */
#include <cuda.h>

static const CUmemPoolProps pool_properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                               .location.type = CU_MEM_LOCATION_TYPE_DEVICE};

/* Streams, arrays and events refuse each other's destroy, which shows a wrong one. */
CUresult cuImportExternalMemory(CUexternalMemory *extMem_out,
                                const CUDA_EXTERNAL_MEMORY_HANDLE_DESC *memHandleDesc)
{
    (void)memHandleDesc;
    return cuEventCreate((CUevent *)extMem_out, 0);
}

CUresult cuDestroyExternalMemory(CUexternalMemory extMem)
{
    return cuEventDestroy((CUevent)extMem);
}

CUresult cuExternalMemoryGetMappedBuffer(CUdeviceptr *devPtr, CUexternalMemory extMem,
                                         const CUDA_EXTERNAL_MEMORY_BUFFER_DESC *bufferDesc)
{
    (void)extMem;
    return cuMemAlloc(devPtr, bufferDesc->size);
}

CUresult
cuExternalMemoryGetMappedMipmappedArray(CUmipmappedArray *mipmap, CUexternalMemory extMem,
                                        const CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC *mipmapDesc)
{
    (void)extMem;
    return cuMipmappedArrayCreate(mipmap, &mipmapDesc->arrayDesc, mipmapDesc->numLevels);
}

CUresult cuImportExternalSemaphore(CUexternalSemaphore *extSem_out,
                                   const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC *semHandleDesc)
{
    (void)semHandleDesc;
    return cuStreamCreate((CUstream *)extSem_out, 0);
}

CUresult cuDestroyExternalSemaphore(CUexternalSemaphore extSem)
{
    return cuStreamDestroy((CUstream)extSem);
}

CUresult cuTexRefCreate(CUtexref *pTexRef)
{
    const CUDA_ARRAY_DESCRIPTOR shape = {1, 1, CU_AD_FORMAT_FLOAT, 1};
    return cuArrayCreate((CUarray *)pTexRef, &shape);
}

CUresult cuTexRefDestroy(CUtexref hTexRef)
{
    return cuArrayDestroy((CUarray)hTexRef);
}

CUresult cuMemPoolImportFromShareableHandle(CUmemoryPool *pool_out, void *handle,
                                            CUmemAllocationHandleType handleType,
                                            unsigned long long flags)
{
    (void)handle, (void)handleType, (void)flags;
    return cuMemPoolCreate(pool_out, &pool_properties);
}

CUresult cuMemPoolImportPointer(CUdeviceptr *ptr_out, CUmemoryPool pool,
                                CUmemPoolPtrExportData *shareData)
{
    return cuMemAllocFromPoolAsync(ptr_out, shareData->reserved[0], pool, NULL);
}
