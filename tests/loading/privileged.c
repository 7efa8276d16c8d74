/* A set-uid or set-gid program ignores the override. The kernel treats a program alike if it
 * starts with different real and effective groups, so this one runs itself again that way. It
 * embeds cushim, because the loader also ignores $ORIGIN then. */
#include "fakes/fake.h"
#include "harness.h"

#include <cushim_cuda.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HONOURED = 10, IGNORED, BROKEN };

static int probe(bool privileged)
{
    if ((getauxval(AT_SECURE) != 0) != privileged)
        return BROKEN;
    int count = 0;
    cushim_cuDeviceGetCount(&count);
    return count == FAKE_DEVICES ? HONOURED : IGNORED;
}

static int run_probe(bool privileged)
{
    override_library(fixture("FAKE_DRIVER"));
    pid_t child = fork();
    ck_assert_int_ge(child, 0);
    if (child == 0) {
        if (!privileged || setegid(getgid() + 1) == 0)
            execl("/proc/self/exe", "probe", privileged ? "privileged" : "ordinary", (char *)NULL);
        _exit(BROKEN);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert(WIFEXITED(status));
    return WEXITSTATUS(status);
}

START_TEST(only_an_ordinary_program_honours_the_override)
{
    ck_assert_int_eq(run_probe(false), HONOURED);
    ck_assert_int_eq(run_probe(true), IGNORED);
}
END_TEST

int main(int argc, char **argv)
{
    /* LeakSanitizer cannot inspect a privileged process, so the probe skips exit handlers. */
    if (argc > 1)
        _exit(probe(strcmp(argv[1], "privileged") == 0));
    if (setegid(getgid() + 1) != 0 || setegid(getgid()) != 0) {
        puts("changing the effective group needs root");
        return SKIPPED;
    }
    const TTest *tests[] = {only_an_ordinary_program_honours_the_override, NULL};
    return run_tests("privileged programs", tests);
}
