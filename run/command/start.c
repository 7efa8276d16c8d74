/* Starting the program: in this process, or for --error-exitcode in a child. */
#include "command.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define REPORT_VARIABLE "CUSHIM_REPORT_FILE"

void cannot_run(const char *program, int error)
{
    fprintf(stderr, "cushim: error: cannot run %s: %s\n", program, strerror(error));
    _exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

void become(char **program)
{
    execvp(program[0], program);
    cannot_run(program[0], errno);
}

void close_files(int kept, int also_kept, const char *kept_path)
{
    struct stat spared, facts;
    bool spares = kept_path && stat(kept_path, &spared) == 0;
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int file = (int)strtol(entry->d_name, NULL, 10);
        if (*entry->d_name != '.' && file != kept && file != also_kept && file != dirfd(folder) &&
            !(spares && fstat(file, &facts) == 0 && is_same_file(&facts, &spared)))
            close(file);
    }
    closedir(folder);
}

void end_with_parent(pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_ERROR);
}

/* Returns as fork does. The parent is left with every signal blocked. */
static pid_t fork_with_witness(char **program, struct witness *witness)
{
    sigset_t signals, previous;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, &previous);
    void (*on_child)(int) = signal(SIGCHLD, SIG_DFL);

    int gate[2]; /* holds the program back until the witness is there */
    pid_t parent = getpid(), child = pipe(gate) == 0 ? fork() : -1;
    if (child < 0)
        fail("cannot start %s: %s", program[0], strerror(errno));
    if (child == 0) {
        end_with_parent(parent); /* SIGKILL cannot be passed on */
        close(gate[1]);
        if (read(gate[0], &(char){0}, 1) != 0 || close(gate[0]) != 0)
            _exit(EXIT_ERROR);
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &previous, NULL);
        return 0;
    }
    *witness = start_witness(child, program);
    close(gate[0]);
    close(gate[1]);
    return child;
}

/* Whoever set the variable before, such as an outer run, still gets the reports. */
static bool collect_reports(char *path, const char *outer_path)
{
    FILE *reports = fopen(path, "r"), *outer = NULL;
    bool any = false;
    for (int byte; reports && (byte = fgetc(reports)) != EOF; any = true) {
        if (!any && outer_path)
            outer = fopen(outer_path, "a");
        if (outer)
            fputc(byte, outer);
    }
    if (outer)
        fclose(outer);
    if (reports)
        fclose(reports);
    unlink(path);
    rmdir(dirname(path));
    return any;
}

static noreturn void die_by(int number)
{
    prctl(PR_SET_DUMPABLE, 0); /* a second core could replace the program's */
    take_default_action(number);
    _exit(128 + number);
}

/* A child that has become another user must be able to add to the file. So anyone may who knows its
 * name, which is random, is in a folder that others cannot list, and is told only to the program.
 */
static char *make_report_file(void)
{
    uint64_t secret[2];
    int source = open("/dev/urandom", O_RDONLY);
    if (source < 0 || read(source, secret, sizeof secret) != sizeof secret || close(source) != 0)
        fail("cannot read /dev/urandom: %s", strerror(errno));
    char *folder = text_of("%s/reports-XXXXXX", user_folder());
    if (!mkdtemp(folder) || chmod(folder, 0711) != 0)
        fail("cannot make %s: %s", folder, strerror(errno));
    char *path = text_of("%s/%016" PRIx64 "%016" PRIx64, folder, secret[0], secret[1]);
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (file < 0 || fchmod(file, 0622) != 0 || close(file) != 0)
        fail("cannot make %s: %s", path, strerror(errno));
    return path;
}

void supervise(char **program, int status_after_reports)
{
    const char *outer = variable(REPORT_VARIABLE) ? text_of("%s", variable(REPORT_VARIABLE)) : NULL;
    char *path = make_report_file();
    if (setenv(REPORT_VARIABLE, path, 1) != 0)
        fail("cannot set %s: %s", REPORT_VARIABLE, strerror(errno));

    struct witness witness;
    pid_t child = fork_with_witness(program, &witness);
    if (child == 0)
        return;
    close_files(STDERR_FILENO, witness.line, outer);
    int status = wait_passing_signals(child, witness);
    if (collect_reports(path, outer)) {
        if (WIFSIGNALED(status))
            fprintf(stderr, "cushim: %s ended by signal %d (%s)\n", program[0], WTERMSIG(status),
                    strsignal(WTERMSIG(status)));
        _exit(status_after_reports);
    }
    if (WIFSIGNALED(status))
        die_by(WTERMSIG(status));
    _exit(WEXITSTATUS(status));
}
