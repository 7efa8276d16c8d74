/* What the loading tests share. Check runs each test in a new process, so each one finds the
 * library unloaded. */
#ifndef HARNESS_H
#define HARNESS_H

#include <check.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

enum { SKIPPED = 77 };

#define assert_contains(text, part) \
    ck_assert_msg(strstr(text, part) != NULL, "\"%s\" lacks \"%s\"", text, part)

/* The path that the test's environment gives that name. */
const char *fixture(const char *name);

/* Sets CUSHIM_CUDA_LIBRARY. */
void override_library(const char *path);

/* Runs the tests, a list that ends with NULL, and returns the exit status. */
int run_tests(const char *name, const TTest *const *tests);

/* A thread that is created ahead of time and calls its function on request, so that a test can
 * start it from inside a constructor. */
struct caller {
    pthread_t thread;
    sem_t start;
    bool (*function)(void);
    bool succeeded; /* read after the join */
    atomic_int id;  /* the kernel's id of the thread, once it is about to call */
    atomic_bool done;
};

void caller_create(struct caller *caller, bool (*function)(void));
void caller_start(struct caller *caller);

/* Waits until the function has returned (false) or the kernel has put it to sleep (true). */
bool caller_blocks(struct caller *caller);

/* Returns what the function did. */
bool caller_join(struct caller *caller);

#endif
