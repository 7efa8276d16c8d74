#include "harness.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *fixture(const char *name)
{
    const char *path = getenv(name);
    ck_assert_msg(path != NULL, "%s is not set; run this test through ctest", name);
    return path;
}

void override_library(const char *path)
{
    ck_assert_int_eq(setenv("CUSHIM_CUDA_LIBRARY", path, 1), 0);
}

int run_tests(const char *name, const TTest *const *tests)
{
    Suite *suite = suite_create(name);
    TCase *group = tcase_create(name);
    tcase_set_timeout(group, 60);
    for (; *tests; tests++)
        tcase_add_test(group, *tests);
    suite_add_tcase(suite, group);

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed != 0;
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
    ck_assert_int_eq(sem_init(&caller->start, 0, 0), 0);
    ck_assert_int_eq(pthread_create(&caller->thread, NULL, run_caller, caller), 0);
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
    ck_assert_int_eq(pthread_join(caller->thread, NULL), 0);
    sem_destroy(&caller->start);
    return caller->succeeded;
}
