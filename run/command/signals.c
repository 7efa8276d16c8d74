/* Standing between a caller and the program, so that each signal reaches the program once and the
 * caller sees it stop.
 *
 * The program stays in the caller's process group, where job control needs it. A signal to that
 * group reaches it directly, and one to this process must be passed on, but nothing in a signal
 * tells which it was. So a second child, the witness, sits in the group with every signal blocked:
 * what it has been sent too went to the group. Linux signals the newest member of a group first,
 * so the witness has its copy by the time that it is asked. */
#include "command.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_MS = 100 };

/* With the number 0 it needs no answer, and means: continue me once the program is not stopped. */
struct question {
    int number;
    pid_t sender;
};

static bool has_input(int line, int milliseconds)
{
    return poll(&(struct pollfd){.fd = line, .events = POLLIN}, 1, milliseconds) > 0;
}

static sigset_t only(int number)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, number);
    return signals;
}

static bool take_pending(sigset_t signals, siginfo_t *info)
{
    return sigtimedwait(&signals, info, &(struct timespec){0}) > 0;
}

static bool is_stopped(pid_t process)
{
    char text[128] = "";
    snprintf(text, sizeof text, "/proc/%d/stat", (int)process);
    int file = open(text, O_RDONLY);
    if (file < 0)
        return false;
    ssize_t length = read(file, text, sizeof text - 1);
    close(file);
    const char *end_of_name = length > 0 ? memrchr(text, ')', (size_t)length) : NULL;
    return end_of_name &&
           (strncmp(end_of_name, ") T", 3) == 0 || strncmp(end_of_name, ") t", 3) == 0);
}

static noreturn void bear_witness(int line, pid_t program)
{
    for (struct question question; read(line, &question, sizeof question) == sizeof question;) {
        if (!question.number) {
            while (!has_input(line, PATIENCE_MS))
                if (!is_stopped(program))
                    kill(getppid(), SIGCONT);
            continue;
        }
        bool has_it = false;
        for (siginfo_t info; !has_it && take_pending(only(question.number), &info);)
            has_it = info.si_pid == question.sender;
        send(line, &has_it, sizeof has_it, 0);
    }
    _exit(0);
}

/* Or `pkill cushim` would signal the witness too, and pass for a signal to the group. */
static void take_another_name(char **words)
{
    static const char name[] = "witness";
    while (words[1])
        words++;
    size_t size = (size_t)(*words + strlen(*words) - program_invocation_name);
    memset(program_invocation_name, 0, size);
    snprintf(program_invocation_name, size, "%s", name);
    prctl(PR_SET_NAME, name);
}

struct witness start_witness(pid_t program, char **words)
{
    int ends[2];
    pid_t parent = getpid();
    pid_t witness = socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0 ? fork() : -1;
    if (witness < 0)
        fail("cannot start a process to watch for signals: %s", strerror(errno));
    if (witness == 0) {
        end_with_parent(parent);
        take_another_name(words);
        close_files(ends[1], ends[1], NULL);
        bear_witness(ends[1], program);
    }
    close(ends[1]);
    return (struct witness){witness, ends[0]};
}

static void ask(struct witness witness, struct question question)
{
    send(witness.line, &question, sizeof question, MSG_NOSIGNAL);
}

static bool went_to_group(struct witness witness, const siginfo_t *info)
{
    ask(witness, (struct question){info->si_signo, info->si_pid});
    /* A SIGSTOP may have gone to the group, and the SIGCONT to this process alone. */
    while (!has_input(witness.line, PATIENCE_MS))
        if (is_stopped(witness.id))
            kill(witness.id, SIGCONT);
    bool answer;
    return read(witness.line, &answer, sizeof answer) == sizeof answer && answer;
}

/* A stop and a SIGCONT each wipe out the other where it is pending, as in the witness. */
static bool is_overtaken(int number)
{
    sigset_t pending;
    sigpending(&pending);
    if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU)
        return sigismember(&pending, SIGCONT);
    return number == SIGCONT && (sigismember(&pending, SIGTSTP) || sigismember(&pending, SIGTTIN) ||
                                 sigismember(&pending, SIGTTOU));
}

static void pass_on(const siginfo_t *info, pid_t program, struct witness witness)
{
    int number = info->si_signo;
    if (number == SIGCHLD && info->si_code > 0) /* the kernel's news of a child */
        return;
    bool is_shared = went_to_group(witness, info);
    if ((is_shared && getpgid(program) == getpgrp()) || info->si_pid == witness.id ||
        is_overtaken(number))
        return;
    /* What the program sends to its parent is meant for the caller. */
    pid_t target = !is_shared && info->si_pid == program ? getppid() : program;
    if (info->si_code == SI_QUEUE)
        sigqueue(target, number, info->si_value);
    else
        kill(target, number);
}

void take_default_action(int number)
{
    sigset_t signals = only(number);
    signal(number, SIG_DFL);
    kill(getpid(), number);
    sigprocmask(SIG_UNBLOCK, &signals, NULL);
    sigprocmask(SIG_BLOCK, &signals, NULL);
}

int wait_passing_signals(pid_t program, struct witness witness)
{
    sigset_t all;
    sigfillset(&all);
    int status, stop = 0;
    for (;;) {
        if (waitpid(program, &status, WNOHANG | WUNTRACED | WCONTINUED) == program) {
            if (WIFEXITED(status) || WIFSIGNALED(status))
                break;
            stop = WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
        }
        /* Signals come before a stop, which would wipe out a SIGCONT among them. */
        siginfo_t info;
        if (stop ? take_pending(all, &info) : sigwaitinfo(&all, &info) > 0) {
            pass_on(&info, program, witness);
        } else if (stop) {
            ask(witness, (struct question){0}); /* someone may continue the program alone */
            take_default_action(stop);
            stop = 0;
        }
    }
    kill(witness.id, SIGKILL);
    waitpid(witness.id, NULL, 0);
    return status;
}
