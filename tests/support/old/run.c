#include "support.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SKIPPED = 77 };

static atomic_int *skips; /* shared with the tests' processes */

void check_status(int actual, int expected, const char *call, const char *file, int line)
{
    if (actual != expected)
        ck_abort_msg("%s:%d: %s gave %d, not %d", file, line, call, actual, expected);
}

void skip(const char *why)
{
    printf("skipped%s%s: %s\n", skips ? " " : "", skips ? tcase_name() : "", why);
    fflush(stdout);
    if (skips)
        ++*skips;
    _exit(skips ? EXIT_SUCCESS : SKIPPED);
}

int run_suite(Suite *suite)
{
    skips = mmap(NULL, sizeof *skips, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (skips == MAP_FAILED)
        return EXIT_FAILURE;
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_FORK);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner), run = srunner_ntests_run(runner);
    srunner_free(runner);
    if (failed > 0 || run == 0)
        return EXIT_FAILURE;
    return *skips == run ? SKIPPED : EXIT_SUCCESS;
}

/* Check reads its default timeout, 4 s, as each test case is made. A busy machine needs more. */
__attribute__((constructor)) static void lengthen_timeout(void)
{
    setenv("CK_DEFAULT_TIMEOUT", "60", 0);
}

int run_in_child(void (*function)(void))
{
    fflush(NULL);
    pid_t child = fork();
    ck_assert_int_ge(child, 0);
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        signal(SIGSEGV, SIG_DFL);
        signal(SIGBUS, SIG_DFL);
        function();
        exit(EXIT_SUCCESS);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}
