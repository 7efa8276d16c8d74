#include "doctor/doctor.h"
#include "cli/cli.h"

static enum exit_status examine(const struct invocation *invocation)
{
    size_t problems = doctor_run(invocation->arena, invocation->diag, &invocation->folders, stdout);
    if (invocation->diag->errors)
        return EXIT_ERROR;
    return problems ? EXIT_DIFFERENT : EXIT_FINE;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "say which headers, libclang and driver are found, and why not",
    .options = OPTION_INCLUDE,
    .description =
        "Looks for what generating needs (libclang, its builtin headers, the CUDA headers) and\n"
        "what running needs (the driver, a device), and says what to do about each problem.\n"
        "Exits with 1 if there is one. Having no driver is only a warning.",
    .examples = "  cushim doctor\n"
                "  cushim doctor -I /usr/local/cuda-12.9/include\n",
    .run = examine,
};
