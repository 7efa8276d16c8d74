#include "../real.h"

#include <cushim_cuda.h>
#include <cushim_nvml.h>

START_TEST(it_describes_the_device_as_the_driver_does)
{
    char bus[32], name[NVML_DEVICE_NAME_V2_BUFFER_SIZE], drivers_name[sizeof name];
    size_t usable;
    ck_cu(cushim_cuInit(0));
    ck_cu(cushim_cuDeviceGetPCIBusId(bus, sizeof bus, 0));
    ck_cu(cushim_cuDeviceGetName(drivers_name, sizeof drivers_name, 0));
    ck_cu(cushim_cuDeviceTotalMem(&usable, 0));

    nvmlDevice_t device;
    nvmlMemory_t memory;
    ck_ok(cushim_nvmlDeviceGetHandleByPciBusId(bus, &device));
    ck_ok(cushim_nvmlDeviceGetName(device, name, sizeof name));
    ck_ok(cushim_nvmlDeviceGetMemoryInfo(device, &memory));
    ck_assert_str_eq(name, drivers_name);
    ck_assert_uint_ge(memory.total, usable);
}
END_TEST

START_TEST(a_release_works_before_and_after_the_shutdown)
{
    nvmlEventSet_t set;
    cushim_ref early, late;
    ck_ok(cushim_nvmlEventSetCreate_owned(&set, &early));
    ck_ok(cushim_nvmlEventSetCreate_owned(&set, &late));
    ck_assert_int_eq(cushim_release(early), CUSHIM_OK);
    ck_ok(cushim_nvmlShutdown());
    ck_assert_int_eq(cushim_release(late), CUSHIM_OK);
    ck_assert_uint_eq(live_objects(), 0);
}
END_TEST

static void set_up(void)
{
    need_gpu();
    need_library(cushim_nvml_load(NULL));
    ck_ok(cushim_nvmlInit());
}

int main(void)
{
    const TTest *tests[] = {it_describes_the_device_as_the_driver_does,
                            a_release_works_before_and_after_the_shutdown, NULL};
    return run_tests("nvml", set_up, tests);
}
