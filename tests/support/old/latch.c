#include "support.h"

#include <errno.h>
#include <pthread.h>
#include <time.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

void latch_add(struct latch *latch)
{
    pthread_mutex_lock(&lock);
    latch->count++;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

void latch_wait(struct latch *latch, int count)
{
    pthread_mutex_lock(&lock);
    while (latch->count < count)
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
}

bool latch_wait_for(struct latch *latch, int count, int timeout_ms)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    long nanoseconds = deadline.tv_nsec + timeout_ms % 1000 * 1000000L;
    deadline.tv_sec += timeout_ms / 1000 + nanoseconds / 1000000000L;
    deadline.tv_nsec = nanoseconds % 1000000000L;
    pthread_mutex_lock(&lock);
    int error = 0;
    while (latch->count < count && error != ETIMEDOUT)
        error = pthread_cond_timedwait(&changed, &lock, &deadline);
    bool reached = latch->count >= count;
    pthread_mutex_unlock(&lock);
    return reached;
}

int latch_count(struct latch *latch)
{
    pthread_mutex_lock(&lock);
    int count = latch->count;
    pthread_mutex_unlock(&lock);
    return count;
}

static void stand_at(void *data)
{
    struct gate *gate = data;
    latch_add(&gate->reached);
    latch_wait(&gate->opened, 1);
}

void gate_close(struct gate *gate, CUstream stream)
{
    ck_cu(RAW(cuLaunchHostFunc)(stream, stand_at, gate));
}

void gate_wait_reached(struct gate *gate)
{
    latch_wait(&gate->reached, 1);
}

void gate_open(struct gate *gate)
{
    latch_add(&gate->opened);
}
