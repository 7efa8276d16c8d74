/* The commands, one file each, and the parsing of their options. */
#ifndef CUSHIM_CLI_CLI_H
#define CUSHIM_CLI_CLI_H

#include "support/diag.h"
#include "support/file.h"

enum exit_status { EXIT_FINE, EXIT_DIFFERENT, EXIT_ERROR };

enum option {
    OPTION_OUTPUT = 1 << 0,
    OPTION_INCLUDE = 1 << 1,
    OPTION_DEFINE = 1 << 2,
    OPTION_TARGET = 1 << 3,
    OPTION_TEMPLATES = 1 << 4,
    OPTION_DEPFILE = 1 << 5,
    OPTION_OLD = 1 << 6,
    OPTION_NEW = 1 << 7,
    OPTION_JSON = 1 << 8,
    OPTION_LIBRARY = 1 << 9,
    OPTION_NAME = 1 << 10,
    OPTION_STRICT = 1 << 11,
    OPTION_STANDALONE = 1 << 12,
    OPTION_DLL = 1 << 13
};

/* What is not given is NULL, empty or false, except that `target` is "c". */
struct invocation {
    struct arena *arena;
    struct diag *diag; /* printed once the command returns */
    const char *program;
    struct strings words; /* all that follows the command's name */
    const char *operand;
    const char *output, *target, *templates, *depfile, *library, *dll, *name;
    struct strings folders, defines, old_folders, new_folders;
    bool json, strict, standalone, help;
};

struct command {
    const char *name;
    const char *summary;      /* one line, for `cushim --help` */
    const char *operand;      /* "SPEC", "HEADER" or NULL */
    unsigned options, needed; /* of enum option */
    const char *description;  /* for the command's own help, which adds usage and options */
    const char *examples;
    bool reads_own_words; /* and prints its own help */
    enum exit_status (*run)(const struct invocation *invocation);
};

extern const struct command generate_command, check_command, model_command, diff_command,
    init_command, doctor_command, run_program_command;

/* Fills in `invocation` from its words. False after reporting every error. */
bool options_parse(const struct command *command, struct invocation *invocation);
/* Such as "cushim model SPEC [-I DIR]...". */
const char *options_usage(struct arena *arena, const struct command *command);
void options_print(const struct command *command, FILE *stream);

#endif
