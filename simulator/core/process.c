/* The library's life in a process: load, cuInit, fork and exit. */
#include "core/core.h"

#include <stdlib.h>

struct process process = {PHASE_LOADED, CUDA_VERSION, 1, true, DEFAULT_DEVICE_BYTES};

void process_load(void)
{
    call_set_up();
    topics_set_up();
    read_environment();
}

void process_before_fork(void)
{
    lock();
    hooks_before_fork();
}

void process_after_fork(bool child)
{
    if (child && process.phase == PHASE_RUNNING)
        process.phase = PHASE_FORKED;
    if (child)
        topics_set_up();
    hooks_after_fork(child);
    unlock();
}

/* Frees nothing: other threads may be inside the library. */
static void shut_down(void)
{
    if (process.phase == PHASE_RUNNING)
        process.phase = PHASE_EXITED;
}

static CUresult initialize(void)
{
    if (process.phase == PHASE_FORKED)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (process.device_count == 0)
        return CUDA_ERROR_NO_DEVICE;
    if (process.phase == PHASE_LOADED) {
        if (atexit(shut_down) != 0)
            return CUDA_ERROR_OUT_OF_MEMORY;
        process.phase = PHASE_RUNNING;
    }
    return CUDA_SUCCESS;
}

CUresult sim_cuInit(unsigned int flags)
{
    REQUIRE(flags == 0);
    lock();
    CUresult status = initialize();
    unlock();
    return status;
}

CUresult sim_cuDriverGetVersion(int *version)
{
    REQUIRE(version);
    *version = process.driver_version;
    return CUDA_SUCCESS;
}

int cushim_sim_set_device_count(int count)
{
    lock();
    bool valid = count >= 0 && count <= MAX_DEVICES && process.phase == PHASE_LOADED;
    if (valid)
        process.device_count = count;
    unlock();
    return valid ? 0 : -1;
}

int cushim_sim_set_device_memory(uint64_t bytes)
{
    if (bytes == 0)
        return -1;
    process.device_bytes = bytes;
    return 0;
}

void cushim_sim_set_unregister_waits(int waits)
{
    process.unregister_waits = waits != 0;
}
