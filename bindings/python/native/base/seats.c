/* A getter that stays attached must never wait for a thread that is waiting for the interpreter.
 * One that fails can: it needs the lock under which the library runs its log callbacks.
 *
 * So such a getter takes a seat and then looks whether the seats are closed, and a callback closes
 * them and then looks whether any is taken. At least one of the two sees the other. The getter then
 * detaches. The callback waits for the seat, and if that takes long it returns without attaching,
 * which ends the deadlock, and is made up for in the background.
 *
 * To make that rare, getters also detach for a while after a callback was added or has run. */
#include "base/seats.h"

#include "base/system.h"

enum { SEAT_BITS = 5, CALMING_CALLS = 1000, LOOKS = 2000, LOOK_US = 100 };

atomic_size_t direct_callbacks;

static struct seat seats[1 << SEAT_BITS];
static atomic_size_t closers, work_callbacks, opaque_callbacks;
static atomic_uint unrest; /* getters that are still to detach; only a hint, so relaxed */
static _Thread_local unsigned closed_here;

/* The address of a thread-local variable costs a call in a shared library. */
static const void *this_thread(void)
{
#if defined(__linux__) && __GNUC__ >= 12
    return __builtin_thread_pointer();
#else
    return &closed_here;
#endif
}

static void stir(void)
{
    atomic_store_explicit(&unrest, CALMING_CALLS, memory_order_relaxed);
}

void seats_add_callback(enum callback_class class)
{
    stir();
    atomic_fetch_add(&work_callbacks, class == CALLBACK_OF_WORK);
    atomic_fetch_add(&opaque_callbacks, class == CALLBACK_OPAQUE);
    atomic_fetch_add(&direct_callbacks, 1);
}

void seats_remove_callback(enum callback_class class)
{
    atomic_fetch_sub(&direct_callbacks, 1);
    atomic_fetch_sub(&opaque_callbacks, class == CALLBACK_OPAQUE);
    atomic_fetch_sub(&work_callbacks, class == CALLBACK_OF_WORK);
}

struct seat *seat_take(bool ignores_work)
{
    unsigned left = atomic_load_explicit(&unrest, memory_order_relaxed);
    if (left)
        atomic_store_explicit(&unrest, left - 1, memory_order_relaxed);
    if (left || atomic_load(&opaque_callbacks) || (!ignores_work && atomic_load(&work_callbacks)))
        return NULL;

    const void *thread = this_thread(), *nobody = NULL;
    struct seat *seat =
        &seats[(uintptr_t)thread * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SEAT_BITS)];
    if (!atomic_compare_exchange_strong(&seat->thread, &nobody, thread))
        return NULL;
    if (!atomic_load(&closers))
        return seat;
    seat_leave(seat);
    return NULL;
}

void seats_close(void)
{
    closed_here++;
    atomic_fetch_add(&closers, 1);
}

void seats_open(void)
{
    stir();
    atomic_fetch_sub(&closers, 1);
    closed_here--;
}

/* This thread has a seat if it is its own getter that failed. */
bool seats_are_vacated(void)
{
    int looks = 0;
    for (size_t i = 0; i < Py_ARRAY_LENGTH(seats); i++) {
        for (const void *thread;
             (thread = atomic_load(&seats[i].thread)) && thread != this_thread();) {
            if (++looks > LOOKS)
                return false;
            system_sleep(LOOK_US);
        }
    }
    return true;
}

static void after_fork_in_child(void)
{
    for (size_t i = 0; i < Py_ARRAY_LENGTH(seats); i++)
        atomic_store(&seats[i].thread, NULL);
    atomic_store(&closers, closed_here);
}

bool seats_init(void)
{
    return system_watch_forks(after_fork_in_child) || PyErr_NoMemory();
}
