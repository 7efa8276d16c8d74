/* The temporary files of killed runs and of live ones. This process is one run, which the linker's
 * wrappers stop at a chosen call; the real program is the other. */
#include "scratch.h"

#include <signal.h>

#define GENERATE "cushim generate " DEMO " -I include -o out"
#define COUNT_HIDDEN "find . -name '.cushim-*' | wc -l"

/* Each is called once, before the next call of that function. */
static void (*before_rename)(void), (*before_flock)(void);

static void call_once_and_clear(void (**hook)(void))
{
    void (*function)(void) = *hook;
    *hook = NULL;
    if (function)
        function();
}

int real_rename(const char *from, const char *to) __asm__("__real_rename");
int hooked_rename(const char *from, const char *to) __asm__("__wrap_rename");
int real_flock(int descriptor, int operation) __asm__("__real_flock");
int hooked_flock(int descriptor, int operation) __asm__("__wrap_flock");

int hooked_rename(const char *from, const char *to)
{
    call_once_and_clear(&before_rename);
    return real_rename(from, to);
}

int hooked_flock(int descriptor, int operation)
{
    call_once_and_clear(&before_flock);
    return real_flock(descriptor, operation);
}

static const char *killed_path;

static void die(void)
{
    raise(SIGKILL);
}

static void write_and_die(void)
{
    before_rename = die;
    write_file(killed_path, "never seen\n");
}

static void kill_a_run_that_writes(const char *path)
{
    killed_path = path;
    EXPECT_EQ(run_in_child(write_and_die), -SIGKILL);
}

TEST(run_removes_what_a_killed_one_left_even_if_it_has_nothing_to_write)
{
    write_demo();
    run(0, GENERATE " --depfile deps/d");
    kill_a_run_that_writes("out/demo.txt");
    kill_a_run_that_writes("deps/d");
    EXPECT_STR(run(0, COUNT_HIDDEN), "2\n");
    run(0, "cushim check " DEMO " -I include -o out");
    EXPECT_STR(run(0, COUNT_HIDDEN), "2\n");
    run(0, GENERATE " --depfile deps/d");
    EXPECT_STR(run(0, COUNT_HIDDEN), "0\n");
    EXPECT_STR(read_file("out/demo.txt"), "demoFirst\n");
}

static void generate_beside(void)
{
    EXPECT_STR(run(0, COUNT_HIDDEN), "1\n");
    run(0, GENERATE);
}

TEST(live_run_is_not_harmed_by_another, .repeat = 2)
{
    write_demo();
    /* Once with its file written, and once with it made but not yet locked. */
    *(_i ? &before_flock : &before_rename) = generate_beside;
    write_file("out/mine", "whole\n");
    EXPECT_STR(read_file("out/mine"), "whole\n");
    EXPECT_STR(run(0, "ls -A out"), "demo.txt\nmine\n");
}

TEST(users_files_with_like_names_stay)
{
    write_demo();
    run(0, GENERATE " && cd out && mkdir .cushim-0000000000000001.tmp below &&"
                    " ln -s demo.txt .cushim-0000000000000002.tmp &&"
                    " mkfifo .cushim-0000000000000003.tmp &&"
                    " touch .cushim-config .cushim-abc123.tmp .cushim-0000000000000004.tmp.saved"
                    " .cushim-00000000000000005.tmp .cushim-notes-on-my-shim.tmp"
                    " cushim-0000000000000006.tmp below/.cushim-0000000000000007.tmp");
    const char *before = run(0, "find out | sort");
    run(0, GENERATE);
    EXPECT_STR(run(0, "find out | sort"), before);
}
