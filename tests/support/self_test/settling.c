#include "testing.h"

#include <semaphore.h>

enum { PLAYERS = 4, PASSES = 2000 };

static sem_t turns[PLAYERS];
static atomic_int passes;

static void *pass_on(void *turn)
{
    sem_t *next = &turns[((sem_t *)turn - turns + 1) % PLAYERS];
    for (;;) {
        OK(sem_wait(turn));
        if (passes < 0)
            return NULL;
        if (++passes % PASSES)
            OK(sem_post(next));
    }
}

/* Each of them is asleep most of the time, but never all at once before the last pass. */
TEST(threads_that_wake_each_other_have_not_settled)
{
    pthread_t players[PLAYERS];
    for (int i = 0; i < PLAYERS; i++)
        OK(sem_init(&turns[i], 0, 0));
    for (int i = 0; i < PLAYERS; i++)
        players[i] = start_thread(pass_on, &turns[i]);
    for (int round = 1; round <= 20; round++) {
        OK(sem_post(&turns[0]));
        settle_threads();
        EXPECT_EQ(passes, round * PASSES);
    }
    passes = -1;
    for (int i = 0; i < PLAYERS; i++) {
        OK(sem_post(&turns[i]));
        join_thread(players[i]);
    }
}

static void *await_a_pass(void *unused)
{
    AWAIT(passes, 1);
    return unused;
}

TEST(threads_that_poll_have)
{
    pthread_t pollers[PLAYERS];
    for (int i = 0; i < PLAYERS; i++)
        pollers[i] = start_thread(await_a_pass, NULL);
    settle_threads();
    passes = 1;
    for (int i = 0; i < PLAYERS; i++)
        join_thread(pollers[i]);
}
