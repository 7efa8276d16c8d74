/* Plays the caller of the command in its arguments, and signals it as shells and job runners do.
 * The command is to run this program with none, which then tells each signal that it gets. */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define MUST(condition) must(condition, #condition, __LINE__)

/* Orders to the listener. Pending signals arrive lowest first, so these overtake no other. */
#define MARK (SIGRTMIN + 1)
#define OBEY_STOPS (SIGRTMIN + 2)
#define SIGNAL_PARENT (SIGRTMIN + 3)
#define LEAVE (SIGRTMIN + 4)

struct news {
    int number, value;
};

static pid_t job;
static int news_pipe[2];

static void must(bool holds, const char *condition, int line)
{
    if (holds)
        return;
    fprintf(stderr, "signaller.c:%d: failed: %s\n", line, condition);
    if (job > 0)
        kill(-job, SIGKILL);
    exit(1);
}

static void give_up(int number)
{
    (void)number;
    kill(-job, SIGKILL);
    _exit(3);
}

static void mask(int how, int number)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, number);
    sigprocmask(how, &signals, NULL);
}

static int tell_signals(void)
{
    sigset_t signals;
    sigfillset(&signals);
    sigdelset(&signals, SIGCONT);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    struct news news = {.value = getpid()};
    while (news.number != LEAVE && write(STDOUT_FILENO, &news, sizeof news) == sizeof news) {
        siginfo_t info;
        while (sigwaitinfo(&signals, &info) < 0)
            continue;
        news = (struct news){info.si_signo, info.si_code == SI_QUEUE ? info.si_value.sival_int : 0};
        if (news.number == OBEY_STOPS) {
            signal(SIGTSTP, SIG_DFL);
            sigdelset(&signals, SIGTSTP);
            mask(SIG_UNBLOCK, SIGTSTP);
        }
        if (news.number == SIGNAL_PARENT)
            kill(getppid(), SIGUSR2);
    }
    return 5;
}

static struct news hear(void)
{
    struct news news;
    MUST(read(news_pipe[0], &news, sizeof news) == sizeof news);
    return news;
}

/* Whether the listener gets this, and got nothing else before. */
static bool arrives(pid_t target, int number)
{
    return kill(target, number) == 0 && hear().number == number;
}

static bool stops_by(int number)
{
    int status;
    return waitpid(job, &status, WUNTRACED) == job && WIFSTOPPED(status) &&
           WSTOPSIG(status) == number;
}

static void test_that_each_arrives_once(void)
{
    const int numbers[] = {SIGRTMIN, SIGTERM, SIGINT, SIGTSTP, SIGTTIN, SIGCHLD};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        MUST(arrives(-job, numbers[i]) && arrives(job, MARK));
        MUST(arrives(job, numbers[i]) && arrives(job, MARK));
    }
    for (int i = 0; i < 20; i++)
        kill(i % 3 ? -job : job, SIGRTMIN);
    for (int i = 0; i < 20; i++)
        MUST(hear().number == SIGRTMIN);
    MUST(arrives(job, MARK));
    sigqueue(job, SIGRTMIN, (union sigval){.sival_int = 42});
    MUST(hear().value == 42);
}

static void test_a_signal_to_the_parent(void)
{
    sigset_t signals;
    int number;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR2);
    mask(SIG_BLOCK, SIGUSR2);
    MUST(arrives(job, SIGNAL_PARENT) && arrives(job, MARK) && sigwait(&signals, &number) == 0);
}

static void test_stops(pid_t listener)
{
    MUST(arrives(job, OBEY_STOPS));
    const pid_t targets[] = {-job, job, listener};
    for (size_t stop = 0; stop < 3; stop++)
        for (size_t resume = 0; resume < 3; resume++) {
            MUST(kill(targets[stop], SIGTSTP) == 0 && stops_by(SIGTSTP));
            MUST(kill(targets[resume], SIGCONT) == 0 && arrives(job, MARK));
        }
    for (size_t resume = 0; resume < 2; resume++) {
        MUST(kill(-job, SIGSTOP) == 0 && stops_by(SIGSTOP));
        MUST(kill(targets[resume], SIGCONT) == 0 && arrives(job, MARK));
    }
}

int main(int argc, char **argv)
{
    if (argc == 1)
        return tell_signals();
    MUST(pipe(news_pipe) == 0 && (job = fork()) >= 0);
    if (job == 0) {
        setpgid(0, 0);
        dup2(news_pipe[1], STDOUT_FILENO);
        execv(argv[1], argv + 1);
        _exit(1);
    }
    close(news_pipe[1]);
    signal(SIGALRM, give_up);
    alarm(30);
    pid_t listener = hear().value;
    test_that_each_arrives_once();
    test_a_signal_to_the_parent();
    test_stops(listener);
    int status = 0;
    MUST(kill(job, LEAVE) == 0 && waitpid(job, &status, 0) == job);
    MUST(WIFEXITED(status) && WEXITSTATUS(status) == 5);
    MUST(kill(-job, 0) != 0); /* nothing of the job is left */
    return 0;
}
