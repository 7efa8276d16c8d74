#include "callback/topic.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct topic logs = TOPIC("log callback", CUSHIM_SIM_LOG_CALLBACK);

struct line {
    int level;
    const char *text;
};

static void deliver(const struct subscription *to, void *handle, void *event)
{
    (void)handle;
    const struct line *line = event;
    size_t length = strlen(line->text);
    char *text = duplicate(line->text, length);
#if CUDA_VERSION >= 12090
    ((CUlogsCallback)to->function)(to->data, line->level, text, length);
#else
    (void)to;
#endif
    wipe_and_free(text, length);
}

int cushim_sim_raise_log(int level, const char *message)
{
    if (!message)
        return -1;
    struct thread *thread = thread_attach();
    bool outer = thread->logging;
    thread->logging = true;
    int delivered = topic_publish(&logs, 0, deliver, &(struct line){level, message});
    thread->logging = outer;
    return delivered;
}

void log_failure(const struct symbol *symbol, CUresult status)
{
    if (!logs.wanted || this_thread->logging || process.phase > PHASE_RUNNING)
        return;
    const char *name = status_name(status);
    char message[256];
    snprintf(message, sizeof message, "Returning %d (%s) from %s", status, name ? name : "unknown",
             symbol->name);
    cushim_sim_raise_log(0, message);
}

#if CUDA_VERSION >= 12090
CUresult sim_cuLogsRegisterCallback(CUlogsCallback function, void *data,
                                    CUlogsCallbackHandle *handle)
{
    REQUIRE(function);
    void *subscription = topic_subscribe(&logs, 0, (void (*)(void))function, data);
    if (handle)
        *handle = subscription;
    return CUDA_SUCCESS;
}

CUresult sim_cuLogsUnregisterCallback(CUlogsCallbackHandle handle)
{
    return topic_unsubscribe(&logs, 0, handle);
}
#endif
