/* Kinds that need a graphics API or another process to make, on a stand-in for those. */
#include "fixture.h"

struct imports {
    CUexternalMemory memory;
    cushim_ref memory_ref, buffer, levels, semaphore, texture;
};

static struct imports import(void)
{
    const CUDA_EXTERNAL_MEMORY_BUFFER_DESC buffer = {.size = 5000};
    const CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC levels = {
        .arrayDesc = {8, 8, 0, CU_AD_FORMAT_FLOAT, 1, 0}, .numLevels = 2};
    struct imports imports;
    OK(cushim_cuImportExternalMemory_owned(&imports.memory, NULL, &imports.memory_ref));
    OK(cushim_cuExternalMemoryGetMappedBuffer_owned(&(CUdeviceptr){0}, imports.memory, &buffer,
                                                    &imports.buffer));
    OK(cushim_cuExternalMemoryGetMappedMipmappedArray_owned(&(CUmipmappedArray){0}, imports.memory,
                                                            &levels, &imports.levels));
    OK(cushim_cuImportExternalSemaphore_owned(&(CUexternalSemaphore){0}, NULL, &imports.semaphore));
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    OK(cushim_cuTexRefCreate_owned(&(CUtexref){0}, &imports.texture));
#pragma GCC diagnostic pop
    EXPECT_EQ(count().bytes, buffer.size);
    return imports;
}

TEST(external_memory_goes_after_what_is_mapped_from_it)
{
    use_primary_context();
    for (int buffer_first = 0; buffer_first < 2; buffer_first++) {
        struct imports imports = import();
        EXPECT_EQ(cushim_release(imports.memory_ref), CUSHIM_OK);
        EXPECT_EQ(cushim_release(buffer_first ? imports.buffer : imports.levels), CUSHIM_OK);
        EXPECT_EQ(cushim_flush(-1), CUSHIM_OK);
        EXPECT(identity(CUSHIM_SIM_EVENT, (uintptr_t)imports.memory));
        EXPECT_EQ(cushim_release(buffer_first ? imports.levels : imports.buffer), CUSHIM_OK);
        EXPECT_EQ(release_elsewhere(imports.semaphore, NULL), CUSHIM_OK);
        EXPECT_EQ(release_elsewhere(imports.texture, NULL), CUSHIM_OK);
        expect_nothing_left();
    }
}

TEST(they_end_with_their_context)
{
    use_primary_context();
    struct imports imports = import();
    reset_primary();
    const cushim_ref refs[] = {imports.memory_ref, imports.buffer, imports.levels,
                               imports.semaphore, imports.texture};
    for (size_t i = 0; i < LENGTH(refs); i++)
        EXPECT_EQ(cushim_release(refs[i]), CUSHIM_GONE);
    expect_nothing_left();
}

TEST(the_size_of_an_imported_pointer_comes_from_the_driver)
{
    use_primary_context();
    CUmemPoolPtrExportData exported = {{200}};
    CUmemoryPool pool;
    CUdeviceptr memory;
    cushim_ref pool_ref, ref;
    OK(cushim_cuMemPoolImportFromShareableHandle_owned(
        &pool, NULL, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0, &pool_ref));
    OK(cushim_cuMemPoolImportPointer_owned(&memory, pool, &exported, &ref));
    EXPECT_EQ(count().bytes, 200);
    EXPECT_EQ(cushim_release(pool_ref), CUSHIM_OK);
    EXPECT_EQ(count().objects, 2);
    EXPECT_EQ(cushim_release(ref), CUSHIM_OK);
    expect_nothing_left();
}
