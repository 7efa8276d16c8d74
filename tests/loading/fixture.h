/* What the loading tests share. Check runs each test in a new process, so each one finds the
 * library unloaded. */
#ifndef LOADING_FIXTURE_H
#define LOADING_FIXTURE_H

#include "testing.h"

#include <semaphore.h>

/* Sets CUSHIM_CUDA_LIBRARY. */
void override_library(const char *path);

/* A thread that is created ahead of time and calls its function on request, so that a test can
 * start it from inside a constructor. */
struct caller {
    pthread_t thread;
    sem_t start;
    bool (*function)(void);
    bool succeeded; /* read after the join */
    atomic_bool done;
};

void caller_create(struct caller *caller, bool (*function)(void));
void caller_start(struct caller *caller);

/* Waits until the function has returned (false) or the kernel has put it to sleep (true). */
bool caller_blocks(struct caller *caller);

/* Returns what the function did. */
bool caller_join(struct caller *caller);

#endif
