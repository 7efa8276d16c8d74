#include "cli/job.h"

static void print_mending_command(const struct invocation *invocation)
{
    printf("To bring %s up to date, run:\n  %s generate", invocation->output,
           text_shell_word(invocation->arena, invocation->program));
    for (size_t i = 0; i < invocation->words.count; i++)
        printf(" %s", text_shell_word(invocation->arena, invocation->words.items[i]));
    putchar('\n');
}

static enum exit_status check(const struct invocation *invocation)
{
    struct outputs outputs = {0};
    struct outputs depfile = {0};
    if (!job_render(invocation, &outputs, &depfile) ||
        !outputs_write(invocation->arena, invocation->diag, &depfile))
        return EXIT_ERROR;
    struct text report = {.arena = invocation->arena};
    if (outputs_compare(invocation->arena, invocation->diag, &outputs, &report) == 0)
        return EXIT_FINE;
    fputs(text_string(&report), stdout);
    print_mending_command(invocation);
    return EXIT_DIFFERENT;
}

const struct command check_command = {
    .name = "check",
    .summary = "tell whether a folder is what generate would write",
    .operand = "SPEC",
    .options = JOB_OPTIONS,
    .needed = OPTION_OUTPUT,
    .description =
        "Compares DIR with what generate would write, and leaves it as it is. If a file\n"
        "differs, prints where and the command that mends it, and exits with 1.",
    .examples = "  cushim check cuda -o shims\n"
                "  cushim check cuda -o sim --target sim -I /usr/local/cuda-13.0/include\n",
    .run = check,
};
