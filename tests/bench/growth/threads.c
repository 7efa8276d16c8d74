/* Threads that have used cushim, each with an object that only it may destroy. */
#include "kinds.h"

#include <pthread.h>
#include <semaphore.h>

enum { STACK_SIZE = 256 << 10 };

struct user {
    pthread_t thread;
    CUcontext context;
    struct thing link;
    sem_t *ready, may_end;
};

static void *use_and_wait(void *argument)
{
    struct user *user = argument;
    struct thing memory;
    DRIVER(cuCtxSetCurrent, user->context);
    memory_kind.create(&memory, NULL);
    memory_kind.destroy(&memory);
    link_kind.create(&user->link, &user->link.ref);
    sem_post(user->ready);
    while (sem_wait(&user->may_end))
        continue;
    if (direct)
        link_kind.destroy(&user->link);
    return NULL;
}

static struct user *start_users(size_t count)
{
    static sem_t ready;
    struct user *users = scratch(count, sizeof *users);
    pthread_attr_t attributes;
    MUST(sem_init(&ready, 0, 0) || pthread_attr_init(&attributes) ||
         pthread_attr_setstacksize(&attributes, STACK_SIZE));
    for (struct user *user = users; user < users + count; user++) {
        user->ready = &ready;
        DRIVER(cuCtxGetCurrent, &user->context);
        MUST(sem_init(&user->may_end, 0, 0) ||
             pthread_create(&user->thread, &attributes, use_and_wait, user));
        while (sem_wait(&ready))
            continue;
    }
    pthread_attr_destroy(&attributes);
    return users;
}

static void end_users(struct user *users, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct user *user = &users[scattered(i, count)];
        MUST(sem_post(&user->may_end) || pthread_join(user->thread, NULL));
    }
}

static void release_links(const struct user *users, size_t count)
{
    for (size_t i = 0; i < count && !direct; i++)
        MUST(cushim_release(users[scattered(i, count)].link.ref));
}

static void start_and_end(size_t count, const void *unused)
{
    (void)unused;
    start_clock();
    struct user *users = start_users(count);
    end_users(users, count);
    release_links(users, count);
    stop_clock();
}

static void send_releases(size_t count, const void *unused)
{
    (void)unused;
    struct user *users = start_users(count);
    start_clock();
    release_links(users, count);
    stop_clock();
    end_users(users, count);
}

static void make_threads(size_t count)
{
    start_users(count);
}

void add_threads(void)
{
    add_operation((struct operation){"thread: start, use and end", start_and_end, NULL, 0, 50});
    add_operation(
        (struct operation){"thread: send it a release", send_releases, NULL, NO_DRIVER, 50});
    add_population((struct population){"threads", make_threads, 50, 0});
}
