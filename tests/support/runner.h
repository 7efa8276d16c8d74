/* Between runner.c and each system's way of giving a case a process of its own. */
#ifndef CUSHIM_RUNNER_H
#define CUSHIM_RUNNER_H

#include "testing.h"

enum { SKIPPED = 77, DEFAULT_SECONDS = 240 };

struct tally {
    int run, skipped, failed;
};

/* runner.c */

/* Makes this the process of a case of that test, and runs the fixtures that come before it. */
const struct test *begin_case(const char *name);
/* That, the case itself, and the fixtures that come after it. */
void run_case(const char *name, int index);

/* linux/ or windows/ */

/* First of all. Never returns in a process that was started for a case. */
void prepare_process(int argc, char **argv);
/* Each of these tests has its number of cases in `repeat`, and its time limit. */
struct tally run_cases(const struct test *const *tests, size_t count);
_Noreturn void end_as_skipped(const struct test *test);
_Noreturn void end_as_failed(const char *file, int line, const char *message);

const char *program_name(void);
/* cushim_last_error(), or "" if the program has no runtime. */
const char *last_error_of_runtime(void);
/* The calling thread's name in threads_folder(). */
long kernel_thread_id(void);
/* Reads the file "status" of a thread in there. Returns its length, or less than 1. */
long read_thread_status(long thread, char *text, size_t size);

#endif
