/* Preparing the file of --trace, which each process then opens anew for each line. */
#include "command.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool holds_trace(const char *path)
{
    char start[64] = "";
    int file = open(path, O_RDONLY);
    if (file < 0)
        return false;
    bool is_read = read(file, start, sizeof start - 1) > 0;
    close(file);
    return is_read && fnmatch("process [0-9]* thread [0-9]*: *", start, 0) == 0;
}

/* NULL for a file that has none, such as a pipe. */
static const char *real_name(const char *path, const struct stat *file)
{
    struct stat named;
    const char *name = realpath(path, NULL);
    return name && stat(name, &named) == 0 && is_same_file(&named, file) ? name : NULL;
}

static void refuse_if_unfit(const char *path)
{
    struct stat facts, output;
    if (stat(path, &facts) != 0)
        return;
    if (S_ISFIFO(facts.st_mode) && real_name(path, &facts))
        fail("cannot write the trace to the named pipe %s: it is opened anew for each line", path);
    if (!S_ISREG(facts.st_mode))
        return;
    /* The program's writes and the trace's would land on each other. */
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
        if (fstat(stream, &output) == 0 && is_same_file(&facts, &output))
            fail("cannot write the trace to %s: the program's output goes to that file; use "
                 "another, or --trace - for stderr",
                 path);
    /* Where FILE was forgotten, this is the program. */
    if (facts.st_size > 0 && !holds_trace(path))
        fail("--trace would empty %s, which is not an earlier trace; name another FILE, or remove "
             "it",
             path);
}

/* The /proc/PID/fd/N that a path leads to, if its file has no name; NULL after an error. */
static const char *last_link(const char *path)
{
    for (;;) {
        const char *folder = realpath(dirname(text_of("%s", path)), NULL);
        if (!folder)
            return NULL;
        const char *link = text_of("%s/%s", folder, basename(text_of("%s", path)));
        char target[PATH_MAX] = "";
        if (readlink(link, target, sizeof target - 1) < 0)
            return NULL;
        if (fnmatch("/proc/*/fd", folder, 0) == 0)
            return link;
        path = *target == '/' ? text_of("%s", target) : text_of("%s/%s", folder, target);
    }
}

/* A path such as /dev/fd/3 or /dev/stdout would mean another file in each process. */
static const char *name_for_all(const char *path, const struct stat *file)
{
    const char *name = real_name(path, file);
    if (name)
        return name;
    name = last_link(path);
    return name ? text_of("%ju:%ju:%s", (uintmax_t)file->st_dev, (uintmax_t)file->st_ino, name)
                : NULL;
}

const char *start_trace(const char *path, const char *program)
{
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stderr") == 0)
        return "-";
    refuse_if_unfit(path);
    if (!find_program(program))
        cannot_run(program, errno);
    struct stat facts;
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY, 0666);
    bool is_made = file >= 0 && fstat(file, &facts) == 0 && close(file) == 0;
    const char *name = is_made ? name_for_all(path, &facts) : NULL;
    if (!name)
        fail("cannot write the trace to %s: %s", path, strerror(errno));
    return name;
}
