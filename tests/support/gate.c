#include "testing_cuda.h"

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

static void wait_in_stream(void *gate)
{
    gate_wait(gate);
}

void gate_close(struct gate *gate, CUstream stream)
{
    OK(RAW(cuLaunchHostFunc)(stream, wait_in_stream, gate));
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
