#include "lifecycle.h"

#include <cushim_cufile.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { BYTES = 4096 };

static void open_driver(void)
{
    setenv("CUFILE_LOGFILE_PATH", "/dev/null", 1);
    use_primary_context();
    OK(cushim_cuFileDriverOpen().err);
}

static cushim_ref register_buffer(void)
{
    static const char zeros[BYTES];
    cushim_ref ref;
    open_driver();
    OK(cushim_cuFileBufRegister_owned(upload(zeros, BYTES), BYTES, 0, &ref).err);
    return ref;
}

static void refuse_second_registration(void *buffer)
{
    EXPECT_EQ(cushim_cuFileBufRegister(buffer, BYTES, 0).err, CU_FILE_MEMORY_ALREADY_REGISTERED);
}

static cushim_ref register_stream(void)
{
    CUstream stream;
    cushim_ref ref;
    open_driver();
    OK(RAW(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING));
    OK(cushim_cuFileStreamRegister_owned(stream, 0, &ref).err);
    return ref;
}

static cushim_ref register_file(void)
{
    char name[] = "/dev/shm/cushim-XXXXXX";
    cushim_ref ref;
    open_driver();
    CUfileDescr_t file = {.type = CU_FILE_HANDLE_TYPE_OPAQUE_FD, .handle.fd = mkstemp(name)};
    EXPECT_EQ(write(file.handle.fd, "text", 5), 5);
    CUfileOpError status =
        cushim_cuFileHandleRegister_owned(&(CUfileHandle_t){NULL}, &file, &ref).err;
    unlink(name);
    if (status != CU_FILE_SUCCESS)
        skip("cuFile refuses a file in /dev/shm with status %d", status);
    return ref;
}

static void read_file(void *file)
{
    char text[5] = "", *on_gpu = upload(text, sizeof text);
    EXPECT_EQ(cushim_cuFileRead(file, on_gpu, sizeof text, 0, 0), sizeof text);
    download(text, on_gpu, sizeof text);
    EXPECT_STR(text, "text");
}

static cushim_ref make_batch(void)
{
    cushim_ref ref;
    open_driver();
    OK(cushim_cuFileBatchIOSetUp_owned(&(CUfileBatchHandle_t){NULL}, 4, &ref).err);
    return ref;
}

LIBRARY(cufile, ON_GPU, {"buffer", register_buffer, refuse_second_registration, ENDS_FIRST},
        {"stream", register_stream, NULL, ENDS_FIRST}, {"file", register_file, read_file, SURVIVES},
        {"batch", make_batch, NULL, DIES});

TEST(the_null_stream_is_deregistered)
{
    cushim_ref ref;
    need_this_library();
    open_driver();
    OK(cushim_cuFileStreamRegister_owned(NULL, 0, &ref).err);
    OK(cushim_release(ref));
    EXPECT_NE(cushim_cuFileStreamDeregister(NULL).err, CU_FILE_SUCCESS);
}

TEST(what_was_registered_before_a_reset_can_be_registered_again)
{
    static char buffer[BYTES];
    need_this_library();
    for (int life = 0; life < 2; life++) {
        open_driver();
        OK(cushim_cuFileBufRegister_owned(buffer, BYTES, 0, &(cushim_ref){0}).err);
        OK(cushim_cuFileStreamRegister_owned(NULL, 0, &(cushim_ref){0}).err);
        OK(cushim_cuDevicePrimaryCtxReset(0));
    }
}
