/* The platform on Linux. All stores lie in one file in memory, which others open through /proc. */
#include "core/core.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { NANOSECONDS = 1000000000, READ_WRITE = PROT_READ | PROT_WRITE };

void mutex_lock(mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
}

void mutex_unlock(mutex_t *mutex)
{
    pthread_mutex_unlock(mutex);
}

void recursive_mutex_init(recursive_mutex_t *mutex)
{
    pthread_mutexattr_t recursive;
    pthread_mutexattr_init(&recursive);
    pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(mutex, &recursive);
    pthread_mutexattr_destroy(&recursive);
}

void recursive_mutex_lock(recursive_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
}

void recursive_mutex_unlock(recursive_mutex_t *mutex)
{
    pthread_mutex_unlock(mutex);
}

void condition_init(condition_t *condition)
{
    pthread_cond_init(condition, NULL);
}

void condition_signal(condition_t *condition)
{
    pthread_cond_signal(condition);
}

void condition_broadcast(condition_t *condition)
{
    pthread_cond_broadcast(condition);
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * NANOSECONDS + now.tv_nsec;
}

int64_t clock_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

bool wait_until(condition_t *condition, mutex_t *mutex, int64_t deadline)
{
    if (deadline == NO_DEADLINE)
        return pthread_cond_wait(condition, mutex) == 0;
    int64_t left = deadline - clock_now(), end = read_clock(CLOCK_REALTIME) + left;
    struct timespec time = {.tv_sec = end / NANOSECONDS, .tv_nsec = end % NANOSECONDS};
    return pthread_cond_timedwait(condition, mutex, &time) != ETIMEDOUT;
}

bool thread_start(void *(*run)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV); /* so that a sanitizer can report a callback that crashes */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    bool started = pthread_create(&thread, &attributes, run, argument) == 0;
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

_Thread_local struct thread *this_thread;

static pthread_key_t exit_key;

static void on_thread_exit(void *thread)
{
    thread_detach(thread);
}

static void create_exit_key(void)
{
    if (pthread_key_create(&exit_key, on_thread_exit) != 0)
        crash("out of thread-specific keys");
}

void set_this_thread(struct thread *thread)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_exit_key);
    pthread_setspecific(exit_key, thread);
    this_thread = thread;
}

int32_t process_id(void)
{
    return getpid();
}

/* glibc asks at every lookup (see exports.h), and musl offers no way. */
void exports_update(void)
{
}

static void after_fork_in_parent(void)
{
    process_after_fork(false);
}

static void after_fork_in_child(void)
{
    process_after_fork(true);
}

__attribute__((constructor)) static void on_load(void)
{
    process_load();
    pthread_atfork(process_before_fork, after_fork_in_parent, after_fork_in_child);
}

/* At that place, unless it is NULL. Anonymous if there is no store. */
static void *map(void *place, size_t size, int protection, const struct store *store)
{
    int flags = store ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *pages = mmap(place, size, protection, flags | (place ? MAP_FIXED : 0),
                       store ? (int)store->file : -1, store ? store->offset : 0);
    return pages == MAP_FAILED ? NULL : pages;
}

void *map_addresses(size_t size)
{
    return map(NULL, size, PROT_NONE, NULL);
}

void *map_private(size_t size)
{
    return map(NULL, size, READ_WRITE, NULL);
}

/* glibc 2.17 knows neither this call nor its flag, though the kernels under it do. */
static int create_memory_file(void)
{
    enum { CLOSE_ON_EXEC = 1 };
#if defined(SYS_memfd_create)
    long call = SYS_memfd_create;
#elif defined(__x86_64__)
    long call = 319;
#elif defined(__aarch64__)
    long call = 279;
#endif
    return (int)syscall(call, "cushim-simulator", CLOSE_ON_EXEC);
}

bool store_create(struct store *store, size_t size)
{
    static struct store end = {-1, 0}; /* under the driver lock */
    if (end.file < 0)
        end.file = create_memory_file();
    if (ftruncate((int)end.file, end.offset + (off_t)size) != 0)
        return false;
    *store = end;
    end.offset += (off_t)size;
    return true;
}

void store_destroy(struct store store, size_t size)
{
    void *view = view_open(store, size);
    if (view) {
        discard_pages(view, size, true);
        view_close(view, size);
    }
}

void *view_open(struct store store, size_t size)
{
    return map(NULL, size, READ_WRITE, &store);
}

void *view_open_foreign(int32_t process, struct store store, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", process, (int)store.file);
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return NULL;
    void *view = view_open((struct store){file, store.offset}, size);
    close(file);
    return view;
}

void view_close(void *view, size_t size)
{
    munmap(view, size);
}

void discard_pages(void *bytes, size_t size, bool is_view)
{
    madvise(bytes, size, is_view ? MADV_REMOVE : MADV_DONTNEED);
}

void *area_create(size_t size)
{
    return map_private(size);
}

bool area_put(void *place, struct store store, size_t size)
{
    return map(place, size, READ_WRITE, &store) != NULL;
}

bool area_take_out(void *place, size_t size)
{
    return map(place, size, READ_WRITE, NULL) != NULL;
}
