#include "header/ahead.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define THREAD_SANITIZER
#endif
#endif
#if defined(THREAD_SANITIZER) || defined(__SANITIZE_THREAD__)
/* LLVM sets up its globals under atomics, which ThreadSanitizer cannot see in a library that was
 * built without it. Accesses by our own code are still checked. */
__attribute__((visibility("default"))) const char *__tsan_default_suppressions(void)
{
    return "race:libclang\nrace:libLLVM\n";
}
#endif

static void *run(void *data)
{
    struct ahead *ahead = data;
    parse_run(&ahead->parse);
    /* After a fatal error the parser never reads the pipe, and the writer would wait for ever. */
    char unread[1 << 12];
    for (ssize_t count = 1; count > 0 || (count < 0 && errno == EINTR);)
        count = read(ahead->read_end, unread, sizeof unread);
    return NULL;
}

void ahead_start(struct arena *arena, struct ahead *ahead, struct parse parse)
{
    int ends[2];
    *ahead = (struct ahead){.parse = parse};
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    const char *path = arena_printf(arena, "/dev/fd/%d", ends[0]);
    ahead->read_end = ends[0];
    ahead->write_end = ends[1];
    ahead->parse.source = arena_printf(arena, "%s#include \"%s\"\n", parse.source, path);
    if (access(path, R_OK) == 0 && pthread_create(&ahead->thread, NULL, run, ahead) == 0) {
        ahead->pipe_path = path;
        return;
    }
    ahead->parse.source = parse.source;
    close(ends[0]);
    close(ends[1]);
}

void ahead_give_end(struct arena *arena, struct ahead *ahead, const char *source)
{
    if (!ahead->pipe_path) {
        ahead->parse.source = arena_printf(arena, "%s%s", ahead->parse.source, source);
        return;
    }
    for (size_t left = strlen(source); left > 0;) {
        ssize_t count = write(ahead->write_end, source, left);
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0) /* the reader of the result misses the last line, and says so */
            break;
        source += count;
        left -= (size_t)count;
    }
    close(ahead->write_end);
}

void ahead_finish(struct ahead *ahead)
{
    if (!ahead->pipe_path) {
        parse_run(&ahead->parse);
        return;
    }
    pthread_join(ahead->thread, NULL);
    close(ahead->read_end);
}
