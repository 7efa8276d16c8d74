/* Chooses among the registered tests, runs their fixtures, and judges the run. */
#include "runner.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum { LONGEST_FAILURE = 4000 };

static struct test *tests;
static struct fixture *fixtures;
static const struct test *running; /* set in a test's process, before it has threads */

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
    return running ? running->name : program_name();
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
    end_as_skipped(running);
}

void fail_at(const char *file, int line, const char *format, ...)
{
    const char *error = last_error_of_runtime(), *about = subject;

    char what[LONGEST_FAILURE - 500], message[LONGEST_FAILURE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    snprintf(message, sizeof message, "%.100s%s%s%s%.350s", about, *about ? ": " : "", what,
             *error ? "\n    cushim_last_error: " : "", error);
    if (running)
        end_as_failed(file, line, message);
    fprintf(stderr, "%s:%d: %s\n", file, line, message);
    fflush(stderr);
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

const struct test *begin_case(const char *name)
{
    running = tests;
    while (strcmp(running->name, name) != 0)
        running = running->next;
    run_fixtures(NULL, false);
    run_fixtures(running->file, false);
    return running;
}

void run_case(const char *name, int index)
{
    begin_case(name)->run(index);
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

static void complete(struct test *test)
{
    test->repeat = test->count ? test->count() : test->repeat ? test->repeat : 1;
    test->seconds = test->seconds ? test->seconds : DEFAULT_SECONDS;
    if (test->repeat < 1)
        fail_at(test->file, test->line, "%s has no case to run", test->name);
    for (const struct test *other = test->next; other; other = other->next)
        if (strcmp(other->name, test->name) == 0)
            fail_at(other->file, other->line, "%s has a test of the same name", test->file);
}

int run_tests(int argc, char **argv)
{
    prepare_process(argc, argv);

    size_t count = 0;
    for (const struct test *test = tests; test; test = test->next)
        count++;
    const struct test *chosen[count + 1];
    count = 0;
    for (struct test *test = tests; test; test = test->next) {
        if (is_chosen(test, argc, argv)) {
            complete(test);
            chosen[count++] = test;
        }
    }
    struct tally tally = run_cases(chosen, count);
    int run = tally.run, skipped = tally.skipped, failed = tally.failed;

    printf("%d passed, %d skipped, %d failed\n", run - failed - skipped, skipped, failed);
    if (run == 0)
        puts("error: no test ran");
    if (failed > 0 || run == 0)
        return EXIT_FAILURE;
    return skipped == run ? SKIPPED : EXIT_SUCCESS;
}
