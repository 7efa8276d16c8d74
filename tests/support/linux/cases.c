/* Check forks a process for each case. */
#include "runner.h"

#include <check.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_int *skips; /* shared with the tests' processes */

const char *program_name(void)
{
    return program_invocation_short_name;
}

void prepare_process(int argc, char **argv)
{
    (void)argc, (void)argv;
    setvbuf(stdout, NULL, _IOLBF, 0);
    skips = mmap(NULL, sizeof *skips, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    EXPECT(skips != MAP_FAILED);
}

/* Check passes a test no data, so its name has to tell which one this is. */
static void run_one(int index)
{
    run_case(tcase_name(), index);
}

struct tally run_cases(const struct test *const *tests, size_t count)
{
    TTest descriptions[count + 1];
    Suite *suite = suite_create(program_name());
    for (size_t i = 0; i < count; i++) {
        const struct test *test = tests[i];
        descriptions[i] = (TTest){test->name, run_one, test->file, test->line};
        TCase *group = tcase_create(program_name());
        tcase_set_timeout(group, test->seconds);
        tcase_add_loop_test_raise_signal(group, &descriptions[i], test->signal, 0, test->repeat);
        suite_add_tcase(suite, group);
    }
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_FORK);
    srunner_run_all(runner, CK_ENV);
    struct tally tally = {srunner_ntests_run(runner), *skips, srunner_ntests_failed(runner)};
    srunner_free(runner);
    return tally;
}

void end_as_skipped(const struct test *test)
{
    ++*skips;
    if (test->signal) { /* Check takes no other end for a success */
        signal(test->signal, SIG_DFL);
        raise(test->signal);
    }
    _exit(EXIT_SUCCESS);
}

void end_as_failed(const char *file, int line, const char *message)
{
    _ck_assert_failed(file, line, "", "%s", message); /* as ck_abort_msg, for another place */
    abort();
}

int run_in_child(void (*function)(void))
{
    fflush(NULL);
    pid_t child = fork();
    EXPECT_GE(child, 0);
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        signal(SIGSEGV, SIG_DFL);
        signal(SIGBUS, SIG_DFL);
        function();
        exit(EXIT_SUCCESS);
    }
    int status;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

int run_apart(void (*function)(void))
{
    return run_in_child(function);
}
