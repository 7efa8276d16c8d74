/* `cushim run`: reads its options, finds the driver, makes a folder in which the forwarder has the
 * driver's name and the driver another, and starts the program with that folder first on the
 * loader's path. It ends in an exec or an exit, so it frees nothing. */
#ifndef CUSHIM_RUN_COMMAND_H
#define CUSHIM_RUN_COMMAND_H

#include "../tables.h"

#include <stdnoreturn.h>
#include <sys/stat.h>
#include <sys/types.h>

enum { EXIT_ERROR = 2, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

/* What is not given is NULL, false or 0. */
struct options {
    const char *check, *trace;
    const char *failures; /* as the forwarder reads them */
    bool stacks, leaks, sim, preload;
    int error_exitcode;
    char **program; /* and its arguments */
};

static inline bool is_same_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

/* messages.c. A suggestion may be NULL. */
noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *did_you_mean(const char *suggestion);
char *text_of(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
/* NULL if it is unset or empty. */
const char *variable(const char *name);

/* options.c */
struct options read_options(char **words);

/* files.c: all give real paths. */
/* A file, as seen from this program's folder; NULL if it is missing. */
const char *own_file(const char *relative);
/* The driver that the program would load, given its run_path_driver; NULL if there is none. */
const char *find_driver(const char *preferred);

/* run_path.c */
/* What execvp would run; NULL, with errno set, if there is nothing. */
const char *find_program(const char *name);
/* The driver in the program's DT_RPATH, which the loader tries before LD_LIBRARY_PATH; or NULL. */
const char *run_path_driver(const char *program);

/* folder.c */
/* A folder for this user's runs alone. */
const char *user_folder(void);
const char *make_front_folder(const char *forwarder, const char *driver);

/* trace.c */
/* Empties the file, and returns the value for RUN_TRACE_VARIABLE. It is for the process that
 * becomes the program, since the value may refer to its descriptors. */
const char *start_trace(const char *path, const char *program);

/* start.c */
noreturn void cannot_run(const char *program, int error);
noreturn void become(char **program);
/* Returns in a child, which is to become the program. This process waits for that, and exits with
 * `status_after_reports` if it or a child of it made a report. */
void supervise(char **program, int status_after_reports);
/* So that the other end of a pipe notices when the program closes its own. Spares two descriptors,
 * and those of the file `kept_path`, which may be NULL or a name such as /dev/fd/3. */
void close_files(int kept, int also_kept, const char *kept_path);
/* For a new child: has it killed when its parent ends. */
void end_with_parent(pid_t parent);

/* signals.c: for a process that has blocked every signal. */
struct witness {
    pid_t id;
    int line; /* a socket to it */
};

/* `words` are the last of this process's own arguments. */
struct witness start_witness(pid_t program, char **words);
/* Returns the program's status as waitpid gives it, and ends the witness. */
int wait_passing_signals(pid_t program, struct witness witness);
void take_default_action(int number);

#endif
