/* --trace. A call's inputs are read before it and its outputs after. The line then goes out in one
 * write, so that those of many threads and processes stay whole, and survive a crash. */
#include "forwarder.h"
#include "line.h"

#include "base/platform.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ROOM_FOR_STATUS = 1024, ROOM_FOR_END = 128 };
enum { OPEN_FLAGS = O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY };

/* Only the start writes these. */
static char *path; /* "-" for stderr */
static struct {
    char own_path[32]; /* the same descriptor in this process; empty if the file has a name */
    uint64_t device, inode;
} nameless;

bool run_trace_start(void)
{
    const char *value = csm_environment(RUN_TRACE_VARIABLE);
    const char *link = value ? strchr(value, '/') : NULL;
    if (link && link != value) {
        char *rest;
        nameless.device = strtoull(value, &rest, 10);
        nameless.inode = strtoull(rest + 1, NULL, 10);
        snprintf(nameless.own_path, sizeof nameless.own_path, "/proc/self/fd%s",
                 strrchr(link, '/'));
        value = link;
    }
    path = value ? strdup(value) : NULL;
    return path != NULL;
}

static void add_argument(const struct run_call *call, size_t index)
{
    const struct run_parameter *all = call->function->parameters, *parameter = &all[index];
    uint64_t word = call->words[index], count = 0;
    line_add(call->line, "%s=", parameter->name);
    if (parameter->counter) {
        const struct run_parameter *counter = &all[parameter->counter - 1];
        count = call->words[parameter->counter - 1];
        if (counter->passing != RUN_VALUE)
            read_word(counter->type, count, &count);
    }
    if (parameter->passing == RUN_VALUE)
        line_add_word(call->line, parameter->type, word);
    else if (!word)
        line_add(call->line, "NULL");
    else if (parameter->counter || parameter->length)
        line_add_items(call->line, parameter->type, word,
                       count || !parameter->counter ? count + parameter->length : 0);
    else
        line_add_value(call->line, parameter->type, word);
}

/* The calls into libc here must neither end a cancelled thread nor change what the program sees. */
struct shelter {
    int error, cancel_state;
};

static struct shelter enter_shelter(void)
{
    struct shelter shelter = {.error = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &shelter.cancel_state);
    return shelter;
}

static void leave_shelter(struct shelter shelter)
{
    pthread_setcancelstate(shelter.cancel_state, NULL);
    errno = shelter.error;
}

static void warn_once(void)
{
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&has_warned))
        fprintf(stderr, "cushim: the trace in %s misses calls: %s\n", path, strerror(errno));
}

void run_trace_begin(struct run_call *call)
{
    if (!path)
        return;
    struct shelter shelter = enter_shelter();
    struct line *line = call->line = malloc(sizeof *line);
    if (line) {
        line->length = 0;
        line->limit = LINE_SIZE - ROOM_FOR_STATUS;
        line_add(line, "process %u thread %u: %s(", csm_process_id(), csm_thread_id(),
                 call->function->name);
        const char *separator = "";
        for (size_t i = 0; call->function->parameters[i].name; i++) {
            if (call->function->parameters[i].passing == RUN_OUT && call->words[i])
                continue;
            line_add(line, "%s", separator);
            add_argument(call, i);
            separator = ", ";
        }
    } else {
        warn_once();
    }
    leave_shelter(shelter);
    call->start = csm_now();
}

static bool is_nameless_trace(const struct stat *facts)
{
    return facts->st_dev == nameless.device && facts->st_ino == nameless.inode;
}

/* The descriptor may be another file's by now, and even to open that could have an effect. */
static int open_descriptor(const char *link)
{
    struct stat facts;
    if (stat(link, &facts) != 0)
        return -1;
    if (is_nameless_trace(&facts)) {
        int file = open(link, OPEN_FLAGS);
        if (file < 0 || (fstat(file, &facts) == 0 && is_nameless_trace(&facts)))
            return file;
        close(file);
    }
    errno = EBADF;
    return -1;
}

/* A descriptor that was kept could be closed by the program, and its number given to another file.
 */
static int open_trace(void)
{
    if (!*nameless.own_path)
        return open(path, OPEN_FLAGS);
    int file = open_descriptor(nameless.own_path);
    return file >= 0 ? file : open_descriptor(path);
}

/* If the trace's reader has gone, the program must not get the SIGPIPE. */
static ssize_t write_harmlessly(int file, const struct line *line)
{
    sigset_t broken_pipe, previous, pending;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &previous);
    sigpending(&pending);
    ssize_t written;
    while ((written = write(file, line->text, line->length)) < 0 && errno == EINTR)
        continue;
    int error = errno;
    if (written < 0 && error == EPIPE && !sigismember(&pending, SIGPIPE))
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    errno = error;
    return written;
}

static void write_line(const struct line *line)
{
    bool is_stderr = strcmp(path, "-") == 0;
    int file = is_stderr ? STDERR_FILENO : open_trace();
    ssize_t written = file >= 0 ? write_harmlessly(file, line) : -1;
    if (written >= 0)
        errno = ENOSPC; /* the cause of a short write */
    if (written != (ssize_t)line->length)
        warn_once();
    if (file >= 0 && !is_stderr)
        close(file);
}

void run_trace_end(struct run_call *call)
{
    long long nanoseconds = csm_now() - call->start;
    struct shelter shelter = enter_shelter();
    struct line *line = call->line;
    line->limit = LINE_SIZE - ROOM_FOR_END;
    line_add(line, ") = ");
    line_add_word(line, run_library.statuses, (uint64_t)call->status);
    for (size_t i = 0; call->status == 0 && call->function->parameters[i].name; i++) {
        enum run_passing passing = call->function->parameters[i].passing;
        if ((passing == RUN_OUT || passing == RUN_INOUT) && call->words[i]) {
            line_add(line, ", ");
            add_argument(call, i);
        }
    }
    line->limit = LINE_SIZE;
    line_add(line, " (%s%s%lld.%03lld us)\n", call->is_injected ? "by --fail, " : "",
             call->function->per_thread ? "per-thread variant, " : "", nanoseconds / 1000,
             nanoseconds % 1000);
    write_line(line);
    free(line);
    leave_shelter(shelter);
}
