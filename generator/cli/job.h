/* What generate, check and model have in common. Each returns false after reporting. */
#ifndef CUSHIM_CLI_JOB_H
#define CUSHIM_CLI_JOB_H

#include "cli/cli.h"
#include "model/model.h"
#include "output/output.h"

enum {
    JOB_OPTIONS = OPTION_OUTPUT | OPTION_INCLUDE | OPTION_DEFINE | OPTION_TARGET |
                  OPTION_TEMPLATES | OPTION_DEPFILE | OPTION_STRICT | OPTION_STANDALONE
};

/* The model that these templates see. Unless `whole`, it may lack what they do not use. */
bool job_model(const struct invocation *invocation, const struct spec *spec,
               const struct templates *templates, bool whole, struct model *model);
/* Renders the target in memory. `depfile` gets one more output if that was asked for. */
bool job_render(const struct invocation *invocation, struct outputs *outputs,
                struct outputs *depfile);

#endif
