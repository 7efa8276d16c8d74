/* Compiles a kernel with the real NVRTC, which needs the DLL of built-ins beside it to do so. */
#include "cushim_nvrtc.h"

#include <stdio.h>
#include <string.h>

static int calls, drops;

static int on_flow(void *data, void *unused)
{
    (void)data, (void)unused;
    calls++;
    return 0;
}

static void drop(void *data)
{
    (void)data;
    drops++;
}

int main(void)
{
    static const char source[] = "extern \"C\" __global__ void root(float *p) { *p = sqrtf(*p); }";
    static char text[1 << 16];
    nvrtcProgram program = NULL;
    cushim_ref ref = 0;
    size_t size = 0;
    if (cushim_nvrtcCreateProgram_owned(&program, source, "root.cu", 0, NULL, NULL, &ref) ||
        cushim_nvrtcSetFlowCallback_closure(program, on_flow, &calls, NULL, drop, NULL) ||
        cushim_nvrtcCompileProgram(program, 0, NULL) || cushim_nvrtcGetPTXSize(program, &size) ||
        size > sizeof text || cushim_nvrtcGetPTX(program, text)) {
        if (!cushim_nvrtcGetProgramLogSize(program, &size) && size <= sizeof text)
            cushim_nvrtcGetProgramLog(program, text);
        printf("NVRTC failed: %s\n%s\n", cushim_last_error(), text);
        return 1;
    }
    cushim_status released = cushim_release(ref);
    printf("NVRTC wrote %d bytes of PTX; %d callbacks, %d drop\n", (int)size, calls, drops);
    return !(strstr(text, ".entry root") && released == CUSHIM_OK && calls > 0 && drops == 1);
}
