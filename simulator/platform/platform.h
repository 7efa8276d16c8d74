/* All that the simulator needs from the operating system. posix.c and windows.c provide it. */
#ifndef SIM_PLATFORM_H
#define SIM_PLATFORM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef _WIN32
/* Win32's own types, in a form that spares every file <windows.h>. */
typedef struct {
    void *state;
} mutex_t, condition_t;
typedef struct {
    void *state[5];
} recursive_mutex_t;
#define MUTEX_INITIALIZER \
    {                     \
        0                 \
    }
#define CONDITION_INITIALIZER \
    {                         \
        0                     \
    }
#else
#include <pthread.h>
typedef pthread_mutex_t mutex_t, recursive_mutex_t;
typedef pthread_cond_t condition_t;
#define MUTEX_INITIALIZER PTHREAD_MUTEX_INITIALIZER
#define CONDITION_INITIALIZER PTHREAD_COND_INITIALIZER
#endif

#ifdef __MINGW_PRINTF_FORMAT
#define PRINTF_LIKE(text, first) __attribute__((format(__MINGW_PRINTF_FORMAT, text, first)))
#else
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
#endif

/* Locks and time */

void mutex_lock(mutex_t *mutex);
void mutex_unlock(mutex_t *mutex);

void recursive_mutex_init(recursive_mutex_t *mutex);
void recursive_mutex_lock(recursive_mutex_t *mutex);
void recursive_mutex_unlock(recursive_mutex_t *mutex);

void condition_init(condition_t *condition);
void condition_signal(condition_t *condition);
void condition_broadcast(condition_t *condition);

/* Nanoseconds of a clock that never goes back. */
int64_t clock_now(void);

#define NO_DEADLINE INT64_MAX

/* Waits until that time of clock_now. False once it has passed. */
bool wait_until(condition_t *condition, mutex_t *mutex, int64_t deadline);

/* Threads and the process */

/* Starts one that is never joined, and that takes none of the program's signals. */
bool thread_start(void *(*run)(void *), void *argument);

/* The calling thread's record, or NULL. A thread that ends with one calls thread_detach. */
#ifdef _WIN32
struct thread *get_this_thread(void);
#define this_thread get_this_thread()
#elif defined(__GLIBC__)
extern _Thread_local struct thread *this_thread __attribute__((tls_model("initial-exec")));
#else /* musl cannot dlopen a library with that model */
extern _Thread_local struct thread *this_thread;
#endif
void set_this_thread(struct thread *thread);

int32_t process_id(void);

/* Brings what the loader finds in line with symbol_hidden, as far as the system allows. */
void exports_update(void);

/* The system's events, which the rest of the simulator handles. */
void process_load(void);
void process_before_fork(void);
void process_after_fork(bool child);
void thread_detach(struct thread *thread);

/* Memory. Whatever maps gives NULL or false if it cannot. */

/* Addresses that the host cannot touch, and private bytes. Neither is ever given back. */
void *map_addresses(size_t size);
void *map_private(size_t size);

/* A place in memory that can be mapped many times, also by another process. */
struct store {
    int64_t file, offset;
};

/* The offset of every view is a multiple of this. */
enum { VIEW_ALIGNMENT = 1 << 16 };

bool store_create(struct store *store, size_t size);
void store_destroy(struct store store, size_t size);
void *view_open(struct store store, size_t size);
void *view_open_foreign(int32_t process, struct store store, size_t size);
void view_close(void *view, size_t size);

/* Lets the system take the pages back, of a view or else of private bytes. They stay usable. */
void discard_pages(void *bytes, size_t size, bool is_view);

/* An area in which views lie side by side, in whole granules. A view that is taken out leaves
 * private bytes behind, because queued work may still point there. */
enum { AREA_GRANULE = 2 << 20 };

void *area_create(size_t size);
bool area_put(void *place, struct store store, size_t size);
bool area_take_out(void *place, size_t size);

#endif
