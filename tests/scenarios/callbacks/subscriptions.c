#include "subscriptions.h"

#if CUDA_VERSION >= 12090
static void on_log(void *data, CUlogLevel level, char *message, size_t length)
{
    (void)level;
    EXPECT(message && length);
    probe_call(data);
}

static CUresult subscribe_to_logs(struct probe *probe)
{
    return cushim_cuLogsRegisterCallback_closure(on_log, probe,
                                                 (CUlogsCallbackHandle *)&probe->handle,
                                                 probe->client, probe_drop, &probe->ref);
}

static CUresult subscribe_to_logs_plainly(struct probe *probe)
{
    return cushim_cuLogsRegisterCallback(on_log, probe, (CUlogsCallbackHandle *)&probe->handle);
}

static CUresult unsubscribe_from_logs(void *handle)
{
    return cushim_cuLogsUnregisterCallback(handle);
}

/* Any call that fails is logged. */
static void fire_log(void)
{
    CUdevice none;
    EXPECT_EQ(cushim_cuDeviceGet(&none, 9999), CUDA_ERROR_INVALID_DEVICE);
}
#endif

const struct subscription logs = {
    .registers = "cuLogsRegisterCallback",
    .unregisters = "cuLogsUnregisterCallback",
    .since_version = 12090,
#if CUDA_VERSION >= 12090
    .subscribe = subscribe_to_logs,
    .subscribe_plainly = subscribe_to_logs_plainly,
    .unsubscribe = unsubscribe_from_logs,
    .fire = fire_log,
    .fires_on_gpu = true,
#endif
};

#if CUDA_VERSION >= 12040
static void on_notification(CUasyncNotificationInfo *info, void *data, CUasyncCallbackHandle handle)
{
    EXPECT(info && handle);
    probe_call(data);
}

static CUresult subscribe_to_notifications(struct probe *probe)
{
    return cushim_cuDeviceRegisterAsyncNotification_closure(device, on_notification, probe,
                                                            (CUasyncCallbackHandle *)&probe->handle,
                                                            probe->client, probe_drop, &probe->ref);
}

static CUresult subscribe_to_notifications_plainly(struct probe *probe)
{
    return cushim_cuDeviceRegisterAsyncNotification(device, on_notification, probe,
                                                    (CUasyncCallbackHandle *)&probe->handle);
}

static CUresult unsubscribe_from_notifications(void *handle)
{
    return cushim_cuDeviceUnregisterAsyncNotification(device, handle);
}

static void fire_notification(void)
{
    EXPECT(sim->raise_notification(device, 4096) >= 0);
}
#endif

static const struct subscription notifications = {
    .registers = "cuDeviceRegisterAsyncNotification",
    .unregisters = "cuDeviceUnregisterAsyncNotification",
    .since_version = 12040,
#if CUDA_VERSION >= 12040
    .subscribe = subscribe_to_notifications,
    .subscribe_plainly = subscribe_to_notifications_plainly,
    .unsubscribe = unsubscribe_from_notifications,
    .fire = fire_notification,
#endif
};

#if CUDA_VERSION >= 13020
static void on_core_dump(void *data, int process, CUdevice dumped)
{
    (void)process;
    (void)dumped;
    probe_call(data);
}

static CUresult subscribe_to_dump_starts(struct probe *probe)
{
    return cushim_cuCoredumpRegisterStartCallback_closure(
        on_core_dump, probe, (CUcoredumpCallbackHandle *)&probe->handle, probe->client, probe_drop,
        &probe->ref);
}

static CUresult subscribe_to_dump_starts_plainly(struct probe *probe)
{
    return cushim_cuCoredumpRegisterStartCallback(on_core_dump, probe,
                                                  (CUcoredumpCallbackHandle *)&probe->handle);
}

static CUresult unsubscribe_from_dump_starts(void *handle)
{
    return cushim_cuCoredumpDeregisterStartCallback(handle);
}

static CUresult subscribe_to_dump_ends(struct probe *probe)
{
    return cushim_cuCoredumpRegisterCompleteCallback_closure(
        on_core_dump, probe, (CUcoredumpCallbackHandle *)&probe->handle, probe->client, probe_drop,
        &probe->ref);
}

static CUresult subscribe_to_dump_ends_plainly(struct probe *probe)
{
    return cushim_cuCoredumpRegisterCompleteCallback(on_core_dump, probe,
                                                     (CUcoredumpCallbackHandle *)&probe->handle);
}

static CUresult unsubscribe_from_dump_ends(void *handle)
{
    return cushim_cuCoredumpDeregisterCompleteCallback(handle);
}
#endif

static const struct subscription dump_starts = {
    .registers = "cuCoredumpRegisterStartCallback",
    .unregisters = "cuCoredumpDeregisterStartCallback",
    .since_version = 13020,
#if CUDA_VERSION >= 13020
    .subscribe = subscribe_to_dump_starts,
    .subscribe_plainly = subscribe_to_dump_starts_plainly,
    .unsubscribe = unsubscribe_from_dump_starts,
#endif
};

static const struct subscription dump_ends = {
    .registers = "cuCoredumpRegisterCompleteCallback",
    .unregisters = "cuCoredumpDeregisterCompleteCallback",
    .since_version = 13020,
#if CUDA_VERSION >= 13020
    .subscribe = subscribe_to_dump_ends,
    .subscribe_plainly = subscribe_to_dump_ends_plainly,
    .unsubscribe = unsubscribe_from_dump_ends,
#endif
};

static const struct subscription *const all[] = {&logs, &notifications, &dump_starts, &dump_ends};
enum { KINDS = sizeof all / sizeof *all };

const struct subscription *subscriptions[KINDS + 1], *firing_subscriptions[KINDS + 1];

bool can_fire(const struct subscription *subscription)
{
    return subscription->fire && (sim || subscription->fires_on_gpu);
}

__attribute__((constructor)) static void find_subscriptions(void)
{
    size_t found = 0, firing = 0;
    for (size_t i = 0; i < KINDS; i++) {
        if (!can_test(all[i]->registers, all[i]->since_version))
            continue;
        subscriptions[found++] = all[i];
        if (can_fire(all[i]))
            firing_subscriptions[firing++] = all[i];
    }
}

void need_firing_subscription(void)
{
    if (!firing_subscriptions[0])
        skip("the header or the driver has no subscription that a test can fire");
}

void need_logs(void)
{
    if (subscriptions[0] != &logs)
        skip("the header or the driver lacks %s", logs.registers);
}

void for_each(const struct subscription **list, void (*check)(const struct subscription *))
{
    for (; *list; list++) {
        subject = (*list)->registers;
        check(*list);
    }
}
