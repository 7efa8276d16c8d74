/* The model's idea of each version's symbol and release, against the driver's. */
#include "table.h"
#include "testing_cuda.h"

static int driver_release(void)
{
    int release = 0;
    OK(cushim_cuDriverGetVersion(&release));
    return release;
}

TEST(a_lookup_of_any_version_gives_its_tracking_shim_or_the_drivers_function)
{
    enum { FIRST_WITH_PER_THREAD_STREAMS = 7000 };
    int release = driver_release(), tracking = 0, plain = 0;
    for (const struct version *at = versions; at->family; at++) {
        /* The driver exports this one, but its cuGetProcAddress does not know it. */
        if (at->since > release || strcmp(at->family, "cuEventCreateFromEGLSync") == 0)
            continue;
        subject = at->symbol;
        int asked = at->per_thread && at->since < FIRST_WITH_PER_THREAD_STREAMS
                        ? FIRST_WITH_PER_THREAD_STREAMS
                        : at->since;
        void *found = NULL, *found_by_v1 = NULL;
        cuuint64_t flags = at->per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                                          : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
        OK(cushim_cuGetProcAddress(at->family, &found, asked, flags, NULL));
        OK(cushim_cuGetProcAddress_v1(at->family, &found_by_v1, asked, flags));
        EXPECT_EQ(found, at->tracking_shim ? at->tracking_shim : driver_function(at->symbol));
        EXPECT_EQ(found_by_v1, found);
        ++*(at->tracking_shim ? &tracking : &plain);
    }
    EXPECT_GT(tracking, 200);
    EXPECT_GT(plain, 200);
}

TEST(has_knows_every_version_by_name_and_by_symbol)
{
    int release = driver_release();
    for (const struct version *at = versions; at->family; at++) {
        subject = at->symbol;
        if (at->since <= release && strcmp(at->name, at->family) != 0)
            EXPECT_MSG(cushim_cuda_has(at->name), "%s", cushim_last_error());
        if (strcmp(at->symbol, at->family) != 0)
            EXPECT_EQ(cushim_cuda_has(at->symbol), driver_has(at->symbol));
    }
}
