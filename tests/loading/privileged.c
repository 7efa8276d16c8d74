/* A set-uid or set-gid program ignores the override. The kernel treats a program alike if it
 * starts with different real and effective groups, so this one runs itself again that way. It
 * embeds cushim, because the loader also ignores $ORIGIN then. */
#include "fakes/fake.h"
#include "fixture.h"

#include <cushim_cuda.h>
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
    override_library(test_variable("FAKE_DRIVER"));
    pid_t child = fork();
    EXPECT_GE(child, 0);
    if (child == 0) {
        if (!privileged || setegid(getgid() + 1) == 0)
            execl("/proc/self/exe", "probe", privileged ? "privileged" : "ordinary", (char *)NULL);
        _exit(BROKEN);
    }
    int status;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    EXPECT(WIFEXITED(status));
    return WEXITSTATUS(status);
}

TEST(only_an_ordinary_program_honours_the_override)
{
    if (setegid(getgid() + 1) != 0 || setegid(getgid()) != 0)
        skip("changing the effective group needs root");
    EXPECT_EQ(run_probe(false), HONOURED);
    EXPECT_EQ(run_probe(true), IGNORED);
}

int main(int argc, char **argv)
{
    /* LeakSanitizer cannot inspect a privileged process, so the probe skips exit handlers. */
    if (argc > 1 && strcmp(argv[0], "probe") == 0)
        _exit(probe(strcmp(argv[1], "privileged") == 0));
    return run_tests(argc, argv);
}
