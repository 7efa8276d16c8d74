#include "cli/job.h"

static enum exit_status generate(const struct invocation *invocation)
{
    struct outputs outputs = {0};
    bool done = job_render(invocation, &outputs, &outputs) &&
                outputs_write(invocation->arena, invocation->diag, &outputs);
    return done ? EXIT_FINE : EXIT_ERROR;
}

const struct command generate_command = {
    .name = "generate",
    .summary = "write the shims for a spec",
    .operand = "SPEC",
    .options = JOB_OPTIONS,
    .needed = OPTION_OUTPUT,
    .description = "Reads the spec and its headers, and writes the target's files into DIR. Only\n"
                   "files that change are replaced, and after an error none is.",
    .examples = "  cushim generate cuda -o shims\n"
                "  cushim generate cuda -o shims -I /usr/local/cuda-12.9/include\n"
                "  cushim generate cuda -o vendor --standalone\n"
                "  cushim generate mine.json -o lua --templates templates --target lua\n",
    .run = generate,
};
