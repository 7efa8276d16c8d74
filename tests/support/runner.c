/* Hands the registered tests to Check, and judges the run. */
#include "testing.h"

#include <check.h>
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SKIPPED = 77, DEFAULT_SECONDS = 240, LONGEST_FAILURE = 4000 };

static struct test *tests;
static struct fixture *fixtures;
static const struct test *running; /* set in a test's process, before it has threads */
static atomic_int *skips;          /* shared with the tests' processes */

void register_test(struct test *test)
{
    static struct test **end = &tests;
    *end = test;
    end = &test->next;
}

void register_fixture(struct fixture *fixture)
{
    static struct fixture **end = &fixtures;
    *end = fixture;
    end = &fixture->next;
}

const char *test_name(void)
{
    return running ? running->name : program_invocation_short_name;
}

void skip(const char *why, ...)
{
    va_list arguments;
    va_start(arguments, why);
    printf("skipped %s: ", test_name());
    vprintf(why, arguments);
    va_end(arguments);
    putchar('\n');
    fflush(stdout);
    if (!running)
        _exit(SKIPPED);
    ++*skips;
    if (running->signal) { /* Check takes no other end for a success */
        signal(running->signal, SIG_DFL);
        raise(running->signal);
    }
    _exit(EXIT_SUCCESS);
}

void fail_at(const char *file, int line, const char *format, ...)
{
    extern const char *cushim_last_error(void) __attribute__((weak));
    const char *error = cushim_last_error ? cushim_last_error() : "", *about = subject;

    char what[LONGEST_FAILURE - 500], message[LONGEST_FAILURE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    snprintf(message, sizeof message, "%.100s%s%s%s%.350s", about, *about ? ": " : "", what,
             *error ? "\n    cushim_last_error: " : "", error);
    if (running)
        _ck_assert_failed(file, line, "", "%s", message); /* as ck_abort_msg, for another place */
    fprintf(stderr, "%s:%d: %s\n", file, line, message);
    abort(); /* which makes a fuzzer save its input */
}

static bool has_tests(const char *file)
{
    const struct test *test = tests;
    while (test && strcmp(test->file, file) != 0)
        test = test->next;
    return test != NULL;
}

/* Those of the file, or with NULL those of all files that have no tests. */
static void run_fixtures(const char *file, bool is_after)
{
    for (const struct fixture *fixture = fixtures; fixture; fixture = fixture->next)
        if (fixture->is_after == is_after &&
            (file ? strcmp(fixture->file, file) == 0 : !has_tests(fixture->file)))
            fixture->run();
}

/* Check passes a test no data, so its name has to tell which one this is. */
static void run_one(int index)
{
    running = tests;
    while (strcmp(running->name, tcase_name()) != 0)
        running = running->next;
    run_fixtures(NULL, false);
    run_fixtures(running->file, false);
    running->run(index);
    run_fixtures(running->file, true);
    run_fixtures(NULL, true);
}

static bool is_chosen(const struct test *test, int argc, char **argv)
{
    const char *slash = strrchr(test->file, '/');
    for (int i = 1; i < argc; i++)
        if (strstr(test->name, argv[i]) || strstr(slash ? slash + 1 : test->file, argv[i]))
            return true;
    return argc <= 1;
}

static void add_to_suite(Suite *suite, const struct test *test, TTest *description)
{
    int count = test->count ? test->count() : test->repeat ? test->repeat : 1;
    if (count < 1)
        fail_at(test->file, test->line, "%s has no case to run", test->name);
    for (const struct test *other = test->next; other; other = other->next)
        if (strcmp(other->name, test->name) == 0)
            fail_at(other->file, other->line, "%s has a test of the same name", test->file);
    *description = (TTest){test->name, run_one, test->file, test->line};
    TCase *group = tcase_create(program_invocation_short_name);
    tcase_set_timeout(group, test->seconds ? test->seconds : DEFAULT_SECONDS);
    tcase_add_loop_test_raise_signal(group, description, test->signal, 0, count);
    suite_add_tcase(suite, group);
}

int run_tests(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    skips = mmap(NULL, sizeof *skips, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    EXPECT(skips != MAP_FAILED);

    size_t count = 0;
    for (const struct test *test = tests; test; test = test->next)
        count++;
    TTest descriptions[count + 1], *next = descriptions;
    Suite *suite = suite_create(program_invocation_short_name);
    for (struct test *test = tests; test; test = test->next)
        if (is_chosen(test, argc, argv))
            add_to_suite(suite, test, next++);

    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_FORK);
    srunner_run_all(runner, CK_ENV);
    int run = srunner_ntests_run(runner), failed = srunner_ntests_failed(runner), skipped = *skips;
    srunner_free(runner);

    printf("%d passed, %d skipped, %d failed\n", run - failed - skipped, skipped, failed);
    if (run == 0)
        puts("error: no test ran");
    if (failed > 0 || run == 0)
        return EXIT_FAILURE;
    return skipped == run ? SKIPPED : EXIT_SUCCESS;
}
