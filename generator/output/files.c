/* Writing has two phases. All that can fail for want of space or rights happens in the first, on
 * hidden files beside the real ones; the second only renames. */
#include "output/output.h"
#include "output/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LONGEST_QUOTE = 100 };

void outputs_add(struct arena *arena, struct outputs *outputs, const char *path, const char *data,
                 size_t size)
{
    outputs->items = arena_grow(arena, outputs->items, outputs->count, sizeof *outputs->items);
    outputs->items[outputs->count++] = (struct output){path, data, size};
}

struct staged {
    struct temporary file;
    const char *final;
};

struct staging {
    struct arena *arena;
    struct staged *staged; /* has room for every output */
    size_t count;
    struct strings folders; /* made by this run, outermost first */
};

static bool is_current(struct arena *arena, const struct output *output)
{
    struct stat status;
    if (stat(output->path, &status) != 0 || !S_ISREG(status.st_mode) ||
        (size_t)status.st_size != output->size)
        return false;
    size_t size = 0;
    const char *data = file_read(arena, output->path, output->size, &size);
    return data && size == output->size && memcmp(data, output->data, size) == 0;
}

static bool make_folder(struct staging *staging, const char *path)
{
    if (folder_exists(path))
        return true;
    const char *parent = path_folder(staging->arena, path);
    if (strcmp(parent, path) != 0 && !make_folder(staging, parent))
        return false;
    if (mkdir(path, 0777) == 0) {
        strings_add(staging->arena, &staging->folders, path);
        return true;
    }
    if (errno == EEXIST)
        errno = ENOTDIR;
    return folder_exists(path); /* another run may just have made it */
}

static bool write_and_close(int descriptor, const struct output *output)
{
    bool written = true;
    for (size_t done = 0; written && done < output->size;) {
        ssize_t count = write(descriptor, output->data + done, output->size - done);
        written = count > 0;
        done += (size_t)count;
    }
    int error = errno;
    if (close(descriptor) != 0)
        return false;
    errno = error;
    return written;
}

/* NULL, or what went wrong. */
static const char *stage(struct staging *staging, const struct output *output)
{
    struct stat status;
    if (lstat(output->path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
        return "it exists, and is not a regular file";
    const char *folder = path_folder(staging->arena, output->path);
    if (!make_folder(staging, folder))
        return strerror(errno);
    struct temporary file;
    if (!temporary_create(staging->arena, folder, &file))
        return strerror(errno);
    staging->staged[staging->count++] = (struct staged){file, output->path};
    /* Closing may be the first to report a full disk, but must not drop the lock. */
    int copy = fcntl(file.descriptor, F_DUPFD_CLOEXEC, 0);
    return copy >= 0 && write_and_close(copy, output) ? NULL : strerror(errno);
}

static void abandon(const struct staging *staging)
{
    for (size_t i = 0; i < staging->count; i++) {
        unlink(staging->staged[i].file.path);
        close(staging->staged[i].file.descriptor);
    }
    for (size_t i = staging->folders.count; i-- > 0;)
        rmdir(staging->folders.items[i]);
}

static bool stage_and_rename(struct staging *staging, struct diag *diag,
                             const struct outputs *outputs)
{
    for (size_t i = 0; i < outputs->count; i++) {
        const struct output *output = &outputs->items[i];
        const char *problem = is_current(staging->arena, output) ? NULL : stage(staging, output);
        if (problem) {
            diag_error(diag, NOWHERE, "cannot write %s: %s", output->path, problem);
            diag_mend(diag, "no file was changed");
            return false;
        }
    }
    for (size_t i = 0; i < staging->count; i++) {
        const struct staged *staged = &staging->staged[i];
        if (rename(staged->file.path, staged->final) != 0) {
            diag_error(diag, NOWHERE, "cannot replace %s: %s", staged->final, strerror(errno));
            return false;
        }
    }
    for (size_t i = 0; i < staging->count; i++)
        close(staging->staged[i].file.descriptor);
    return true;
}

static void clean_up_after_killed_runs(struct arena *arena, const struct outputs *outputs)
{
    struct strings folders = {0};
    for (size_t i = 0; i < outputs->count; i++) {
        const char *folder = path_folder(arena, outputs->items[i].path);
        if (!strings_contain(&folders, folder)) {
            strings_add(arena, &folders, folder);
            temporary_remove_abandoned(arena, folder);
        }
    }
}

bool outputs_write(struct arena *arena, struct diag *diag, const struct outputs *outputs)
{
    clean_up_after_killed_runs(arena, outputs);

    /* An interrupt waits until the files are whole, and a size limit becomes a plain error. */
    sigset_t held;
    sigset_t before;
    sigemptyset(&held);
    sigaddset(&held, SIGINT);
    sigaddset(&held, SIGTERM);
    sigaddset(&held, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &held, &before);
    signal(SIGXFSZ, SIG_IGN);

    struct staging staging = {.arena = arena,
                              .staged = arena_alloc(arena, outputs->count * sizeof(struct staged))};
    bool written = stage_and_rename(&staging, diag, outputs);
    if (!written)
        abandon(&staging);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return written;
}

/* The line from `start`, cut to a window that shows `at`. */
static void quote_line(struct text *report, char sign, const char *start, const char *at)
{
    bool cut = at - start > LONGEST_QUOTE * 3 / 4;
    if (cut)
        start = at - LONGEST_QUOTE / 2;
    size_t length = strcspn(start, "\n");
    text_printf(report, "  %c %s", sign, cut ? "..." : "");
    for (size_t i = 0; i < length && i < LONGEST_QUOTE; i++) {
        if ((unsigned char)start[i] < ' ' && start[i] != '\t')
            text_printf(report, "\\x%02x", (unsigned)start[i]);
        else
            text_append(report, &start[i], 1);
    }
    text_printf(report, "%s%s\n", length > LONGEST_QUOTE ? "..." : "", *at ? "" : "(end of file)");
}

static void describe_drift(struct text *report, const struct output *output, const char *found,
                           size_t size)
{
    size_t line = 1;
    size_t start = 0;
    size_t at = 0;
    for (; at < size && at < output->size && found[at] == output->data[at]; at++) {
        if (found[at] == '\n') {
            line++;
            start = at + 1;
        }
    }
    text_printf(report, "%s:%zu: differs from what would be generated\n", output->path, line);
    quote_line(report, '-', found + start, found + at);
    quote_line(report, '+', output->data + start, output->data + at);
}

size_t outputs_compare(struct arena *arena, struct diag *diag, const struct outputs *outputs,
                       struct text *report)
{
    size_t drifted = 0;
    for (size_t i = 0; i < outputs->count; i++) {
        const struct output *output = &outputs->items[i];
        if (is_current(arena, output))
            continue;
        size_t size = 0;
        const char *found = file_read(arena, output->path, MUSTACHE_MAX_OUTPUT, &size);
        if (found)
            describe_drift(report, output, found, size);
        else if (errno == ENOENT)
            text_printf(report, "%s: missing\n", output->path);
        else
            diag_error(diag, NOWHERE, "cannot read %s: %s", output->path, strerror(errno));
        drifted++;
    }
    return drifted;
}
