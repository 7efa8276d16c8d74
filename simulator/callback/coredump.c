/* Core dump callbacks are registered and counted. The simulator never dumps, so none ever runs. */
#include "callback/topic.h"

#if CUDA_VERSION >= 13020
static struct topic starts = TOPIC("core dump callback", CUSHIM_SIM_NOTIFICATION);
static struct topic completions = TOPIC("core dump callback", CUSHIM_SIM_NOTIFICATION);

static CUresult subscribe(struct topic *topic, CUcoredumpStatusCallback function, void *data,
                          CUcoredumpCallbackHandle *handle)
{
    REQUIRE(function);
    void *subscription = topic_subscribe(topic, 0, (void (*)(void))function, data);
    if (handle)
        *handle = subscription;
    return CUDA_SUCCESS;
}

CUresult sim_cuCoredumpRegisterStartCallback(CUcoredumpStatusCallback function, void *data,
                                             CUcoredumpCallbackHandle *handle)
{
    return subscribe(&starts, function, data, handle);
}

CUresult sim_cuCoredumpDeregisterStartCallback(CUcoredumpCallbackHandle handle)
{
    return topic_unsubscribe(&starts, 0, handle);
}

CUresult sim_cuCoredumpRegisterCompleteCallback(CUcoredumpStatusCallback function, void *data,
                                                CUcoredumpCallbackHandle *handle)
{
    return subscribe(&completions, function, data, handle);
}

CUresult sim_cuCoredumpDeregisterCompleteCallback(CUcoredumpCallbackHandle handle)
{
    return topic_unsubscribe(&completions, 0, handle);
}
#endif
