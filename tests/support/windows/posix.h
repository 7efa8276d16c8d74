/* The POSIX that tests use and mingw lacks, as far as they use it. */
#ifndef CUSHIM_TESTING_POSIX_H
#define CUSHIM_TESTING_POSIX_H

#include <pthread.h>
#include <stdbool.h>

int setenv(const char *name, const char *value, int overwrite);
int unsetenv(const char *name);

#define pthread_tryjoin_np _pthread_tryjoin

/* Where time runs out, this calls the handler of SIGALRM on a thread of its own. */
#define SIGALRM SIGTERM
unsigned alarm(unsigned seconds);

/* In place of poll. */
bool wait_for_handle(void *handle, int timeout_ms);

/* Each of these skips the test. */
#define fork() (skip_for_fork(), 0)
#undef pthread_atfork
#define pthread_atfork(before, in_parent, in_child) \
    ((void)(before), (void)(in_parent), (void)(in_child), fork())
#define waitpid(child, status, options) ((void)(child), (void)(status), fork())
_Noreturn void skip_for_fork(void);

#endif
