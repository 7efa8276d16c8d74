/* A CUPTI subscription as a closure. CUPTI allows one at a time, so a second that succeeds shows
 * that the first has really ended. */
#include "../real.h"

#include <cushim_cuda.h>
#include <cushim_cupti.h>

struct subscription {
    CUpti_SubscriberHandle handle;
    cushim_ref ref;
    atomic_int allocations, drops;
};

static void hear(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *details)
{
    const CUpti_CallbackData *call = details;
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && id == CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2 &&
        call->callbackSite == CUPTI_API_EXIT)
        ((struct subscription *)data)->allocations++;
}

static void drop(void *data)
{
    ((struct subscription *)data)->drops++;
}

/* With every function of the driver, so that the callback also runs within cushim's own calls. */
static void subscribe(struct subscription *subscription)
{
    OK(cushim_cuptiSubscribe_closure(&subscription->handle, hear, subscription, NULL, drop,
                                     &subscription->ref));
    OK(cushim_cuptiEnableDomain(1, subscription->handle, CUPTI_CB_DOMAIN_DRIVER_API));
}

static void allocate_and_release(void)
{
    cushim_ref ref;
    OK(cushim_cuMemAlloc_owned(&(CUdeviceptr){0}, 64, &ref));
    OK(cushim_release(ref));
}

static struct subscription first, second;

static void expect_first_has_ended(void)
{
    int heard = first.allocations;
    AWAIT(first.drops, 1);
    EXPECT_EQ(cushim_cuptiEnableAllDomains(1, first.handle), CUPTI_ERROR_INVALID_PARAMETER);
    subscribe(&second);
    allocate_and_release();
    EXPECT_EQ(second.allocations, 1);
    EXPECT_EQ(first.allocations, heard);
    EXPECT_EQ(first.drops, 1);
    OK(cushim_release(second.ref));
}

BEFORE_EACH
{
    need_gpu("subscribes to the real driver's calls");
    need_library(cushim_cupti_load(NULL));
    use_primary_context();
    subscribe(&first);
    allocate_and_release();
    EXPECT_EQ(first.allocations, 1);
}

TEST(unsubscribing_ends_the_closure)
{
    uint32_t enabled = 0;
    OK(cushim_cuptiGetCallbackState(&enabled, first.handle, CUPTI_CB_DOMAIN_DRIVER_API,
                                    CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2));
    EXPECT(enabled);
    OK(cushim_cuptiUnsubscribe(first.handle));
    EXPECT_EQ(cushim_release(first.ref), CUSHIM_GONE);
    expect_first_has_ended();
}

static void *finalize(void *unused)
{
    OK(cushim_release_later(first.ref));
    return unused;
}

TEST(a_finalizer_unsubscribes)
{
    join_thread(start_thread(finalize, NULL));
    OK(cushim_flush(-1));
    expect_first_has_ended();
}

TEST(a_release_leaves_a_capture_valid)
{
    CUstream stream;
    CUgraph graph;
    OK(cushim_cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cushim_cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cushim_release(first.ref));
    OK(cushim_cuStreamEndCapture(stream, &graph));
    OK(cushim_flush(-1));
    expect_first_has_ended();
}

TEST(it_survives_a_reset)
{
    OK(cushim_cuDevicePrimaryCtxReset(0));
    use_primary_context();
    allocate_and_release();
    EXPECT_EQ(first.allocations, 2);
    OK(cushim_release(first.ref));
    OK(cushim_flush(-1));
    expect_first_has_ended();
}

TEST(a_second_that_is_refused_is_dropped)
{
    EXPECT_NE(cushim_cuptiSubscribe_closure(&second.handle, hear, &second, NULL, drop, &second.ref),
              CUPTI_SUCCESS);
    EXPECT_EQ(second.drops, 1);
    allocate_and_release();
    EXPECT_EQ(first.allocations, 2);
}
