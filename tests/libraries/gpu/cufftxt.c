/* Its plans come from the shims of cufft. */
#include "lifecycle.h"

#include <cushim_cufft.h>
#include <cushim_cufftxt.h>
#include <math.h>

enum { POINTS = 4096, PRIME = 10007 /* whose plan needs device memory */ };

static cufftComplex signal[PRIME];

static void fill_signal(void)
{
    for (int i = 0; i < PRIME; i++)
        signal[i] = (cufftComplex){1, 0};
}

static void expect_spectrum(int points)
{
    EXPECT(fabsf(signal[0].x - (float)points) < 0.1F && fabsf(signal[1].x) < 0.1F);
}

static cushim_ref make_plan(void)
{
    cufftHandle plan;
    cushim_ref ref;
    OK(cushim_cufftCreate_owned(&plan, &ref));
    OK(cushim_cufftXtMakePlanMany(plan, 1, &(long long){PRIME}, NULL, 1, PRIME, CUDA_C_32F, NULL, 1,
                                  PRIME, CUDA_C_32F, 1, &(size_t){0}, CUDA_C_32F));
    return ref;
}

static void transform(void *plan)
{
    fill_signal();
    void *on_gpu = upload(signal, sizeof signal);
    OK(cushim_cufftXtExec((cufftHandle)(uintptr_t)plan, on_gpu, on_gpu, CUFFT_FORWARD));
    download(signal, on_gpu, sizeof signal);
    expect_spectrum(PRIME);
}

static struct {
    cudaLibXtDesc *descriptor;
    cufftHandle plan;
} made[4];
static size_t made_count;

/* A descriptor needs a plan for several GPUs, and one GPU may be named twice. */
static cushim_ref make_descriptor_of(cushim_ref *plan_ref)
{
    cufftHandle plan;
    cushim_ref ref;
    size_t work[2];
    OK(cushim_cufftCreate_owned(&plan, plan_ref));
    cufftResult status = cushim_cufftXtSetGPUs(plan, 2, (int[]){0, 0});
    if (status != CUFFT_SUCCESS)
        skip("this cuFFT does not take one GPU for two: status %d", status);
    OK(cushim_cufftMakePlan1d(plan, POINTS, CUFFT_C2C, 1, work));
    EXPECT_LT(made_count, LENGTH(made));
    made[made_count].plan = plan;
    OK(cushim_cufftXtMalloc_owned(plan, &made[made_count++].descriptor, CUFFT_XT_FORMAT_INPLACE,
                                  &ref));
    return ref;
}

static cushim_ref make_descriptor(void)
{
    return make_descriptor_of(NULL);
}

static void transform_in_parts(void *descriptor)
{
    size_t i = made_count - 1;
    while (made[i].descriptor != descriptor)
        i--;
    fill_signal();
    OK(cushim_cufftXtMemcpy(made[i].plan, descriptor, signal, CUFFT_COPY_HOST_TO_DEVICE));
    OK(cushim_cufftXtExecDescriptorC2C(made[i].plan, descriptor, descriptor, CUFFT_FORWARD));
    OK(cushim_cufftXtMemcpy(made[i].plan, signal, descriptor, CUFFT_COPY_DEVICE_TO_HOST));
    expect_spectrum(POINTS);
}

LIBRARY(cufftxt, ON_GPU, {"plan", make_plan, transform, DIES},
        {"descriptor", make_descriptor, transform_in_parts, DIES});

TEST(a_descriptor_holds_the_plan_that_the_other_shims_made)
{
    need_this_library();
    use_primary_context();
    uint64_t before = live_objects();
    cushim_ref plan, descriptor = make_descriptor_of(&plan);
    OK(cushim_release(plan));
    OK(cushim_flush(-1));
    transform_in_parts(made[0].descriptor);
    EXPECT_EQ(live_objects(), before + 2);
    OK(cushim_release(descriptor));
    OK(cushim_flush(-1));
    EXPECT_EQ(live_objects(), before);
}
