#include "lifecycle.h"

#include <cushim_cusparse.h>

static cushim_ref make_handle(void)
{
    cushim_ref ref;
    OK(cushim_cusparseCreate_owned(&(cusparseHandle_t){NULL}, &ref));
    return ref;
}

static void compress_rows(void *handle)
{
    int rows[] = {0, 0, 1}, starts[3] = {0}, *on_gpu = upload(starts, sizeof starts);
    OK(cushim_cusparseXcoo2csr(handle, upload(rows, sizeof rows), 3, 2, on_gpu,
                               CUSPARSE_INDEX_BASE_ZERO));
    download(starts, on_gpu, sizeof starts);
    EXPECT(starts[0] == 0 && starts[1] == 2 && starts[2] == 3);
}

LIBRARY(cusparse, ON_GPU, {"handle", make_handle, compress_rows, DIES});
