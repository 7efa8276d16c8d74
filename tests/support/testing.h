/* The harness of every C test. It brings main(), and runs each test in its own process:
 *
 *     TEST(a_sum_is_exact)
 *     {
 *         EXPECT_EQ(1 + 1, 2);
 *     }
 *
 * `test_NAME WORD...` runs the tests whose name or file contains one of the words. The program
 * fails if a test fails or if there is none to run, and exits with 77 if all were skipped.
 *
 * On Linux, Check forks those processes. On Windows the program starts itself again, and windows/
 * has the few POSIX functions that tests use. There a test that forks is skipped at its fork. */
#ifndef CUSHIM_TESTING_H
#define CUSHIM_TESTING_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#include "windows/posix.h"
#define FORMATS(text, first) __attribute__((format(__MINGW_PRINTF_FORMAT, text, first)))
#define INHERITED __attribute__((section(".inherit$m")))
#else
#define FORMATS(text, first) __attribute__((format(printf, text, first)))
#define INHERITED
#endif

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* Tests */

/* TEST(name), or with options: TEST(name, .repeat = LENGTH(cases)). */
#define TEST(...) DEFINE_TEST(__VA_ARGS__, .file = __FILE__, .line = __LINE__)

struct test {
    int repeat;         /* runs that often, each time in a new process, with `_i` from 0 up */
    int (*count)(void); /* the same, for a number that is known only at run time */
    int signal;         /* passes only if this signal ends it */
    int seconds;        /* its time limit, if not 240 */

    const char *name, *file;
    int line;
    void (*run)(int);
    struct test *next;
};

/* Each is followed by a block, which runs in the process of each test of its file. In a file that
 * has no tests, it is for all of the program's: such a set-up runs first, and a tear-down last. */
#define BEFORE_EACH DEFINE_FIXTURE(before_each, false)
#define AFTER_EACH DEFINE_FIXTURE(after_each, true)

/* Says why and ends the test, which then does not fail. Outside a test, ends the program. */
FORMATS(1, 2) _Noreturn void skip(const char *why, ...);

/* Stands for tests that cannot even be compiled here, and says why. */
#define LEFT_OUT(name, why) \
    TEST(name)              \
    {                       \
        skip(why);          \
    }

/* That of the running test, for a fixture. */
const char *test_name(void);

/* For a program that needs a main() of its own. Returns the exit status. */
int run_tests(int argc, char **argv);

/* Assertions. Any thread may use them, also outside a test. One that holds takes no lock, so it
 * hides no race. One that fails ends the test and shows cushim_last_error(), if that is linked. */

#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define EXPECT(condition) ((condition) ? (void)0 : FAIL("expected %s", #condition))
#define EXPECT_MSG(condition, ...) ((condition) ? (void)0 : FAIL(__VA_ARGS__))

/* For a status whose success is 0. */
#define OK(call) COMPARE(call, #call, ORDER_EQUAL, 0)

/* For integers and pointers, which are compared as int64_t. */
#define EXPECT_EQ(actual, expected) COMPARE(actual, #actual, ORDER_EQUAL, expected)
#define EXPECT_NE(actual, other) COMPARE(actual, #actual, ORDER_LESS | ORDER_GREATER, other)
#define EXPECT_LT(actual, bound) COMPARE(actual, #actual, ORDER_LESS, bound)
#define EXPECT_LE(actual, bound) COMPARE(actual, #actual, ORDER_LESS | ORDER_EQUAL, bound)
#define EXPECT_GT(actual, bound) COMPARE(actual, #actual, ORDER_GREATER, bound)
#define EXPECT_GE(actual, bound) COMPARE(actual, #actual, ORDER_GREATER | ORDER_EQUAL, bound)

/* For strings. NULL equals only NULL, and contains nothing. */
#define EXPECT_STR(actual, expected) expect_string(actual, expected, #actual, __FILE__, __LINE__)
#define EXPECT_CONTAINS(text, part) expect_part(text, part, #text, __FILE__, __LINE__)

/* Named in failures, by tests that loop. */
extern _Atomic(const char *) subject;

/* Threads and processes */

/* Only a broken build waits this long. */
enum { PATIENCE_MS = 60000 };

int64_t now_ms(void);

/* Waits until an atomic_int has reached `least`, and fails if that takes PATIENCE_MS. */
#define AWAIT(counter, least) await_at_least(&(counter), least, #counter, __FILE__, __LINE__)

/* Returns once the kernel has all other threads of the process asleep at one instant. What has not
 * happened by then is waiting for something: this is how a test shows that a call blocks. A thread
 * that sleeps between polls, as in AWAIT, counts as asleep. Windows itself does not tell, so
 * without wine this only waits for a moment. */
void settle_threads(void);

/* This process's /proc/self/task, also under wine. NULL on Windows itself. */
const char *threads_folder(void);

/* The number by which the system and its debuggers know the calling thread. */
unsigned thread_id(void);

pthread_t start_thread(void *(*run)(void *), void *argument);
void *join_thread(pthread_t thread);

/* Runs the function in a forked child, which then calls exit(0). Returns the exit status, or minus
 * the signal. No core is dumped, and no sanitizer catches the signal. */
int run_in_child(void (*function)(void));

/* The same where any other process will do, so that it works on Windows. The function can count on
 * the fixtures, the environment and the variables that are marked INHERITED, which hold no pointer.
 */
int run_apart(void (*function)(void));

/* The value of an environment variable that the test's CMakeLists.txt sets. */
const char *test_variable(const char *name);

/* The next number of the sequence that the state's first value chooses. */
uint64_t next_random(uint64_t *state);

/* What the macros expand to */

#define DEFINE_TEST(function, ...)                                                   \
    static void function(int _i);                                                    \
    __attribute__((constructor)) static void register_##function(void)               \
    {                                                                                \
        static struct test test = {.name = #function, .run = function, __VA_ARGS__}; \
        register_test(&test);                                                        \
    }                                                                                \
    static void function(__attribute__((unused)) int _i)

struct fixture {
    void (*run)(void);
    bool is_after;
    const char *file;
    struct fixture *next;
};

#define DEFINE_FIXTURE(function, is_after)                                    \
    static void function(void);                                               \
    __attribute__((constructor)) static void register_##function(void)        \
    {                                                                         \
        static struct fixture fixture = {function, is_after, __FILE__, NULL}; \
        register_fixture(&fixture);                                           \
    }                                                                         \
    static void function(void)

enum { ORDER_LESS = 1, ORDER_EQUAL = 2, ORDER_GREATER = 4 };

/* A floating-point value would lose its fraction, so it does not compile. */
#define WHOLE(value)                                                                              \
    ((void)sizeof(char[__builtin_classify_type(value) == __builtin_classify_type(0.0) ? -1 : 1]), \
     (int64_t)(value))
#define COMPARE(actual, text, orders, other) \
    expect_order(WHOLE(actual), orders, WHOLE(other), text, __FILE__, __LINE__)

void register_test(struct test *test);
void register_fixture(struct fixture *fixture);
FORMATS(3, 4) _Noreturn void fail_at(const char *file, int line, const char *format, ...);
_Noreturn void fail_order(int64_t actual, int orders, int64_t other, const char *text,
                          const char *file, int line);
void expect_string(const char *actual, const char *expected, const char *text, const char *file,
                   int line);
void expect_part(const char *whole, const char *part, const char *text, const char *file, int line);
void await_at_least(const atomic_int *counter, int least, const char *text, const char *file,
                    int line);

static inline void expect_order(int64_t actual, int orders, int64_t other, const char *text,
                                const char *file, int line)
{
    if (!(orders & (actual < other ? ORDER_LESS : actual > other ? ORDER_GREATER : ORDER_EQUAL)))
        fail_order(actual, orders, other, text, file, line);
}

#endif
