#include "lifecycle.h"

#include <cushim_nvjitlink.h>

static const char *options[] = {"-arch=sm_90", "-nonsense"};

static cushim_ref make_link(void)
{
    cushim_ref ref;
    OK(cushim_nvJitLinkCreate_owned(&(nvJitLinkHandle){NULL}, 1, options, &ref));
    return ref;
}

static cushim_ref make_failed_link(void)
{
    cushim_ref ref;
    EXPECT_EQ(cushim_nvJitLinkCreate_owned(&(nvJitLinkHandle){NULL}, 2, options, &ref),
              NVJITLINK_ERROR_UNRECOGNIZED_OPTION);
    return ref;
}

static void link_kernels(void *link)
{
    OK(cushim_nvJitLinkAddData(link, NVJITLINK_INPUT_PTX, test_ptx(), strlen(test_ptx()) + 1,
                               "kernels"));
    OK(cushim_nvJitLinkComplete(link));
}

static void read_complaint(void *link)
{
    char log[1024];
    size_t size;
    OK(cushim_nvJitLinkGetErrorLogSize(link, &size));
    EXPECT_LT(size, sizeof log);
    OK(cushim_nvJitLinkGetErrorLog(link, log));
    log[size] = '\0';
    EXPECT_CONTAINS(log, "-nonsense");
}

LIBRARY(nvjitlink, ANYWHERE, {"link", make_link, link_kernels, SURVIVES},
        {"failed link", make_failed_link, read_complaint, SURVIVES});
