/* `cushim run` is a program of its own, which needs no libclang. This only hands over to it. */
#include "cli/cli.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static enum exit_status run(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    const char *folder = path_folder(arena, path_real(arena, "/proc/self/exe"));
    const char **words = arena_alloc(arena, (invocation->words.count + 2) * sizeof *words);
    for (size_t i = 0; i < invocation->words.count; i++)
        words[i + 1] = invocation->words.items[i];
    words[invocation->words.count + 1] = NULL;

    /* The first is its place in a build folder. */
    const char *const places[] = {"../run/cushim-run", "cushim-run"};
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        words[0] = arena_printf(arena, "%s/%s", folder, places[i]);
        execv(words[0], (char *const *)words);
    }
    diag_error(invocation->diag, NOWHERE, "cannot start %s: %s", words[0], strerror(errno));
    return EXIT_ERROR;
}

const struct command run_program_command = {
    .name = "run",
    .summary = "check any CUDA program, unchanged",
    .reads_own_words = true,
    .run = run,
};
