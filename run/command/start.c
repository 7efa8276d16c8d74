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

void become(char **program)
{
    execvp(program[0], program);
    int error = errno;
    fprintf(stderr, "cushim: error: cannot run %s: %s\n", program[0], strerror(error));
    _exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/* So that the other end of a pipe notices when the program closes its own. Spares the descriptor
 * `kept`, and those of the file `kept_path`, which may be NULL or a name such as /dev/fd/3. */
static void close_files(int kept, const char *kept_path)
{
    struct stat spared, facts;
    bool spares = kept_path && stat(kept_path, &spared) == 0;
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int file = (int)strtol(entry->d_name, NULL, 10);
        if (*entry->d_name != '.' && file != kept && file != dirfd(folder) &&
            !(spares && fstat(file, &facts) == 0 && is_same_file(&facts, &spared)))
            close(file);
    }
    closedir(folder);
}

/* A terminal's keys signal the whole process group, so the child has had those already. */
static int wait_passing_signals(pid_t child, const sigset_t *signals)
{
    for (;;) {
        siginfo_t info;
        int status, number = sigwaitinfo(signals, &info);
        if (number == SIGCHLD && waitpid(child, &status, WNOHANG) == child)
            return status;
        bool is_key = number == SIGINT || number == SIGQUIT || number == SIGWINCH;
        if (number > 0 && number != SIGCHLD && !(is_key && info.si_code == SI_KERNEL))
            kill(child, number);
    }
}

static int run_child(char **program, const char *outer_reports)
{
    /* Job control stops this process along with the child. */
    sigset_t signals, previous;
    sigfillset(&signals);
    sigdelset(&signals, SIGTSTP);
    sigdelset(&signals, SIGTTIN);
    sigdelset(&signals, SIGTTOU);
    sigprocmask(SIG_BLOCK, &signals, &previous);
    void (*on_child)(int) = signal(SIGCHLD, SIG_DFL);

    pid_t parent = getpid(), child = fork();
    if (child < 0)
        fail("cannot start %s: %s", program[0], strerror(errno));
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* the one signal that cannot be passed on */
        if (getppid() != parent)
            _exit(EXIT_ERROR);
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &previous, NULL);
        become(program);
    }
    close_files(STDERR_FILENO, outer_reports);
    return wait_passing_signals(child, &signals);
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
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    prctl(PR_SET_DUMPABLE, 0); /* a second core could replace the program's */
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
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

    int status = run_child(program, outer);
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
