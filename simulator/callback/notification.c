#include "callback/topic.h"

#include <stdlib.h>
#include <string.h>

struct topic notifications = TOPIC("notification callback", CUSHIM_SIM_NOTIFICATION);

#if CUDA_VERSION >= 12040
static void deliver(const struct subscription *to, void *handle, void *event)
{
    CUasyncNotificationInfo *info = allocate(sizeof *info);
    info->type = CU_ASYNC_NOTIFICATION_TYPE_OVER_BUDGET;
    info->info.overBudget.bytesOverBudget = *(uint64_t *)event;
    struct thread *thread = thread_attach();
    bool outer = thread->notifying;
    thread->notifying = true;
    ((CUasyncCallback)to->function)(info, to->data, handle);
    thread->notifying = outer;
    wipe_and_free(info, sizeof *info);
}

CUresult sim_cuDeviceRegisterAsyncNotification(CUdevice device, CUasyncCallback function,
                                               void *data, CUasyncCallbackHandle *handle)
{
    TRY(device_check(device));
    REQUIRE(function && handle);
    if (this_thread->notifying)
        return CUDA_ERROR_NOT_PERMITTED;
    *handle = topic_subscribe(&notifications, device, (void (*)(void))function, data);
    return CUDA_SUCCESS;
}

CUresult sim_cuDeviceUnregisterAsyncNotification(CUdevice device, CUasyncCallbackHandle handle)
{
    TRY(device_check(device));
    return this_thread->notifying ? CUDA_ERROR_NOT_PERMITTED
                                  : topic_unsubscribe(&notifications, device, handle);
}

int cushim_sim_raise_notification(int device, uint64_t bytes_over_budget)
{
    if (device_check(device) != CUDA_SUCCESS)
        return -1;
    return topic_publish(&notifications, device, deliver, &bytes_over_budget);
}
#else
int cushim_sim_raise_notification(int device, uint64_t bytes_over_budget)
{
    (void)bytes_over_budget;
    return device_check(device) == CUDA_SUCCESS ? 0 : -1;
}
#endif
