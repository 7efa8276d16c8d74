/* What a test's process can find out about itself. */
#include "runner.h"

#include <fcntl.h>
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

long read_thread_status(long thread, char *text, size_t size)
{
    snprintf(text, size, "%s/%ld/status", threads_folder(), thread);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return -1;
    long length = read(file, text, size);
    close(file);
    return length;
}
