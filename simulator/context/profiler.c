/* With no profiler attached, the driver only asks for a context. */
#include "context/context.h"

/* The generated header has these only where cudaProfiler.h was installed. */
CUresult sim_cuProfilerStart(void); /* NOLINT(readability-redundant-declaration) */
CUresult sim_cuProfilerStop(void);  /* NOLINT(readability-redundant-declaration) */

CUresult sim_cuProfilerStart(void)
{
    struct context *context;
    return context_current(&context);
}

CUresult sim_cuProfilerStop(void)
{
    return sim_cuProfilerStart();
}
