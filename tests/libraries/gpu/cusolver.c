#include "lifecycle.h"

#include <cushim_cusolver.h>

static cushim_ref make_handle(void)
{
    cushim_ref ref;
    OK(cushim_cusolverDnCreate_owned(&(cusolverDnHandle_t){NULL}, &ref));
    return ref;
}

static void factorize(void *handle)
{
    float values[] = {4, 2, 2, 10}, *matrix = upload(values, sizeof values);
    int room;
    OK(cushim_cusolverDnSpotrf_bufferSize(handle, CUBLAS_FILL_MODE_LOWER, 2, matrix, 2, &room));
    float *zeros = calloc(room + 1, sizeof *zeros),
          *work = upload(zeros, (room + 1) * sizeof *zeros);
    free(zeros);
    OK(cushim_cusolverDnSpotrf(handle, CUBLAS_FILL_MODE_LOWER, 2, matrix, 2, work, room,
                               upload(&room, sizeof room)));
    download(values, matrix, sizeof values);
    EXPECT(values[0] == 2 && values[1] == 1 && values[3] > 2.999F && values[3] < 3.001F);
}

LIBRARY(cusolver, ON_GPU, {"handle", make_handle, factorize, DIES});
