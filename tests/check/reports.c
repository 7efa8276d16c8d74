#include "reports.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char latest[4096];
static int count, errors;

static void collect(const char *report, void *unused)
{
    (void)unused;
    pthread_mutex_lock(&lock);
    snprintf(latest, sizeof latest, "%s", report);
    count++;
    errors += cushim_report_is_error();
    pthread_mutex_unlock(&lock);
    if (getenv("CUSHIM_TEST_SHOW_REPORTS"))
        fprintf(stderr, "cushim: %s\n", report);
}

void collect_reports(const char *mode)
{
    setenv("CUSHIM_CHECK", mode, 1);
    cushim_set_report_handler(collect, NULL);
}

CUcontext start_checking(const char *mode)
{
    collect_reports(mode);
    return use_primary_context();
}

int report_count(void)
{
    return count;
}

int error_count(void)
{
    return errors;
}

const char *latest_report(void)
{
    return latest;
}

void expect_text(const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    EXPECT_MSG(strstr(latest, text), "no \"%s\" in: %s", text, latest);
}

void expect_no_text(const char *text)
{
    EXPECT_MSG(!strstr(latest, text), "\"%s\" in: %s", text, latest);
}

unsigned this_thread(void)
{
    return thread_id();
}

struct errand {
    void (*function)(void);
    CUcontext context;
    unsigned thread;
};

static void *run_errand(void *argument)
{
    struct errand *errand = argument;
    errand->thread = this_thread();
    OK(RAW(cuCtxSetCurrent)(errand->context));
    errand->function();
    return NULL;
}

unsigned run_on_another_thread(void (*function)(void))
{
    struct errand errand = {.function = function};
    pthread_t thread;
    OK(RAW(cuCtxGetCurrent)(&errand.context));
    thread = start_thread(run_errand, &errand);
    join_thread(thread);
    return errand.thread;
}
