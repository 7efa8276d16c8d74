#include "lifecycle.h"

#include <cushim_curand.h>

static cushim_ref make_generator(void)
{
    cushim_ref ref;
    OK(cushim_curandCreateGenerator_owned(&(curandGenerator_t){NULL}, CURAND_RNG_PSEUDO_DEFAULT,
                                          &ref));
    return ref;
}

static cushim_ref make_host_generator(void)
{
    cushim_ref ref;
    OK(cushim_curandCreateGeneratorHost_owned(&(curandGenerator_t){NULL}, CURAND_RNG_PSEUDO_DEFAULT,
                                              &ref));
    return ref;
}

static cushim_ref make_distribution(void)
{
    cushim_ref ref;
    OK(cushim_curandCreatePoissonDistribution_owned(10, &(curandDiscreteDistribution_t){NULL},
                                                    &ref));
    return ref;
}

static void draw(void *generator)
{
    float value = -1, *on_gpu = upload(&value, sizeof value);
    OK(cushim_curandGenerateUniform(generator, on_gpu, 1));
    download(&value, on_gpu, sizeof value);
    EXPECT(value > 0 && value <= 1);
}

static void draw_on_host(void *generator)
{
    float value = -1;
    OK(cushim_curandGenerateUniform(generator, &value, 1));
    EXPECT(value > 0 && value <= 1);
}

LIBRARY(curand, ON_GPU, {"generator", make_generator, draw, DIES},
        {"host generator", make_host_generator, draw_on_host, SURVIVES},
        {"distribution", make_distribution, NULL, DIES});

TEST(a_generator_belongs_to_the_context_of_its_first_draw)
{
    curandGenerator_t generator;
    cushim_ref ref;
    need_this_library();
    use_new_context();
    OK(cushim_curandCreateGenerator_owned(&generator, CURAND_RNG_PSEUDO_DEFAULT, &ref));
    use_primary_context();
    draw(generator);
    EXPECT_EQ(release_after_reset(ref), CUSHIM_GONE);
}
