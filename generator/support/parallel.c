#include "support/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

struct shared_work {
    parallel_work *work;
    void *context;
    size_t count;
    bool strict;
    atomic_size_t next;
    struct diag *diags;        /* each belongs to the thread that drew its index */
    struct arena second_arena; /* the second thread's, until it is joined */
};

static void take_turns(struct shared_work *shared, struct arena *arena)
{
    for (size_t index; (index = shared->next++) < shared->count;) {
        shared->diags[index] = (struct diag){.arena = arena, .strict = shared->strict};
        shared->work(shared->context, index, &shared->diags[index]);
    }
}

static void *run_second(void *data)
{
    struct shared_work *shared = data;
    arena_hold_thread_json(&shared->second_arena);
    take_turns(shared, &shared->second_arena);
    return NULL;
}

void parallel_for(struct diag *diag, size_t count, parallel_work *work, void *context)
{
    struct shared_work shared = {.work = work,
                                 .context = context,
                                 .count = count,
                                 .strict = diag->strict,
                                 .diags = arena_alloc(diag->arena, count * sizeof *diag)};
    pthread_t thread;
    bool started = count > 1 && pthread_create(&thread, NULL, run_second, &shared) == 0;
    take_turns(&shared, diag->arena);
    if (started)
        pthread_join(thread, NULL);
    arena_adopt(diag->arena, &shared.second_arena);
    for (size_t i = 0; i < count; i++)
        diag_append(diag, &shared.diags[i]);
}
