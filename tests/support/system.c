/* Threads, the environment and random numbers. */
#include "testing.h"

pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    OK(pthread_create(&thread, NULL, run, argument));
    return thread;
}

void *join_thread(pthread_t thread)
{
    void *result;
    OK(pthread_join(thread, &result));
    return result;
}

const char *test_variable(const char *name)
{
    const char *value = getenv(name);
    EXPECT_MSG(value, "%s is not set; run this test through ctest", name);
    return value;
}

/* SplitMix64. */
uint64_t next_random(uint64_t *state)
{
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}
