/* Each thread's record, and the call counts. A thread counts in its own record so that cheap
 * calls share no cache line; a reader adds the records up. */
#include "stream/stream.h"

#include <stdlib.h>

static struct list threads;
static uint64_t calls_of_ended_threads[SYMBOL_COUNT];
static _Atomic uint64_t callback_calls[SYMBOL_COUNT];

void thread_detach(struct thread *thread)
{
    lock();
    while (thread->streams.count > 0)
        object_end(thread->streams.items[0], END_RECLAIMED);
    while (thread->current)
        context_pop();
    for (size_t id = 0; id < SYMBOL_COUNT; id++)
        calls_of_ended_threads[id] += thread->calls[id];
    list_remove(&threads, thread);
    unlock();
    list_clear(&thread->contexts);
    list_clear(&thread->streams);
    free(thread);
    set_this_thread(NULL);
}

struct thread *thread_attach(void)
{
    if (this_thread)
        return this_thread;
    struct thread *thread = allocate(sizeof *thread);
    lock();
    thread->serial = next_serial();
    list_add(&threads, thread);
    unlock();
    set_this_thread(thread);
    return thread;
}

/* Counts are relaxed throughout: they publish nothing. */
void thread_count_callback_call(enum symbol_id id)
{
    atomic_fetch_add_explicit(&callback_calls[id], 1, memory_order_relaxed);
}

static uint64_t on_callback_threads(size_t id)
{
    return atomic_load_explicit(&callback_calls[id], memory_order_relaxed);
}

static uint64_t on_this_thread(size_t id)
{
    return this_thread ? atomic_load_explicit(&this_thread->calls[id], memory_order_relaxed) : 0;
}

static uint64_t on_all_threads(size_t id)
{
    uint64_t calls = calls_of_ended_threads[id];
    for (size_t i = 0; i < threads.count; i++) {
        struct thread *thread = threads.items[i];
        calls += atomic_load_explicit(&thread->calls[id], memory_order_relaxed);
    }
    return calls;
}

static int64_t add_up(const char *function, uint64_t (*calls_of)(size_t id))
{
    if (!symbol_exists(function))
        return -1;
    uint64_t calls = 0;
    for (size_t id = 0; id < SYMBOL_COUNT; id++)
        if (symbol_matches(&symbols[id], function))
            calls += calls_of(id);
    return (int64_t)calls;
}

int64_t cushim_sim_calls(const char *function)
{
    lock();
    int64_t calls = add_up(function, on_all_threads);
    unlock();
    return calls;
}

int64_t cushim_sim_thread_calls(const char *function)
{
    return add_up(function, on_this_thread);
}

int64_t cushim_sim_callback_calls(const char *function)
{
    return add_up(function, on_callback_threads);
}
