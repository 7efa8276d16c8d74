#include "fixture.h"

void override_library(const char *path)
{
    EXPECT_EQ(setenv("CUSHIM_CUDA_LIBRARY", path, 1), 0);
}

static void *run_caller(void *argument)
{
    struct caller *caller = argument;
    sem_wait(&caller->start);
    caller->succeeded = caller->function();
    caller->done = true;
    return NULL;
}

void caller_create(struct caller *caller, bool (*function)(void))
{
    *caller = (struct caller){.function = function};
    EXPECT_EQ(sem_init(&caller->start, 0, 0), 0);
    caller->thread = start_thread(run_caller, caller);
}

void caller_start(struct caller *caller)
{
    sem_post(&caller->start);
}

bool caller_blocks(struct caller *caller)
{
    settle_threads();
    return !caller->done;
}

bool caller_join(struct caller *caller)
{
    join_thread(caller->thread);
    sem_destroy(&caller->start);
    return caller->succeeded;
}
