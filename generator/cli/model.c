#include "cli/job.h"
#include "spec/spec.h"

static enum exit_status print_model(const struct invocation *invocation)
{
    const struct spec *spec = spec_load(invocation->arena, invocation->diag, invocation->operand);
    const struct templates *templates = templates_load(invocation->arena, invocation->diag,
                                                       invocation->target, invocation->templates);
    struct model model;
    if (!spec || !templates || !job_model(invocation, spec, templates, true, &model))
        return EXIT_ERROR;
    if (json_dumpf(model.root, stdout, JSON_INDENT(2)) != 0)
        return EXIT_ERROR;
    putchar('\n');
    return EXIT_FINE;
}

const struct command model_command = {
    .name = "model",
    .summary = "print the JSON that templates see",
    .operand = "SPEC",
    .options =
        OPTION_INCLUDE | OPTION_DEFINE | OPTION_TARGET | OPTION_TEMPLATES | OPTION_STANDALONE,
    .description =
        "Prints the model: the functions, types and constants of the spec's headers, with\n"
        "all that the spec adds to them.",
    .examples = "  cushim model cuda | jq -r '.functions[].symbol'\n"
                "  cushim model cuda | jq '.records[] | select(.align > 16) | .name'\n",
    .run = print_model,
};
