#include "init/init.h"
#include "cli/cli.h"

static void print_next_step(const struct invocation *invocation, const struct draft *draft)
{
    struct text command = {.arena = invocation->arena};
    text_printf(&command, "cushim generate %s.json -o %s-shims", draft->name, draft->name);
    for (size_t i = 0; i < draft->folders.count; i++)
        text_printf(&command, " -I %s",
                    text_shell_word(invocation->arena, draft->folders.items[i]));
    fprintf(stderr, "cushim: %zu functions, %zu skipped; saved as %s.json, the spec is used by:\n",
            draft->functions, draft->skipped, draft->name);
    fprintf(stderr, "  %s\n", command.data);
}

static enum exit_status print_draft(const struct invocation *invocation)
{
    struct init_request request = {.header = invocation->operand,
                                   .library = invocation->library,
                                   .dll = invocation->dll,
                                   .name = invocation->name,
                                   .folders = invocation->folders,
                                   .defines = invocation->defines,
                                   .notes = stderr};
    struct draft draft;
    if (!init_draft(invocation->arena, invocation->diag, &request, &draft))
        return EXIT_ERROR;
    fputs(draft.text, stdout);
    for (size_t i = 0; i < draft.remarks.count; i++)
        fprintf(stderr, "cushim: %s\n", draft.remarks.items[i]);
    print_next_step(invocation, &draft);
    return EXIT_FINE;
}

const struct command init_command = {
    .name = "init",
    .summary = "print a working first spec for any C library",
    .operand = "HEADER",
    .options = OPTION_LIBRARY | OPTION_DLL | OPTION_NAME | OPTION_INCLUDE | OPTION_DEFINE,
    .needed = OPTION_LIBRARY,
    .description =
        "Prints a spec that generates as it is. HEADER is a path, or a name as in #include <...>.\n"
        "Guesses that could change what a call does stand under \"review\", where they have no\n"
        "effect until you move them out.",
    .examples = "  cushim init zlib.h --library libz.so.1 --dll zlib1.dll > zlib.json\n"
                "  cushim init include/acme/api.h -I include --library libacme.so.2 --name acme\n",
    .run = print_draft,
};
