/* Some streams stand at gates while the steps are taken. A driver may keep any call waiting for
 * such a stream, so a doorman opens the gates if the steps stop. That only makes a run less strict.
 */
#include "things.h"

#include <time.h>

enum { DOORMAN_LOOKS_EVERY_S = 1 };

static struct gate gate;
static atomic_bool are_closed;
static atomic_uint progress;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for closing and opening */
static pthread_t doorman;
static sem_t dismissal;

bool gates_are_closed(void)
{
    return are_closed;
}

void open_gates(void)
{
    pthread_mutex_lock(&lock);
    are_closed = false;
    gate_open(&gate);
    pthread_mutex_unlock(&lock);
}

static void wait_at_gate(void *unused)
{
    (void)unused;
    gate_wait(&gate);
}

void close_gates(struct place *places, size_t count)
{
    pthread_mutex_lock(&lock);
    gate.opened = 0;
    are_closed = true;
    pthread_mutex_unlock(&lock);
    for (struct place *place = places; place < places + count; place++) {
        OK(cushim_cuCtxSetCurrent(place->context));
        for (struct stream *stream = place->streams; stream < place->streams + STREAMS; stream++) {
            stream->is_gated = !below(3);
            if (stream->is_gated)
                OK(cushim_cuLaunchHostFunc(stream->handle, wait_at_gate, NULL));
        }
    }
}

void note_progress(void)
{
    progress++;
}

static void *watch(void *unused)
{
    for (;;) {
        unsigned seen = progress;
        struct timespec next;
        clock_gettime(CLOCK_REALTIME, &next);
        next.tv_sec += DOORMAN_LOOKS_EVERY_S;
        if (sem_timedwait(&dismissal, &next) == 0)
            return unused;
        if (progress == seen)
            open_gates();
    }
}

void start_doorman(void)
{
    OK(sem_init(&dismissal, 0, 0));
    doorman = start_thread(watch, NULL);
}

void stop_doorman(void)
{
    OK(sem_post(&dismissal));
    join_thread(doorman);
}
