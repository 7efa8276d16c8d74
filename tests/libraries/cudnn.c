/* The real cuDNN's log and descriptors, which need no GPU. */
#include "real.h"

#include <cushim_cudnn.h>
#include <string.h>

struct log {
    int drops;
    bool saw_width;
};

static void on_message(cudnnSeverity_t severity, void *data, const cudnnDebug_t *debug,
                       const char *message)
{
    (void)severity;
    struct log *log = data;
    EXPECT_EQ(debug->cudnn_version, cushim_cudnnGetVersion());
    for (const char *line = message; *line; line += strlen(line) + 1)
        log->saw_width |= line != message && strstr(line, "val=4321");
}

static void drop(void *data)
{
    ((struct log *)data)->drops++;
}

TEST(a_queued_log_gets_whole_messages_until_it_is_replaced)
{
    struct log log = {0};
    cushim_client *client = cushim_client_open(CUSHIM_QUEUED);
    OK(cushim_cudnnSetCallback_closure(CUDNN_SEV_INFO_EN, &log, on_message, client, drop, NULL));

    unsigned mask;
    void *data;
    cudnnCallback_t function;
    OK(cushim_cudnnGetCallback(&mask, &data, &function));
    EXPECT(function == on_message && data == &log);

    cudnnTensorDescriptor_t tensor;
    cushim_ref ref;
    OK(cushim_cudnnCreateTensorDescriptor_owned(&tensor, &ref));
    OK(cushim_cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, 1,
                                         4321));
    EXPECT_EQ(cushim_release(ref), CUSHIM_OK);
    EXPECT_EQ(live_objects(), 0);

    OK(cushim_cudnnSetCallback(0, NULL, NULL));
    EXPECT_GT(cushim_client_dispatch(client, 0), 0);
    EXPECT(log.saw_width);
    while (log.drops == 0)
        EXPECT_GT(cushim_client_dispatch(client, 0), 0);
}

BEFORE_EACH
{
    need_library(cushim_cudnn_load(NULL));
}
