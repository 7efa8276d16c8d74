/* What the CUDA driver does, checked on the raw driver: the same binary runs on the simulator and
 * on a GPU. Starting the real driver takes half a second, so related facts share a test. */
#ifndef CUSHIM_CONFORMANCE_H
#define CUSHIM_CONFORMANCE_H

#include "testing_cuda.h"

enum { GRANULE = 2 << 20 };

/* One object of each kind that is not a context. */
struct objects {
    CUdeviceptr device, managed, pooled, range;
    void *pinned, *registered;
    CUstream stream;
    CUevent event;
    CUmodule module;
    CUlibrary library;
    CUlinkState link;
    CUarray array;
    CUmipmappedArray mipmap;
    CUtexObject texture;
    CUsurfObject surface;
    CUmemoryPool pool;
    CUmemGenericAllocationHandle physical; /* mapped at `range` */
    CUgraph graph;
    CUgraphExec exec;
};

void make_objects(struct objects *objects);
CUcontext create_context(void);
CUstream create_stream(unsigned flags);
CUevent create_event(void);
CUdeviceptr allocate(size_t size);
CUmemGenericAllocationHandle map_granule(CUdeviceptr address);
#if CUDA_VERSION >= 12040
CUgreenCtx create_green_context(void);
#endif
bool is_allocated(CUdeviceptr address);
void set_capture_mode(CUstreamCaptureMode mode);

/* A host function or destructor whose data is an atomic_int. */
void count_call(void *counter);
/* Gives the graph the only reference to a user object that counts its destruction. */
void attach_user_object(CUgraph graph, atomic_int *destroyed);
/* Whether the counter is still at 0 once the driver has had its chance. */
bool stays_at_zero(atomic_int *counter);

/* These run the function on a new thread that has this one's context. */
void on_other_thread(void (*function)(void *), void *data);
/* Whether the function returns only once the closed gate is open. Opens it in any case. */
bool waits_for(struct gate *gate, void (*function)(void *), void *data);

/* stall.c: a kernel that runs until end_stall. Unlike a gate, it holds up no other stream. */

/* Makes the primary context current and loads the kernels, which would wait for a stall. */
void prepare_stalls(void);
void stall(CUstream stream);
void end_stall(void);
void launch_nothing(CUstream stream);
/* Whether a kernel that is launched there now has to wait. */
bool is_held_up(CUstream stream);

#endif
