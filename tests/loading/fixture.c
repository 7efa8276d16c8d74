#include "fixture.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void override_library(const char *path)
{
    EXPECT_EQ(setenv("CUSHIM_CUDA_LIBRARY", path, 1), 0);
}

static void *run_caller(void *argument)
{
    struct caller *caller = argument;
    sem_wait(&caller->start);
    caller->id = gettid();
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

static bool is_asleep(int thread_id)
{
    char path[64], status[512];
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread_id);
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    const char *name_end = fgets(status, sizeof status, file) ? strrchr(status, ')') : NULL;
    fclose(file);
    return name_end && strncmp(name_end, ") S", 3) == 0;
}

bool caller_blocks(struct caller *caller)
{
    while (!caller->done && !(caller->id && is_asleep(caller->id)))
        sched_yield();
    return !caller->done;
}

bool caller_join(struct caller *caller)
{
    join_thread(caller->thread);
    sem_destroy(&caller->start);
    return caller->succeeded;
}
