#include "command.h"

#include "support/suggestion.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define USAGE                                                               \
    "cushim run [--check 0|1|sync] [--stacks] [--leaks] [--trace FILE]\n"   \
    "                  [--fail FUNCTION:N:STATUS]... [--sim] [--preload]\n" \
    "                  [--error-exitcode N] [--] PROGRAM [ARGUMENT]..."

enum option { CHECK, STACKS, LEAKS, TRACE, FAIL, SIM, PRELOAD, ERROR_EXITCODE, HELP, OPTION_COUNT };

static const struct {
    const char *name, *value, *help;
} forms[OPTION_COUNT] = {
    [CHECK] = {"--check", "0|1|sync", "off, on (the default), or also wait for each launch"},
    [STACKS] = {"--stacks", NULL, "say where things were made and launched; implies --leaks"},
    [LEAKS] = {"--leaks", NULL, "list what is still live at exit"},
    [TRACE] = {"--trace", "FILE", "write a line for each driver call; - is stderr"},
    [FAIL] = {"--fail", "FUNCTION:N:STATUS", "fail the Nth call, or with 0 all; may be repeated"},
    [SIM] = {"--sim", NULL, "run on the simulator, with no GPU"},
    [PRELOAD] = {"--preload", NULL, "for programs that change LD_LIBRARY_PATH themselves"},
    [ERROR_EXITCODE] = {"--error-exitcode", "N", "exit with N, from 1 to 255, after any report"},
    [HELP] = {"--help", NULL, "print this help"},
};

static noreturn void print_help(void)
{
    enum { WIDTH = 24 };
    puts("Usage: " USAGE "\n\n"
         "Runs a CUDA program, unchanged, with check mode between it and the driver.\n"
         "Reports go to stderr. The exit status is the program's.\n\nOptions:");
    for (size_t i = 0; i < OPTION_COUNT; i++)
        printf("  %s %-*s %s\n", forms[i].name, WIDTH - (int)strlen(forms[i].name),
               forms[i].value ? forms[i].value : "", forms[i].help);
    puts("\nExamples:\n"
         "  cushim run python app.py\n"
         "  cushim run --check sync --stacks python app.py\n"
         "  cushim run --fail cuMemAlloc:3:CUDA_ERROR_OUT_OF_MEMORY --trace - ./app");
    if (fflush(stdout) != 0)
        fail("cannot write to standard output: %s", strerror(errno));
    _exit(0);
}

static bool read_number(const char *text, unsigned long long most, unsigned long long *number)
{
    errno = 0;
    *number = strtoull(text, NULL, 10);
    return *text && !text[strspn(text, "0123456789")] && !errno && *number <= most;
}

static void check_function(const char *name)
{
    struct suggestion suggestion = {.wanted = name};
    for (size_t i = 0; i < run_library.function_count; i++) {
        if (run_is_called(&run_functions[i], name))
            return;
        suggestion_offer(&suggestion, run_functions[i].family);
    }
    fail("--fail knows no function \"%s\" of the driver%s", name, did_you_mean(suggestion.best));
}

/* Any number will do, since the driver may be newer than this build. */
static unsigned long long read_status(const char *text)
{
    unsigned long long number;
    if (read_number(text, INT_MAX, &number))
        return number;
    struct suggestion suggestion = {.wanted = text};
    const char *completed = NULL, *ending = text_of("_%s", text);
    for (const struct run_member *status = run_library.statuses->members; status->name; status++) {
        if (strcmp(status->name, text) == 0)
            return (unsigned long long)status->value;
        suggestion_offer(&suggestion, status->name);
        const char *at = strcasestr(status->name, ending);
        if (!completed && at && !at[strlen(ending)])
            completed = status->name;
    }
    fail("--fail knows no status \"%s\"%s", text,
         did_you_mean(completed ? completed : suggestion.best));
}

static const char *add_failure(const char *earlier, const char *value)
{
    char *status = text_of("%s", value);
    const char *function = strsep(&status, ":"), *count = strsep(&status, ":");
    if (!status || strchr(status, ':'))
        fail("--fail takes FUNCTION:N:STATUS, not \"%s\"", value);
    check_function(function);
    unsigned long long nth;
    if (!read_number(count, ULLONG_MAX, &nth))
        fail("--fail counts calls from 1, and 0 means all; \"%s\" is no such number", count);
    unsigned long long number = read_status(status);
    if (!number)
        fail("--fail needs a status that is an error, not %s", status);
    return text_of("%s%s%s:%llu:%llu", earlier ? earlier : "", earlier ? "," : "", function, nth,
                   number);
}

static void store_value(struct options *options, enum option option, const char *value)
{
    unsigned long long number;
    if (option == CHECK) {
        if (strcmp(value, "0") != 0 && strcmp(value, "1") != 0 && strcmp(value, "sync") != 0)
            fail("--check takes 0, 1 or sync, not \"%s\"", value);
        options->check = value;
    } else if (option == ERROR_EXITCODE) {
        if (!read_number(value, UCHAR_MAX, &number) || !number)
            fail("--error-exitcode takes a number from 1 to 255, not \"%s\"", value);
        options->error_exitcode = (int)number;
    } else if (option == TRACE) {
        options->trace = value;
    } else {
        options->failures = add_failure(options->failures, value);
    }
}

static enum option find_option(const char *word)
{
    struct suggestion suggestion = {.wanted = text_of("%.*s", (int)strcspn(word, "="), word)};
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        if (strcmp(forms[option].name, suggestion.wanted) == 0)
            return option;
        suggestion_offer(&suggestion, forms[option].name);
    }
    if (strcmp(word, "-h") == 0)
        return HELP;
    fail("run has no option %s%s", suggestion.wanted, did_you_mean(suggestion.best));
}

struct options read_options(char **words)
{
    struct options options = {0};
    bool given[OPTION_COUNT] = {0};
    while (*words && **words == '-') {
        const char *word = *words++, *value = strchr(word, '=');
        if (strcmp(word, "--") == 0)
            break;
        enum option option = find_option(word);
        if (option == HELP)
            print_help();
        if (!forms[option].value && value)
            fail("%s takes no value", forms[option].name);
        if (forms[option].value) {
            if (value)
                value++;
            else if (*words && strncmp(*words, "--", 2) != 0)
                value = *words++;
            if (!value || !*value)
                fail("%s needs a value: %s", forms[option].name, forms[option].value);
            if (given[option] && option != FAIL)
                fail("%s is given more than once", forms[option].name);
            store_value(&options, option, value);
        }
        given[option] = true;
    }
    if (!*words)
        fail("run needs a PROGRAM\nusage: " USAGE);
    options.stacks = given[STACKS];
    options.leaks = given[LEAKS] || given[STACKS];
    options.sim = given[SIM];
    options.preload = given[PRELOAD];
    options.program = words;
    return options;
}
