#include "diff/diff.h"
#include "cli/cli.h"
#include "spec/spec.h"

static bool read_side(const struct invocation *invocation, const struct spec *spec,
                      struct strings folders, struct model *model)
{
    struct model_options options = {
        .folders = folders, .defines = invocation->defines, .notes = stderr, .tolerant = true};
    return model_build(invocation->arena, invocation->diag, spec, &options, model);
}

static enum exit_status compare(const struct invocation *invocation)
{
    const struct spec *spec = spec_load(invocation->arena, invocation->diag, invocation->operand);
    if (!spec)
        return EXIT_ERROR;
    struct model before;
    struct model after;
    bool have_before = read_side(invocation, spec, invocation->old_folders, &before);
    if (!read_side(invocation, spec, invocation->new_folders, &after) || !have_before)
        return EXIT_ERROR;

    const json_t *diff = diff_models(invocation->arena, &before, &after);
    if (invocation->json) {
        json_dumpf(diff, stdout, JSON_INDENT(2));
        putchar('\n');
    } else {
        diff_print(diff, stdout);
    }
    return diff_is_empty(diff) ? EXIT_FINE : EXIT_DIFFERENT;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "list what changed between two versions of the headers",
    .operand = "SPEC",
    .options = OPTION_OLD | OPTION_NEW | OPTION_DEFINE | OPTION_JSON,
    .needed = OPTION_OLD | OPTION_NEW,
    .description =
        "Lists the functions, layouts and values that changed, breaking changes first,\n"
        "and the functions that the spec has yet to decide on. Exits with 1 if there is\n"
        "anything to list. The spec need not fit the new headers.",
    .examples = "  cushim diff cuda --old cuda-12.9/include --new cuda-13.0/include\n"
                "  cushim diff cuda --old old --new new --json | jq -e '.breaking | not'\n",
    .run = compare,
};
