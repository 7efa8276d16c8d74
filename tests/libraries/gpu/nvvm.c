#include "lifecycle.h"

#include <cushim_nvvm.h>

static cushim_ref make_program(void)
{
    cushim_ref ref;
    OK(cushim_nvvmCreateProgram_owned(&(nvvmProgram){NULL}, &ref));
    return ref;
}

static void compile_nothing(void *program)
{
    EXPECT_EQ(cushim_nvvmCompileProgram(program, 0, NULL), NVVM_ERROR_NO_MODULE_IN_PROGRAM);
}

LIBRARY(nvvm, ANYWHERE, {"program", make_program, compile_nothing, SURVIVES});
