#include "lifecycle.h"

#include <cushim_nvml.h>

static cushim_ref make_event_set(void)
{
    cushim_ref ref;
    OK(cushim_nvmlInit());
    OK(cushim_nvmlEventSetCreate_owned(&(nvmlEventSet_t){NULL}, &ref));
    return ref;
}

static void listen_to_nothing(void *set)
{
    nvmlDevice_t device;
    OK(cushim_nvmlDeviceGetHandleByIndex(0, &device));
    OK(cushim_nvmlDeviceRegisterEvents(device, nvmlEventTypeNone, set));
}

LIBRARY(nvml, ON_GPU, {"event set", make_event_set, listen_to_nothing, SURVIVES});

TEST(it_describes_the_device_as_the_driver_does)
{
    char bus[32], name[NVML_DEVICE_NAME_V2_BUFFER_SIZE], drivers_name[sizeof name];
    size_t usable;
    OK(cushim_cuInit(0));
    OK(cushim_cuDeviceGetPCIBusId(bus, sizeof bus, 0));
    OK(cushim_cuDeviceGetName(drivers_name, sizeof drivers_name, 0));
    OK(cushim_cuDeviceTotalMem(&usable, 0));

    nvmlDevice_t device;
    nvmlMemory_t memory;
    OK(cushim_nvmlDeviceGetHandleByPciBusId(bus, &device));
    OK(cushim_nvmlDeviceGetName(device, name, sizeof name));
    OK(cushim_nvmlDeviceGetMemoryInfo(device, &memory));
    EXPECT_STR(name, drivers_name);
    EXPECT_GE(memory.total, usable);
}

TEST(a_release_works_before_and_after_the_shutdown)
{
    nvmlEventSet_t set;
    cushim_ref early, late;
    OK(cushim_nvmlEventSetCreate_owned(&set, &early));
    OK(cushim_nvmlEventSetCreate_owned(&set, &late));
    EXPECT_EQ(cushim_release(early), CUSHIM_OK);
    OK(cushim_nvmlShutdown());
    EXPECT_EQ(cushim_release(late), CUSHIM_OK);
    EXPECT_EQ(live_objects(), 0);
}

BEFORE_EACH
{
    need_this_library();
    OK(cushim_nvmlInit());
}
