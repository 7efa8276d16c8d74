#include "cli/job.h"

#include "header/warm_up.h"
#include "spec/spec.h"

#include <string.h>

bool job_model(const struct invocation *invocation, const struct spec *spec,
               const struct templates *templates, bool whole, struct model *model)
{
    /* Such a template may count on the spec's headers to declare all that the model lists. */
    bool unaware = templates && templates->users_files && !templates->says_companion;
    struct model_options options = {
        .folders = invocation->folders,
        .defines = invocation->defines,
        .target = invocation->target,
        .standalone = invocation->standalone,
        .language = templates ? templates->language : NULL,
        .described = whole || (templates && (templates->language || templates->users_own)),
        .own_companions = unaware,
        .notes = stderr};
    return model_build(invocation->arena, invocation->diag, spec, &options, model);
}

/* A binding in another language needs the C files too. */
static bool add_standalone(const struct invocation *invocation, const struct spec *spec,
                           struct outputs *outputs)
{
    struct diag repeated = {.arena = invocation->arena}; /* its warnings have been given */
    struct model_options options = {
        .folders = invocation->folders, .defines = invocation->defines, .standalone = true};
    struct templates *templates = templates_load(invocation->arena, &repeated, "c", NULL);
    struct model model;
    bool done = templates && model_build(invocation->arena, &repeated, spec, &options, &model) &&
                templates_render(templates, model.root, invocation->output, outputs);
    if (!done)
        diag_append(invocation->diag, &repeated);
    return done;
}

bool job_render(const struct invocation *invocation, struct outputs *outputs,
                struct outputs *depfile)
{
    struct arena *arena = invocation->arena;
    struct diag *diag = invocation->diag;
    struct warm_up warm_up = warm_up_start();
    const struct spec *spec = spec_load(arena, diag, invocation->operand);
    struct templates *templates =
        templates_load(arena, diag, invocation->target, invocation->templates);
    warm_up_finish(&warm_up);
    if (templates && invocation->templates && templates->users_own == 0)
        fprintf(stderr, "cushim: %s has no template for target %s, such as %s/FILE.mustache\n",
                invocation->templates, invocation->target, invocation->target);
    struct model model;
    if (!spec || !job_model(invocation, spec, templates, false, &model) || !templates ||
        !templates_render(templates, model.root, invocation->output, outputs))
        return false;
    if (invocation->standalone && templates->language && strcmp(invocation->target, "c") != 0 &&
        !add_standalone(invocation, spec, outputs))
        return false;

    struct strings inputs = {0};
    const struct strings *lists[] = {&spec->files, &templates->inputs, &model.files};
    for (size_t i = 0; i < sizeof lists / sizeof lists[0]; i++)
        for (size_t j = 0; j < lists[i]->count; j++)
            strings_add(arena, &inputs, lists[i]->items[j]);
    const char *rule = invocation->depfile ? depfile_rule(arena, diag, outputs, &inputs) : NULL;
    if (rule)
        outputs_add(arena, depfile, invocation->depfile, rule, strlen(rule));
    diag_flush(diag, stderr); /* warnings come before what the command has to say */
    return diag->errors == 0;
}
