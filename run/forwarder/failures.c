/* --fail. The command has checked the plan, and gives it as FUNCTION:N:NUMBER, with commas. */
#include "forwarder.h"

#include "base/platform.h"

#include <pthread.h>
#include <stdlib.h>

static struct failure {
    const char *function;
    uint64_t nth; /* 0 for every call */
    int status;
    _Atomic uint64_t calls;
} * failures;
static size_t failure_count;
static char *plan; /* which the failures point into */

static void count_afresh(void)
{
    for (size_t i = 0; i < failure_count; i++)
        failures[i].calls = 0;
}

bool run_failures_start(void)
{
    const char *text = csm_environment(RUN_FAIL_VARIABLE);
    if (!text)
        return false;
    plan = strdup(text);
    failures = calloc(strlen(text), sizeof *failures);
    char *rest = failures ? plan : NULL;
    while (rest) {
        char *item = strsep(&rest, ",");
        const char *function = strsep(&item, ":"), *nth = strsep(&item, ":");
        if (!item)
            continue;
        struct failure *failure = &failures[failure_count++];
        failure->function = function;
        failure->nth = strtoull(nth, NULL, 10);
        failure->status = (int)strtol(item, NULL, 10);
    }
    if (!plan || !failures)
        csm_write_standard_error("out of memory, so --fail has no effect in this process");
    pthread_atfork(NULL, NULL, count_afresh);
    return failure_count > 0;
}

int run_failure_of(const struct run_function *function)
{
    int status = 0;
    for (struct failure *failure = failures; failure_count && failure < failures + failure_count;
         failure++) {
        if (!run_is_called(function, failure->function))
            continue;
        uint64_t number = ++failure->calls;
        if (!status && (number == failure->nth || !failure->nth))
            status = failure->status;
    }
    return status;
}
