/* A parse that starts before the end of its source is known.
 *
 * The probes can be written only after the first parse, but nearly all of the second goes on the
 * headers before them. So it runs beside the first, on a source that ends by including a pipe, and
 * waits there. Without a thread or /dev/fd it simply runs later.
 *
 * Until ahead_finish, the thread owns `parse` and the pipe's read end, and touches nothing else. */
#ifndef CUSHIM_HEADER_AHEAD_H
#define CUSHIM_HEADER_AHEAD_H

#include "header/reader.h"

#include <pthread.h>

struct ahead {
    struct parse parse;
    const char *pipe_path; /* NULL unless it runs on a thread */
    int read_end, write_end;
    pthread_t thread;
};

void ahead_start(struct arena *arena, struct ahead *ahead, struct parse parse);
/* Once, before ahead_finish. */
void ahead_give_end(struct arena *arena, struct ahead *ahead, const char *source);
void ahead_finish(struct ahead *ahead);

#endif
