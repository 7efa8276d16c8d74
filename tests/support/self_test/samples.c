/* Tests that pass, fail and skip on purpose. verdicts.sh judges what the harness makes of them. */
#include "testing.h"

#include <signal.h>
#include <stdio.h>

BEFORE_EACH
{
    printf("(own ");
}

AFTER_EACH
{
    printf("own) ");
}

TEST(good_assertions)
{
    int evaluated = 0;
    OK(evaluated++);
    EXPECT_EQ(evaluated++, 1);
    EXPECT_MSG(evaluated == 2, "an argument was evaluated twice");
    EXPECT_NE(&evaluated, NULL);
    EXPECT_LT(-1, 0);
    EXPECT_LE(0, 0);
    EXPECT_GT(1, 0);
    EXPECT_GE(0, 0);
    EXPECT_STR("a", "a");
    EXPECT_STR(NULL, NULL);
    EXPECT_CONTAINS("abc", "b");
}

TEST(good_repeats, .repeat = 3)
{
    printf("%d ", _i);
}

TEST(good_signal, .signal = SIGTERM)
{
    raise(SIGTERM);
}

INHERITED static int inherited;

static void exit_with_inherited(void)
{
    exit(inherited);
}

static void give_up(void)
{
    abort();
}

TEST(good_processes)
{
    inherited = 42;
    EXPECT_EQ(run_apart(exit_with_inherited), 42);
    EXPECT_EQ(run_apart(give_up), -SIGABRT);
}

TEST(skipping)
{
    skip("it is %s", "raining");
}

TEST(skipping_its_signal, .signal = SIGTERM)
{
    skip("it is snowing");
}

TEST(bad_assertions, .repeat = 14)
{
    OK(_i == 0);
    EXPECT(_i != 1);
    EXPECT_MSG(_i != 2, "two");
    EXPECT_EQ(_i == 3 ? INT64_C(1) << 40 : 0, 0);
    EXPECT_NE(_i, 4);
    EXPECT_LT(_i == 5, 1);
    EXPECT_LE(_i == 6, 0);
    EXPECT_GT(_i != 7, 0);
    EXPECT_GE(_i != 8, 1);
    EXPECT_STR(_i == 9 ? "b" : _i == 10 ? NULL : "a", "a");
    EXPECT_CONTAINS(_i == 11 ? "b" : _i == 12 ? NULL : "a", "a");
    if (_i == 13)
        FAIL("thirteen");
}

static void *fail_here(void *unused)
{
    subject = "on a thread";
    EXPECT_EQ(1 + 1, 3);
    return unused;
}

TEST(bad_thread)
{
    join_thread(start_thread(fail_here, NULL));
}

TEST(bad_signal, .signal = SIGTERM)
{
}

TEST(bad_hang, .seconds = 1)
{
    atomic_int never = 0;
    AWAIT(never, 1);
}

static int none(void)
{
    return 0;
}

TEST(bad_count, .count = none)
{
}
