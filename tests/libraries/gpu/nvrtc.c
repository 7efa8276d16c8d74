#include "lifecycle.h"

#include <cushim_nvrtc.h>

static cushim_ref make_program(void)
{
    cushim_ref ref;
    OK(cushim_nvrtcCreateProgram_owned(&(nvrtcProgram){NULL}, "__global__ void idle() {}",
                                       "idle.cu", 0, NULL, NULL, &ref));
    return ref;
}

static void compile(void *program)
{
    OK(cushim_nvrtcCompileProgram(program, 0, NULL));
}

LIBRARY(nvrtc, ANYWHERE, {"program", make_program, compile, SURVIVES});
