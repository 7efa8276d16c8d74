/* Reads the words as the arguments of each of the generator's commands. */
#include "target.h"

#include "cli/cli.h"

static void parse(struct arena *arena, const struct command *command, struct strings words)
{
    struct diag diag = {.arena = arena};
    struct invocation invocation = {.arena = arena, .diag = &diag, .words = words};
    bool accepted = options_parse(command, &invocation);
    EXPECT(accepted == (diag.errors == 0));
    if (!accepted || invocation.help)
        return;
    EXPECT(!command->operand == !invocation.operand);
    EXPECT(!(command->needed & OPTION_OUTPUT) || (invocation.output && *invocation.output));
    EXPECT(*invocation.target && *invocation.target != '.' && !strchr(invocation.target, '/'));
    for (size_t i = 0; i < invocation.defines.count; i++)
        EXPECT(!strpbrk(invocation.defines.items[i], "\r\\") &&
               !strstr(invocation.defines.items[i], "/*"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct command *commands[] = {&generate_command, &check_command, &model_command,
                                        &diff_command,     &init_command,  &doctor_command};
    struct arena arena = {0};
    arena_hold_json(&arena);
    struct strings words = input_words(&arena, data, size);
    for (size_t i = 0; i < LENGTH(commands); i++)
        parse(&arena, commands[i], words);
    arena_free(&arena);
    return 0;
}
