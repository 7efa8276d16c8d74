/* What a test's process can find out about itself. */
#include "runner.h"

#include <sys/syscall.h>
#include <unistd.h>

const char *cushim_last_error(void) __attribute__((weak));

const char *last_error_of_runtime(void)
{
    return cushim_last_error ? cushim_last_error() : "";
}

const char *threads_folder(void)
{
    return "/proc/self/task";
}

unsigned thread_id(void)
{
    return (unsigned)syscall(SYS_gettid);
}

long kernel_thread_id(void)
{
    return thread_id();
}
