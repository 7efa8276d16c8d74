/* Reads the words as the options of `cushim run`, and has the forwarder read the plan of failures
 * that the command makes of them. */
#include "run_command.h"

#include "command/options.c" /* NOLINT */

/* The forwarder's file keeps its plan for good, and asks to hear of forks each time. */
#define pthread_atfork(prepare, parent, child) (void)(child)
#include "forwarder/failures.c" /* NOLINT */

static const char *planned;

const char *csm_environment(const char *name)
{
    EXPECT_STR(name, RUN_FAIL_VARIABLE);
    return planned;
}

void csm_write_standard_error(const char *text)
{
    FAIL("%s", text);
}

static bool start_failures(const char *text)
{
    free(plan);
    free(failures);
    failure_count = 0;
    planned = text;
    return run_failures_start();
}

/* The forwarder must have understood all of it. */
static void check_plan(const char *text)
{
    EXPECT(start_failures(text));
    const char *understood = "";
    for (const struct failure *at = failures; at < failures + failure_count; at++) {
        EXPECT_GT(at->status, 0);
        understood = text_of("%s,%s:%llu:%d", understood, at->function, (unsigned long long)at->nth,
                             at->status);
    }
    EXPECT_STR(understood + 1, text);
    bool fails = false;
    for (size_t i = 0; i < run_library.function_count; i++)
        fails |= run_failure_of(&run_functions[i]) != 0;
    EXPECT(fails || failures[0].nth > 1);
}

static void check_options(char **words)
{
    struct options options = read_options(words);
    EXPECT(options.program && *options.program);
    EXPECT(options.error_exitcode >= 0 && options.error_exitcode <= UCHAR_MAX);
    EXPECT((!options.trace || *options.trace) && (options.leaks || !options.stacks));
    if (options.failures)
        check_plan(options.failures);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* A program may set the variable to anything before it starts another. */
    start_failures(input_text(&command_arena, data, size));
    run_failure_of(&run_functions[0]);

    struct strings words = input_words(&command_arena, data, size);
    bool exits = memmem(data, size, "-h", strlen("-h"));
    if (!exits) {
        if (!setjmp(after_failure))
            check_options((char **)words.items);
    }
    arena_free(&command_arena);
    return 0;
}
