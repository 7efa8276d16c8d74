/* Making a thread or a stream wait, and showing that it does. */
#include "testing_cuda.h"

#include <time.h>

void settle(void)
{
    if (sim)
        settle_threads();
    else
        nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
}

pthread_t start_blocked(void *(*run)(void *), void *argument, const char *text, const char *file,
                        int line)
{
    pthread_t thread = start_thread(run, argument);
    settle();
    if (pthread_tryjoin_np(thread, NULL) == 0)
        fail_at(file, line, "%s ended instead of waiting", text);
    return thread;
}

void await_held(int hold)
{
    EXPECT_EQ(sim->wait_held(hold, PATIENCE_MS), 1);
}

pthread_t start_held(const char *function, int when, void *(*run)(void *), void *argument)
{
    int hold = sim->hold(function, 1, when);
    pthread_t thread = start_thread(run, argument);
    EXPECT_MSG(sim->wait_held(hold, PATIENCE_MS) == 1, "no thread reached %s", function);
    return thread;
}

void finish_held(pthread_t thread)
{
    sim->clear_hooks();
    join_thread(thread);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t one_opened = PTHREAD_COND_INITIALIZER;

void gate_wait(struct gate *gate)
{
    pthread_mutex_lock(&lock);
    gate->reached++;
    while (!gate->opened)
        pthread_cond_wait(&one_opened, &lock);
    pthread_mutex_unlock(&lock);
}

void wait_at(void *gate)
{
    gate_wait(gate);
}

void gate_close(struct gate *gate, CUstream stream)
{
    OK(RAW(cuLaunchHostFunc)(stream, wait_at, gate));
}

void gate_wait_reached(struct gate *gate)
{
    AWAIT(gate->reached, 1);
}

void gate_open(struct gate *gate)
{
    pthread_mutex_lock(&lock);
    gate->opened = 1;
    pthread_cond_broadcast(&one_opened);
    pthread_mutex_unlock(&lock);
}
