#include "cli/cli.h"
#include "header/libclang.h"
#include "spec/spec.h"
#include "support/match.h"

#include <errno.h>
#include <string.h>

static const struct command *const commands[] = {
    &generate_command, &check_command,  &model_command,       &diff_command,
    &init_command,     &doctor_command, &run_program_command,
};

enum { COMMAND_COUNT = sizeof commands / sizeof commands[0] };

static void print_overview(FILE *stream)
{
    fputs("cushim writes thread-safe shims for a CUDA library from its header and a spec.\n\n"
          "Usage: cushim COMMAND [ARGUMENTS]\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        fprintf(stream, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nOptions:\n"
          "  -h, --help     print this help; after a command, print that command's\n"
          "  -V, --version  print the versions of cushim and libclang\n"
          "\nExamples:\n"
          "  cushim generate cuda -o shims\n"
          "  cushim check cuda -o shims\n"
          "  cushim run python app.py\n"
          "\nExit status: 0 fine, 1 differences found, 2 error.\n",
          stream);
}

static void print_help(struct arena *arena, const struct command *command)
{
    printf("Usage: %s\n\n%s\n\nOptions:\n", options_usage(arena, command), command->description);
    options_print(command, stdout);
    if (command->operand && strcmp(command->operand, "SPEC") == 0) {
        struct strings names = spec_bundled_names(arena);
        printf("\nSPEC is a path or a bundled name: %s.\n", strings_join(arena, &names, ", "));
    }
    printf("\nExamples:\n%s", command->examples);
}

static const struct command *find_command(struct diag *diag, const char *name)
{
    struct suggestion suggestion = {.wanted = name};
    for (size_t i = 0; i < COMMAND_COUNT; i++) {
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
        suggestion_offer(&suggestion, commands[i]->name);
    }
    diag_error(diag, NOWHERE, "there is no command \"%s\"", name);
    diag_suggest(diag, suggestion.best);
    diag_mend(diag, "`cushim --help` lists the commands");
    return NULL;
}

static enum exit_status run_command(struct invocation *invocation, const char *name)
{
    const struct command *command = find_command(invocation->diag, name);
    if (!command)
        return EXIT_ERROR;
    if (command->reads_own_words)
        return command->run(invocation);
    if (!options_parse(command, invocation)) {
        diag_mend(invocation->diag, "usage: %s", options_usage(invocation->arena, command));
        return EXIT_ERROR;
    }
    invocation->diag->strict = invocation->strict;
    if (!invocation->help)
        return command->run(invocation);
    print_help(invocation->arena, command);
    return EXIT_FINE;
}

static enum exit_status run(struct arena *arena, struct diag *diag, int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_ERROR;
    }
    const char *first = argv[1];
    if (strcmp(first, "--version") == 0 || strcmp(first, "-V") == 0) {
        printf("cushim %s\nlibclang: %s\n", CUSHIM_VERSION, libclang_version(arena));
        return EXIT_FINE;
    }
    struct invocation invocation = {.arena = arena, .diag = diag, .program = argv[0]};
    if (strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0 || strcmp(first, "help") == 0) {
        if (argc == 2) {
            print_overview(stdout);
            return EXIT_FINE;
        }
        strings_add(arena, &invocation.words, "--help");
        return run_command(&invocation, argv[2]);
    }
    for (int i = 2; i < argc; i++)
        strings_add(arena, &invocation.words, argv[i]);
    return run_command(&invocation, first);
}

int main(int argc, char **argv)
{
    struct arena arena = {0};
    struct diag diag = {.arena = &arena};
    heap_prepare();
    arena_hold_json(&arena);
    enum exit_status status = run(&arena, &diag, argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        diag_error(&diag, NOWHERE, "cannot write to standard output: %s", strerror(errno));
    diag_flush(&diag, stderr);
    arena_free(&arena);
    return diag.errors ? EXIT_ERROR : (int)status;
}
