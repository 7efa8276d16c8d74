#include "lifecycle.h"

#include <cushim_cufft.h>
#include <math.h>

enum { POINTS = 10007 }; /* a prime, whose plan needs device memory */

static cushim_ref make_plan(void)
{
    cushim_ref ref;
    OK(cushim_cufftPlan1d_owned(&(cufftHandle){0}, POINTS, CUFFT_C2C, 1, &ref));
    return ref;
}

static cushim_ref make_blank_plan(void)
{
    cushim_ref ref;
    OK(cushim_cufftCreate_owned(&(cufftHandle){0}, &ref));
    return ref;
}

static void transform(void *plan)
{
    static cufftComplex signal[POINTS];
    for (int i = 0; i < POINTS; i++)
        signal[i] = (cufftComplex){1, 0};
    cufftComplex *on_gpu = upload(signal, sizeof signal);
    OK(cushim_cufftExecC2C((cufftHandle)(uintptr_t)plan, on_gpu, on_gpu, CUFFT_FORWARD));
    download(signal, on_gpu, sizeof signal);
    EXPECT(fabsf(signal[0].x - POINTS) < 0.1F && fabsf(signal[1].x) < 0.1F);
}

static void plan_and_transform(void *plan)
{
    OK(cushim_cufftMakePlan1d((cufftHandle)(uintptr_t)plan, POINTS, CUFFT_C2C, 1, &(size_t){0}));
    transform(plan);
}

LIBRARY(cufft, ON_GPU, {"plan", make_plan, transform, DIES},
        {"blank plan", make_blank_plan, plan_and_transform, DIES});

TEST(a_plan_that_is_made_with_no_context_current_dies_with_the_primary_one)
{
    cufftHandle plan;
    cushim_ref ref;
    need_this_library();
    OK(cushim_cufftCreate_owned(&plan, &ref));
    OK(cushim_cufftMakePlan1d(plan, POINTS, CUFFT_C2C, 1, &(size_t){0}));
    EXPECT_EQ(release_after_reset(ref), CUSHIM_GONE);
}
