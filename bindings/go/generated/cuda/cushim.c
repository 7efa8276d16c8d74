/* The cushim runtime, joined by cushim generate --standalone. Do not edit. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#define CUSHIM_BUILDING
#include "cushim.h"

/* ---- runtime/base/errors.c ---- */

/* ---- runtime/base/errors.h ---- */
/* Each thread's latest explanation. */
#ifndef CUSHIM_ERRORS_H
#define CUSHIM_ERRORS_H


/* ---- runtime/base/platform.h ---- */
/* Everything that the runtime asks of the operating system. platform_linux*.c and
 * platform_windows*.c answer it; each is empty on the other system. They include the runtime's
 * headers before their #if, since the standalone file holds each header only once. */
#ifndef CUSHIM_PLATFORM_H
#define CUSHIM_PLATFORM_H

#ifndef CUSHIM_BUILDING
#define CUSHIM_BUILDING
#endif

/* ---- runtime/base/compiler.h ---- */
/* Everything that the runtime asks of a compiler beyond C11. */
#ifndef CUSHIM_COMPILER_H
#define CUSHIM_COMPILER_H

#include <stdint.h>

/* Around the declarations of each private header. A DLL exports only what it is told to. */
#ifdef __ELF__
#define CSM_PRIVATE_BEGIN _Pragma("GCC visibility push(hidden)")
#define CSM_PRIVATE_END _Pragma("GCC visibility pop")
#else
#define CSM_PRIVATE_BEGIN
#define CSM_PRIVATE_END
#endif

/* Enough for any type that a library passes. MSVC has no max_align_t. */
#define CSM_ANY_ALIGNMENT 16

#ifdef __GNUC__

#if defined(__MINGW32__) && !defined(__clang__)
#define CSM_PRINTF(string, first) __attribute__((format(gnu_printf, string, first)))
#else
#define CSM_PRINTF(string, first) __attribute__((format(printf, string, first)))
#endif
/* With link-time optimisation a hot entry point becomes one function, up to the callees that are
 * cold or kept apart. That takes four times as long to compile, so the build has to ask for it. */
#ifdef CUSHIM_FLATTEN
#define CSM_HOT __attribute__((flatten))
#else
#define CSM_HOT
#endif
#define CSM_APART CSM_HOT __attribute__((noinline))
#define CSM_COLD __attribute__((cold, noinline))
#define CSM_NOINLINE __attribute__((noinline))
#define CSM_CONST __attribute__((const))

/* Each opens the definition of a function that runs as the runtime's file is loaded, or after every
 * exit handler. On Windows the loader's lock is held meanwhile. */
#define CSM_AT_LOAD(name) __attribute__((constructor(101))) static void name(void)
#define CSM_AT_UNLOAD(name) __attribute__((destructor(101))) static void name(void)

/* Windows calls these in the order of their sections. This comes after the destructors of C++. */
#define CSM_TLS_CALLBACK(type, name) \
    __attribute__((used, section(".CRT$XLCZ"))) static const type name##_entry = name

#define csm_prefetch_to_write(address) __builtin_prefetch(address, 1)

/* Not for 0. */
static inline unsigned csm_bit_width(uint64_t value)
{
    return 64 - __builtin_clzll(value);
}

#else

#include <intrin.h>
#include <stdlib.h>

#define CSM_PRINTF(string, first)
#define CSM_HOT
#define CSM_APART __declspec(noinline)
#define CSM_COLD __declspec(noinline)
#define CSM_NOINLINE __declspec(noinline)
#define CSM_CONST

/* The C library calls what this section points to. Whole-program optimisation would drop a pointer
 * that the linker was not told to include. */
#pragma section(".CRT$XCT", read)
#define CSM_AT_LOAD(name)                                                                        \
    static void name(void);                                                                      \
    __pragma(comment(linker, "/include:csm_run_" #name)) __declspec(allocate(".CRT$XCT")) void ( \
        *csm_run_##name)(void) = name;                                                           \
    static void name(void)
#define CSM_AT_UNLOAD(name)  \
    static void name(void);  \
    CSM_AT_LOAD(plan_##name) \
    {                        \
        atexit(name);        \
    }                        \
    static void name(void)

#pragma section(".CRT$XLY", read)
#define CSM_TLS_CALLBACK(type, name)                                                         \
    __pragma(comment(linker, "/include:_tls_used /include:csm_" #name "_entry")) __declspec( \
        allocate(".CRT$XLY")) type const csm_##name##_entry = name

#define csm_prefetch_to_write(address) ((void)(address))

static inline unsigned csm_bit_width(uint64_t value)
{
    unsigned long highest;
    _BitScanReverse64(&highest, value);
    return highest + 1;
}

#endif

#endif

#include <stdlib.h>
#ifdef _WIN32
#include <malloc.h>
#else
#include <pthread.h>
#endif

CSM_PRIVATE_BEGIN

#define CSM_CACHE_LINE 64
#define CSM_CONTAINER(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* No lock's holder calls driver, loader or user code. Nor does it take another, but see holders.h
 * and gate.c. */
#ifdef _WIN32
/* An SRWLOCK and a CONDITION_VARIABLE, without the macros that windows.h would bring. */
typedef struct {
    void *state;
} csm_lock;
typedef struct {
    void *state;
} csm_signal;

void csm_acquire(csm_lock *lock);
void csm_unlock(csm_lock *lock);

/* Under the loader's lock the runtime calls neither the driver nor a drop of its own accord, and
 * waits for no user code. The last thread detaches the process: the others are dead, so its waits
 * end at once. */
bool csm_holds_loader_lock(void);
bool csm_is_last_thread(void);

/* Calls `visit` for each library of this name that is loaded, or lies beside the file that holds
 * `address` or beside the program, until it returns true. Elsewhere the loader sees to that. */
bool csm_each_nearby(const void *address, const char *name, bool (*visit)(const char *, void *),
                     void *state);

/* Loads for good the libraries beside this one that match the patterns. It would seek them by bare
 * name, which misses its own folder and tries the working one. `patterns` may be NULL. */
void csm_library_preload(void *library, const char *const *patterns);

#define CSM_FLAG_IS_HANDLE true
#define csm_aligned_alloc(alignment, size) _aligned_malloc(size, alignment)
#define csm_aligned_free _aligned_free
#else
typedef pthread_mutex_t csm_lock;
typedef pthread_cond_t csm_signal;

static inline void csm_acquire(csm_lock *lock)
{
    pthread_mutex_lock(lock);
}

static inline void csm_unlock(csm_lock *lock)
{
    pthread_mutex_unlock(lock);
}

#define csm_holds_loader_lock() false
#define csm_is_last_thread() false
#define csm_each_nearby(address, name, visit, state) false
#define csm_library_preload(library, patterns) ((void)0)
#define CSM_FLAG_IS_HANDLE false
#define csm_aligned_alloc aligned_alloc
#define csm_aligned_free free
#endif

/* Defines a function that gives this thread's own variable, which starts as zero. gcc for Windows
 * only emulates such variables, and a DllMain that uses one at a thread's end finds it freed. */
#if defined(_WIN32) && defined(__GNUC__) && !defined(__clang__)
#define CSM_OWN_THREAD_VARIABLES
void *csm_thread_variable(const void *key, size_t size);
#define CSM_PER_THREAD(type, name)                      \
    static type *name(void)                             \
    {                                                   \
        static char key;                                \
        return csm_thread_variable(&key, sizeof(type)); \
    }
#else
/* NOLINTBEGIN(bugprone-macro-parentheses): a type cannot be put in any */
#define CSM_PER_THREAD(type, name)          \
    static inline type *name(void)          \
    {                                       \
        static _Thread_local type variable; \
        return &variable;                   \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
#endif

void csm_lock_init(csm_lock *lock);
void csm_signal_init(csm_signal *signal);

/* A lock, such as a shard's, that is held for some nanoseconds and seldom wanted meanwhile. It
 * costs one atomic operation where a mutex costs two, and leaves the shard a single cache line; the
 * map and closure benchmarks need both. A waiter spins briefly, then yields, then sleeps. Zero is
 * unlocked. */
typedef atomic_bool csm_spinlock;

CSM_COLD void csm_spin_wait(csm_spinlock *lock);

static inline void csm_spin_lock(csm_spinlock *lock)
{
    if (atomic_exchange_explicit(lock, true, memory_order_acquire))
        csm_spin_wait(lock);
}

/* Pairs with the exchange that next acquires it. */
static inline void csm_spin_unlock(csm_spinlock *lock)
{
    atomic_store_explicit(lock, false, memory_order_release);
}

/* A moment on the monotonic clock, in nanoseconds. */
typedef int64_t csm_deadline;
#define CSM_NEVER INT64_MAX

csm_deadline csm_now(void);

static inline csm_deadline csm_deadline_after(int timeout_ms)
{
    if (timeout_ms < 0)
        return CSM_NEVER;
    return timeout_ms ? csm_now() + (int64_t)timeout_ms * 1000000 : 0;
}

static inline bool csm_has_passed(csm_deadline deadline)
{
    return deadline != CSM_NEVER && csm_now() >= deadline;
}

/* Returns false once the deadline has passed. May wake early. */
bool csm_wait(csm_signal *signal, csm_lock *lock, csm_deadline deadline);
void csm_pause_until(csm_deadline deadline); /* may wake early too */
void csm_wake_one(csm_signal *signal);
void csm_wake_all(csm_signal *signal);

void csm_once(void (*set_up)(void));
void csm_watch_forks(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));
/* Arranges a call at the end of each watched thread. One that is watched again during that call
 * gets another, after every other library's destructors have had a turn. */
void csm_watch_threads(void (*at_thread_end)(void *));
void csm_watch_thread(void *state);
/* After csm_watch_threads: its low ten bits differ in each copy of the runtime in this process. */
unsigned csm_copy_number(void);
bool csm_at_exit(void (*handler)(void)); /* which may be called more than once */

/* A detached thread, named "cushim", that takes only the signals that its own instructions raise.
 * Blocking one of those makes it fatal, and language runtimes raise them on purpose: for
 * safepoints, say. */
bool csm_spawn(void *(*run)(void *));
void csm_yield(void);
uint32_t csm_thread_id(void);
uint32_t csm_process_id(void);

/* NULL if unset or empty, and always in a set-uid program. */
const char *csm_environment(const char *name);

/* Where this system's installations keep libraries. A prefix is a toolkit, a conda environment or a
 * Python installation. */
extern const struct system_layout {
    const char *packages;               /* of Python, under a prefix; a pattern that ends in / */
    const char *const *library_folders; /* patterns under a prefix; ends with NULL */
    const char *programs;               /* "/bin", or NULL if they lie in the prefix itself */
    const char *default_toolkit;        /* a prefix, or NULL */
    const char *const *driver_folders;  /* full paths that end with NULL, or NULL */
} csm_layout;

void *csm_library_open(const char *path);
const char *csm_library_error(void);
cushim_fn csm_library_symbol(void *library, const char *symbol);
void csm_library_path(void *library, const char *opened_as, char *path, size_t size);
void csm_library_close(void *library);

/* The file that holds an address, or NULL; and the means to keep it mapped for ever. */
const char *csm_file_of(const void *address);
void csm_pin_file_of(const void *address);
bool csm_program_path(char *path, size_t size);

/* Calls `visit` for each path that matches `pattern` under the literal `root`, until it returns
 * true. */
bool csm_each_match(const char *root, const char *pattern, bool (*visit)(const char *, void *),
                    void *state);

/* A descriptor that polls as readable while it is raised, or an event's handle; or -1. */
int csm_flag_open(void);
void csm_flag_raise(int flag);
void csm_flag_lower(int flag);

void csm_write_standard_error(const char *text);

/* Looking into the process, for check mode's reports. */

/* This thread's return addresses, innermost first. Returns how many: 0 if the system cannot tell.
 */
size_t csm_native_frames(void **frames, size_t room);

struct code_address {
    char file[512];
    bool is_program;    /* and not a library */
    uint64_t offset;    /* as the system's tools for debug information want it */
    const char *symbol; /* the exported function around it, or NULL */
    char symbol_copy[2048];
};

/* False unless it lies in the program or in a loaded library. */
bool csm_describe_address(const void *address, struct code_address *description);

/* These search what is loaded already, and give NULL if it is not there. */
cushim_fn csm_python_symbol(const char *symbol);
cushim_fn csm_demangler(void); /* the Itanium ABI's __cxa_demangle; free() takes its result */

/* In one write, so that the lines of several processes do not mingle. Creates the file if need be.
 */
bool csm_append_to_file(const char *path, const char *text, size_t size);

/* Whether this process could read the byte. False also if the system will not say. */
bool csm_is_readable(uint64_t address);

CSM_PRIVATE_END

#endif

CSM_PRIVATE_BEGIN

enum { MESSAGE_SIZE = 4096 };

/* The arguments may include the present explanation. Returns `status`. */
CSM_COLD cushim_status csm_explain(cushim_status status, const char *format, ...) CSM_PRINTF(2, 3);

/* Also sets the library status. Returns CUSHIM_FAILED. */
CSM_COLD cushim_status csm_fail(int64_t code, const char *format, ...) CSM_PRINTF(2, 3);

/* Returns CUSHIM_GONE. */
CSM_COLD cushim_status csm_explain_gone(cushim_ref ref);

/* For a shim's begin: explains, sets the library's code for it, and returns false. */
CSM_COLD bool csm_out_of_memory(const cushim_library *library, const char *call);

/* Keeps an explanation across user code, which may call cushim. */
struct saved_error {
    int64_t code;
    char text[MESSAGE_SIZE];
};

CSM_COLD void csm_save_error(struct saved_error *saved);
CSM_COLD void csm_restore_error(const struct saved_error *saved);

/* A message in the making. What does not fit is cut off. */
struct message {
    size_t length;
    char text[MESSAGE_SIZE];
};

void csm_say(struct message *message, const char *format, ...) CSM_PRINTF(2, 3);

/* A code's name, or else its number. */
struct code_text {
    char text[64];
};

CSM_COLD struct code_text csm_code_text(const cushim_library *library, int64_t code);

CSM_PRIVATE_END

#endif

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

CSM_PER_THREAD(struct saved_error, own_error)

const char *cushim_last_error(void)
{
    return own_error()->text;
}

int64_t cushim_last_library_status(void)
{
    return own_error()->code;
}

void cushim_clear_error(void)
{
    *own_error()->text = '\0';
    own_error()->code = 0;
}

CSM_PRINTF(1, 0) static void set_error(const char *format, va_list arguments)
{
    char text[MESSAGE_SIZE];
    vsnprintf(text, sizeof text, format, arguments);
    memcpy(own_error()->text, text, strlen(text) + 1);
}

cushim_status csm_explain(cushim_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_error(format, arguments);
    va_end(arguments);
    return status;
}

cushim_status csm_fail(int64_t code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_error(format, arguments);
    va_end(arguments);
    own_error()->code = code;
    return CUSHIM_FAILED;
}

bool csm_out_of_memory(const cushim_library *library, const char *call)
{
    csm_fail(library->codes.out_of_memory, "%s: cushim is out of host memory", call);
    return false;
}

void csm_say(struct message *message, const char *format, ...)
{
    size_t room = sizeof message->text - message->length;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(message->text + message->length, room, format, arguments);
    va_end(arguments);
    if (length > 0)
        message->length += (size_t)length < room ? (size_t)length : room - 1;
}

struct code_text csm_code_text(const cushim_library *library, int64_t code)
{
    struct code_text result;
    const char *name = library->code_name ? library->code_name(code) : NULL;
    if (name)
        snprintf(result.text, sizeof result.text, "%s", name);
    else
        snprintf(result.text, sizeof result.text, "status %" PRId64, code);
    return result;
}

void csm_save_error(struct saved_error *saved)
{
    saved->code = own_error()->code;
    memcpy(saved->text, own_error()->text, strlen(own_error()->text) + 1);
}

void csm_restore_error(const struct saved_error *saved)
{
    own_error()->code = saved->code;
    memcpy(own_error()->text, saved->text, strlen(saved->text) + 1);
}

cushim_status csm_explain_gone(cushim_ref ref)
{
    return csm_explain(CUSHIM_GONE,
                       "ref 0x%" PRIx64 " is gone: it was consumed, or its object died", ref);
}

/* ---- runtime/base/intervals.c ---- */
/* A treap: a search tree by base, in which no member has a greater rank than its parent. Ranks are
 * hashes, so the depth is logarithmic in whatever order the members come. */

/* ---- runtime/base/intervals.h ---- */
/* An intrusive set of address ranges that do not overlap. Guarded by its user. */
#ifndef CUSHIM_INTERVALS_H
#define CUSHIM_INTERVALS_H


CSM_PRIVATE_BEGIN

struct interval {
    uint64_t base, size; /* fixed while it is in a set */
    struct interval *below, *above;
};

/* Any member that overlaps the range, or NULL. An empty set is NULL. */
struct interval *csm_intervals_find(struct interval *set, uint64_t base, uint64_t size);
void csm_intervals_add(struct interval **set, struct interval *interval);
void csm_intervals_remove(struct interval **set, const struct interval *interval);

CSM_PRIVATE_END

#endif

/* One multiplication would leave evenly spaced bases in long monotonic runs. */
static uint64_t rank_of(const struct interval *interval)
{
    uint64_t rank = interval->base;
    for (int round = 0; round < 2; round++)
        rank = (rank ^ rank >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return rank;
}

static struct interval **toward(struct interval *from, uint64_t base)
{
    return base < from->base ? &from->below : &from->above;
}

struct interval *csm_intervals_find(struct interval *set, uint64_t base, uint64_t size)
{
    while (set && (base < set->base ? set->base - base >= size : base - set->base >= set->size))
        set = *toward(set, base);
    return set;
}

void csm_intervals_add(struct interval **set, struct interval *interval)
{
    while (*set && rank_of(*set) > rank_of(interval))
        set = toward(*set, interval->base);

    struct interval **below = &interval->below, **above = &interval->above;
    for (struct interval *rest = *set; rest; rest = *toward(rest, interval->base)) {
        struct interval ***side = rest->base < interval->base ? &below : &above;
        **side = rest;
        *side = toward(rest, interval->base);
    }
    *below = *above = NULL;
    *set = interval;
}

void csm_intervals_remove(struct interval **set, const struct interval *interval)
{
    while (*set != interval)
        set = toward(*set, interval->base);

    struct interval *below = interval->below, *above = interval->above;
    while (below && above) {
        struct interval **side = rank_of(below) > rank_of(above) ? &below : &above;
        *set = *side;
        set = toward(*side, interval->base);
        *side = *set;
    }
    *set = below ? below : above;
}

/* ---- runtime/base/map.c ---- */

/* ---- runtime/base/map.h ---- */
/* A small hash map from one 64-bit number to another, guarded by its user. Starts as {0}. */
#ifndef CUSHIM_MAP_H
#define CUSHIM_MAP_H


CSM_PRIVATE_BEGIN

struct map_entry {
    uint64_t key; /* 0 in a vacant one */
    uint64_t value;
};

struct map {
    struct map_entry *entries;
    size_t room, count;
};

/* NULL if it has no such key. Keys are never 0, and never leave. */
struct map_entry *csm_map_find(const struct map *map, uint64_t key);
/* A new entry's value is 0. NULL if out of memory. */
struct map_entry *csm_map_add(struct map *map, uint64_t key);
void csm_map_free(struct map *map);

/* The first entry after `entry`, or the first of all after NULL; NULL at the end. */
struct map_entry *csm_map_next(const struct map *map, const struct map_entry *entry);

#define CSM_EACH_ENTRY(entry_, map) \
    for (struct map_entry * (entry_) = NULL; ((entry_) = csm_map_next(map, entry_));)

CSM_PRIVATE_END

#endif


/* ---- runtime/base/table.h ---- */
/* An intrusive hash table, guarded by its user. Inserting never fails: if the table cannot grow,
 * its chains get longer. */
#ifndef CUSHIM_TABLE_H
#define CUSHIM_TABLE_H


#include <string.h>

CSM_PRIVATE_BEGIN

struct link {
    struct link *next;
};

struct table {
    struct link **buckets;
    uint32_t mask, count;
};

typedef uint64_t table_hash_fn(const struct link *link);

enum { TABLE_SMALLEST = 16 };

/* The top bits are left for choosing among tables. */
static inline uint64_t csm_hash(uint64_t key)
{
    key *= UINT64_C(0x9e3779b97f4a7c15);
    return (key ^ key >> 32) * UINT64_C(0xd6e8feb86659fd93);
}

static inline uint64_t csm_hash_text(const char *text)
{
    uint64_t hash = 0;
    while (*text)
        hash = csm_hash(hash + (unsigned char)*text++);
    return hash;
}

static inline bool csm_same_text(const char *a, const char *b)
{
    return a == b || strcmp(a, b) == 0;
}

/* `only` is the single bucket of a table that has not grown yet. */
void csm_table_init(struct table *table, struct link **only);
CSM_COLD void csm_table_resize(struct table *table, size_t buckets, table_hash_fn *hash_of);

static inline struct link **csm_table_chain(const struct table *table, uint64_t hash)
{
    return &table->buckets[(hash >> 24) & table->mask];
}

static inline void csm_table_insert(struct table *table, struct link *link, uint64_t hash,
                                    table_hash_fn *hash_of)
{
    struct link **chain = csm_table_chain(table, hash);
    link->next = *chain;
    *chain = link;
    size_t buckets = (size_t)table->mask + 1;
    if (++table->count > buckets + buckets / 2)
        csm_table_resize(table, buckets == 1 ? TABLE_SMALLEST : 2 * buckets, hash_of);
}

static inline void csm_table_remove(struct table *table, struct link *link, uint64_t hash,
                                    table_hash_fn *hash_of)
{
    struct link **place = csm_table_chain(table, hash);
    while (*place != link)
        place = &(*place)->next;
    *place = link->next;
    size_t buckets = (size_t)table->mask + 1;
    if (--table->count < buckets / 8 && buckets > TABLE_SMALLEST)
        csm_table_resize(table, buckets / 2, hash_of);
}

CSM_PRIVATE_END

#endif

#include <stdlib.h>

/* Where the key is, or would go. The map is never more than half full. */
static struct map_entry *place_of(const struct map *map, uint64_t key)
{
    size_t index = csm_hash(key) >> 32;
    for (;; index++) {
        struct map_entry *entry = &map->entries[index & (map->room - 1)];
        if (!entry->key || entry->key == key)
            return entry;
    }
}

struct map_entry *csm_map_find(const struct map *map, uint64_t key)
{
    struct map_entry *entry = map->room ? place_of(map, key) : NULL;
    return entry && entry->key ? entry : NULL;
}

static bool grow_map(struct map *map)
{
    struct map larger = {.room = map->room ? 2 * map->room : 4, .count = map->count};
    larger.entries = calloc(larger.room, sizeof *larger.entries);
    if (!larger.entries)
        return false;
    CSM_EACH_ENTRY (entry, map)
        *place_of(&larger, entry->key) = *entry;
    free(map->entries);
    *map = larger;
    return true;
}

struct map_entry *csm_map_add(struct map *map, uint64_t key)
{
    struct map_entry *entry = csm_map_find(map, key);
    if (entry)
        return entry;
    if (2 * map->count >= map->room && !grow_map(map))
        return NULL;
    entry = place_of(map, key);
    entry->key = key;
    map->count++;
    return entry;
}

void csm_map_free(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

struct map_entry *csm_map_next(const struct map *map, const struct map_entry *entry)
{
    for (size_t i = entry ? (size_t)(entry - map->entries) + 1 : 0; i < map->room; i++)
        if (map->entries[i].key)
            return &map->entries[i];
    return NULL;
}

/* ---- runtime/base/platform_linux.c ---- */
/* Linux: locks, time, threads and the process. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif


#ifndef _WIN32

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { NANOSECONDS = 1000000000 };

/* Written once, inside csm_once. */
static pthread_key_t thread_key;
static bool has_thread_key;

void csm_lock_init(csm_lock *lock)
{
    pthread_mutex_init(lock, NULL);
}

void csm_signal_init(csm_signal *signal)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(signal, &attributes);
    pthread_condattr_destroy(&attributes);
}

void csm_spin_wait(csm_spinlock *lock)
{
    enum { SPINS = 200, YIELDS = 20, NAP_NANOSECONDS = 50000 };
    /* Relaxed: the load only tells when the exchange is worth trying. */
    for (unsigned tries = 0; atomic_load_explicit(lock, memory_order_relaxed) ||
                             atomic_exchange_explicit(lock, true, memory_order_acquire);
         tries++) {
        /* Yielding would never let a holder of lower priority run. */
        if (tries >= SPINS + YIELDS)
            syscall(SYS_nanosleep, &(struct timespec){0, NAP_NANOSECONDS}, NULL);
        else if (tries >= SPINS)
            sched_yield();
    }
}

csm_deadline csm_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * NANOSECONDS + time.tv_nsec;
}

bool csm_wait(csm_signal *signal, csm_lock *lock, csm_deadline deadline)
{
    if (deadline == 0)
        return false;

    /* A cancelled waiter would die holding the lock. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    const struct timespec until = {deadline / NANOSECONDS, deadline % NANOSECONDS};
    int result = deadline == CSM_NEVER ? pthread_cond_wait(signal, lock) /* NOLINT: callers loop */
                                       : pthread_cond_timedwait(signal, lock, &until);
    pthread_setcancelstate(cancel_state, NULL);
    return result != ETIMEDOUT;
}

void csm_pause_until(csm_deadline deadline)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    const struct timespec until = {deadline / NANOSECONDS, deadline % NANOSECONDS};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    pthread_setcancelstate(cancel_state, NULL);
}

void csm_wake_one(csm_signal *signal)
{
    pthread_cond_signal(signal);
}

void csm_wake_all(csm_signal *signal)
{
    pthread_cond_broadcast(signal);
}

void csm_once(void (*set_up)(void))
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
}

void csm_watch_forks(void (*before)(void), void (*in_parent)(void), void (*in_child)(void))
{
    pthread_atfork(before, in_parent, in_child);
}

void csm_watch_threads(void (*at_thread_end)(void *))
{
    has_thread_key = pthread_key_create(&thread_key, at_thread_end) == 0;
}

/* No two users of the process's libc hold the same key, and this one is never given back. */
unsigned csm_copy_number(void)
{
    return has_thread_key ? (unsigned)thread_key : (unsigned)((uintptr_t)&thread_key >> 12);
}

void csm_watch_thread(void *state)
{
    if (has_thread_key)
        pthread_setspecific(thread_key, state);
}

bool csm_at_exit(void (*handler)(void))
{
    return atexit(handler) == 0;
}

static void *begin_thread(void *run)
{
    pthread_setname_np(pthread_self(), "cushim");
    return ((void *(*)(void *))(uintptr_t)run)(NULL);
}

bool csm_spawn(void *(*run)(void *))
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked, previous;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    /* The thread runs bindings' callbacks, for which musl's default of 128 KiB is too little. */
    enum { LEAST_STACK = 2 << 20 };
    pthread_attr_t attributes;
    size_t stack;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    if (pthread_attr_getstacksize(&attributes, &stack) == 0 && stack < LEAST_STACK)
        pthread_attr_setstacksize(&attributes, LEAST_STACK);
    pthread_t thread;
    bool started = pthread_create(&thread, &attributes, begin_thread, (void *)(uintptr_t)run) == 0;
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return started;
}

void csm_yield(void)
{
    sched_yield();
}

uint32_t csm_thread_id(void)
{
    return (uint32_t)syscall(SYS_gettid);
}

uint32_t csm_process_id(void)
{
    return (uint32_t)getpid();
}

const char *csm_environment(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

int csm_flag_open(void)
{
    return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

/* These run under a lock, so they avoid libc's wrappers, where a thread can be cancelled. */
void csm_flag_raise(int flag)
{
    eventfd_t count = 1;
    syscall(SYS_write, flag, &count, sizeof count);
}

void csm_flag_lower(int flag)
{
    eventfd_t count;
    syscall(SYS_read, flag, &count, sizeof count);
}

void csm_write_standard_error(const char *text)
{
    fprintf(stderr, "cushim: %s\n", text);
}

#endif

/* ---- runtime/base/platform_linux_inspect.c ---- */
/* Linux: looking into the process, for check mode's reports. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif


#ifndef _WIN32

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#ifdef __GLIBC__
#include <execinfo.h>

size_t csm_native_frames(void **frames, size_t room)
{
    return (size_t)backtrace(frames, (int)room);
}
#else
size_t csm_native_frames(void **frames, size_t room)
{
    (void)frames;
    (void)room;
    return 0;
}
#endif

struct address_search {
    uintptr_t address;
    size_t files_seen;
    struct code_address *found;
};

static int look_in_file(struct dl_phdr_info *file, size_t size, void *state)
{
    (void)size;
    struct address_search *search = state;
    uintptr_t offset = search->address - file->dlpi_addr;
    search->files_seen++;
    for (size_t i = 0; i < file->dlpi_phnum; i++) {
        if (file->dlpi_phdr[i].p_type != PT_LOAD ||
            offset - file->dlpi_phdr[i].p_vaddr >= file->dlpi_phdr[i].p_memsz)
            continue;
        snprintf(search->found->file, sizeof search->found->file, "%s", file->dlpi_name);
        search->found->is_program = search->files_seen == 1;
        search->found->offset = offset;
        return 1;
    }
    return 0;
}

/* No file is unloaded while this runs, but the name's own may have gone already. */
static int copy_symbol(struct dl_phdr_info *file, size_t size, void *state)
{
    (void)size;
    struct address_search *search = state;
    struct code_address *found = search->found;
    for (size_t i = 0; i < file->dlpi_phnum; i++) {
        uintptr_t at = search->address - file->dlpi_addr - file->dlpi_phdr[i].p_vaddr;
        if (file->dlpi_phdr[i].p_type != PT_LOAD || at >= file->dlpi_phdr[i].p_memsz)
            continue;
        size_t most = file->dlpi_phdr[i].p_memsz - at;
        snprintf(found->symbol_copy, sizeof found->symbol_copy, "%.*s",
                 (int)(most < sizeof found->symbol_copy ? most : sizeof found->symbol_copy - 1),
                 (const char *)search->address);
        found->symbol = found->symbol_copy;
        return 1;
    }
    return 0;
}

bool csm_describe_address(const void *address, struct code_address *description)
{
    struct address_search search = {.address = (uintptr_t)address, .found = description};
    if (!dl_iterate_phdr(look_in_file, &search))
        return false;
    if (description->is_program && !csm_program_path(description->file, sizeof description->file))
        snprintf(description->file, sizeof description->file, "the program");
    Dl_info nearest;
    description->symbol = NULL;
    search.address = dladdr(address, &nearest) ? (uintptr_t)nearest.dli_sname : 0;
    if (search.address)
        dl_iterate_phdr(copy_symbol, &search);
    return true;
}

/* Python's extension modules need its symbols to be global too. */
cushim_fn csm_python_symbol(const char *symbol)
{
    return csm_library_symbol(RTLD_DEFAULT, symbol);
}

/* Where a plugin brought the C++ library in, its symbols are not global. It then stays loaded. */
cushim_fn csm_demangler(void)
{
    static const char *const libraries[] = {"libstdc++.so.6", "libc++abi.so.1"};
    cushim_fn found = csm_library_symbol(RTLD_DEFAULT, "__cxa_demangle");
    for (size_t i = 0; !found && i < sizeof libraries / sizeof *libraries; i++) {
        void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD);
        if (library)
            found = csm_library_symbol(library, "__cxa_demangle");
        else
            (void)dlerror();
    }
    return found;
}

bool csm_append_to_file(const char *path, const char *text, size_t size)
{
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0)
        return false;
    bool written = write(file, text, size) == (ssize_t)size;
    return close(file) == 0 && written;
}

bool csm_is_readable(uint64_t address)
{
    char byte;
    struct iovec to = {&byte, 1}, from = {(void *)(uintptr_t)address, 1};
    bool is_read = syscall(SYS_process_vm_readv, getpid(), &to, 1UL, &from, 1UL, 0UL) == 1;
    /* Emulators and sandboxes may refuse that call. A write fails on a bad address too. */
    int ends[2];
    if (is_read || errno == EFAULT || pipe2(ends, O_CLOEXEC) != 0)
        return is_read;
    is_read = syscall(SYS_write, ends[1], from.iov_base, 1UL) == 1;
    close(ends[0]);
    close(ends[1]);
    return is_read;
}

#endif

/* ---- runtime/base/platform_linux_loader.c ---- */
/* Linux: the dynamic loader, and where libraries lie. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif


/* ---- runtime/base/platform_linux_folders.h ---- */
/* Linux: where the libraries that come with the driver lie, when the dynamic loader has not been
 * told. The command includes this too, so that it finds the same driver. */
#ifndef CUSHIM_PLATFORM_LINUX_FOLDERS_H
#define CUSHIM_PLATFORM_LINUX_FOLDERS_H

#define CSM_DRIVER_FOLDERS                                                           \
    "/usr/local/nvidia/lib64",                           /* Kubernetes and Docker */ \
        "/usr/local/nvidia/lib", "/.singularity.d/libs", /* Apptainer */             \
        "/usr/lib/wsl/lib",                              /* WSL */                   \
        "/run/opengl-driver/lib"                         /* NixOS */

#endif

#ifndef _WIN32

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

const struct system_layout csm_layout = {
    .packages = "lib/python3*/*-packages/",
    .library_folders = (const char *const[]){"lib64", "lib", "targets/*/lib", NULL},
    .programs = "/bin",
    .default_toolkit = "/usr/local/cuda",
    .driver_folders = (const char *const[]){CSM_DRIVER_FOLDERS, NULL},
};

void *csm_library_open(const char *path)
{
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

const char *csm_library_error(void)
{
    const char *message = dlerror();
    return message ? message : "the dynamic loader gave no reason";
}

cushim_fn csm_library_symbol(void *library, const char *symbol)
{
    void *address = dlsym(library, symbol);
    if (!address)
        (void)dlerror();
    cushim_fn function;
    memcpy(&function, &address, sizeof function);
    return function;
}

void csm_library_path(void *library, const char *opened_as, char *path, size_t size)
{
#ifdef __GLIBC__
    /* The link map has the path too, but only the loader's lock orders reading it with another
     * thread's dlopen. ThreadSanitizer cannot see that lock, and would report a race. */
    char folder[PATH_MAX];
    if (!strchr(opened_as, '/') && dlinfo(library, RTLD_DI_ORIGIN, folder) == 0 &&
        (size_t)snprintf(path, size, "%s/%s", folder, opened_as) < size)
        return;
#else
    struct link_map *map;
    if (!strchr(opened_as, '/') && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 &&
        (size_t)snprintf(path, size, "%s", map->l_name) < size)
        return;
#endif
    snprintf(path, size, "%s", opened_as);
}

void csm_library_close(void *library)
{
    dlclose(library);
}

const char *csm_file_of(const void *address)
{
    Dl_info file, program;
    if (!dladdr(address, &file))
        return NULL;
    /* The name that the loader has for the program is not one that it could open. */
    bool is_program =
        dladdr((const void *)getauxval(AT_PHDR), &program) && program.dli_fbase == file.dli_fbase;
    return is_program ? NULL : file.dli_fname;
}

void csm_pin_file_of(const void *address)
{
    const char *file = csm_file_of(address);
    if (file && !dlopen(file, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE))
        (void)dlerror();
}

bool csm_program_path(char *path, size_t size)
{
    ssize_t length = readlink("/proc/self/exe", path, size);
    if (length <= 0 || (size_t)length >= size)
        return false;
    path[length] = '\0';
    return true;
}

bool csm_each_match(const char *root, const char *pattern, bool (*visit)(const char *, void *),
                    void *state)
{
    char full[PATH_MAX];
    size_t length = 0;
    for (; *root && length + 2 < sizeof full; root++) {
        if (strchr("*?[\\", *root))
            full[length++] = '\\';
        full[length++] = *root;
    }
    size_t room = sizeof full - length;
    if (*root || (size_t)snprintf(full + length, room, "/%s", pattern) >= room)
        return false;

    glob_t matches = {0};
    bool done = false;
    if (glob(full, 0, NULL, &matches) == 0)
        for (size_t i = 0; i < matches.gl_pathc && !done; i++)
            done = visit(matches.gl_pathv[i], state);
    globfree(&matches);
    return done;
}

#endif

/* ---- runtime/base/platform_windows.c ---- */
/* Windows: locks, time, threads and the process.
 *
 * The loader's lock is held while a DLL starts or ends, and while a thread's destructors run. No
 * thread can start or end meanwhile, so the runtime must not wait for one under it. It is also held
 * when the process detaches, after every other thread was killed wherever it stood. */

/* ---- runtime/base/platform_windows.h ---- */
/* What the Windows files share. */
#ifndef CUSHIM_PLATFORM_WINDOWS_H
#define CUSHIM_PLATFORM_WINDOWS_H


#ifdef _WIN32

#ifndef WIN32_LEAN_AND_MEAN
#define WIN32_LEAN_AND_MEAN
#endif
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>

enum { PATH_ROOM = 2048 }; /* in UTF-16 units */

/* Between UTF-8 and UTF-16. False if the text is not valid, or does not fit. */
bool csm_widen(const char *text, wchar_t wide[PATH_ROOM]);
bool csm_narrow(const wchar_t *wide, char *text, size_t size);

/* The text in UTF-8, in storage that lasts and that equal texts share; or NULL. */
const char *csm_lasting_text(const wchar_t *wide);

/* The program or DLL that holds an address, or NULL. */
HMODULE csm_module_of(const void *address);

/* A function of a DLL that is loaded already, or NULL. */
cushim_fn csm_system_function(const wchar_t *file, const char *name);

#endif

#endif

#ifdef _WIN32

#include <stdio.h>
#include <string.h>

enum { NANOSECONDS = 1000000000, MILLISECOND = 1000000 };

_Static_assert(sizeof(csm_lock) == sizeof(SRWLOCK) &&
                   sizeof(csm_signal) == sizeof(CONDITION_VARIABLE),
               "platform.h declares these without windows.h");

/* Text */

bool csm_widen(const char *text, wchar_t wide[PATH_ROOM])
{
    return MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, wide, PATH_ROOM) > 0;
}

bool csm_narrow(const wchar_t *wide, char *text, size_t size)
{
    return WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, (int)size, NULL, NULL) > 0;
}

/* The first texts need no heap: a setting that is lost for want of memory would seem unset, and
 * another library than the chosen one would be loaded. */
static void *lasting_memory(size_t size)
{
    static void *reserve[1024];
    static atomic_size_t used;
    size_t words = size / sizeof *reserve + 1, first = atomic_fetch_add(&used, words);
    return first + words <= sizeof reserve / sizeof *reserve ? reserve + first : malloc(size);
}

const char *csm_lasting_text(const wchar_t *wide)
{
    struct lasting {
        struct lasting *next;
        char *text;
        wchar_t wide[];
    };
    static _Atomic(struct lasting *) all; /* only grows */

    for (const struct lasting *known = all; known; known = known->next)
        if (wcscmp(known->wide, wide) == 0)
            return known->text;
    size_t units = wcslen(wide) + 1;
    int size = WideCharToMultiByte(CP_UTF8, 0, wide, -1, NULL, 0, NULL, NULL);
    struct lasting *offer =
        size > 0 ? lasting_memory(sizeof *offer + units * sizeof *wide + size) : NULL;
    if (!offer)
        return NULL;
    memcpy(offer->wide, wide, units * sizeof *wide);
    offer->text = (char *)(offer->wide + units);
    csm_narrow(wide, offer->text, size);
    offer->next = all;
    while (!atomic_compare_exchange_weak(&all, &offer->next, offer))
        continue;
    return offer->text;
}

const char *csm_environment(const char *name)
{
    wchar_t wide[PATH_ROOM], short_value[PATH_ROOM];
    DWORD room = csm_widen(name, wide) ? GetEnvironmentVariableW(wide, NULL, 0) : 0;
    wchar_t *value = room > PATH_ROOM ? malloc(room * sizeof *value) : short_value;
    DWORD length = room && value ? GetEnvironmentVariableW(wide, value, room) : 0;
    const char *text = length && length < room ? csm_lasting_text(value) : NULL;
    if (value != short_value)
        free(value);
    return text;
}

/* A console would read the bytes in its own code page. The C library's stream has a lock, which a
 * killed thread may hold. */
void csm_write_standard_error(const char *text)
{
    size_t size = strlen(text) + sizeof "cushim: \n";
    wchar_t *wide = malloc(size * (sizeof *wide + 1));
    if (!wide)
        return;
    char *line = (char *)(wide + size);
    int length = snprintf(line, size, "cushim: %s\n", text);
    HANDLE output = GetStdHandle(STD_ERROR_HANDLE);
    DWORD ignored;
    if (GetConsoleMode(output, &ignored))
        WriteConsoleW(output, wide, MultiByteToWideChar(CP_UTF8, 0, line, length, wide, length),
                      &ignored, NULL);
    else
        WriteFile(output, line, length, &ignored, NULL);
    free(wide);
}

/* The loader */

cushim_fn csm_system_function(const wchar_t *file, const char *name)
{
    HMODULE module = GetModuleHandleW(file);
    return module ? (cushim_fn)GetProcAddress(module, name) : NULL;
}

void csm_pin_file_of(const void *address)
{
    HMODULE ignored;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       address, &ignored);
}

/* Written by meet_loader, which comes before any use of a lock. */
static _Atomic(const CRITICAL_SECTION *) loader_lock;
static _Atomic(cushim_fn) ask_if_detaching;

/* Threads may do this at once: they store the same values. The pin is for the callback at a
 * thread's end and for the worker, which run this file's code. */
static void meet_loader(void)
{
    enum { LOADER_LOCK_IN_PEB = 0x110 }; /* in every 64-bit Windows */
    csm_pin_file_of((const void *)&loader_lock);
    ask_if_detaching = csm_system_function(L"ntdll.dll", "RtlDllShutdownInProgress");
    cushim_fn environment_block = csm_system_function(L"ntdll.dll", "RtlGetCurrentPeb");
    if (environment_block)
        loader_lock = *(const CRITICAL_SECTION **)(((char *(*)(void))environment_block)() +
                                                   LOADER_LOCK_IN_PEB);
}

/* Once a DLL is being unloaded it is too late to pin it, and that may be its first use of cushim.
 */
CSM_AT_LOAD(meet_loader_early)
{
    meet_loader();
}

bool csm_holds_loader_lock(void)
{
    const volatile CRITICAL_SECTION *lock = loader_lock;
    return lock && (uintptr_t)lock->OwningThread == GetCurrentThreadId();
}

bool csm_is_last_thread(void)
{
    cushim_fn ask = ask_if_detaching;
    return ask && ((BOOLEAN(*)(void))ask)();
}

/* Locks. The last thread takes over those whose holders were killed. */

void csm_lock_init(csm_lock *lock)
{
    InitializeSRWLock((SRWLOCK *)lock);
}

void csm_acquire(csm_lock *lock)
{
    if (TryAcquireSRWLockExclusive((SRWLOCK *)lock))
        return;
    if (csm_is_last_thread())
        csm_lock_init(lock);
    AcquireSRWLockExclusive((SRWLOCK *)lock);
}

void csm_unlock(csm_lock *lock)
{
    ReleaseSRWLockExclusive((SRWLOCK *)lock);
}

void csm_spin_wait(csm_spinlock *lock)
{
    enum { SPINS = 200, YIELDS = 20 };
    /* Relaxed: the load only tells when the exchange is worth trying. */
    for (unsigned tries = 0; atomic_load_explicit(lock, memory_order_relaxed) ||
                             atomic_exchange_explicit(lock, true, memory_order_acquire);
         tries++) {
        if (tries < SPINS)
            YieldProcessor();
        else if (csm_is_last_thread())
            return;
        else if (tries < SPINS + YIELDS)
            SwitchToThread();
        else
            Sleep(1); /* yielding would never let a holder of lower priority run */
    }
}

/* Time and waiting */

csm_deadline csm_now(void)
{
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return ticks.QuadPart / rate.QuadPart * NANOSECONDS +
           ticks.QuadPart % rate.QuadPart * NANOSECONDS / rate.QuadPart;
}

static DWORD milliseconds_until(csm_deadline deadline)
{
    if (deadline == CSM_NEVER)
        return INFINITE;
    int64_t left = (deadline - csm_now() + MILLISECOND - 1) / MILLISECOND;
    return left <= 0 ? 0 : left < INT32_MAX ? (DWORD)left : INT32_MAX;
}

void csm_signal_init(csm_signal *signal)
{
    InitializeConditionVariable((CONDITION_VARIABLE *)signal);
}

/* The system's timer may run out a tick before the clock gets there. */
bool csm_wait(csm_signal *signal, csm_lock *lock, csm_deadline deadline)
{
    if (deadline == 0 || csm_is_last_thread())
        return false;
    return SleepConditionVariableSRW((CONDITION_VARIABLE *)signal, (SRWLOCK *)lock,
                                     milliseconds_until(deadline), 0) ||
           !csm_has_passed(deadline);
}

/* A plain sleep lasts until the next tick, which is up to 16 ms away. */
void csm_pause_until(csm_deadline deadline)
{
    enum { HIGH_RESOLUTION = 2, TIMER_UNIT = 100 };
    LARGE_INTEGER relative = {.QuadPart = (csm_now() - deadline) / TIMER_UNIT};
    if (relative.QuadPart >= 0)
        return;
    HANDLE timer = CreateWaitableTimerExW(NULL, NULL, HIGH_RESOLUTION, TIMER_ALL_ACCESS);
    if (timer && SetWaitableTimer(timer, &relative, 0, NULL, NULL, FALSE))
        WaitForSingleObject(timer, INFINITE);
    else
        Sleep(milliseconds_until(deadline));
    if (timer)
        CloseHandle(timer);
}

void csm_wake_one(csm_signal *signal)
{
    if (!csm_is_last_thread())
        WakeConditionVariable((CONDITION_VARIABLE *)signal);
}

void csm_wake_all(csm_signal *signal)
{
    if (!csm_is_last_thread())
        WakeAllConditionVariable((CONDITION_VARIABLE *)signal);
}

/* An event. Only the low 32 bits of a handle count. */
int csm_flag_open(void)
{
    HANDLE event = CreateEventW(NULL, TRUE, FALSE, NULL);
    return event ? (int)(intptr_t)event : -1;
}

void csm_flag_raise(int flag)
{
    SetEvent((HANDLE)(intptr_t)flag);
}

void csm_flag_lower(int flag)
{
    ResetEvent((HANDLE)(intptr_t)flag);
}

/* The process */

void csm_once(void (*set_up)(void))
{
    static csm_lock lock;
    static atomic_bool is_done;
    if (is_done)
        return;
    meet_loader(); /* another constructor may have come first */
    csm_acquire(&lock);
    if (!is_done)
        set_up();
    is_done = true;
    csm_unlock(&lock);
}

void csm_watch_forks(void (*before)(void), void (*in_parent)(void), void (*in_child)(void))
{
    (void)before, (void)in_parent, (void)in_child; /* there are none */
}

/* A DLL's own list runs only once the other threads are dead. The program's runs before that, and
 * belongs to whichever C library the program uses. */
bool csm_at_exit(void (*handler)(void))
{
    const cushim_fn lists[] = {csm_system_function(L"ucrtbase.dll", "_crt_atexit"),
                               csm_system_function(L"msvcrt.dll", "atexit")};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        if (lists[i])
            ((int (*)(void (*)(void)))lists[i])(handler);
    return atexit(handler) == 0;
}

uint32_t csm_process_id(void)
{
    return GetCurrentProcessId();
}

/* Threads */

/* Written once, inside csm_once: the key first. */
static DWORD thread_key = TLS_OUT_OF_INDEXES;
static void (*_Atomic thread_end_handler)(void *);

void csm_watch_threads(void (*at_thread_end)(void *))
{
    thread_key = TlsAlloc();
    if (thread_key != TLS_OUT_OF_INDEXES)
        thread_end_handler = at_thread_end;
}

/* No two users in the process hold the same key, and this one is never given back. */
unsigned csm_copy_number(void)
{
    return thread_end_handler ? thread_key : (unsigned)((uintptr_t)&thread_key >> 16);
}

void csm_watch_thread(void *state)
{
    if (thread_end_handler)
        TlsSetValue(thread_key, state);
}

#ifdef CSM_OWN_THREAD_VARIABLES

/* Each thread has a list of these, in the order of their first use. */
struct thread_variable {
    struct thread_variable *next;
    const void *key;
    _Alignas(CSM_ANY_ALIGNMENT) char value[];
};

static _Atomic DWORD variables_slot = TLS_OUT_OF_INDEXES;

static DWORD take_variables_slot(void)
{
    DWORD slot = TlsAlloc(), earlier = TLS_OUT_OF_INDEXES;
    if (atomic_compare_exchange_strong(&variables_slot, &earlier, slot))
        return slot;
    TlsFree(slot);
    return earlier;
}

/* No caller can do without its variable, so it aborts as gcc's own would. The memory is the
 * system's, as with native thread variables. */
void *csm_thread_variable(const void *key, size_t size)
{
    DWORD error = GetLastError(), slot = variables_slot;
    if (slot == TLS_OUT_OF_INDEXES)
        slot = take_variables_slot();
    struct thread_variable *first = TlsGetValue(slot), **place = &first;
    while (*place && (*place)->key != key)
        place = &(*place)->next;
    if (!*place) {
        *place = HeapAlloc(GetProcessHeap(), HEAP_ZERO_MEMORY, sizeof **place + size);
        if (!*place || !TlsSetValue(slot, first))
            abort();
        (*place)->key = key;
    }
    SetLastError(error);
    return (*place)->value;
}

/* A DllMain may still call the runtime after this, and then gets fresh ones. */
static void free_thread_variables(void)
{
    DWORD slot = variables_slot;
    if (slot == TLS_OUT_OF_INDEXES)
        return;
    for (struct thread_variable *each = TlsGetValue(slot), *next; each; each = next) {
        next = each->next;
        HeapFree(GetProcessHeap(), 0, each);
    }
    TlsSetValue(slot, NULL);
}

#else
#define free_thread_variables() ((void)0)
#endif

/* Fiber-local storage has a destructor too, but that follows a fiber, and not its thread. */
static void NTAPI on_thread_event(void *module, DWORD reason, void *reserved)
{
    (void)module, (void)reserved;
    void (*handler)(void *) = thread_end_handler;
    if (reason != DLL_THREAD_DETACH)
        return;
    for (void *state; handler && (state = TlsGetValue(thread_key)); handler(state))
        TlsSetValue(thread_key, NULL);
    free_thread_variables();
}

CSM_TLS_CALLBACK(PIMAGE_TLS_CALLBACK, on_thread_event);

static DWORD WINAPI begin_thread(void *run)
{
    cushim_fn describe = csm_system_function(L"kernelbase.dll", "SetThreadDescription");
    if (describe)
        ((HRESULT(*)(HANDLE, const wchar_t *))describe)(GetCurrentThread(), L"cushim");
    ((void *(*)(void *))(uintptr_t)run)(NULL);
    return 0;
}

/* Under the loader's lock the work is only queued, for the system's own pool of threads. */
bool csm_spawn(void *(*run)(void *))
{
    void *argument = (void *)(uintptr_t)run;
    if (csm_is_last_thread())
        return false;
    if (csm_holds_loader_lock())
        return QueueUserWorkItem(begin_thread, argument, WT_EXECUTELONGFUNCTION);
    HANDLE thread = CreateThread(NULL, 0, begin_thread, argument, 0, NULL);
    return thread && CloseHandle(thread);
}

void csm_yield(void)
{
    SwitchToThread();
}

uint32_t csm_thread_id(void)
{
    return GetCurrentThreadId();
}

#endif

/* ---- runtime/base/platform_windows_inspect.c ---- */
/* Windows: looking into the process, for check mode's reports. */

#ifdef _WIN32

#include <stdio.h>

size_t csm_native_frames(void **frames, size_t room)
{
    return RtlCaptureStackBackTrace(0, (DWORD)room, frames, NULL);
}

/* The nearest export before an address is often another function, so the unwind table says where
 * this one starts. */
static const char *export_around(const char *image, const IMAGE_NT_HEADERS *headers,
                                 const void *address)
{
    DWORD64 base;
    const RUNTIME_FUNCTION *function = RtlLookupFunctionEntry((uintptr_t)address, &base, NULL);
    const IMAGE_DATA_DIRECTORY *place =
        &headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_EXPORT];
    if (!function || !place->Size)
        return NULL;
    const IMAGE_EXPORT_DIRECTORY *exports = (const void *)(image + place->VirtualAddress);
    const DWORD *starts = (const void *)(image + exports->AddressOfFunctions);
    const DWORD *names = (const void *)(image + exports->AddressOfNames);
    const WORD *ordinals = (const void *)(image + exports->AddressOfNameOrdinals);
    for (DWORD i = 0; i < exports->NumberOfNames; i++)
        if (starts[ordinals[i]] == function->BeginAddress)
            return image + names[i];
    return NULL;
}

bool csm_describe_address(const void *address, struct code_address *description)
{
    HMODULE module = csm_module_of(address);
    if (!module)
        return false;
    const char *image = (const char *)module;
    const IMAGE_NT_HEADERS *headers =
        (const void *)(image + ((const IMAGE_DOS_HEADER *)module)->e_lfanew);
    description->is_program = module == GetModuleHandleW(NULL);
    csm_library_path(module, description->is_program ? "the program" : "a DLL", description->file,
                     sizeof description->file);
    description->offset = (const char *)address - image;
    description->symbol = export_around(image, headers, address);
    return true;
}

cushim_fn csm_python_symbol(const char *symbol)
{
    enum { OLDEST = 9, NEWEST = 30 };
    cushim_fn found = NULL;
    for (int i = 2 * OLDEST; !found && i < 2 * (NEWEST + 1); i++) {
        char name[32];
        wchar_t wide[PATH_ROOM];
        snprintf(name, sizeof name, "python3%d%s.dll", i / 2, i % 2 ? "t" : "");
        found = csm_widen(name, wide) ? csm_system_function(wide, symbol) : NULL;
    }
    return found;
}

/* Windows has none, and what a mingw program's returned might belong to another C library's heap.
 */
cushim_fn csm_demangler(void)
{
    return NULL;
}

bool csm_append_to_file(const char *path, const char *text, size_t size)
{
    wchar_t wide[PATH_ROOM];
    HANDLE file = csm_widen(path, wide)
                      ? CreateFileW(wide, FILE_APPEND_DATA, FILE_SHARE_READ | FILE_SHARE_WRITE,
                                    NULL, OPEN_ALWAYS, FILE_ATTRIBUTE_NORMAL, NULL)
                      : INVALID_HANDLE_VALUE;
    if (file == INVALID_HANDLE_VALUE)
        return false;
    DWORD written;
    bool is_whole = WriteFile(file, text, (DWORD)size, &written, NULL) && written == size;
    return CloseHandle(file) && is_whole;
}

bool csm_is_readable(uint64_t address)
{
    MEMORY_BASIC_INFORMATION page;
    return VirtualQuery((void *)(uintptr_t)address, &page, sizeof page) &&
           page.State == MEM_COMMIT && !(page.Protect & (PAGE_NOACCESS | PAGE_GUARD));
}

#endif

/* ---- runtime/base/platform_windows_loader.c ---- */
/* Windows: the loader, and where libraries lie.
 *
 * Every DLL is loaded by its full path, and what it imports is sought beside it, beside the program
 * and in the system's folders. So neither the working folder nor PATH has any say. */

#ifdef _WIN32

#include <stdio.h>
#include <string.h>
#include <wchar.h>

enum { TEXT_ROOM = 3 * PATH_ROOM };

const struct system_layout csm_layout = {
    .packages = "Lib/site-packages/",
    .library_folders =
        (const char *const[]){"Library/bin/x64", "Library/bin", "bin/x64", "bin", NULL},
};

/* Of this thread's latest failure to open a library. */
struct refusal {
    char text[1024];
};

CSM_PER_THREAD(struct refusal, own_refusal)

static bool is_absolute(const char *path)
{
    if (path[0] && path[1] == ':')
        return path[2] == '/' || path[2] == '\\';
    return strspn(path, "/\\") >= 2;
}

/* A name without a folder means the system's folder. */
static bool resolve_path(const char *path, wchar_t full[PATH_ROOM])
{
    wchar_t wide[PATH_ROOM];
    if (!csm_widen(path, wide))
        return false;
    size_t length = 0;
    if (strpbrk(path, "/\\:")) {
        length = GetFullPathNameW(wide, PATH_ROOM, full, NULL);
    } else if ((length = GetSystemDirectoryW(full, PATH_ROOM)) != 0) {
        size_t folder = length;
        length += 1 + wcslen(wide);
        if (length < PATH_ROOM) {
            full[folder] = L'\\';
            memcpy(full + folder + 1, wide, (length - folder) * sizeof *wide);
        }
    }
    if (length >= PATH_ROOM)
        SetLastError(ERROR_FILENAME_EXCED_RANGE);
    return length && length < PATH_ROOM;
}

/* The system's own text for the commonest failures names neither the file nor the cause. */
static void explain_refusal(const char *given, const wchar_t *full, DWORD code)
{
    wchar_t words[256] = L"";
    char path[TEXT_ROOM] = "", reason[3 * 256] = "";
    if (full && !is_absolute(given) && csm_narrow(full, path, sizeof path - 2))
        memcpy(path + strlen(path), ": ", sizeof ": ");
    FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS |
                       FORMAT_MESSAGE_MAX_WIDTH_MASK,
                   NULL, code, 0, words, sizeof words / sizeof *words, NULL);
    csm_narrow(words, reason, sizeof reason);
    for (size_t end = strlen(reason); end && strchr(". ", reason[end - 1]);)
        reason[--end] = '\0';

    const char *why = reason;
    DWORD attributes = full ? GetFileAttributesW(full) : INVALID_FILE_ATTRIBUTES;
    bool exists = attributes != INVALID_FILE_ATTRIBUTES;
    if (exists && (attributes & FILE_ATTRIBUTE_DIRECTORY))
        why = "a folder, not a DLL";
    else if (code == ERROR_MOD_NOT_FOUND && full)
        why = exists ? "a DLL that it needs is missing" : "no such file";
    else if (code == ERROR_BAD_EXE_FORMAT)
        why = "not a DLL for this processor";
    else if (code == ERROR_NO_UNICODE_TRANSLATION)
        why = "the path is not UTF-8";
    snprintf(own_refusal()->text, sizeof own_refusal()->text, "%.700s%.300s (error %lu)", path, why,
             code);
}

void *csm_library_open(const char *path)
{
    wchar_t full[PATH_ROOM];
    if (!resolve_path(path, full)) {
        explain_refusal(path, NULL, GetLastError());
        return NULL;
    }
    DWORD mode = 0;
    SetThreadErrorMode(SEM_FAILCRITICALERRORS | SEM_NOOPENFILEERRORBOX, &mode); /* no dialog */
    HMODULE module = LoadLibraryExW(
        full, NULL, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    DWORD code = GetLastError();
    SetThreadErrorMode(mode, NULL);
    if (!module)
        explain_refusal(path, full, code);
    return module;
}

const char *csm_library_error(void)
{
    return own_refusal()->text;
}

cushim_fn csm_library_symbol(void *library, const char *symbol)
{
    return (cushim_fn)GetProcAddress(library, symbol);
}

void csm_library_close(void *library)
{
    FreeLibrary(library);
}

static bool path_of_module(HMODULE module, wchar_t path[PATH_ROOM])
{
    DWORD length = GetModuleFileNameW(module, path, PATH_ROOM);
    return length && length < PATH_ROOM;
}

void csm_library_path(void *library, const char *opened_as, char *path, size_t size)
{
    wchar_t wide[PATH_ROOM];
    if (!path_of_module(library, wide) || !csm_narrow(wide, path, size))
        snprintf(path, size, "%s", opened_as);
}

HMODULE csm_module_of(const void *address)
{
    HMODULE module = NULL;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS |
                           GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                       address, &module);
    return module;
}

/* With the slashes that the rest of the runtime knows. */
static bool portable_path(HMODULE module, wchar_t path[PATH_ROOM])
{
    if (!path_of_module(module, path))
        return false;
    for (wchar_t *at = path; (at = wcschr(at, L'\\'));)
        *at = L'/';
    return true;
}

const char *csm_file_of(const void *address)
{
    wchar_t path[PATH_ROOM];
    HMODULE module = csm_module_of(address);
    return module && module != GetModuleHandleW(NULL) && portable_path(module, path)
               ? csm_lasting_text(path)
               : NULL;
}

bool csm_program_path(char *path, size_t size)
{
    wchar_t wide[PATH_ROOM];
    return portable_path(NULL, wide) && csm_narrow(wide, path, size);
}

/* Only the pattern's last part may have wildcards. The system would also match a longer
 * extension than the one given. */
bool csm_each_match(const char *root, const char *pattern, bool (*visit)(const char *, void *),
                    void *state)
{
    char path[TEXT_ROOM];
    wchar_t wide[PATH_ROOM];
    if ((size_t)snprintf(path, sizeof path, "%s/%s", root, pattern) >= sizeof path ||
        !is_absolute(path))
        return false;
    char *name = strrchr(path, '/') + 1;
    /* An extended path would be taken literally, slashes and all. */
    if (strncmp(path, "\\\\?\\", 4) == 0)
        for (char *at = path; (at = strchr(at, '\\'));)
            *at = '/';
    if (!csm_widen(path, wide))
        return false;
    const wchar_t *extension = wcsrchr(wide, L'.');

    WIN32_FIND_DATAW found;
    HANDLE search = FindFirstFileExW(wide, FindExInfoBasic, &found, FindExSearchNameMatch, NULL, 0);
    if (search == INVALID_HANDLE_VALUE)
        return false;
    bool done = false;
    do {
        const wchar_t *own = wcsrchr(found.cFileName, L'.');
        if (own && extension && _wcsicmp(own, extension) == 0 &&
            csm_narrow(found.cFileName, name, sizeof path - (name - path)))
            done = visit(path, state);
    } while (!done && FindNextFileW(search, &found));
    FindClose(search);
    return done;
}

static bool look_beside_module(HMODULE module, const char *name,
                               bool (*visit)(const char *, void *), void *state)
{
    char folder[TEXT_ROOM];
    wchar_t wide[PATH_ROOM];
    if (!portable_path(module, wide) || !csm_narrow(wide, folder, sizeof folder) ||
        !strchr(folder, '/'))
        return false;
    *strrchr(folder, '/') = '\0';
    return csm_each_match(folder, name, visit, state);
}

static bool load_and_go_on(const char *path, void *unused)
{
    (void)unused;
    (void)csm_library_open(path); /* the library will say what it lacks, if it ever needs it */
    return false;
}

void csm_library_preload(void *library, const char *const *patterns)
{
    for (; patterns && *patterns; patterns++)
        look_beside_module(library, *patterns, load_and_go_on, NULL);
}

/* One that is loaded comes first: two copies of a library cannot share handles. */
bool csm_each_nearby(const void *address, const char *name, bool (*visit)(const char *, void *),
                     void *state)
{
    wchar_t wide[PATH_ROOM];
    HMODULE loaded = csm_widen(name, wide) ? GetModuleHandleW(wide) : NULL;
    HMODULE own = csm_module_of(address);
    return (loaded && look_beside_module(loaded, name, visit, state)) ||
           (own != GetModuleHandleW(NULL) && look_beside_module(own, name, visit, state)) ||
           look_beside_module(NULL, name, visit, state);
}

#endif

/* ---- runtime/base/process.c ---- */

/* ---- runtime/base/process.h ---- */
/* What holds for the whole process: whether the runtime is set up, its mode, and its forks. */
#ifndef CUSHIM_PROCESS_H
#define CUSHIM_PROCESS_H


CSM_PRIVATE_BEGIN

enum check_level { CHECK_OFF, CHECK_ON, CHECK_SYNC };

/* Written once, by the runtime's set-up. */
extern enum check_level csm_check_level;

static inline bool csm_checking(void)
{
    return csm_check_level != CHECK_OFF;
}

/* Comes before any use of a lock. A ref that is not 0 proves that it has run. */
void csm_set_up(void);
bool csm_has_set_up(void);

/* How many forks lie between the first process and this one. */
unsigned csm_fork_depth(void);

extern _Atomic unsigned csm_forks_under_way;
CSM_COLD void csm_catch_up_with_fork(void);

/* In a child, the fork handlers that were registered before cushim's run first, and may call it. So
 * every way into the runtime passes this: the set-up, a thread's state, a ref, the fork depth. */
static inline void csm_notice_fork(void)
{
    if (csm_forks_under_way)
        csm_catch_up_with_fork();
}

CSM_PRIVATE_END

#endif


/* ---- runtime/base/hooks.h ---- */
/* The only way up. A file calls only its own layer and those below it; what a lower layer must tell
 * a higher one and cannot return, it tells through this table, which lifecycle.c fills in. */
#ifndef CUSHIM_HOOKS_H
#define CUSHIM_HOOKS_H


CSM_PRIVATE_BEGIN

struct context;
struct cushim_record;
struct lane;
struct task;
struct turn;

/* The destroyer that object_dies is told of, mostly after the event. */
#define CSM_CONTEXT_END "the end of its context"

enum context_lane { LANE_OBJECTS, LANE_POOL, LANE_KEEPS, CONTEXT_LANES };

extern const struct hooks {
    /* Starts every layer. Runs once, at the runtime's first use. */
    void (*set_up)(void);
    /* Starts every layer afresh, on the thread that forked. */
    void (*in_child)(void);
    /* Ends what belonged to a dead context. May run drops. */
    void (*context_ended)(struct context *context);
    /* Lets go of what a record held. May run drops. */
    void (*holder_retired)(cushim_ref ref, bool destroyed);

    /* NULL for the lane of drops. */
    struct lane *(*lane_of)(struct task *task);
    void (*advance[CONTEXT_LANES])(struct lane *lane, struct turn *turn);

    /* Only in check mode. A death is told before the call that causes it, where there is one. */
    void (*object_dies)(const struct cushim_record *record, const char *destroyer,
                        const char *through);
    void (*object_lives)(const cushim_kind *kind, uint64_t value);
    bool (*is_dead_stream)(uint64_t stream);
    /* An exec now does what a graph does. */
    void (*exec_made)(cushim_library *library, cushim_ref exec, uint64_t graph);
} csm_hooks;

CSM_PRIVATE_END

#endif

enum check_level csm_check_level;
_Atomic unsigned csm_forks_under_way;

static atomic_bool has_set_up;
CSM_PER_THREAD(bool, is_forking)

/* Written by the set-up, and in a new child before any other thread gets past csm_notice_fork. */
static unsigned forks;
static _Atomic uint32_t own_process;

static void before_fork(void)
{
    *is_forking() = true;
    csm_forks_under_way++;
}

static void after_fork_in_parent(void)
{
    *is_forking() = false;
    csm_forks_under_way--;
}

static void after_fork_in_child(void)
{
    if (!*is_forking())
        return; /* an earlier handler has brought this about */
    *is_forking() = false;
    forks++;
    csm_hooks.in_child();
    own_process = csm_process_id();
    csm_forks_under_way = 0;
}

void csm_catch_up_with_fork(void)
{
    if (*is_forking() && csm_process_id() != own_process)
        after_fork_in_child();
    /* Any other thread in a child was started by an earlier handler, and waits for cushim's. */
    while (csm_forks_under_way && csm_process_id() != own_process)
        csm_yield();
}

static void set_up_once(void)
{
    own_process = csm_process_id();
    csm_hooks.set_up();
    csm_watch_forks(before_fork, after_fork_in_parent, after_fork_in_child);
    has_set_up = true;
}

void csm_set_up(void)
{
    if (!has_set_up) {
        /* In older glibc a thread's first use of thread-local storage takes the loader's lock.
         * Its holder may be a plugin's constructor that is about to wait for the set-up. */
        (void)*(volatile bool *)is_forking();
        csm_once(set_up_once);
    }
    csm_notice_fork();
}

bool csm_has_set_up(void)
{
    return has_set_up;
}

unsigned csm_fork_depth(void)
{
    csm_notice_fork();
    return forks;
}

/* ---- runtime/base/refs.c ---- */

/* ---- runtime/base/refs.h ---- */
/* Refs, and the slots that they name.
 *
 * A ref is a pool's tag, a generation, a stamp and an index. The stamp tells apart the copies of
 * the runtime in one process, so that each finds nothing behind another's refs. Slots are never
 * unmapped and never change type, so any ref, however stale, can be followed safely. A slot's
 * generation rises when it is freed, and a slot whose generations have run out is retired: a ref
 * never comes back.
 *
 * Finding a slot proves nothing by itself. Its user takes the lock that guards the slot's
 * contents and then compares with csm_ref_of. */
#ifndef CUSHIM_REFS_H
#define CUSHIM_REFS_H


CSM_PRIVATE_BEGIN

enum pool_id { POOL_OBJECTS, POOL_CLOSURES, POOL_COUNT };

enum { SLOT_SIZE = 128, SLOT_CACHE_SIZE = 32 };
enum { STAMP_SHIFT = 28, GENERATION_SHIFT = 39, TAG_SHIFT = 62 };

/* In its place among a ref's bits. Written once, before any slot is taken. */
extern uint64_t csm_ref_stamp;

/* The first member of whatever lives in a slot. The rest is zero at first, and afterwards as its
 * last user left it. */
struct slot {
    _Atomic uint32_t generation;
    _Atomic uint32_t index; /* in a pool's free list, that of the next slot */
};

/* Slots that a thread can take and give back without a lock. */
struct slot_cache {
    unsigned count;
    struct slot *slots[SLOT_CACHE_SIZE];
};

void csm_refs_set_stamp(unsigned copy);
void csm_refs_start(void);
void csm_refs_return_caches(struct slot_cache caches[POOL_COUNT]);

/* NULL if out of memory. */
struct slot *csm_slot_take(struct slot_cache caches[POOL_COUNT], enum pool_id pool);
void csm_slot_free(struct slot_cache caches[POOL_COUNT], enum pool_id pool, struct slot *slot);

/* NULL for a ref of another pool, of another copy, of a parent process, or of nothing. */
struct slot *csm_slot_find(enum pool_id pool, cushim_ref ref);

/* No user-space address has a tag, so a ref can stand in for a driver's handle. */
static inline bool csm_ref_in(enum pool_id pool, cushim_ref ref)
{
    return ref >> TAG_SHIFT == (uint64_t)pool + 1;
}

/* Relaxed: the lock that guards the slot's contents orders these with their writes. */
static inline cushim_ref csm_ref_of(enum pool_id pool, struct slot *slot)
{
    uint64_t generation = atomic_load_explicit(&slot->generation, memory_order_relaxed);
    return ((uint64_t)pool + 1) << TAG_SHIFT | generation << GENERATION_SHIFT | csm_ref_stamp |
           atomic_load_explicit(&slot->index, memory_order_relaxed);
}

CSM_PRIVATE_END

#endif


#include <stdlib.h>
#include <string.h>

enum {
    CHUNK_SLOTS = 1024,
    CHUNK_LIMIT = (1 << STAMP_SHIFT) / CHUNK_SLOTS,
    BATCH = SLOT_CACHE_SIZE / 2
};

#define LAST_GENERATION ((UINT32_C(1) << (TAG_SHIFT - GENERATION_SHIFT)) - 1)
#define INDEX_BITS ((UINT64_C(1) << STAMP_SHIFT) - 1)
#define STAMP_BITS ((UINT64_C(1) << GENERATION_SHIFT) - 1 - INDEX_BITS)
#define NO_SLOT UINT32_MAX

struct pool {
    uint32_t first;       /* lower indexes are a parent process's; written only in a new child */
    _Atomic uint32_t end; /* written under the lock, after the chunks that it covers */
    _Alignas(CSM_CACHE_LINE) csm_lock lock;
    uint32_t free; /* guarded by the lock */
    _Alignas(CSM_CACHE_LINE) char *chunks[CHUNK_LIMIT];
};

static struct pool pools[POOL_COUNT];

uint64_t csm_ref_stamp;

/* Its lowest bit is set, as it is in no ref of release 0.1, which had no stamp. */
void csm_refs_set_stamp(unsigned copy)
{
    csm_ref_stamp = ((uint64_t)copy << 1 | 1) << STAMP_SHIFT & STAMP_BITS;
}

void csm_refs_start(void)
{
    for (struct pool *pool = pools; pool < pools + POOL_COUNT; pool++) {
        csm_lock_init(&pool->lock);
        pool->first = pool->end;
        pool->free = NO_SLOT;
    }
}

static struct slot *slot_at(enum pool_id pool, uint32_t index)
{
    char *chunk = pools[pool].chunks[index / CHUNK_SLOTS];
    return (struct slot *)(void *)(chunk + (size_t)(index % CHUNK_SLOTS) * SLOT_SIZE);
}

struct slot *csm_slot_find(enum pool_id pool, cushim_ref ref)
{
    csm_notice_fork();
    uint32_t index = ref & INDEX_BITS;
    if (!csm_ref_in(pool, ref) || index >= pools[pool].end || index < pools[pool].first ||
        (ref & STAMP_BITS) != csm_ref_stamp)
        return NULL;
    return slot_at(pool, index);
}

/* The index of a slot that has never been used, or NO_SLOT. */
static uint32_t grow(struct pool *pool)
{
    uint32_t index = pool->end;
    if (index % CHUNK_SLOTS == 0) {
        size_t size = (size_t)CHUNK_SLOTS * SLOT_SIZE;
        char *chunk = index / CHUNK_SLOTS < CHUNK_LIMIT ? csm_aligned_alloc(SLOT_SIZE, size) : NULL;
        if (!chunk)
            return NO_SLOT;
        pool->chunks[index / CHUNK_SLOTS] = memset(chunk, 0, size);
    }
    pool->end = index + 1;
    return index;
}

CSM_COLD static void refill(struct slot_cache *cache, enum pool_id id)
{
    struct pool *pool = &pools[id];
    csm_acquire(&pool->lock);
    while (cache->count < BATCH) {
        bool reused = pool->free != NO_SLOT;
        uint32_t index = reused ? pool->free : grow(pool);
        if (index == NO_SLOT)
            break;
        struct slot *slot = slot_at(id, index);
        if (reused)
            pool->free = slot->index;
        atomic_store_explicit(&slot->index, index, memory_order_relaxed); /* see csm_ref_of */
        cache->slots[cache->count++] = slot;
    }
    csm_unlock(&pool->lock);
}

CSM_COLD static void drain(struct slot_cache *cache, enum pool_id id, unsigned keep)
{
    struct pool *pool = &pools[id];
    csm_acquire(&pool->lock);
    while (cache->count > keep) {
        struct slot *slot = cache->slots[--cache->count];
        uint32_t index = slot->index;
        atomic_store_explicit(&slot->index, pool->free, memory_order_relaxed); /* under the lock */
        pool->free = index;
    }
    csm_unlock(&pool->lock);
}

void csm_refs_return_caches(struct slot_cache caches[POOL_COUNT])
{
    for (int pool = 0; pool < POOL_COUNT; pool++)
        drain(&caches[pool], pool, 0);
}

struct slot *csm_slot_take(struct slot_cache caches[POOL_COUNT], enum pool_id pool)
{
    struct slot_cache *cache = &caches[pool];
    if (cache->count == 0)
        refill(cache, pool);
    /* A closure's slot was last written by the driver's thread. */
    if (pool == POOL_CLOSURES && cache->count > 1) {
        csm_prefetch_to_write(cache->slots[cache->count - 2]);
        csm_prefetch_to_write((char *)cache->slots[cache->count - 2] + CSM_CACHE_LINE);
    }
    return cache->count ? cache->slots[--cache->count] : NULL;
}

void csm_slot_free(struct slot_cache caches[POOL_COUNT], enum pool_id pool, struct slot *slot)
{
    /* Relaxed: only the slot's user writes it, and the next user publishes it under a lock. */
    uint32_t generation = atomic_load_explicit(&slot->generation, memory_order_relaxed);
    if (generation == LAST_GENERATION || slot->index < pools[pool].first)
        return;
    atomic_store_explicit(&slot->generation, generation + 1, memory_order_relaxed);

    struct slot_cache *cache = &caches[pool];
    if (cache->count == SLOT_CACHE_SIZE)
        drain(cache, pool, BATCH);
    cache->slots[cache->count++] = slot;
}

/* ---- runtime/base/table.c ---- */

#include <stdlib.h>

void csm_table_init(struct table *table, struct link **only)
{
    *only = NULL;
    *table = (struct table){.buckets = only};
}

void csm_table_resize(struct table *table, size_t buckets, table_hash_fn *hash_of)
{
    struct table resized = {calloc(buckets, sizeof *resized.buckets), buckets - 1, table->count};
    if (!resized.buckets)
        return;
    for (size_t i = 0; i <= table->mask; i++) {
        for (struct link *link = table->buckets[i], *next; link; link = next) {
            next = link->next;
            struct link **chain = csm_table_chain(&resized, hash_of(link));
            link->next = *chain;
            *chain = link;
        }
    }
    if (table->mask)
        free(table->buckets);
    *table = resized;
}

/* ---- runtime/base/thread.c ---- */

/* ---- runtime/base/thread.h ---- */
/* What each thread keeps. */
#ifndef CUSHIM_THREAD_H
#define CUSHIM_THREAD_H


CSM_PRIVATE_BEGIN

/* A closure's call or drop, or a dispatch, that this thread is inside. */
struct frame {
    struct frame *outer;
    cushim_client *client;
};

/* What streams.c said of a handle. It holds until a stream comes or goes. */
struct known_stream {
    uint64_t handle, changes;
    cushim_ref ref; /* 0 unless cushim made it */
    uint64_t context_handle, context_id;
};

/* See identity.c. */
struct stream_identity {
    uint64_t handle, id, context_id;
};

enum { KNOWN_STREAM_BITS = 3 };

/* Where a thread remembers it. */
static inline size_t csm_place_of_stream(uint64_t handle)
{
    return handle * UINT64_C(0x9e3779b97f4a7c15) >> (64 - KNOWN_STREAM_BITS);
}

/* Only its own thread touches it. */
struct thread {
    bool watched;
    bool is_worker;
    bool is_ending;            /* its destructors have had their first turn */
    unsigned callback_depth;   /* of calls from the library, where driver calls are unwelcome */
    uint32_t id;               /* 0 until it is needed */
    const char *teardown_call; /* that is ending a context, for check mode */
    struct frame *frames;
    struct context *context;       /* the one last looked up; counted */
    struct context *spare_context; /* memory for one that is only known after a call */
    struct slot_cache caches[POOL_COUNT];

    /* During a lane's turn. */
    uint64_t generation;  /* of the running task, or 0 */
    uint64_t oldest_done; /* the oldest generation of which it has done a release */
    bool defers_drops;
    uint64_t own_stream; /* that the runtime has made; check mode may know its handle as dead */

    uint64_t joining_stream; /* during a call that may draw it into a capture */
    bool joining_is_marked;
    uint64_t uncaptured_stream; /* cushim made it, and the present call has found it so */
    size_t latest_stream;       /* the place that was last looked in */
    struct known_stream streams[1 << KNOWN_STREAM_BITS];
    struct stream_identity identities[1 << KNOWN_STREAM_BITS];
};

/* In a shared library each use of a thread-local variable is a call. Like errno, this lets the
 * compiler make one serve a whole function. */
CSM_CONST struct thread *csm_thread_location(void);
#define csm_this_thread (*csm_thread_location())

CSM_COLD void csm_adopt_thread(struct thread *thread);

/* This thread's state, which will be cleaned up when the thread ends. */
static inline struct thread *csm_thread(void)
{
    struct thread *thread = &csm_this_thread;
    csm_notice_fork();
    if (!thread->watched)
        csm_adopt_thread(thread);
    return thread;
}

/* Whether what would call the driver, or wait for it, is to be put off instead. */
static inline bool csm_must_put_off(void)
{
    return csm_this_thread.callback_depth || csm_holds_loader_lock();
}

CSM_COLD uint32_t csm_this_thread_id(void);

CSM_PRIVATE_END

#endif

CSM_PER_THREAD(struct thread, own_thread)

CSM_NOINLINE struct thread *csm_thread_location(void)
{
    return own_thread();
}

void csm_adopt_thread(struct thread *thread)
{
    csm_set_up();
    csm_watch_thread(thread);
    thread->watched = true;
}

uint32_t csm_this_thread_id(void)
{
    struct thread *thread = csm_thread();
    if (!thread->id)
        thread->id = csm_thread_id();
    return thread->id;
}

/* ---- runtime/check/arguments.c ---- */
/* What a kernel's arguments lead to. The driver tells their sizes and not their types, so a word
 * counts as a pointer by where it points. */

/* ---- runtime/check/arguments.h ---- */
/* What a launch's arguments lead to. */
#ifndef CUSHIM_CHECK_ARGUMENTS_H
#define CUSHIM_CHECK_ARGUMENTS_H


/* ---- runtime/objects/kernels.h ---- */
/* Each kernel's name and parameters, for graphs and for check mode. No lock may be held. */
#ifndef CUSHIM_KERNELS_H
#define CUSHIM_KERNELS_H


CSM_PRIVATE_BEGIN

/* Of a kernel's arguments, check mode keeps those that end within so many bytes. */
enum { ARGUMENT_BYTES = 4096 };

/* Immutable and never freed, so that it outlasts its module. Kernels that are alike share one. */
struct signature {
    struct link link;
    uint64_t hash;
    const char *name;
    uint32_t total;       /* of its slots */
    uint32_t count, size; /* of those that check mode keeps, and their bytes */
    struct argument_slot {
        uint32_t offset, size;
    } slots[];
};

struct known_kernel {
    const struct signature *signature; /* NULL if the driver will not say */
    uint64_t handle;                   /* the driver's */
    bool is_function;                  /* and not a library's kernel */
    bool is_in_bundle;                 /* only from csm_know_kernel_in: it was asked that before */
};

void csm_kernels_start(void);

/* See cushim_launch for `function_of`. Most drivers tell where parameters end only by failing,
 * which log callbacks hear; unless `insist`, a signature then has none. */
struct known_kernel csm_know_kernel(cushim_driver *driver, uint64_t handle,
                                    uint64_t (*function_of)(uint64_t), bool insist);
/* Insists, for a launch that goes into this bundle. */
struct known_kernel csm_know_kernel_in(uint64_t bundle, cushim_driver *driver, uint64_t handle,
                                       uint64_t (*function_of)(uint64_t));

/* Copies a launch's arguments, given in either form, into `signature->size` bytes. */
void csm_pack_arguments(const cushim_driver *driver, const struct signature *signature,
                        const void *parameters, const void *extra, unsigned char *bytes);

/* A library has handed this part out, perhaps for another kernel than before. The holders' lock
 * may be held. */
void csm_kernel_handed_out(uint64_t handle, cushim_ref whole);

/* Grows when a context ends; in check mode also whenever a new part is handed out, or an object
 * ends that may have had some. */
extern _Atomic uint64_t csm_code_edition;

CSM_PRIVATE_END

#endif

/* ---- runtime/check/check.h ---- */
/* Check mode, for the rest of the runtime. Nothing here but csm_checking runs while it is off. */
#ifndef CUSHIM_CHECK_H
#define CUSHIM_CHECK_H


/* ---- runtime/objects/records.h ---- */
/* What cushim remembers of one object.
 *
 * A record is reserved by one thread, published into a shard of the registry, detached from it by
 * exactly one thread, and then restored or retired. From publication to retirement its shard's
 * lock guards every field that is not marked otherwise. It is retired when it is neither listed
 * nor claimed: not `taken` by the thread that detached it, and not `due` for a release. */
#ifndef CUSHIM_RECORDS_H
#define CUSHIM_RECORDS_H


/* ---- runtime/contexts/contexts.h ---- */
/* The contexts that cushim knows, each for one life.
 *
 * The driver reuses a context's address, and a primary context keeps it across a reset, so a life
 * is named by its id. Invariants:
 * - A context is counted by the index of the living, by each thread's cache, by its own ref and
 *   once by all its owned children. Other records point to it uncounted, and only while they are
 * its children.
 * - `dead` is set before the children are swept, and a child checks it under the lock that the
 *   sweep takes. So none is added behind the sweep. */
#ifndef CUSHIM_CONTEXTS_H
#define CUSHIM_CONTEXTS_H


/* ---- runtime/base/list.h ---- */
/* An intrusive list whose members can leave without knowing its head. Guarded by its user. */
#ifndef CUSHIM_LIST_H
#define CUSHIM_LIST_H

#include <stddef.h>

struct member {
    struct member *next;
    struct member **place; /* what points here; NULL outside a list */
};

static inline void csm_list_add(struct member **head, struct member *member)
{
    member->next = *head;
    member->place = head;
    if (*head)
        (*head)->place = &member->next;
    *head = member;
}

/* Does nothing to one that is in no list. */
static inline void csm_list_remove(struct member *member)
{
    if (!member->place)
        return;
    *member->place = member->next;
    if (member->next)
        member->next->place = member->place;
    member->place = NULL;
}

/* Removes the first member and returns it, or NULL. */
static inline struct member *csm_list_take(struct member **head)
{
    struct member *first = *head;
    if (!first)
        return NULL;
    *head = first->next;
    if (first->next)
        first->next->place = head;
    first->place = NULL;
    return first;
}

#endif

/* ---- runtime/deferred/worker.h ---- */
/* The threads that run put-off work.
 *
 * Work is put in lanes. One thread at a time takes a lane's turn, so a task that blocks delays only
 * its own lane. Drops, and whatever else may run user code, have one lane to themselves. */
#ifndef CUSHIM_WORKER_H
#define CUSHIM_WORKER_H


CSM_PRIVATE_BEGIN

/* From the moment it is handed over until `run` starts, a task belongs to its lane. */
struct task {
    struct task *next;
    cushim_status (*run)(struct task *task); /* CUSHIM_FAILED is kept for cushim_flush */
};

struct queue {
    struct task *first, *last;
};

static inline void csm_queue_push(struct queue *queue, struct task *task)
{
    task->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = task;
    queue->last = task;
}

static inline struct task *csm_queue_pop(struct queue *queue)
{
    struct task *task = queue->first;
    if (task)
        queue->first = task->next;
    return task;
}

/* Empties `from` onto the end of `queue`. */
static inline void csm_queue_move(struct queue *queue, struct queue *from)
{
    if (!from->first)
        return;
    *(queue->first ? &queue->last->next : &queue->first) = from->first;
    queue->last = from->last;
    from->first = NULL;
}

/* Each flush ends a generation, and waits for the work of that one and the earlier ones. What a
 * task puts off is of the task's generation. */
typedef uint64_t csm_generation;
#define FIRST_GENERATION 1
#define NO_GENERATION UINT64_MAX

static inline csm_generation csm_older(csm_generation a, csm_generation b)
{
    return a < b ? a : b;
}

struct turn {
    struct queue tasks;        /* those that have come since the lane's last turn */
    csm_generation generation; /* the oldest of theirs */
    csm_generation flushed;    /* somebody has asked for this one and the earlier ones */
    csm_generation hurried;    /* the same, by a flush and not only by an allocation */
    csm_generation asked;      /* the oldest whose flush waits for this very turn */
    bool awaited;              /* a flush is waiting */
    bool pressed;              /* an allocation is waiting for memory */
    void *guest;               /* see csm_lane_borrow */

    /* What the lane answers, about the work that it has taken and not done. */
    csm_generation unfinished; /* the oldest for which a flush should wait */
    csm_deadline next;         /* when it wants another turn */
    bool wants_flushes;        /* otherwise, it wants one at the next flush */

    unsigned fork_depth;
};

struct lane {
    /* Immutable. Without `advance`, the lane runs its tasks in order. With it, they gather for a
     * moment first. `hold` keeps the lane's memory while the worker knows of it, and may be NULL.
     */
    void (*advance)(struct lane *lane, struct turn *turn);
    void (*hold)(struct lane *lane, bool held);
    void *owner;

    void *state; /* its own, during its turns */

    /* Guarded by the worker's lock, and meaningless unless it is `active`. */
    struct member active;
    struct queue tasks, delayed, parked, polled;
    csm_generation of_tasks, of_delayed, of_turn, unfinished;
    csm_generation asked, answering; /* a flush waits for the next turn, or for this one */
    csm_deadline due;
    bool in_turn, wants_flushes;
};

void csm_worker_start(void);

/* In the lane that csm_hooks.lane_of gives it, or the lane of drops. */
void csm_put_off(struct task *task);
void csm_put_off_in(struct lane *lane, struct task *task);

/* Gives the lane a turn at the next flush, or soon. */
void csm_lane_remind(struct lane *lane, bool soon);
/* Gives it a turn now, if it is waiting for anything. */
void csm_lane_wake(struct lane *lane);
/* Takes its turn on this thread, unless another is taking it. No user code runs. */
void csm_lane_borrow(struct lane *lane, void *guest);

/* For a lane's own use, before each task. False once the turn must end: the process is exiting, or
 * a task has forked. */
bool csm_turn_goes_on(const struct turn *turn, csm_generation generation);
/* Runs the task if the turn goes on, and returns whether it does. */
bool csm_turn_run(const struct turn *turn, csm_generation generation, struct task *task,
                  cushim_status (*run)(struct task *));
/* Keeps this thread's explanation for cushim_flush. */
CSM_COLD void csm_keep_failure(void);

/* Runs it on this thread, keeping a failure for cushim_flush and not for the present caller. */
void csm_run_here(struct task *task);

enum obstacle {
    OBSTACLE_PASSING,    /* another thread's call, which a flush waits out */
    OBSTACLE_LASTING,    /* it stays until the program does something, so a flush does not wait */
    OBSTACLE_UNANNOUNCED /* the same, and nobody will announce its end: the worker polls */
};

/* A task that meets an obstacle reads the epoch before it looks, and parks with that. It runs
 * again after the next retry or flush, or at once if there was one in between. */
uint64_t csm_retry_epoch(void);
void csm_park(struct task *task, uint64_t epoch, enum obstacle obstacle);
void csm_retry_parked(void);

/* For work that can wait: it runs after the next flush, or whenever the worker next has a task. */
CSM_COLD void csm_park_quietly(struct task *task);

/* The two halves of a flush: waiting for what is ready to run, and for what that makes ready; and
 * reporting what has failed since the last report. */
cushim_status csm_worker_await(csm_deadline deadline);
cushim_status csm_worker_report_failures(void);

/* A release has been done. */
static inline void csm_note_progress(void)
{
    struct thread *thread = &csm_this_thread;
    thread->oldest_done = csm_older(thread->oldest_done, thread->generation);
}

/* Rises after each turn in which one was, and with the second. */
uint32_t csm_worker_progress(void);
void csm_worker_add_progress(void);

struct press {
    csm_generation generation; /* starts as 0 */
    bool was_helped;           /* during the wait, a release of that generation has been done */
    struct member member;      /* both guarded by the worker's lock meanwhile */
};

/* For an allocation that has failed. Waits as a flush does, but for no drop, and only until the
 * progress is another than `seen`: then it returns CUSHIM_GONE. */
CSM_COLD cushim_status csm_worker_press(struct press *press, uint32_t seen, csm_deadline deadline);

/* Whether put-off work may be waiting for the code that this thread runs. */
bool csm_is_in_callback(void);

/* Stops the worker at exit, before the library's own exit handlers if those are registered. */
void csm_guard_exit(cushim_library *library);
/* The same, before the exit handlers of the language that has just made a closure. */
void csm_guard_exit_for_drops(cushim_driver *driver);

/* True on a worker once the exit has stopped waiting for its task: the library may be going. */
bool csm_worker_must_stop(void);

CSM_PRIVATE_END

#endif

/* ---- runtime/contexts/gate.h ---- */
/* Keeps the runtime's own driver calls clear of the user's calls that would make them fatal: the
 * end of a context, the destroy of a stream, the start of a capture, the copy of a graph.
 *
 * The runtime's calls run inside an access, and the user's behind a barrier. An access never
 * waits: if a barrier stands, its work is parked until that lifts. A barrier waits only for the
 * accesses that were open before it, so the two can neither deadlock nor starve a barrier.
 *
 * The driver's own locks are the exception. A driver call that fails inside an access waits for its
 * turn at the log callbacks, so a barrier that is raised inside a callback waits only briefly. */
#ifndef CUSHIM_GATE_H
#define CUSHIM_GATE_H


CSM_PRIVATE_BEGIN

struct gate_key {
    enum { GATE_NOTHING, GATE_CONTEXT, GATE_DEVICE, GATE_STREAM, GATE_CAPTURES, GATE_LINKED } what;
    uint64_t which; /* a context's id, a device or CUSHIM_ANY_DEVICE, a stream, or a tally */
};

/* Captures last, and may be many, so the gate only counts their barriers. Guarded by its lock. */
struct capture_tally {
    size_t open;
    bool turned_away;
};

/* The tally must outlast the access or barrier. NULL stands for every one. */
static inline struct gate_key csm_key_of_tally(struct capture_tally *tally)
{
    return (struct gate_key){GATE_CAPTURES, (uintptr_t)tally};
}

/* For the captures of a device's primary context, and of its green ones. */
struct gate_key csm_device_captures_key(uint64_t device);

enum { ACCESS_KEYS = 4 };

/* One with a GATE_LINKED key also turns away other threads' accesses that have one. */
struct access {
    struct gate_key keys[ACCESS_KEYS];
    bool ends_context; /* it will raise barriers itself, so others like it must not wait for it */
    bool met_capture;  /* after a refusal: the barrier was a capture's, and may stand for long */

    /* Guarded by the gate's lock. */
    struct access *next;
    const struct thread *thread;
    bool turned_away;
    bool is_stuck; /* a brief barrier has given up on it, so no other of those waits for it */
};

/* How likely a teardown is to end the contexts that its barrier is for, in rising order. */
enum threat {
    THREAT_NONE,
    THREAT_REMOTE,  /* a green context may have the last count of its primary one */
    THREAT_SLIGHT,  /* a detach, or the teardown of a primary context that may be another one */
    THREAT_PRIMARY, /* other code may have a count of it */
    THREAT_NAMED,
    THREAT_FULFILLED /* never a barrier's */
};

struct barrier {
    struct gate_key key;
    enum threat threat;
    _Atomic uint64_t primary; /* 1 more than the id of a context for which that is THREAT_PRIMARY */
    bool in_access;           /* raised inside an access that ends a context */
    bool is_brief;            /* it waits no longer than it would inside a callback */
    atomic_bool call_is_over; /* set by a teardown, which keeps it up a little longer */

    /* Guarded by the gate's lock. */
    struct member member;
    unsigned fork_depth;
    bool turned_away;
};

void csm_gate_start(void);

bool csm_access_try(struct access *access);
void csm_access_end(struct access *access);
/* Whether a call that would turn this access away has yet to return. */
bool csm_call_in_the_way(const struct access *access);
/* The greatest among the barriers that would. Its first key is a context's. */
enum threat csm_threat_to(const struct access *access);

/* A barrier whose key is GATE_NOTHING does nothing. Any thread may lift one. Inside a callback,
 * raising one may give up waiting and return false: the caller lifts it and refuses its call. */
bool csm_barrier_raise(struct barrier *barrier, cushim_driver *driver);
void csm_barrier_lift(struct barrier *barrier);
/* Makes a capture's barrier, which is up, stand in every context. Does not wait. */
void csm_barrier_widen(struct barrier *barrier);
/* Whether any capture counts in another tally than this key's. */
bool csm_any_capture_elsewhere(struct gate_key key);

/* Explains that refusal, sets the library's code for it, and returns false. */
CSM_COLD bool csm_barrier_refuse(const cushim_library *library, const char *call);

CSM_PRIVATE_END

#endif

CSM_PRIVATE_BEGIN

enum { OBJECT_SHARD_BITS = 8, OBJECT_SHARDS = 1 << OBJECT_SHARD_BITS, CLOSURE_SHARDS = 64 };

struct context {
    /* Immutable. */
    cushim_driver *driver;
    uint64_t handle, id;
    uint64_t device;         /* or CUSHIM_ANY_DEVICE if the driver would not say */
    bool created;            /* known not to be a primary or green context */
    struct context *primary; /* of a green context, which owns only its streams; counted */

    _Atomic cushim_ref green; /* the record of a green context */
    atomic_bool dead;
    atomic_bool was_found_dead; /* the teardown that it is left to may be unable to ask */
    struct context *next; /* among a thread's spares, or the dead that one thread has marked */

    /* Guarded by the index; see living.c. */
    struct link by_id, by_handle;
    struct member sibling, *greens, with_pools;

    struct member *captures; /* guarded by the lock in captures.c */
    struct capture_tally tally;

    /* The rest of this block is unused in a green context. */
    struct member *streams; /* changed under the lock in streams.c, like their count */
    _Atomic size_t stream_count;
    struct member *marks; /* guarded by the lock in marks.c, like their count */
    size_t mark_count;
    struct member *abandoned_marks; /* likewise; each has the list as its one user */
    /* Rises when work may have gone unmarked; and its value at the last wait for all work. */
    _Atomic uint64_t unmarked, unmarked_awaited;
    struct lane lanes[CONTEXT_LANES]; /* each counts the context while it is active */

    /* See pool.c. */
    _Atomic size_t pool_backlog;
    _Atomic uint64_t wanted_stream;
    /* The first is odd from a free until a drain begins, and the second is its value at the start
     * of the latest drain that was completed. See drain.c. */
    _Atomic uint64_t frees_noted, frees_drained;
    atomic_bool has_hidden_captures;

    _Alignas(CSM_CACHE_LINE) _Atomic uint64_t count;
    _Atomic uint64_t owned_children;
    _Atomic size_t shares;          /* of its objects; see shares.c */
    _Atomic(struct task *) waiting; /* a release of this context, until those are gone */

    /* Each list is guarded by the lock of its shard. */
    _Alignas(CSM_CACHE_LINE) struct member *objects[OBJECT_SHARDS];
    struct member *closures[CLOSURE_SHARDS];
};

/* Teardowns in progress, and dead contexts whose streams are still listed. While there is one,
 * the driver may have given the handle of a stream that cushim made to another, and likewise the
 * addresses of memory. Read it before looking the stream up. */
extern atomic_uint csm_ends_in_progress;
/* Dead contexts whose records are still listed. Each is counted here before it ceases to be above.
 */
extern atomic_uint csm_sweeps_in_progress;

/* Whether the driver may have given out again what is still recorded for a context. */
static inline bool csm_may_list_the_dead(void)
{
    return csm_ends_in_progress || csm_sweeps_in_progress;
}

void csm_contexts_start(void);

static inline struct context *csm_context_get(struct context *context)
{
    if (context)
        context->count++;
    return context;
}

void csm_context_put(struct context *context); /* NULL is fine */

/* Makes sure that this thread can record one more context. False if out of memory. */
bool csm_context_reserve(void);
/* The same for a green context, and the primary one that it brings along. */
bool csm_green_context_reserve(void);
void csm_contexts_leave_thread(struct thread *thread);

/* The results of the next five are borrowed from the thread's cache: they last until the thread
 * next calls the driver, user code or one of them.
 *
 * The context of a stream, or the current one if the stream is 0 or a default stream. NULL if
 * there is none, or no memory for it. */
struct context *csm_context_here(cushim_driver *driver, uint64_t stream);
/* The context with this handle, which must not have been destroyed. */
struct context *csm_context_at(cushim_driver *driver, uint64_t handle);
/* Records a context, or a green context, that was just created. */
struct context *csm_context_created(cushim_driver *driver, uint64_t handle);
struct context *csm_green_context_created(cushim_driver *driver, uint64_t green);
/* NULL if it is dead. */
struct context *csm_context_with_id(uint64_t id);

/* What owns the objects, other than streams, that are made in a context. */
static inline struct context *csm_owning_context(struct context *context)
{
    return context && context->primary ? context->primary : context;
}

/* Counted, or NULL. */
struct context *csm_context_with_handle(uint64_t handle);

/* A context dies in two steps: marking, which only one thread wins, and burial by that thread.
 * Burial runs drops. The marked are chained through `next`. */
void csm_context_mark_dead(struct context *context, struct context **marked);
/* The driver has just said that it ended. Leaves it to any teardown that is still in its call. */
void csm_context_found_dead(struct context *context, struct context **marked);
/* Marks one context, or those that a reset of a device can end, if the driver says they ended. */
void csm_context_check(struct context *context, struct context **marked);
void csm_contexts_check_device(uint64_t device, struct context **marked);
void csm_contexts_bury(struct context *marked);
/* Both steps, for one that was found dead. */
void csm_context_end(uint64_t id);

/* Whether it is known to have ended. Its burial may be yet to come. */
static inline bool csm_context_is_gone(const struct context *context)
{
    return context->dead || context->was_found_dead;
}

/* From the teardowns in progress. Ask this first and the above second: a teardown notes an end
 * before it stops being a threat. */
enum threat csm_context_threat(const struct context *context);

/* A create in `context` has given a value that is recorded for `rival`, which may be NULL. Whether
 * the new object is the likelier of the two to have died with its context. Asks the driver. */
CSM_COLD bool csm_context_yields(const struct context *context, const struct context *rival);

/* The keys of an access that must not overlap this context's end. */
void csm_context_keys(const struct context *context, struct gate_key keys[2]);
/* The key of its captures, or with NULL of all. One that cushim did not see created may be a green
 * one, so it counts as its device's primary context. */
struct gate_key csm_captures_key(struct context *context);

void csm_context_add_owned(struct context *context);
void csm_context_remove_owned(struct context *context);
/* Returns true if the task has been taken, to be put off until no owned child is left. One task
 * can wait; it keeps a counted context alive for the others. */
bool csm_context_await_children(struct context *context, struct task *task);
/* Puts that task off now, if there is one. */
void csm_context_wake_waiting(struct context *context);

CSM_PRIVATE_END

#endif

CSM_PRIVATE_BEGIN

enum ownership {
    UNOWNED,
    OWNED,   /* its ref is out */
    RELEASED /* its ref is consumed, and its destroy is to come */
};

enum { MOST_COUNTS = INT32_MAX };

/* No handle that is a pointer, and no address, lies outside these. */
#define SMALLEST_ADDRESS (UINT64_C(1) << 16)
#define LARGEST_ADDRESS (UINT64_C(1) << 57)

/* The further contexts that an object dies with, each counted. */
struct other_contexts {
    struct other_contexts *next;
    struct context *context;
};

struct cushim_record {
    struct slot slot;
    struct link by_value;    /* once detached, chains the records that a thread has taken */
    const cushim_kind *kind; /* immutable */
    uint64_t value, size;    /* immutable, but see csm_registry_fill */
    struct context *context; /* kept unless UNOWNED, and fixed while `due` or detached */
    union {
        struct member sibling;
        uint64_t context_id; /* while detached: its context may be freed meanwhile */
    };

    union {
        struct link by_range; /* guarded by the range index */
        struct {
            uint32_t number, total;
        } follower; /* if it `follows` */
        /* These two only where csm_has_spare_word holds. */
        uint64_t captured_in;          /* of a graph: the id of its capture's context, or 0 */
        struct other_contexts *others; /* of a kind that spans contexts; NULL if UNOWNED */
    };
    struct task task;  /* its releaser's, while `due` */
    cushim_ref parent; /* held, unless UNOWNED */
    union {
        uint64_t stream;         /* of pool memory: a ref, see csm_pool_name_stream, or 0 */
        uint64_t context_handle; /* of a primary context; immutable */
        cushim_ref closure;      /* of a handle that owns one */
    };
    const char *creator;     /* immutable */
    uint32_t creator_thread; /* immutable; known in check mode, or if thread-bound */
    uint32_t holds;
    uint32_t counts : 31;    /* of a counted kind; otherwise 1 */
    uint32_t has_holder : 1; /* see holders.h */
    _Atomic uint16_t shard;  /* its number plus 1, or 0 if it cannot be reached by its ref */
    bool inert; /* immutable: a null or borrowed result, with a ref and nothing to destroy */
    uint8_t ownership : 2; /* on Windows, only fields whose types are of one size share a byte */
    bool listed : 1, taken : 1, due : 1;
    bool follows : 1;     /* while listed: another count of its key is the first; see counts.c */
    bool bound : 1;       /* cushim_object_bind has settled its context */
    bool had_context : 1; /* while detached: `context_id` is valid */
};

_Static_assert(sizeof(struct cushim_record) <= SLOT_SIZE, "a record must fit its slot");

/* A copy that stays valid with no lock held. */
struct view {
    cushim_ref ref; /* names the record even if nobody owns it */
    enum ownership ownership;
    const cushim_kind *kind;
    uint64_t value, size;
    cushim_driver *driver; /* NULL unless it has a living context */
    uint64_t context_handle, context_id;
    const char *creator;
    uint32_t creator_thread;
};

static inline bool csm_is_ranged(const cushim_kind *kind)
{
    return kind->role == CUSHIM_ROLE_MEMORY || kind->role == CUSHIM_ROLE_ADDRESS_RANGE;
}

/* Neither the range index nor the counts of a key need that word of its records. */
static inline bool csm_has_spare_word(const cushim_kind *kind)
{
    return kind->role == CUSHIM_ROLE_HANDLE && !kind->counted;
}

static inline struct other_contexts *csm_other_contexts(const struct cushim_record *record)
{
    const cushim_traits *traits = record->kind->traits;
    return traits && traits->spans_contexts ? record->others : NULL;
}

/* The context whose end would end the object, or NULL. */
static inline struct context *csm_fatal_context(const struct cushim_record *record)
{
    return record->kind->fate == CUSHIM_CONTEXT_DIES ? record->context : NULL;
}

/* A NULL space means any memory. */
static inline bool csm_record_holds(const struct cushim_record *record, const char *space,
                                    uint64_t address)
{
    return (address == record->value || address - record->value < record->size) &&
           (space ? csm_same_text(record->kind->space, space)
                  : record->kind->role == CUSHIM_ROLE_MEMORY);
}

/* With its shard locked: if its destroy has nothing more to wait for, makes it due and returns
 * true. The caller then runs its task or puts that off. */
static inline bool csm_record_falls_due(struct cushim_record *record)
{
    if (record->ownership != RELEASED || !record->listed || record->holds || record->due)
        return false;
    record->due = true;
    return true;
}

static inline struct cushim_record *csm_record_of(const struct link *by_value)
{
    return by_value ? CSM_CONTAINER(by_value, struct cushim_record, by_value) : NULL;
}

static inline void csm_chain(struct cushim_record **chain, struct cushim_record *record)
{
    record->by_value.next = *chain ? &(*chain)->by_value : NULL;
    *chain = record;
}

static inline struct cushim_record *csm_unchain(struct cushim_record **chain)
{
    struct cushim_record *record = *chain;
    if (record)
        *chain = csm_record_of(record->by_value.next);
    return record;
}

/* Runs with the record's shard locked. Returns true to end a search. */
typedef bool record_taker(struct cushim_record *record, void *state);

CSM_PRIVATE_END

#endif

/* ---- runtime/check/places.h ---- */
/* Where in the program a call was made, with CUSHIM_STACKS.
 *
 * Records, graves and launches already keep the name of the call that made them. To sign a name is
 * to swap it for an equal string that has the caller's stack stored in front of it, so none of them
 * needs a field for that. */
#ifndef CUSHIM_CHECK_PLACES_H
#define CUSHIM_CHECK_PLACES_H


CSM_PRIVATE_BEGIN

/* Written once, by the runtime's set-up. */
extern bool csm_keeps_stacks;

void csm_places_start(void);

/* The result lasts for ever, and is one pointer for one place. Needs no lock to be held. */
CSM_COLD const char *csm_sign_here(const char *call);

static inline const char *csm_sign(const char *call)
{
    return csm_keeps_stacks ? csm_sign_here(call) : call;
}

bool csm_is_signed(const char *call);

/* Adds the lines of a stack under "VERB at", unless the call is unsigned or NULL. */
void csm_say_place(struct message *message, int indent, const char *verb, const char *call);
/* The same in one line, for lists. */
void csm_say_place_briefly(struct message *message, int indent, const char *verb, const char *call);

/* names.c. A symbol, demangled and shortened if the process has a demangler. */
void csm_say_symbol(struct message *message, const char *symbol);

/* python.c. Up to two lines, each of which ends with a newline. */
void csm_say_python_frames(struct message *message);

CSM_PRIVATE_END

#endif

CSM_PRIVATE_BEGIN

/* The creator of a graph's own memory. */
#define CSM_GRAPH_LAUNCH "a graph's launch"

/* Written once, by the set-up. */
extern struct check_options {
    bool is_quiet;        /* a correct program hears next to nothing */
    bool reads_arguments; /* of every launch, even if that takes a question which fails */
    char report_file[MESSAGE_SIZE];
} csm_check_options;

void csm_check_read_environment(void);
void csm_check_read_options(void); /* after that */
void csm_check_start(void);

/* Sets this thread's explanation and library status, and tells the handler or stderr unless it is
 * a repeat. `call` is the function that was being called. */
void csm_report(int64_t code, const char *call, const struct message *report);
/* For a caller that knows it to be news. */
void csm_report_unfolded(int64_t code, const struct message *report);
/* For a failure that a correct program may meet. In quiet mode only the first is told, as `brief`.
 */
void csm_report_setback(int64_t code, const char *call, const struct message *report,
                        const struct message *brief);
/* Tells of what is no mistake, and leaves this thread's explanation alone. */
void csm_note(const struct message *note);
void csm_reports_start(void);
uint64_t csm_reports_folded(void);

/* A list stops short of a message's end, which leaves room for its last item and for advice. */
enum { ROOM_FOR_LISTS = MESSAGE_SIZE - 1000 };

static inline bool csm_has_room(const struct message *message)
{
    return message->length < ROOM_FOR_LISTS;
}

/* "made by cuX on thread N", or that it was made outside cushim. */
void csm_say_origin(struct message *message, const char *creator, uint32_t thread);

/* The remembered dead. One is added before the call that frees it, and forgotten if that fails. */
struct dead {
    const cushim_kind *kind;
    uint64_t value, size, context_id;
    const char *creator, *destroyer;
    const char *through; /* the function behind that, or NULL */
    uint32_t creator_thread, destroyer_thread;
    uint64_t launches; /* the serial of the latest before the burial */
};

/* Grows whenever any memory ends, or an object that may have had parts. */
uint64_t csm_burials(void);

void csm_dead_start(void);
CSM_COLD void csm_dead_add(struct dead dead);
CSM_COLD void csm_dead_add_record(const struct cushim_record *record, const char *destroyer,
                                  const char *through);
/* After the call that freed it. Until then a graph's memory does not count as dead, since its free
 * may only be captured. */
void csm_dead_confirm(const struct cushim_record *record);
/* A size of 0 forgets one value. */
CSM_COLD void csm_dead_forget(const cushim_kind *kind, uint64_t value, uint64_t size);
/* The range is a graph's now, though it gets no record until the launch. */
CSM_COLD void csm_dead_yield_to_graph(const cushim_kind *kind, uint64_t address, uint64_t size);
/* After a context's children have been buried. */
CSM_COLD void csm_dead_swept(void);
/* With `interior`, any address within an allocation of the kind's family. A NULL kind means any
 * memory then, and otherwise any stream. */
bool csm_dead_find(const cushim_kind *kind, uint64_t value, bool interior, struct dead *dead);
void csm_say_dead(struct message *message, const struct dead *dead, uint64_t value);
void csm_say_places_of_dead(struct message *message, int indent, const struct dead *dead);
/* False proves that csm_dead_find would find nothing. Takes no lock. */
bool csm_may_be_dead(uint64_t value, bool interior);
/* As csm_dead_find, but only if nothing has taken its place. */
bool csm_is_dead(const cushim_kind *kind, uint64_t value, bool interior, struct dead *dead);

/* Keeps the runtime's own questions away from a stream or graph that the call will be refused for.
 */
CSM_COLD bool csm_check_is_dead_stream(uint64_t stream);
CSM_COLD bool csm_check_refuses_graph(const char *call, const cushim_kind *kind, uint64_t graph);

/* True, with a report, for a second destroy or one of the wrong family. */
CSM_COLD bool csm_check_refuses_destroy(const cushim_destroy *destroy);
/* Whether that was last asked for this call, on this thread. */
bool csm_is_destroying(const char *call);

/* Explains it, if the cause is a live range that the caller's own overlaps, or a lack of memory. */
CSM_COLD void csm_check_failed_create(const cushim_create *create, int64_t status);
void csm_check_shortage(const cushim_create *create, int64_t status);

void csm_execs_start(void);
/* An exec now does what a graph does; or one of its nodes launches another kernel. The last comes
 * before the second, and for a change of any kind. The second is not cold, so that a stack through
 * it still names cushim_work_launches. */
CSM_COLD void csm_exec_made(cushim_library *library, cushim_ref exec, uint64_t graph);
CSM_APART void csm_exec_node_launches(const cushim_work *work, uint64_t kernel,
                                      const void *parameters, const void *extra,
                                      uint64_t (*function_of)(uint64_t));
CSM_COLD void csm_exec_node_changes(uint64_t exec, uint64_t node);

/* The summary of what is still live, if anything is. */
void csm_report_leaks(void);

void csm_faults_start(void);
bool csm_is_fault(const cushim_library *library, int64_t status);
/* A call that still has its launch is the one that was waited for. */
void csm_report_fault(const cushim_call *call, int64_t status);

CSM_PRIVATE_END

#endif

CSM_PRIVATE_BEGIN

/* An aligned word among the arguments. Starts as {0}. */
struct argument_word {
    uint64_t value;
    uint32_t index, offset, size; /* of its argument; within that; of that */
    uint32_t next;
};

bool csm_next_word(const struct signature *signature, const unsigned char *bytes,
                   struct argument_word *word);
/* "argument 1 = 0x..." */
void csm_say_word(struct message *message, const struct argument_word *word);

/* A line for each pointer among them; unless `in_full`, only for those that look wrong. `serial` is
 * that of their launch. */
void csm_say_arguments(struct message *message, int indent, const struct signature *signature,
                       const unsigned char *bytes, uint64_t serial, bool in_full);

CSM_PRIVATE_END

#endif


/* ---- runtime/objects/allocations.h ---- */
/* Finds the record that holds an interior address, in a bounded number of hash probes. */
#ifndef CUSHIM_ALLOCATIONS_H
#define CUSHIM_ALLOCATIONS_H


/* ---- runtime/objects/registry.h ---- */
/* The map from a space and a value to its record, shared by all shims and sharded by value.
 *
 * The driver hands out a freed address again at once, so a record is detached before the call that
 * frees its object. Its detacher then either restores it or gives it to csm_record_finish. */
#ifndef CUSHIM_REGISTRY_H
#define CUSHIM_REGISTRY_H


CSM_PRIVATE_BEGIN

void csm_registry_start(void);

/* A new record usually proves an old one of its value dead. But if they are of two contexts, the
 * new one's may have ended during its create, and the other be its successor. Adding then names
 * the rival and does nothing; the caller finds out, says who won, and tries again. */
struct contest {
    cushim_ref rival, beaten;
    struct context *context; /* the one that the rival dies with, counted, or NULL */
    bool lost;
};

/* These three return a chain of the records that they found dead and unlisted. Each still needs
 * csm_record_left and csm_record_finish; ownership.h has the functions that do it all. */
struct cushim_record *csm_registry_add(struct cushim_record *record, struct contest *contest);
struct cushim_record *csm_registry_put_back(struct cushim_record *record);
struct cushim_record *csm_registry_sweep(struct context *context, size_t shard);

/* Short ways for the usual allocation: memory that is not counted, and is alone at its address. If
 * they return false or NULL they have done nothing, and csm_registry_add or _take is needed. */
bool csm_registry_add_allocation(struct cushim_record *record);
struct cushim_record *csm_registry_take_allocation(const cushim_kind *kind, uint64_t address);

/* Gives a value to a listed record that is inert and held, and returns such a chain. It takes two
 * shards' locks, so only one thread at a time may call it. */
CSM_COLD struct cushim_record *csm_registry_fill(cushim_ref ref, uint64_t value);

/* Detaches the record, if it is listed, for an object that has ended already. */
CSM_COLD struct cushim_record *csm_registry_take_ref(cushim_ref ref);

/* Detaches the children of a living context that pass the test, which runs under a shard's lock. */
CSM_COLD struct cushim_record *
csm_registry_take_children(struct context *context, bool (*test)(const struct cushim_record *));

/* Detaches what a plain destroy of `counts` counts of this value ends, onto a chain: unowned
 * counts first. Returns the counts that came off a record that stays. `context_id` matters only
 * for a per-context kind. */
uint64_t csm_registry_take(const cushim_kind *kind, uint64_t value, uint64_t context_id,
                           uint64_t counts, struct cushim_record **chain);
CSM_COLD void csm_registry_return_counts(const cushim_kind *kind, uint64_t value, uint64_t counts);

/* False if it is no longer listed. For the releaser of a record that is due. */
bool csm_registry_detach(struct cushim_record *record);

/* Returns the record with its shard locked, or NULL. */
struct cushim_record *csm_record_lock(cushim_ref ref);
void csm_record_lock_claimed(struct cushim_record *record);
void csm_record_unlock(struct cushim_record *record);
/* With its shard locked. */
void csm_record_view(struct cushim_record *record, struct view *view);
/* With its shard locked: unlists it; csm_record_left must follow once that is unlocked. */
void csm_record_unlist(struct cushim_record *record);
void csm_record_left(struct cushim_record *record);
/* With its shard locked, for a listed record whose ref ends. The first returns true if it is a
 * count that has joined the unowned ones of its key: the caller then unlists it. */
bool csm_record_merge_count(struct cushim_record *record);
void csm_record_set_unowned(struct cushim_record *record);
/* With its shard locked, for a listed record and a living context. */
void csm_record_set_context(struct cushim_record *record, struct context *context);
/* Unlocks. If nothing lists or claims it any more, returns true: the caller retires it. */
bool csm_record_unlock_last(struct cushim_record *record);

bool csm_registry_has(const cushim_kind *kind, uint64_t value);
/* A record of this value in the kind's space; an owned one if there is one. */
bool csm_registry_look_up(const cushim_kind *kind, uint64_t value, struct view *view);

/* A handle of any kind; an owned one if there is one. With an id it is one whose values are unique
 * only within that context, of which there is none until csm_has_per_context_objects is set. */
bool csm_registry_find_handle(uint64_t value, uint64_t context_id, struct view *view);
extern atomic_bool csm_has_per_context_objects;

/* With its shard locked: offers a listed record and then its key's other counts, until one is
 * taken. */
bool csm_record_offer(struct cushim_record *record, record_taker *take, void *state);
/* The same for each that starts in this cell and holds the address. A NULL space means any memory.
 */
bool csm_registry_look_in_cell(const char *space, uint64_t cell, uint64_t address,
                               record_taker *take, void *state);

/* Calls `visit` with a shard locked, for each record. */
void csm_registry_visit(void (*visit)(struct cushim_record *, void *), void *state);

CSM_PRIVATE_END

#endif

CSM_PRIVATE_BEGIN

/* The driver hands out an ending context's addresses before its records are swept. So ranges can
 * overlap while csm_ends_in_progress, and if all are threatened, nothing tells which one lives. */
enum finding { FOUND_NOTHING, FOUND_LIKELIEST, FOUND_FOR_CERTAIN };

/* A NULL space means any memory. */
enum finding csm_find_holder(const char *space, uint64_t address, struct view *view);
/* Each that somebody has owned, one after another, and then 0. `*cursor` starts as 0. */
CSM_COLD cushim_ref csm_next_claimant(uint64_t address, uint64_t *cursor);

CSM_PRIVATE_END

#endif

#include <inttypes.h>

enum { SHOWN_POINTERS = 8, NATURAL_ALIGNMENT = 16 };

bool csm_next_word(const struct signature *signature, const unsigned char *bytes,
                   struct argument_word *word)
{
    for (; word->index < signature->count; word->index++) {
        struct argument_slot slot = signature->slots[word->index];
        uint32_t at = ((word->next > slot.offset ? word->next : slot.offset) + 7) / 8 * 8;
        if (at + sizeof word->value > slot.offset + slot.size)
            continue;
        memcpy(&word->value, bytes + at, sizeof word->value);
        word->offset = at - slot.offset;
        word->size = slot.size;
        word->next = at + sizeof word->value;
        return true;
    }
    return false;
}

void csm_say_word(struct message *message, const struct argument_word *word)
{
    csm_say(message, "argument %u", word->index);
    if (word->size != sizeof word->value)
        csm_say(message, ", byte %u", word->offset);
    csm_say(message, " = 0x%" PRIx64, word->value);
}

enum word_class { WORD_NUMBER, WORD_NULL, WORD_SOUND, WORD_ODD, WORD_FREED, WORD_STRAY };

struct pointee {
    enum word_class is;
    struct view live;
    struct dead dead;
};

/* Linux puts heaps, stacks and mappings here, and few numbers are of this size. */
static bool looks_like_address(uint64_t value)
{
    return value >> 44 && !(value >> 48);
}

static struct pointee follow_word(const struct argument_word *word)
{
    struct pointee found = {.is = WORD_NUMBER};
    bool in_range = word->value >= SMALLEST_ADDRESS && word->value <= LARGEST_ADDRESS;
    if (in_range && csm_find_holder(NULL, word->value, &found.live))
        found.is = word->value % NATURAL_ALIGNMENT ? WORD_ODD : WORD_SOUND;
    else if (in_range && csm_dead_find(NULL, word->value, true, &found.dead))
        found.is = WORD_FREED;
    else if (word->size == sizeof word->value && looks_like_address(word->value))
        found.is = WORD_STRAY;
    else if (word->size == sizeof word->value && !word->value)
        found.is = WORD_NULL;
    return found;
}

static void say_pointee(struct message *message, int indent, uint64_t value,
                        const struct pointee *found, uint64_t serial)
{
    const struct view *live = &found->live;
    if (found->is == WORD_NULL) {
        csm_say(message, "null, or zero");
    } else if (found->is == WORD_STRAY) {
        csm_say(message, "%s",
                csm_is_readable(value) ? "host memory that cushim did not see pinned"
                                       : "in no allocation that cushim saw");
    } else if (found->is == WORD_FREED) {
        csm_say_dead(message, &found->dead, value);
        if (found->dead.launches >= serial)
            csm_say(message, ", but only after this launch was made");
        csm_say_place_briefly(message, indent + 2, "created", found->dead.creator);
        csm_say_place_briefly(message, indent + 2, "destroyed", found->dead.destroyer);
    } else {
        csm_say(message, "at offset %" PRIu64 " in %s memory 0x%" PRIx64 " (%" PRIu64 " bytes), ",
                value - live->value, live->kind->name, live->value, live->size);
        csm_say_origin(message, live->creator, live->creator_thread);
        uint64_t alignment = value & (~value + 1);
        if (found->is == WORD_ODD)
            csm_say(message, "; oddly aligned, to %" PRIu64 " byte%s only", alignment,
                    alignment == 1 ? "" : "s");
        csm_say_place_briefly(message, indent + 2, "created", live->creator);
    }
}

void csm_say_arguments(struct message *message, int indent, const struct signature *signature,
                       const unsigned char *bytes, uint64_t serial, bool in_full)
{
    unsigned shown = 0, left_out = 0;
    struct argument_word first = {0};
    for (struct argument_word word = {0}; csm_next_word(signature, bytes, &word);) {
        if (!first.size && word.size == sizeof word.value)
            first = word;
        struct pointee found = follow_word(&word);
        bool looks_wrong = found.is == WORD_ODD || found.is == WORD_STRAY ||
                           (found.is == WORD_FREED && found.dead.launches < serial);
        if (found.is == WORD_NUMBER || !(in_full || looks_wrong))
            continue;
        if (shown >= (looks_wrong ? 2 : 1) * SHOWN_POINTERS || !csm_has_room(message)) {
            left_out++;
            continue;
        }
        shown++;
        csm_say(message, "\n%*s", indent, "");
        csm_say_word(message, &word);
        csm_say(message, ": ");
        say_pointee(message, indent, word.value, &found, serial);
    }
    if (left_out)
        csm_say(message, "\n%*sand %u more", indent, "", left_out);

    /* A kernel can hardly do without a pointer, so one of its numbers is probably a wild one. */
    if (in_full && !shown && !left_out && first.size) {
        csm_say(message, "\n%*s", indent, "");
        csm_say_word(message, &first);
        csm_say(message, ": unknown, and no argument leads to memory that cushim saw");
    }
}

/* ---- runtime/check/dead.c ---- */
/* The latest objects to have been destroyed, in two rings of fixed size: addresses apart, since
 * an interior one takes a scan. A table finds either by value, and has one entry for each key.
 *
 * Nearly every question is about something that lives, so two tallies answer it without the lock:
 * of the graves by their values' hashes, and of those of addresses by the zones that they touch.
 *
 * A context's children are buried late, after the driver has freed them. By then a value may have
 * been handed out again. A create leaves a record, which outranks the grave; a loan and a graph's
 * allocation leave none, so they are remembered here, and keep the grave from being made. */

/* ---- runtime/check/launches.h ---- */
/* The latest launches that no wait has yet proved done. */
#ifndef CUSHIM_CHECK_LAUNCHES_H
#define CUSHIM_CHECK_LAUNCHES_H


CSM_PRIVATE_BEGIN

enum { REMEMBERED_LAUNCHES = 256 };

struct launch {
    uint64_t serial;     /* 0 once it is known to be done */
    uint64_t first_wait; /* the first that began after it was queued; 0 while its call runs */
    const char *call;
    uint64_t stream, context_id, primary_id;
    uint32_t thread, stream_thread; /* the second is 0 unless the stream is per-thread */
    uint32_t grid[3], block[3];
    bool has_context, default_stream, stream_destroyed;
    const struct signature *signature; /* may be NULL */
    cushim_ref exec;                   /* 0 unless it is of a graph that cushim knows */
};

/* This thread's latest, also under capture, for when the driver refuses it. */
struct attempted_launch {
    uint32_t grid[3], block[3];
    uint64_t shared_bytes;
    struct known_kernel kernel;
};

const struct attempted_launch *csm_attempted_launch(void);

/* A graph's launch has none, nor have those of the oldest kind. */
static inline bool csm_has_shape(const uint32_t *grid, const uint32_t *block)
{
    return grid[0] | grid[1] | grid[2] | block[0] | block[1] | block[2];
}

void csm_launches_start(void);
/* Its serial. They count from 1. */
uint64_t csm_latest_launch(void);
/* Whether an open launch has ever had to make room. */
bool csm_launches_overflowed(void);
/* The newest open one with at most this serial. `arguments` is NULL, or has ARGUMENT_BYTES. */
bool csm_launch_up_to(uint64_t serial, struct launch *copy, unsigned char *arguments);
bool csm_has_open_launch(cushim_ref exec);
/* A wait for the next stream at this address proves nothing about this one's launches. */
void csm_launches_lose_stream(uint64_t stream);

/* How many graphs have been launched. */
uint64_t csm_graph_launches(void);

/* After its call has succeeded; and once it is known to be done, or never to have started. */
void csm_launch_note_queued(uint64_t serial);
void csm_launch_close(uint64_t serial);
void csm_wait_end(const cushim_call *call);

/* limits.c. Reports the limit that it broke, if any. */
CSM_COLD void csm_check_limits(const cushim_call *call, int64_t status,
                               const struct attempted_launch *launch);

/* suspects.c. " of NAME, grid (...), block (...)", or what is known of that. */
void csm_say_kernel(struct message *message, const struct signature *signature,
                    const uint32_t *grid, const uint32_t *block);
/* Whether any launch but this one is open. */
bool csm_has_other_suspects(uint64_t serial);
/* Lists the open launches: number `waited_for` unless that is 0, those of the context where the
 * fault surfaced, and the rest. A NULL context stands for all of them. */
void csm_say_suspects(struct message *message, uint64_t waited_for, const uint64_t *context_id);

CSM_PRIVATE_END

#endif


#include <inttypes.h>

enum { DEAD_ADDRESSES = 4096, DEAD_HANDLES = 16384, LOAN_BITS = 12 };
enum { VALUE_TALLY_BITS = 16, ZONE_TALLIES = 8192, ZONE_BITS = 26 };

struct grave {
    struct link link;
    struct dead dead;        /* its kind is NULL if the grave is empty */
    uint64_t graph_launches; /* before the burial */
    bool is_unconfirmed;
};

struct ring {
    struct grave *graves;
    size_t size, used; /* `used` keeps counting */
};

static struct grave address_graves[DEAD_ADDRESSES], handle_graves[DEAD_HANDLES];

static struct {
    csm_lock lock; /* guards the rest, and the graves */
    struct table table;
    struct link *only_bucket;
    struct ring addresses, handles;
    uint32_t lulls;                 /* how often no late burial was found to be due */
    uint32_t loans[1 << LOAN_BITS]; /* by hash: `lulls` plus 1, at the latest while one was */
    bool graph_zones[ZONE_TALLIES]; /* that a graph's allocation has touched */
} yard;

/* Written with the lock held. A forked child keeps its parent's, which only makes it look more. */
static _Atomic uint32_t value_tallies[1 << VALUE_TALLY_BITS], zone_tallies[ZONE_TALLIES];

static _Atomic uint64_t burials;

uint64_t csm_burials(void)
{
    return burials;
}

static _Atomic uint32_t *tally_of_value(uint64_t value)
{
    return &value_tallies[csm_hash(value) >> (64 - VALUE_TALLY_BITS)];
}

/* Zones that lie ZONE_TALLIES apart share their place in a table. */
static size_t nth_zone(uint64_t address, size_t n)
{
    return ((address >> ZONE_BITS) + n) % ZONE_TALLIES;
}

static size_t zone_count(uint64_t address, uint64_t size)
{
    uint64_t further = ((address + size) >> ZONE_BITS) - (address >> ZONE_BITS);
    return further < ZONE_TALLIES ? further + 1 : ZONE_TALLIES;
}

static void tally_grave(const struct dead *dead, int change)
{
    *tally_of_value(dead->value) += change;
    if (!csm_is_ranged(dead->kind))
        return;
    for (size_t n = 0; n < zone_count(dead->value, dead->size); n++)
        zone_tallies[nth_zone(dead->value, n)] += change;
}

bool csm_may_be_dead(uint64_t value, bool interior)
{
    return value && (interior ? zone_tallies[nth_zone(value, 0)] : *tally_of_value(value));
}

void csm_dead_start(void)
{
    csm_lock_init(&yard.lock);
    csm_table_init(&yard.table, &yard.only_bucket);
    yard.addresses = (struct ring){address_graves, DEAD_ADDRESSES, 0};
    yard.handles = (struct ring){handle_graves, DEAD_HANDLES, 0};
}

static struct grave *grave_of(const struct link *link)
{
    return CSM_CONTAINER(link, struct grave, link);
}

static uint64_t hash_of_grave(const struct link *link)
{
    return csm_hash(grave_of(link)->dead.value);
}

static struct ring *ring_for(const cushim_kind *kind)
{
    return csm_is_ranged(kind) ? &yard.addresses : &yard.handles;
}

/* The newest is number 0. NULL past the oldest. */
static struct grave *nth_newest(const struct ring *ring, size_t n)
{
    return n < ring->used && n < ring->size ? &ring->graves[(ring->used - 1 - n) % ring->size]
                                            : NULL;
}

/* A NULL kind finds a stream. */
static struct grave *exact(const cushim_kind *kind, uint64_t value)
{
    for (struct link *link = *csm_table_chain(&yard.table, csm_hash(value)); link;
         link = link->next) {
        const struct dead *dead = &grave_of(link)->dead;
        if (dead->value == value && (kind ? csm_same_text(dead->kind->space, kind->space)
                                          : dead->kind->role == CUSHIM_ROLE_STREAM))
            return grave_of(link);
    }
    return NULL;
}

static void empty(struct grave *grave)
{
    if (!grave || !grave->dead.kind)
        return;
    csm_table_remove(&yard.table, &grave->link, hash_of_grave(&grave->link), hash_of_grave);
    tally_grave(&grave->dead, -1);
    grave->dead.kind = NULL;
}

static bool overlaps(const struct dead *dead, uint64_t address, uint64_t size)
{
    return dead->value - address < size || address - dead->value < dead->size;
}

/* With the lock. */
static bool may_be_a_graphs(const struct dead *dead)
{
    for (size_t n = 0; n < zone_count(dead->value, dead->size); n++)
        if (yard.graph_zones[nth_zone(dead->value, n)])
            return true;
    return false;
}

static uint32_t *loan_of(uint64_t value)
{
    return &yard.loans[csm_hash(value) >> (64 - LOAN_BITS)];
}

static bool is_from_a_graph(const char *creator)
{
    return creator && csm_same_text(creator, CSM_GRAPH_LAUNCH);
}

/* With the lock. A launch frees only a graph's memory, so any other record there was stale. */
static bool may_live_again(const struct dead *dead)
{
    if (csm_same_text(dead->destroyer, CSM_GRAPH_LAUNCH))
        return dead->creator && !is_from_a_graph(dead->creator);
    return csm_same_text(dead->destroyer, CSM_CONTEXT_END) &&
           (*loan_of(dead->value) == yard.lulls + 1 ||
            (dead->kind->role == CUSHIM_ROLE_MEMORY && may_be_a_graphs(dead)));
}

void csm_dead_add(struct dead dead)
{
    /* Other counts of a handle may be held where cushim cannot see them. */
    if (!dead.value || (dead.kind->counted && !csm_is_ranged(dead.kind)))
        return;
    dead.destroyer = csm_sign(dead.destroyer);
    dead.destroyer_thread = csm_this_thread_id();
    dead.launches = csm_latest_launch();
    csm_acquire(&yard.lock);
    yard.lulls += !csm_may_list_the_dead();
    if (may_live_again(&dead)) {
        csm_unlock(&yard.lock);
        return;
    }
    empty(exact(dead.kind, dead.value));
    struct ring *ring = ring_for(dead.kind);
    struct grave *grave = &ring->graves[ring->used % ring->size];
    if (ring->used++ >= ring->size)
        empty(grave);
    grave->dead = dead;
    grave->is_unconfirmed = is_from_a_graph(dead.creator);
    tally_grave(&dead, 1);
    grave->graph_launches = csm_graph_launches();
    csm_table_insert(&yard.table, &grave->link, hash_of_grave(&grave->link), hash_of_grave);
    csm_unlock(&yard.lock);
    if (dead.kind->role == CUSHIM_ROLE_MEMORY)
        burials++;
    if (dead.kind->role == CUSHIM_ROLE_STREAM)
        csm_launches_lose_stream(dead.value);
}

void csm_dead_add_record(const struct cushim_record *record, const char *destroyer,
                         const char *through)
{
    if (record->has_holder) {
        csm_code_edition++;
        burials++;
    }
    if (!record->inert)
        csm_dead_add((struct dead){.kind = record->kind,
                                   .value = record->value,
                                   .size = record->size,
                                   .context_id = record->context_id,
                                   .creator = record->creator,
                                   .creator_thread = record->creator_thread,
                                   .destroyer = destroyer,
                                   .through = through});
}

void csm_dead_confirm(const struct cushim_record *record)
{
    if (!is_from_a_graph(record->creator))
        return;
    csm_acquire(&yard.lock);
    struct grave *grave = exact(record->kind, record->value);
    if (grave)
        grave->is_unconfirmed = false;
    csm_unlock(&yard.lock);
}

void csm_dead_forget(const cushim_kind *kind, uint64_t value, uint64_t size)
{
    if (!size && !csm_may_be_dead(value, false))
        return;
    csm_acquire(&yard.lock);
    empty(exact(kind, value));
    struct grave *grave;
    for (size_t n = 0; size && (grave = nth_newest(ring_for(kind), n)); n++) {
        const struct dead *dead = &grave->dead;
        if (dead->kind && csm_same_text(dead->kind->space, kind->space) &&
            overlaps(dead, value, size))
            empty(grave);
    }
    csm_unlock(&yard.lock);
}

void csm_dead_yield_to_graph(const cushim_kind *kind, uint64_t address, uint64_t size)
{
    csm_acquire(&yard.lock);
    for (size_t n = 0; n < zone_count(address, size); n++)
        yard.graph_zones[nth_zone(address, n)] = true;
    csm_unlock(&yard.lock);
    csm_dead_forget(kind, address, size);
}

void csm_dead_swept(void)
{
    csm_acquire(&yard.lock);
    yard.lulls += !csm_may_list_the_dead();
    csm_unlock(&yard.lock);
}

void cushim_check_loan(const cushim_kind *kind, uint64_t value)
{
    if (csm_may_list_the_dead()) {
        csm_acquire(&yard.lock);
        *loan_of(value) = yard.lulls + 1;
        csm_unlock(&yard.lock);
    }
    csm_dead_forget(kind, value, 0);
}

void cushim_check_hidden_loan(const cushim_kind *kind)
{
    csm_dead_forget(kind, 0, UINT64_MAX);
}

static struct grave *holding(const cushim_kind *kind, uint64_t address)
{
    struct grave *grave;
    for (size_t n = 0; (grave = nth_newest(&yard.addresses, n)); n++) {
        const struct dead *dead = &grave->dead;
        if (dead->kind && (address == dead->value || address - dead->value < dead->size) &&
            (kind ? csm_same_text(dead->kind->family, kind->family)
                  : dead->kind->role == CUSHIM_ROLE_MEMORY))
            break;
    }
    return grave;
}

/* A graph's memory comes back at each launch, with no create for cushim to see. So a launch revives
 * all dead memory that cushim did not see created. */
static bool may_be_revived(const struct grave *grave)
{
    return grave->dead.kind->role == CUSHIM_ROLE_MEMORY && !grave->dead.creator &&
           grave->graph_launches != csm_graph_launches();
}

bool csm_dead_find(const cushim_kind *kind, uint64_t value, bool interior, struct dead *dead)
{
    csm_acquire(&yard.lock);
    const struct grave *grave = interior ? holding(kind, value) : exact(kind, value);
    bool found = grave && !grave->is_unconfirmed && !may_be_revived(grave);
    if (found)
        *dead = grave->dead;
    csm_unlock(&yard.lock);
    return found;
}

void csm_say_dead(struct message *message, const struct dead *dead, uint64_t value)
{
    const cushim_kind *kind = dead->kind;
    if (value != dead->value)
        csm_say(message, "at offset %" PRIu64 " in ", value - dead->value);
    if (kind->role == CUSHIM_ROLE_MEMORY)
        csm_say(message, "freed %s memory 0x%" PRIx64, kind->name, dead->value);
    else
        csm_say(message, "a destroyed %s", kind->name);
    if (dead->size)
        csm_say(message, " (%" PRIu64 " bytes)", dead->size);
    csm_say(message, ", ");
    csm_say_origin(message, dead->creator, dead->creator_thread);
    csm_say(message, " and destroyed by %s", dead->destroyer);
    if (dead->through)
        csm_say(message, " (%s)", dead->through);
    csm_say(message, " on thread %u", dead->destroyer_thread);
}

void csm_say_places_of_dead(struct message *message, int indent, const struct dead *dead)
{
    csm_say_place(message, indent, "created", dead->creator);
    csm_say_place(message, indent, "destroyed", dead->destroyer);
}

/* ---- runtime/check/execs.c ---- */
/* An exec cannot be asked for its nodes, and its graph may go. So they are written down when it is
 * made or updated, and kept under its ref for as long as it lives or a launch of it is remembered.
 */

/* ---- runtime/check/execs.h ---- */
/* What each executable graph will do. */
#ifndef CUSHIM_CHECK_EXECS_H
#define CUSHIM_CHECK_EXECS_H


CSM_PRIVATE_BEGIN

enum step_type { STEP_KERNEL, STEP_COPY, STEP_FILL, STEP_VALUE };

/* One node, or one operation of a node of values. Other than for a kernel, its bytes are the
 * addresses of the first and last byte that it touches: a copy's destination, then its source. */
struct step {
    enum step_type type;
    bool is_disabled, is_outdated;     /* the second: its node has parameters that are not known */
    const struct signature *signature; /* of a kernel; may be NULL */
    cushim_ref code;                   /* a kernel's module or library, or 0 */
    const cushim_kind *code_kind;
    uint64_t code_handle;
    uint32_t size;
};

struct step_copy {
    struct step step;
    unsigned char bytes[ARGUMENT_BYTES];
};

/* False past the last, and for an exec that is not known. */
bool csm_exec_step(cushim_ref exec, size_t index, struct step_copy *copy);
/* `launch` is a serial. */
bool csm_exec_has_changed_since(cushim_ref exec, uint64_t launch);

/* Whether its steps are known to be sound, given csm_burials() as it is now; and the news of that.
 */
bool csm_exec_is_cleared(cushim_ref exec, uint64_t burials);
void csm_exec_clear(cushim_ref exec, uint64_t burials);

/* 0 unless cushim saw it made. */
cushim_ref csm_exec_with_handle(uint64_t handle);

CSM_PRIVATE_END

#endif


/* ---- runtime/loading/driver.h ---- */
/* The driver operations that the runtime performs itself. Each returns the driver's status, where
 * 0 is success, and none may be called with a lock held.
 *
 * Every driver call that fails reaches the user's log callbacks, so callers avoid asking questions
 * whose usual answer is an error. */
#ifndef CUSHIM_DRIVER_H
#define CUSHIM_DRIVER_H


CSM_PRIVATE_BEGIN

enum { DRIVER_LACKS_IT = -1, DRIVER_NOT_ASKED = -2 };

CSM_COLD cushim_driver *csm_driver_prepare(cushim_driver *driver);

/* A library's driver with its operations looked up, or NULL if it has none or that will not load.
 * Only such a driver may be given to the functions below. */
static inline cushim_driver *csm_driver_of(const cushim_library *library)
{
    cushim_driver *driver = library->driver;
    return !driver || driver->ready ? driver : csm_driver_prepare(driver);
}

/* Shims of 0.1 do not name the operations that marks need, and tell of no work. `driver` may be
 * NULL. Relaxed: like any operation, it follows the load of `ready`. */
static inline bool csm_can_mark(cushim_driver *driver)
{
    return driver &&
           atomic_load_explicit(&driver->found[CUSHIM_OP_STREAM_ID], memory_order_relaxed);
}

/* Any one that can, or NULL. The second also prepares that of the driver's own shims. */
cushim_driver *csm_marking_driver(void);
cushim_driver *csm_find_marking_driver(void);

/* 0 if there is none, or the driver will not say. */
uint64_t csm_current_context(cushim_driver *driver);
/* Of the current context if `context` is 0. */
int csm_context_id(cushim_driver *driver, uint64_t context, uint64_t *id);
int csm_push_context(cushim_driver *driver, uint64_t context);
void csm_pop_context(cushim_driver *driver);
int csm_device_of_context(cushim_driver *driver, uint64_t context, int *device);
int csm_context_of_green(cushim_driver *driver, uint64_t green, uint64_t *context);
int csm_retain_primary(cushim_driver *driver, int device, uint64_t *context);
int csm_release_primary(cushim_driver *driver, int device);
/* Only while something else retains it. */
int csm_primary_context(cushim_driver *driver, int device, uint64_t *context);
int csm_primary_state(cushim_driver *driver, int device, bool *active);

/* Whether a status proves that the context is no more. */
bool csm_means_destroyed(const cushim_driver *driver, int status);
/* Whether the driver says that the context with this handle and id is no more. If not, `*status`
 * is that of the question: a faulted context, for one, gives no answer. */
bool csm_context_has_ended(cushim_driver *driver, uint64_t context, uint64_t id, int *status);
/* The handle is not enough: what is current may be an earlier, dead context that had it. */
bool csm_context_is_current(cushim_driver *driver, uint64_t context, uint64_t id);
/* Whether this is a thread of the driver's own, where it refuses calls. */
bool csm_driver_refuses_thread(cushim_driver *driver);

/* The handle that means the same stream to the driver's legacy entry points. */
uint64_t csm_stream_handle(const cushim_driver *driver, cushim_stream stream);
bool csm_is_default_stream(const cushim_driver *driver, uint64_t stream);
int csm_context_of_stream(cushim_driver *driver, uint64_t stream, uint64_t *context);
int csm_synchronize_stream(cushim_driver *driver, uint64_t stream);
/* Ruins a capture on that stream. */
int csm_stream_id(cushim_driver *driver, uint64_t stream, uint64_t *id);
/* One that does not wait for the legacy stream. */
int csm_create_stream(cushim_driver *driver, uint64_t *stream);
void csm_destroy_stream(cushim_driver *driver, uint64_t stream);
int csm_stream_wait(cushim_driver *driver, uint64_t stream, uint64_t event);
/* Both fail while a blocking stream captures. The second ruins a capture that begins meanwhile. */
int csm_check_legacy_stream(cushim_driver *driver);
int csm_query_legacy_stream(cushim_driver *driver, bool *idle);

int csm_create_event(cushim_driver *driver, uint64_t *event);
void csm_destroy_event(cushim_driver *driver, uint64_t event);
int csm_record_event(cushim_driver *driver, uint64_t event, uint64_t stream);
int csm_synchronize_event(cushim_driver *driver, uint64_t event);
int csm_query_event(cushim_driver *driver, uint64_t event, bool *passed);

/* An invalidated capture that has not been ended counts too. */
int csm_is_capturing(cushim_driver *driver, uint64_t stream, bool *capturing);
bool csm_lacks_valid_capture(cushim_driver *driver, uint64_t stream);

struct capture_state {
    bool is_open;
    uint64_t id, graph; /* 0 unless it is also valid */
};

/* Only for a stream that the caller is giving work. The driver crashes if another thread ends the
 * capture and destroys its graph just then. */
int csm_capture_state(cushim_driver *driver, uint64_t stream, struct capture_state *state);
bool csm_exchange_capture_mode(cushim_driver *driver, int *mode);

/* Marks all work now queued in the current context, which must not be capturing. A driver that
 * cannot mark waits for that work instead, and the mark is 0. */
int csm_mark_work(cushim_driver *driver, uint64_t context, uint64_t *mark);
int csm_await_mark(cushim_driver *driver, uint64_t mark);
/* Of one byte of pinned memory, in the current context. */
CSM_COLD int csm_allocate_and_free(cushim_driver *driver);

/* 0 if the driver does not know. */
CSM_COLD uint64_t csm_allocation_size(cushim_driver *driver, uint64_t address);

/* Whether the memory at a valid address ends with a context. */
CSM_COLD bool csm_is_in_context(cushim_driver *driver, uint64_t address);

/* With NULL `nodes`, only counts them. */
CSM_COLD int csm_graph_nodes(cushim_driver *driver, uint64_t graph, void **nodes, size_t *count);
CSM_COLD int csm_node_type(cushim_driver *driver, uint64_t node, int *type);
CSM_COLD int csm_child_graph(cushim_driver *driver, uint64_t node, uint64_t *graph);
/* 0 if the driver will not say. */
CSM_COLD uint64_t csm_context_of_kernel_node(cushim_driver *driver, uint64_t node);

struct kernel_node {
    uint64_t function, kernel, context; /* any may be 0 */
    const void *parameters, *extra;
};

struct node_address {
    uint64_t first, last; /* of the bytes that it touches; 0 for an array */
    bool is_on_device;
};

CSM_COLD int csm_kernel_node(cushim_driver *driver, uint64_t node, struct kernel_node *kernel);
/* The destination comes first. */
CSM_COLD int csm_copy_node(cushim_driver *driver, uint64_t node, struct node_address sides[2]);
CSM_COLD int csm_fill_node(cushim_driver *driver, uint64_t node, struct node_address *target);
/* A node that waits for or writes values in memory, by the ABI's number for its type. Its
 * operations stay the node's own. */
enum { VALUE_NODE = 12 };
CSM_COLD int csm_value_node(cushim_driver *driver, uint64_t node, const void **operations,
                            unsigned *count);
/* False for one that names no address. */
bool csm_value_target(const void *operations, unsigned index, struct node_address *target);

/* Attributes, as the ABI numbers them. Y and Z follow each X. */
enum { DEVICE_BLOCK_THREADS = 1, DEVICE_BLOCK_X = 2, DEVICE_GRID_X = 5 };
enum { DEVICE_READS_PAGEABLE = 88, DEVICE_SHARED_OPT_IN = 97 };
enum {
    KERNEL_BLOCK_THREADS = 0,
    KERNEL_STATIC_SHARED = 1,
    KERNEL_REGISTERS = 4,
    KERNEL_DYNAMIC_SHARED = 8
};

CSM_COLD int csm_device_attribute(cushim_driver *driver, int device, int attribute, int *value);
CSM_COLD int csm_kernel_attribute(cushim_driver *driver, uint64_t kernel, bool is_function,
                                  int device, int attribute, int *value);
/* Of the current context's device, in bytes. */
CSM_COLD int csm_memory_info(cushim_driver *driver, uint64_t *unused, uint64_t *total);
/* The allocation or registration that holds an address. To find none is no error to the driver. */
CSM_COLD bool csm_range_around(cushim_driver *driver, uint64_t address, uint64_t *base,
                               uint64_t *size);

/* Makes the graph own a new user object. Even if that fails, `destructor` is called provided that
 * `*object` was set. */
CSM_COLD int csm_attach_to_graph(cushim_driver *driver, uint64_t graph, void (*destructor)(void *),
                                 void *data, uint64_t *object);
CSM_COLD void csm_detach_from_graph(cushim_driver *driver, uint64_t graph, uint64_t object);
int csm_host_node(cushim_driver *driver, uint64_t node, cushim_fn *function, void **data);

/* For a function or a kernel, which the driver tells apart by refusing the wrong question. */
const char *csm_kernel_name(cushim_driver *driver, uint64_t kernel, bool *is_function);
/* SIZE_MAX if the driver will not say. */
size_t csm_kernel_parameter_count(cushim_driver *driver, uint64_t kernel, bool is_function);
bool csm_kernel_parameter(cushim_driver *driver, uint64_t kernel, bool is_function, size_t index,
                          size_t *offset, size_t *size);
/* 0 if the driver will not say. */
uint64_t csm_module_of_function(cushim_driver *driver, uint64_t function);
/* The arguments among a launch's `extra` options, or NULL. */
const char *csm_argument_buffer(const cushim_driver *driver, const void *extra, size_t *size);

CSM_PRIVATE_END

#endif

/* ---- runtime/objects/holders.h ---- */
/* What a record holds besides its parent, and which handles are parts of it.
 *
 * There is one way to keep an object alive: a hold on its record, which puts off its release. A
 * scope, a child, a dependent, a stream's queued work and a graph each take one. Few records hold
 * more than a parent, so the rest is kept here, beside the record.
 *
 * One lock guards all holders, parts and bundles. It is taken before a shard's, and nothing is let
 * go while it is held. */
#ifndef CUSHIM_HOLDERS_H
#define CUSHIM_HOLDERS_H


CSM_PRIVATE_BEGIN

struct holder {
    struct link by_ref;
    cushim_ref ref;
    uint64_t handle;         /* 0 unless it is a part of itself */
    struct map dependencies; /* the refs that it holds */
    struct member *parts;
    size_t shares; /* see shares.c */

    /* Of a binding's own data: its closure, and once the record has gone, what that was to drop. */
    cushim_ref own_data;
    cushim_drop_fn drop;
    void *data;

    /* Of a graph or an exec. */
    struct map bundles; /* their ids, under the node that each is for, or else under themselves */
    bool is_exec, allocates;
};

void csm_holders_start(void);
void csm_holders_lock(void);
void csm_holders_unlock(void);

/* All that follow need the lock. */

struct holder *csm_holder_find(cushim_ref ref);
/* NULL if the record has gone, or out of memory. */
struct holder *csm_holder_get(cushim_ref ref);
/* Takes it out, with its parts. The caller lets go of what it holds, and frees it. */
struct holder *csm_holder_take(cushim_ref ref);

/* The record that has this handle, or of which it is a part; or 0. */
cushim_ref csm_whole_of(uint64_t handle);
/* The record of which a range around this address is a part, or 0. */
cushim_ref csm_whole_around(uint64_t address);
/* `size` is 0 for a handle. Does nothing if `whole` is 0, or out of memory. */
void csm_part_add(uint64_t part, uint64_t size, cushim_ref whole);
/* The driver has given this handle to something new. */
void csm_part_forget(uint64_t handle);

CSM_PRIVATE_END

#endif

#include <stdlib.h>

enum { FEW_EXECS = 16 };

struct kept_step {
    struct step step;
    unsigned char *bytes;
};

struct outline {
    struct link link;
    struct outline *next;
    cushim_ref exec;
    uint64_t cleared_at; /* csm_burials() plus 1, or 0 */
    uint64_t changed_at; /* the serial of the latest launch before its latest change */
    struct map nodes;    /* the steps of each: the first in the upper half, the end in the lower */
    size_t count, room;
    struct kept_step *steps;
};

static struct {
    csm_lock
        lock; /* guards the rest, and the outlines; is taken before a shard's, or the launches' */
    struct table table;
    struct link *only_bucket;
    struct outline *all;
    size_t next_sweep; /* a number of outlines */
} outlines;

void csm_execs_start(void)
{
    csm_lock_init(&outlines.lock);
    csm_table_init(&outlines.table, &outlines.only_bucket);
    outlines.all = NULL;
    outlines.next_sweep = FEW_EXECS;
}

static uint64_t hash_of_outline(const struct link *link)
{
    return csm_hash(CSM_CONTAINER(link, struct outline, link)->exec);
}

/* With the lock. */
static struct outline *find_outline(cushim_ref exec)
{
    struct link *link = *csm_table_chain(&outlines.table, csm_hash(exec));
    while (link && CSM_CONTAINER(link, struct outline, link)->exec != exec)
        link = link->next;
    return link ? CSM_CONTAINER(link, struct outline, link) : NULL;
}

static void empty_outline(struct outline *outline)
{
    for (size_t i = 0; i < outline->count; i++)
        free(outline->steps[i].bytes);
    free(outline->steps);
    csm_map_free(&outline->nodes);
}

cushim_ref csm_exec_with_handle(uint64_t handle)
{
    struct view view;
    return csm_registry_find_handle(handle, 0, &view) ? view.ref : 0;
}

static void note_code(struct step *step, uint64_t part)
{
    csm_holders_lock();
    cushim_ref whole = csm_whole_of(part);
    bool is_watched = whole && csm_holder_get(whole); /* its end then counts as a burial */
    csm_holders_unlock();
    struct cushim_record *record = is_watched ? csm_record_lock(whole) : NULL;
    if (!record)
        return;
    step->code = whole;
    step->code_kind = record->kind;
    step->code_handle = record->value;
    csm_record_unlock(record);
}

static struct kept_step kernel_step(cushim_driver *driver, const struct kernel_node *node,
                                    uint64_t (*function_of)(uint64_t))
{
    struct known_kernel kernel =
        csm_know_kernel(driver, node->function ? node->function : node->kernel, function_of, true);
    struct kept_step kept = {{.type = STEP_KERNEL, .signature = kernel.signature}, NULL};
    if (kernel.handle)
        note_code(&kept.step, kernel.handle);
    if (!kept.step.code && node->kernel)
        note_code(&kept.step, node->kernel);
    if (!kernel.signature)
        return kept;
    if (!kept.step.code && kernel.is_function)
        note_code(&kept.step, csm_module_of_function(driver, kernel.handle));
    if ((kept.bytes = calloc(1, (size_t)kernel.signature->size + 1))) {
        kept.step.size = kernel.signature->size;
        csm_pack_arguments(driver, kernel.signature, node->parameters, node->extra, kept.bytes);
    }
    return kept;
}

/* The host's ordinary memory may lie where an allocation once did. */
static struct kept_step memory_step(enum step_type type, const struct node_address *sides,
                                    uint32_t count)
{
    uint64_t(*ends)[2] = calloc(count, sizeof *ends);
    for (uint32_t i = 0; ends && i < count; i++) {
        if (sides[i].is_on_device || csm_find_holder(NULL, sides[i].first, &(struct view){0})) {
            ends[i][0] = sides[i].first;
            ends[i][1] = sides[i].last;
        }
    }
    return (struct kept_step){{.type = type, .size = ends ? count * sizeof *ends : 0},
                              (unsigned char *)ends};
}

static void add_step(struct outline *outline, struct kept_step kept)
{
    if (outline->count == outline->room) {
        size_t room = 2 * outline->room + 4;
        struct kept_step *steps = realloc(outline->steps, room * sizeof *steps);
        if (!steps) {
            free(kept.bytes);
            return;
        }
        outline->steps = steps;
        outline->room = room;
    }
    outline->steps[outline->count++] = kept;
}

static void outline_values(cushim_driver *driver, struct outline *outline, uint64_t node)
{
    const void *operations;
    unsigned count;
    struct node_address target;
    if (csm_value_node(driver, node, &operations, &count) == 0)
        for (unsigned i = 0; i < count; i++)
            if (csm_value_target(operations, i, &target))
                add_step(outline, memory_step(STEP_VALUE, &target, 1));
}

static void outline_graph(cushim_driver *driver, struct outline *outline, uint64_t graph);

static void outline_node(cushim_driver *driver, struct outline *outline, uint64_t node)
{
    uint64_t first = outline->count, child;
    struct kernel_node kernel;
    struct node_address sides[2];
    int type;
    if (csm_node_type(driver, node, &type))
        return;
    if (type == driver->values.kernel_node && csm_kernel_node(driver, node, &kernel) == 0)
        add_step(outline, kernel_step(driver, &kernel, NULL));
    else if (type == driver->values.copy_node && csm_copy_node(driver, node, sides) == 0)
        add_step(outline, memory_step(STEP_COPY, sides, 2));
    else if (type == driver->values.fill_node && csm_fill_node(driver, node, sides) == 0)
        add_step(outline, memory_step(STEP_FILL, sides, 1));
    else if (type == VALUE_NODE)
        outline_values(driver, outline, node);
    else if (type == driver->values.child_node && csm_child_graph(driver, node, &child) == 0)
        outline_graph(driver, outline, child);
    struct map_entry *entry = csm_map_add(&outline->nodes, node);
    if (entry)
        entry->value = first << 32 | outline->count;
}

static void outline_graph(cushim_driver *driver, struct outline *outline, uint64_t graph)
{
    size_t count = 0;
    if (csm_graph_nodes(driver, graph, NULL, &count) || !count)
        return;
    void **nodes = (void **)calloc(count, sizeof *nodes);
    if (nodes && csm_graph_nodes(driver, graph, nodes, &count) == 0)
        for (size_t i = 0; i < count; i++)
            outline_node(driver, outline, (uintptr_t)nodes[i]);
    free((void *)nodes);
}

/* With the lock. */
static void sweep_outlines(void)
{
    for (struct outline **place = &outlines.all, *outline; (outline = *place);) {
        struct cushim_record *record = csm_record_lock(outline->exec);
        if (record)
            csm_record_unlock(record);
        if (record || csm_has_open_launch(outline->exec)) {
            place = &outline->next;
            continue;
        }
        *place = outline->next;
        csm_table_remove(&outlines.table, &outline->link, csm_hash(outline->exec), hash_of_outline);
        empty_outline(outline);
        free(outline);
    }
    outlines.next_sweep = outlines.table.count + outlines.table.count / 2 + FEW_EXECS;
}

static void note_change(struct outline *outline)
{
    outline->cleared_at = 0;
    outline->changed_at = csm_latest_launch();
}

/* With the lock. An update pairs the nodes in a way of its own, and leaves disabled ones so. */
static void replace_outline(struct outline *known, const struct outline *fresh)
{
    bool has_disabled = false;
    for (size_t i = 0; i < known->count; i++)
        has_disabled |= known->steps[i].step.is_disabled;
    empty_outline(known);
    known->nodes = fresh->nodes;
    known->steps = fresh->steps;
    known->count = fresh->count;
    note_change(known);
    for (size_t i = 0; has_disabled && i < known->count; i++)
        known->steps[i].step.is_outdated = known->steps[i].step.is_disabled = true;
}

void csm_exec_made(cushim_library *library, cushim_ref exec, uint64_t graph)
{
    cushim_driver *driver = csm_driver_of(library);
    struct outline *fresh = driver ? calloc(1, sizeof *fresh) : NULL;
    if (!fresh)
        return;
    fresh->exec = exec;
    outline_graph(driver, fresh, graph);

    csm_acquire(&outlines.lock);
    struct outline *known = find_outline(exec);
    if (known) {
        replace_outline(known, fresh);
        free(fresh);
    } else {
        fresh->next = outlines.all;
        outlines.all = fresh;
        csm_table_insert(&outlines.table, &fresh->link, csm_hash(exec), hash_of_outline);
    }
    if (outlines.table.count >= outlines.next_sweep)
        sweep_outlines();
    csm_unlock(&outlines.lock);
}

struct step_span {
    struct kept_step *first;
    size_t count;
};

/* Takes the lock, for a change to a node. One that is not known may be any, so then all the steps
 * are outdated. That follows an update, since nodes keep the handles of the first graph. */
static struct step_span lock_node(uint64_t handle, uint64_t node, bool disables)
{
    cushim_ref exec = csm_exec_with_handle(handle);
    csm_acquire(&outlines.lock);
    struct outline *outline = find_outline(exec);
    if (!outline || !outline->count)
        return (struct step_span){0};
    note_change(outline);
    const struct map_entry *entry = node ? csm_map_find(&outline->nodes, node) : NULL;
    if (entry)
        return (struct step_span){outline->steps + (entry->value >> 32),
                                  (uint32_t)entry->value - (entry->value >> 32)};
    for (size_t i = 0; i < outline->count; i++) {
        outline->steps[i].step.is_outdated = true;
        outline->steps[i].step.is_disabled |= disables;
    }
    return (struct step_span){0};
}

void csm_exec_node_changes(uint64_t exec, uint64_t node)
{
    struct step_span span = lock_node(exec, node, false);
    for (size_t i = 0; i < span.count; i++)
        span.first[i].step.is_outdated = true;
    csm_unlock(&outlines.lock);
}

void csm_exec_node_launches(const cushim_work *work, uint64_t kernel, const void *parameters,
                            const void *extra, uint64_t (*function_of)(uint64_t))
{
    struct kernel_node node = {.function = kernel, .parameters = parameters, .extra = extra};
    struct kept_step kept = kernel_step(work->driver, &node, function_of);
    struct step_span span = lock_node(work->graph, work->node, false);
    if (span.count == 1) {
        unsigned char *old = span.first->bytes;
        kept.step.is_disabled = span.first->step.is_disabled;
        *span.first = kept;
        kept.bytes = old;
    }
    csm_unlock(&outlines.lock);
    free(kept.bytes);
}

void cushim_check_switch(uint64_t exec, uint64_t node, bool enabled)
{
    struct step_span span = lock_node(exec, node, !enabled);
    for (size_t i = 0; i < span.count; i++)
        span.first[i].step.is_disabled = !enabled;
    csm_unlock(&outlines.lock);
}

bool csm_exec_step(cushim_ref exec, size_t index, struct step_copy *copy)
{
    csm_acquire(&outlines.lock);
    const struct outline *outline = find_outline(exec);
    const struct kept_step *kept =
        outline && index < outline->count ? &outline->steps[index] : NULL;
    if (kept)
        copy->step = kept->step;
    if (kept && kept->step.size)
        memcpy(copy->bytes, kept->bytes, kept->step.size);
    csm_unlock(&outlines.lock);
    return kept != NULL;
}

bool csm_exec_has_changed_since(cushim_ref exec, uint64_t launch)
{
    csm_acquire(&outlines.lock);
    const struct outline *outline = find_outline(exec);
    bool has_changed = outline && outline->changed_at >= launch;
    csm_unlock(&outlines.lock);
    return has_changed;
}

bool csm_exec_is_cleared(cushim_ref exec, uint64_t burials)
{
    csm_acquire(&outlines.lock);
    const struct outline *outline = find_outline(exec);
    bool is_cleared = !outline || outline->cleared_at == burials + 1;
    csm_unlock(&outlines.lock);
    return is_cleared;
}

void csm_exec_clear(cushim_ref exec, uint64_t burials)
{
    csm_acquire(&outlines.lock);
    struct outline *outline = find_outline(exec);
    if (outline)
        outline->cleared_at = burials + 1;
    csm_unlock(&outlines.lock);
}

/* ---- runtime/check/faults.c ---- */
/* A kernel's fault is sticky: every later call in its context returns it. It gets one report. */


enum { REMEMBERED = 16 };

/* A faulted context will not give its id, so it is known by its handle and what cushim recorded. */
struct faulted {
    uint64_t handle, id;
    bool has_id;
};

static struct {
    csm_lock lock; /* guards the rest */
    struct fault {
        struct faulted context;
        struct message report;
    } latest[REMEMBERED];
    size_t count;
} faults;

void csm_faults_start(void)
{
    csm_lock_init(&faults.lock);
    faults.count = 0;
}

bool csm_is_fault(const cushim_library *library, int64_t status)
{
    for (size_t i = 0; i < library->fault_count; i++)
        if (library->faults[i] == status)
            return true;
    return false;
}

static struct faulted current_context(const cushim_library *library)
{
    cushim_driver *driver = csm_driver_of(library);
    uint64_t handle = driver ? csm_current_context(driver) : 0;
    struct context *context = handle ? csm_context_with_handle(handle) : NULL;
    struct faulted faulted = {handle, context ? context->id : 0, context != NULL};
    csm_context_put(context);
    return faulted;
}

/* With the lock held. A thread with no context cannot tell which fault it has met, and is given the
 * newest. A fault that such a thread reported belongs to the next context that is found faulted. */
static const struct fault *reported(struct faulted now)
{
    for (size_t n = 1; n <= faults.count && n <= REMEMBERED; n++) {
        struct fault *fault = &faults.latest[(faults.count - n) % REMEMBERED];
        struct faulted known = fault->context;
        if (!now.handle ||
            (known.handle == now.handle && (!now.has_id || (known.has_id && known.id == now.id))))
            return fault;
    }
    struct fault *newest = faults.count ? &faults.latest[(faults.count - 1) % REMEMBERED] : NULL;
    if (!newest || newest->context.handle)
        return NULL;
    newest->context = now;
    return newest;
}

static void describe_fault(struct fault *fault, const cushim_call *call, int64_t status)
{
    struct message *report = &fault->report;
    csm_say(report, "%s: %s on thread %u: ", call->name, csm_code_text(call->library, status).text,
            csm_this_thread_id());
    if (call->launch)
        csm_say(report, "%s faulted, and its context is unusable from now on.",
                csm_has_other_suspects(call->launch) ? "this launch or one that ran beside it"
                                                     : "this launch");
    else
        csm_say(report,
                "a kernel has faulted. The error only surfaced in this call; its cause lies "
                "earlier, and the context is unusable from now on.");
    const cushim_driver *driver = call->library->driver;
    if (driver && status == driver->values.failed_assertion)
        csm_say(report, " An assertion in the kernel failed, and the driver prints which.");
    csm_say_suspects(report, call->launch, fault->context.has_id ? &fault->context.id : NULL);
    if (csm_check_level != CHECK_SYNC)
        csm_say(report, "\nRun with CUSHIM_CHECK=sync to find the very launch. For cushim run, "
                        "that is --check sync.");
}

/* Replaces it with its context's earlier one, if there is one. */
static bool recall_fault(struct fault *fault, bool keep_if_new)
{
    csm_acquire(&faults.lock);
    const struct fault *earlier = reported(fault->context);
    if (earlier)
        *fault = *earlier;
    else if (keep_if_new)
        faults.latest[faults.count++ % REMEMBERED] = *fault;
    csm_unlock(&faults.lock);
    return earlier != NULL;
}

CSM_COLD void csm_report_fault(const cushim_call *call, int64_t status)
{
    /* Every later call comes here too, and a description takes long. */
    struct fault fault = {.context = current_context(call->library)};
    bool is_known = recall_fault(&fault, false);
    if (!is_known) {
        describe_fault(&fault, call, status);
        is_known = recall_fault(&fault, true);
    }
    if (is_known)
        csm_fail(status, "%s: the context has faulted, as reported: %s", call->name,
                 fault.report.text);
    else
        csm_report_unfolded(status, &fault.report);
}

/* ---- runtime/check/launches.c ---- */
/* Everything about a launch is written down before it starts, because after a fault the driver
 * answers no more questions. A wait that succeeds closes only the launches whose calls had returned
 * when it began: another thread's may have reached the driver too late to be waited for. */


/* ---- runtime/contexts/streams.h ---- */
/* The streams that cushim made and has not seen go, which it may therefore mark at any time. */
#ifndef CUSHIM_STREAMS_H
#define CUSHIM_STREAMS_H


CSM_PRIVATE_BEGIN

struct made_stream {
    uint64_t handle;
    uint64_t id;             /* or for now its ref, if a teardown was in the way of asking */
    uint64_t owner_id;       /* of its context, or of that one's primary if it is green */
    bool is_marked;          /* just before it entered a capture that cushim believes open */
    csm_deadline wary_until; /* a capture has lately begun on it unannounced */
};

/* Other code may destroy the streams that nobody owns, so they count as made by it. Written only by
 * the start. */
extern bool csm_streams_are_shared;

void csm_streams_start(void);

/* If this fails, the stream is treated like any that cushim did not make. */
void csm_streams_add(cushim_driver *driver, struct context *context, uint64_t handle,
                     cushim_ref ref);
/* Before it is destroyed; with no driver, before other code gets it. Returns what csm_barrier_raise
 * does. */
bool csm_streams_remove(cushim_driver *driver, uint64_t handle);
void csm_streams_forget_context(struct context *context);

/* These usually take no lock. A result is borrowed from the thread's cache, as a context is. The
 * second looks only there, and may give NULL. */
const struct known_stream *csm_known_stream(uint64_t handle);
const struct known_stream *csm_known_stream_of(cushim_ref ref);
bool csm_is_still_known(const struct known_stream *known);
/* Looks only in the cache too, so false proves nothing. */
bool csm_is_known_as_made(const struct thread *thread, uint64_t handle);
/* As csm_context_here. */
struct context *csm_stream_context(cushim_driver *driver, const struct known_stream *known);

static inline bool csm_stream_is_made(uint64_t handle)
{
    return csm_known_stream(handle)->ref != 0;
}

/* To use the stream, ask inside an access with its key. */
bool csm_streams_look_up(uint64_t handle, struct made_stream *stream);
/* Its id. Inside that access and one of its context, for a stream that is not capturing. */
uint64_t csm_stream_learn_id(cushim_driver *driver, const struct made_stream *stream);
/* Those of a context and its green contexts. The caller frees `*handles`. False if out of memory.
 */
bool csm_streams_list(struct context *context, uint64_t **handles, size_t *count);

/* Around a call that may make the stream capture. Its earlier work cannot be marked after that. The
 * second is for when the first has returned true, and moves it to that capture's list, or to none.
 */
bool csm_stream_before_capture(cushim_driver *driver, uint64_t handle);
void csm_stream_in_capture(uint64_t handle, struct member **streams_of_capture);
void csm_streams_leave_capture(struct member **streams_of_capture);

void csm_stream_be_wary(uint64_t handle, csm_deadline until);

CSM_PRIVATE_END

#endif

#include <string.h>

static struct {
    csm_spinlock lock; /* guards the rest */
    uint64_t latest;   /* serial */
    uint64_t waits;    /* that have begun */
    bool overflowed;
    /* A ring of the places' numbers, each once. From `first` on come those of the `count` open
     * launches, oldest first, and then the free ones. So only open launches push one out. */
    size_t first, count;
    uint16_t order[REMEMBERED_LAUNCHES];
    struct launch places[REMEMBERED_LAUNCHES];
    /* The odd size keeps their first bytes from competing for a few lines of the cache. */
    _Alignas(CSM_CACHE_LINE) unsigned char arguments[REMEMBERED_LAUNCHES]
                                                    [ARGUMENT_BYTES + CSM_CACHE_LINE];
} launches;

static _Atomic uint64_t graph_launches;

uint64_t csm_graph_launches(void)
{
    return graph_launches;
}

void csm_launches_start(void)
{
    launches.lock = false;
    launches.count = 0;
    launches.overflowed = false;
    for (size_t i = 0; i < REMEMBERED_LAUNCHES; i++)
        launches.order[i] = (uint16_t)i;
}

/* With the lock, like all down to drop_closed. */
static uint16_t *nth_place(size_t n)
{
    return &launches.order[(launches.first + n) % REMEMBERED_LAUNCHES];
}

static struct launch *nth_open(size_t n)
{
    return &launches.places[*nth_place(n)];
}

static unsigned char *arguments_of(const struct launch *launch)
{
    return launches.arguments[launch - launches.places];
}

static struct launch *newest_up_to(uint64_t serial)
{
    size_t n = launches.count;
    while (n && nth_open(n - 1)->serial > serial)
        n--;
    return n ? nth_open(n - 1) : NULL;
}

/* NULL if it is done or forgotten. */
static struct launch *open_launch(uint64_t serial)
{
    struct launch *launch = newest_up_to(serial);
    return launch && launch->serial == serial ? launch : NULL;
}

/* Frees the places of those whose serial has been cleared. */
static void drop_closed(void)
{
    size_t kept = 0;
    for (size_t n = 0; n < launches.count; n++) {
        uint16_t place = *nth_place(n);
        if (!launches.places[place].serial)
            continue;
        *nth_place(n) = *nth_place(kept);
        *nth_place(kept++) = place;
    }
    launches.count = kept;
}

uint64_t csm_latest_launch(void)
{
    csm_spin_lock(&launches.lock);
    uint64_t latest = launches.latest;
    csm_spin_unlock(&launches.lock);
    return latest;
}

bool csm_launches_overflowed(void)
{
    csm_spin_lock(&launches.lock);
    bool overflowed = launches.overflowed;
    csm_spin_unlock(&launches.lock);
    return overflowed;
}

bool csm_launch_up_to(uint64_t serial, struct launch *copy, unsigned char *arguments)
{
    csm_spin_lock(&launches.lock);
    const struct launch *launch = newest_up_to(serial);
    if (launch)
        *copy = *launch;
    if (launch && launch->signature && arguments)
        memcpy(arguments, arguments_of(launch), launch->signature->size);
    csm_spin_unlock(&launches.lock);
    return launch != NULL;
}

bool csm_has_open_launch(cushim_ref exec)
{
    bool found = false;
    csm_spin_lock(&launches.lock);
    for (size_t n = 0; n < launches.count && !found; n++)
        found = nth_open(n)->exec == exec;
    csm_spin_unlock(&launches.lock);
    return found;
}

void csm_launches_lose_stream(uint64_t stream)
{
    csm_spin_lock(&launches.lock);
    for (size_t n = 0; n < launches.count; n++)
        nth_open(n)->stream_destroyed |= nth_open(n)->stream == stream;
    csm_spin_unlock(&launches.lock);
}

static bool is_per_thread(const cushim_driver *driver, uint64_t stream)
{
    return stream == (uint64_t)driver->values.per_thread_stream;
}

/* Takes the lock, and returns a free place or else the oldest launch's, with a new serial. */
static struct launch *lock_next_launch(void)
{
    csm_spin_lock(&launches.lock);
    if (launches.count < REMEMBERED_LAUNCHES) {
        launches.count++;
    } else {
        launches.first++;
        launches.overflowed = true;
    }
    struct launch *launch = nth_open(launches.count - 1);
    launch->serial = ++launches.latest;
    return launch;
}

/* With one question to the driver for a default stream, and none for one that cushim saw made. */
static struct context *context_of_launch(cushim_driver *driver, uint64_t stream, bool is_default)
{
    struct context *context = NULL;
    uint64_t id;
    if (is_default) {
        if (csm_context_id(driver, 0, &id) == 0)
            context = csm_context_with_id(id);
    } else {
        const struct known_stream *known = csm_known_stream(stream);
        if (known->ref)
            context = csm_context_with_id(known->context_id);
    }
    return context ? context : csm_context_here(driver, stream);
}

CSM_PER_THREAD(struct attempted_launch, own_attempt)

const struct attempted_launch *csm_attempted_launch(void)
{
    return own_attempt();
}

CSM_HOT void cushim_check_launch(cushim_call *call, const cushim_launch *given)
{
    cushim_driver *driver = csm_driver_of(call->library);
    if (!driver)
        return;
    uint64_t stream = csm_stream_handle(driver, given->stream);
    bool capturing;
    if (csm_is_capturing(driver, stream, &capturing))
        return;
    struct known_kernel kernel = csm_know_kernel(driver, given->kernel, given->function_of,
                                                 csm_check_options.reads_arguments);
    struct attempted_launch *attempt = own_attempt();
    memcpy(attempt->grid, given->grid, sizeof attempt->grid);
    memcpy(attempt->block, given->block, sizeof attempt->block);
    attempt->shared_bytes = given->shared_bytes;
    attempt->kernel = kernel;
    call->is_launch = true;
    if (capturing)
        return;

    if (!given->kernel && !given->grid[0])
        graph_launches++;
    const char *name = csm_sign(call->name);
    uint32_t thread = csm_this_thread.id ? csm_this_thread.id : csm_this_thread_id();
    bool is_default = csm_is_default_stream(driver, stream);
    struct context *context = context_of_launch(driver, stream, is_default);

    struct launch *launch = lock_next_launch();
    launch->first_wait = 0;
    launch->call = name;
    launch->stream = stream;
    launch->context_id = context ? context->id : 0;
    launch->primary_id = context ? csm_owning_context(context)->id : 0;
    launch->thread = thread;
    launch->stream_thread = is_per_thread(driver, stream) ? thread : 0;
    memcpy(launch->grid, given->grid, sizeof launch->grid);
    memcpy(launch->block, given->block, sizeof launch->block);
    launch->has_context = context != NULL;
    launch->default_stream = is_default;
    launch->stream_destroyed = false;
    launch->signature = kernel.signature;
    launch->exec = call->exec;
    if (kernel.signature)
        csm_pack_arguments(driver, kernel.signature, (const void *)given->parameters,
                           (const void *)given->extra, arguments_of(launch));
    call->launch = launch->serial;
    csm_spin_unlock(&launches.lock);
    call->stream = stream;
}

void csm_launch_close(uint64_t serial)
{
    csm_spin_lock(&launches.lock);
    struct launch *launch = open_launch(serial);
    if (launch)
        launch->serial = 0;
    drop_closed();
    csm_spin_unlock(&launches.lock);
}

void csm_launch_note_queued(uint64_t serial)
{
    csm_spin_lock(&launches.lock);
    struct launch *launch = open_launch(serial);
    if (launch)
        launch->first_wait = launches.waits + 1;
    csm_spin_unlock(&launches.lock);
}

void cushim_check_wait(cushim_call *call, cushim_stream stream, uint64_t context)
{
    cushim_driver *driver = csm_driver_of(call->library);
    if (!driver)
        return;
    call->stream = stream.given ? csm_stream_handle(driver, stream) : 0;
    call->context = context;
    csm_spin_lock(&launches.lock);
    if (launches.count)
        call->wait = ++launches.waits;
    csm_spin_unlock(&launches.lock);
}

void csm_wait_end(const cushim_call *call)
{
    cushim_driver *driver = call->library->driver;
    uint64_t id = 0;
    bool by_context = !call->stream || csm_is_default_stream(driver, call->stream);
    if (by_context && csm_context_id(driver, call->context, &id))
        return;
    uint32_t stream_thread = is_per_thread(driver, call->stream) ? csm_this_thread_id() : 0;

    csm_spin_lock(&launches.lock);
    for (size_t n = 0; n < launches.count; n++) {
        struct launch *launch = nth_open(n);
        if (!launch->first_wait || launch->first_wait > call->wait)
            continue;
        bool in_context = !by_context || launch->context_id == id || launch->primary_id == id;
        bool in_stream = launch->stream == call->stream && launch->stream_thread == stream_thread &&
                         !launch->stream_destroyed;
        if (in_context && (in_stream || !call->stream))
            launch->serial = 0;
    }
    drop_closed();
    csm_spin_unlock(&launches.lock);
}

/* ---- runtime/check/leaks.c ---- */
/* What is live: at exit, on request, and when memory runs out. */


/* ---- runtime/loading/forwarder.h ---- */
/* Under `cushim run`, the driver's library is a forwarder with a copy of the runtime in it. That
 * copy sees every call, so it alone checks them, and any other copy in the process defers to it. */
#ifndef CUSHIM_FORWARDER_H
#define CUSHIM_FORWARDER_H


CSM_PRIVATE_BEGIN

/* Takes the place of CUSHIM_CHECK, which runtimes that know of no forwarder would obey too. */
#define CSM_FORWARDER_CHECK_VARIABLE "CUSHIM_RUN_CHECK"

/* Exported as cushim_forwarder_1. Copies of other releases read it, so it never changes. */
struct csm_forwarder {
    /* For a call that is the runtime's own, and so is neither traced nor made to fail. */
    cushim_fn (*operation)(int which, const char *symbol);
    bool (*is_dead_stream)(uint64_t stream);
    void (*report_live)(void);
    int (*wants_frames)(void);
    void (*set_frame)(const char *file, int line, const char *function);
};

/* Whether this is the forwarder's copy. Written before its set-up. */
extern bool csm_is_forwarder;

/* The forwarder that this copy defers to, or NULL. */
extern _Atomic(const struct csm_forwarder *) csm_forwarder;
/* Looks for it in a library that may be the driver's, and returns it. */
const struct csm_forwarder *csm_meet_forwarder(void *handle);
/* The same, whether or not any shims have loaded the driver. */
const struct csm_forwarder *csm_find_forwarder(void);

/* The variable that turns check mode on in this copy, or NULL if it is to stay off. */
const char *csm_check_variable(void);

CSM_PRIVATE_END

#endif

#include <inttypes.h>
#include <stdlib.h>

enum { SHOWN_GROUPS = 40, SHOWN_HOLDERS = 8 };

/* Objects of one kind from one call, and with stacks from one place. */
struct leak_group {
    const cushim_kind *kind;
    const char *creator;
    uint64_t count, bytes;
};

struct summary {
    struct map numbers; /* of the groups, plus 1 */
    struct leak_group *groups;
    size_t group_count, room;
    uint64_t total, bytes;
};

/* NULL if out of memory. */
static struct leak_group *group_of(struct summary *summary, const struct cushim_record *record)
{
    const char *creator = record->creator;
    uint64_t key = csm_is_signed(creator) ? (uintptr_t)creator : csm_hash_text(creator);
    struct map_entry *entry =
        csm_map_add(&summary->numbers, csm_hash(key + csm_hash_text(record->kind->name)) | 1);
    if (!entry || entry->value)
        return entry ? &summary->groups[entry->value - 1] : NULL;
    if (summary->group_count == summary->room) {
        size_t room = 2 * summary->room + SHOWN_GROUPS;
        struct leak_group *groups = realloc(summary->groups, room * sizeof *groups);
        if (!groups)
            return NULL;
        summary->groups = groups;
        summary->room = room;
    }
    entry->value = ++summary->group_count;
    summary->groups[entry->value - 1] = (struct leak_group){record->kind, creator, 0, 0};
    return &summary->groups[entry->value - 1];
}

static void note_live(struct cushim_record *record, void *state)
{
    struct summary *summary = state;
    if (record->inert || record->ownership == RELEASED)
        return;
    uint64_t bytes = record->kind->role == CUSHIM_ROLE_MEMORY ? record->size : 0;
    summary->total += record->counts;
    summary->bytes += bytes;
    struct leak_group *group = group_of(summary, record);
    if (group) {
        group->count += record->counts;
        group->bytes += bytes;
    }
}

static int compare_groups(const void *first, const void *second)
{
    const struct leak_group *a = first, *b = second;
    if (a->bytes != b->bytes)
        return a->bytes < b->bytes ? 1 : -1;
    if (a->count != b->count)
        return a->count < b->count ? 1 : -1;
    return strcmp(a->creator, b->creator);
}

/* The caller frees its groups. */
static struct summary summarise_live(void)
{
    struct summary summary = {0};
    csm_registry_visit(note_live, &summary);
    csm_map_free(&summary.numbers);
    if (summary.group_count)
        qsort(summary.groups, summary.group_count, sizeof *summary.groups, compare_groups);
    return summary;
}

static void say_leak_group(struct message *report, const struct leak_group *group)
{
    csm_say(report, "%" PRIu64 " x %s from %s", group->count, group->kind->name, group->creator);
    if (group->bytes)
        csm_say(report, ", %" PRIu64 " bytes", group->bytes);
}

/* With stacks it takes several notes. The last is left in `report`. */
static void say_live(struct message *report, const char *heading)
{
    struct summary summary = summarise_live();
    uint64_t rest = summary.total;
    if (summary.total)
        csm_say(report, "%s: %" PRIu64 " object%s", heading, summary.total,
                summary.total == 1 ? "" : "s");
    for (size_t i = 0; i < summary.group_count && i < SHOWN_GROUPS; i++) {
        struct message lines = {0};
        say_leak_group(&lines, &summary.groups[i]);
        csm_say_place(&lines, 4, "created", summary.groups[i].creator);
        if (report->length + lines.length > ROOM_FOR_LISTS) {
            csm_note(report);
            report->length = 0;
            csm_say(report, "%s, continued:", heading);
        }
        csm_say(report, "\n  %s", lines.text);
        rest -= summary.groups[i].count;
    }
    if (rest)
        csm_say(report, "\n  %" PRIu64 " of other kinds%s", rest,
                csm_keeps_stacks ? " or places" : "");
    free(summary.groups);
}

void cushim_report_live(void)
{
    csm_set_up();
    const struct csm_forwarder *forwarder = csm_find_forwarder();
    if (forwarder)
        forwarder->report_live();
    struct message report = {0};
    if (csm_checking())
        say_live(&report, "still live");
    if (report.length)
        csm_note(&report);
}

void csm_report_leaks(void)
{
    struct message report = {0};
    if (!csm_check_options.is_quiet)
        say_live(&report, "still live at exit");
    uint64_t folded = csm_reports_folded();
    if (folded)
        csm_say(&report, "%s%" PRIu64 " repeated report%s folded", report.length ? "\n" : "",
                folded, folded == 1 ? " was" : "s were");
    if (report.length)
        csm_note(&report);
}

static void say_device_memory(struct message *report, cushim_driver *driver)
{
    int mode = driver->values.relaxed_capture;
    bool relaxed = csm_exchange_capture_mode(driver, &mode);
    uint64_t unused, total;
    if (csm_current_context(driver) && csm_memory_info(driver, &unused, &total) == 0)
        csm_say(report,
                "\n  The device has %" PRIu64 " of %" PRIu64
                " bytes free. Contexts, pools' reserves and other processes use it too.",
                unused, total);
    if (relaxed)
        csm_exchange_capture_mode(driver, &mode);
}

void csm_check_shortage(const cushim_create *create, int64_t status)
{
    struct summary summary = summarise_live();
    if (!summary.bytes && create->kind->role != CUSHIM_ROLE_MEMORY && !create->stage) {
        free(summary.groups); /* there is nothing to add to the status */
        return;
    }
    struct message report = {0};
    /* A create that was tried again has its first line already. */
    if (create->stage)
        csm_say(&report, "%.*s", (int)strcspn(cushim_last_error(), "\n"), cushim_last_error());
    else
        csm_say(&report, "%s: out of memory, with %" PRIu64 " bytes live", create->call,
                summary.bytes);

    struct message brief = {0};
    csm_say(&brief, "%s: out of memory", create->call);
    for (size_t i = 0; i < summary.group_count && i < SHOWN_HOLDERS && summary.groups[i].bytes;
         i++) {
        csm_say(&report, "\n  ");
        say_leak_group(&report, &summary.groups[i]);
        csm_say_place_briefly(&report, 4, "created", summary.groups[i].creator);
        if (i == 0) {
            csm_say(&brief, "; most is held by ");
            say_leak_group(&brief, summary.groups);
        }
    }
    free(summary.groups);
    cushim_driver *driver = csm_driver_of(create->kind->library);
    if (driver)
        say_device_memory(&report, driver);
    csm_report_setback(status, create->call, &report, csm_keeps_stacks ? &report : &brief);
}

/* ---- runtime/check/limits.c ---- */
/* Explaining a launch that the driver has refused: which limit did it break? */


#include <inttypes.h>

struct limits {
    cushim_driver *driver;
    const struct attempted_launch *launch;
    int device;
    struct message *report;
};

/* Each gives UINT64_MAX if the driver will not say. */
static uint64_t limit_of_device(const struct limits *limits, int attribute)
{
    int value;
    return csm_device_attribute(limits->driver, limits->device, attribute, &value)
               ? UINT64_MAX
               : (uint64_t)value;
}

static uint64_t limit_of_kernel(const struct limits *limits, int attribute)
{
    const struct known_kernel *kernel = &limits->launch->kernel;
    int value;
    return !kernel->signature ||
                   csm_kernel_attribute(limits->driver, kernel->handle, kernel->is_function,
                                        limits->device, attribute, &value)
               ? UINT64_MAX
               : (uint64_t)value;
}

static bool say_bad_extent(const struct limits *limits, const char *name, const uint32_t *extents,
                           int first_attribute)
{
    for (int axis = 0; axis < 3; axis++) {
        uint64_t most = limit_of_device(limits, first_attribute + axis);
        if (extents[axis] && extents[axis] <= most)
            continue;
        csm_say(limits->report, "%s %c is %u, and ", name, 'x' + axis, extents[axis]);
        if (extents[axis])
            csm_say(limits->report, "the device's limit is %" PRIu64, most);
        else
            csm_say(limits->report, "must be at least 1");
        return true;
    }
    return false;
}

static bool say_too_many_threads(const struct limits *limits, uint64_t threads)
{
    uint64_t most = limit_of_device(limits, DEVICE_BLOCK_THREADS);
    if (threads <= most)
        return false;
    csm_say(limits->report,
            "it has %" PRIu64 " threads per block, and the device's limit is %" PRIu64, threads,
            most);
    return true;
}

static bool say_too_many_for_kernel(const struct limits *limits, uint64_t threads)
{
    uint64_t most = limit_of_kernel(limits, KERNEL_BLOCK_THREADS);
    if (threads <= most)
        return false;
    csm_say(limits->report,
            "it has %" PRIu64 " threads per block, and this kernel's limit is %" PRIu64
            ", from its launch bounds or its %" PRIu64 " registers per thread",
            threads, most, limit_of_kernel(limits, KERNEL_REGISTERS));
    return true;
}

static bool say_too_much_shared(const struct limits *limits)
{
    uint64_t bytes = limits->launch->shared_bytes;
    uint64_t most = limit_of_kernel(limits, KERNEL_DYNAMIC_SHARED);
    if (bytes <= most)
        return false;
    csm_say(limits->report,
            "it asks for %" PRIu64
            " bytes of dynamic shared memory, and this kernel's limit is %" PRIu64,
            bytes, most);
    uint64_t device = limit_of_device(limits, DEVICE_SHARED_OPT_IN);
    uint64_t fixed = limit_of_kernel(limits, KERNEL_STATIC_SHARED);
    if (device != UINT64_MAX && fixed <= device)
        csm_say(limits->report, "; its attribute for that can be raised to %s%" PRIu64,
                bytes > device - fixed ? "only " : "", device - fixed);
    return true;
}

void csm_check_limits(const cushim_call *call, int64_t status,
                      const struct attempted_launch *launch)
{
    const uint32_t *grid = launch->grid, *block = launch->block;
    struct message report = {0};
    struct limits limits = {call->library->driver, launch, 0, &report};
    uint64_t context = csm_current_context(limits.driver);
    if (!csm_has_shape(grid, block) || !context ||
        csm_device_of_context(limits.driver, context, &limits.device))
        return;

    csm_say(&report, "%s: %s: the launch", call->name, csm_code_text(call->library, status).text);
    csm_say_kernel(&report, launch->kernel.signature, grid, block);
    csm_say(&report, " breaks a limit: ");
    uint64_t threads = (uint64_t)block[0] * block[1];
    threads *= threads >> 32 ? 1 : block[2];
    if (say_too_many_threads(&limits, threads) ||
        say_bad_extent(&limits, "block", block, DEVICE_BLOCK_X) ||
        say_bad_extent(&limits, "grid", grid, DEVICE_GRID_X) ||
        say_too_many_for_kernel(&limits, threads) || say_too_much_shared(&limits))
        csm_report(status, call->name, &report);
}

/* ---- runtime/check/mode.c ---- */
/* Turning check mode on, and the frame that it puts around each call. */


/* ---- runtime/loading/loader.h ---- */
/* Opening a library, for the rest of the runtime. */
#ifndef CUSHIM_LOADER_H
#define CUSHIM_LOADER_H


CSM_PRIVATE_BEGIN

/* The library's handle, or NULL. Makes the first attempt if need be, and explains nothing. */
CSM_COLD void *csm_library_handle(cushim_library *library);

/* The file of a library that is loaded. */
const char *csm_loaded_file(const cushim_library *library);

/* The first shims of the driver itself to have loaded it, or NULL. */
cushim_library *csm_driver_shims(void);

/* Calls `visit` for each file of this name where drivers, toolkits, conda and wheels put libraries,
 * until it returns true. */
bool csm_search(const cushim_library *library, const char *soname,
                bool (*visit)(const char *, void *), void *state);

/* Lists the driver's folders, if the search tries them for this library. */
void csm_say_driver_folders(const cushim_library *library, struct message *message);

CSM_PRIVATE_END

#endif

#include <stdio.h>
#include <string.h>

/* Written once, as this file loads. The runtime's own count of forks begins only with its first
 * use, and it may be other code that initialised the driver in the parent. */
static uint32_t first_process;

CSM_AT_LOAD(note_process)
{
    first_process = csm_process_id();
}

void csm_check_read_environment(void)
{
    const char *variable = csm_check_variable();
    const char *value = variable ? csm_environment(variable) : NULL;
    if (!value || strcmp(value, "0") == 0)
        return;
    if (strcmp(value, "1") == 0) {
        csm_check_level = CHECK_ON;
    } else if (strcmp(value, "sync") == 0) {
        csm_check_level = CHECK_SYNC;
    } else {
        struct message warning = {0};
        csm_say(&warning, "CUSHIM_CHECK=%.64s is not valid, so check mode is off; use 0, 1 or sync",
                value);
        csm_write_standard_error(warning.text);
    }
}

/* False, with a warning, for a value that is not 0 or 1. */
static bool is_set_to(const char *variable, const char *wanted)
{
    const char *value = csm_environment(variable);
    if (value && strcmp(value, "0") != 0 && strcmp(value, "1") != 0) {
        struct message warning = {0};
        csm_say(&warning, "%s=%.64s is not valid, and is ignored; use 0 or 1", variable, value);
        csm_write_standard_error(warning.text);
    }
    return value && strcmp(value, wanted) == 0;
}

void csm_check_read_options(void)
{
    if (!csm_checking())
        return;
    struct check_options *options = &csm_check_options;
    csm_keeps_stacks = is_set_to("CUSHIM_STACKS", "1");
    options->is_quiet = is_set_to("CUSHIM_LEAKS", "0");
    options->reads_arguments = is_set_to("CUSHIM_ARGUMENTS", "1") || csm_check_level == CHECK_SYNC;
    const char *file = csm_environment("CUSHIM_REPORT_FILE");
    snprintf(options->report_file, sizeof options->report_file, "%s", file ? file : "");
}

void csm_check_start(void)
{
    csm_places_start();
    csm_execs_start();
    csm_reports_start();
    csm_dead_start();
    csm_launches_start();
    csm_faults_start();
}

CSM_COLD static cushim_fn resolve_first(cushim_library *library, size_t function)
{
    return cushim_library_resolve(library, function);
}

CSM_HOT cushim_fn cushim_call_begin(cushim_call *call, cushim_library *library, size_t function)
{
    csm_notice_fork();
    cushim_fn address = library->addresses[function];
    if (!address)
        address = resolve_first(library, function);
    /* Field by field, which is shorter than clearing it all. The others are set before use. */
    call->checked = address && csm_checking();
    call->library = library;
    call->name = library->functions[function].name;
    call->launch = call->wait = call->exec = 0;
    call->is_launch = false;
    return address;
}

static atomic_bool has_started; /* in this process or one that it was forked from */

static bool is_due_to_fork(const cushim_call *call, int64_t status)
{
    const cushim_codes *codes = &call->library->codes;
    return status == codes->not_initialized && status != codes->ok &&
           csm_process_id() != first_process;
}

/* Correct programs meet this too: they ask before they initialise, or clean up in a child. */
static void report_fork(const cushim_call *call, int64_t status, bool is_certain)
{
    struct message report = {0};
    csm_say(&report,
            "%s: %s because of fork, unless nothing has initialised the driver yet: this is a "
            "forked child, and a driver that its parent had initialised cannot be used here. Start "
            "workers with exec (\"spawn\"), or fork before the first call",
            call->name, csm_code_text(call->library, status).text);
    bool is_wary = csm_check_options.is_quiet || csm_is_forwarder;
    if (call->checked && (!is_wary || (is_certain && !csm_is_destroying(call->name))))
        csm_report(status, call->name, &report);
    else
        csm_fail(status, "%s", report.text);
}

void cushim_call_started(cushim_call *call, int64_t status, const char *remedy)
{
    if (status == call->library->codes.ok) {
        has_started = true;
        return;
    }
    if (is_due_to_fork(call, status)) {
        report_fork(call, status, true);
        return;
    }
    struct message report = {0};
    csm_say(&report, "%s: %s from %s", call->name, csm_code_text(call->library, status).text,
            csm_loaded_file(call->library));
    if (remedy && status != call->library->codes.invalid)
        csm_say(&report, ": %s", remedy);
    if (call->checked)
        csm_report_setback(status, call->name, &report, &report);
    else
        csm_fail(status, "%s", report.text);
}

/* Relaxed, so that the wait does not invalidate another thread's capture. */
static int wait_for_stream(cushim_driver *driver, uint64_t stream)
{
    int mode = driver->values.relaxed_capture;
    bool relaxed = csm_exchange_capture_mode(driver, &mode);
    int status = csm_synchronize_stream(driver, stream);
    if (relaxed)
        csm_exchange_capture_mode(driver, &mode);
    return status;
}

/* Of a launch that was queued. Returns the status to return. */
static int64_t end_launch(cushim_call *call, int64_t status)
{
    csm_launch_note_queued(call->launch);
    if (csm_check_level != CHECK_SYNC)
        return status;
    int outcome = wait_for_stream(call->library->driver, call->stream);
    if (outcome == 0)
        csm_launch_close(call->launch);
    if (!csm_is_fault(call->library, outcome))
        return status;
    csm_report_fault(call, outcome);
    return outcome;
}

CSM_COLD static void end_failure(cushim_call *call, int64_t status)
{
    const cushim_codes *codes = &call->library->codes;
    if (call->launch)
        csm_launch_close(call->launch);
    call->launch = 0;
    if (csm_is_fault(call->library, status))
        csm_report_fault(call, status);
    else if (is_due_to_fork(call, status))
        report_fork(call, status, has_started);
    else if (call->is_launch && status != codes->invalid_handle && status != codes->deinitialized)
        csm_check_limits(call, status, csm_attempted_launch());
}

int64_t cushim_call_end(cushim_call *call, int64_t status)
{
    if (!call->checked)
        return status;
    if (status != call->library->codes.ok)
        end_failure(call, status);
    else if (call->launch)
        return end_launch(call, status);
    else if (call->wait)
        csm_wait_end(call);
    return status;
}

/* ---- runtime/check/names.c ---- */
/* A framework's kernel has a name of thousands of characters. What tells it from others is the
 * function and its outer template arguments, so the rest goes, from the inside out. */

#include <stdlib.h>
#include <string.h>

enum { LONGEST_NAME = 140, DEEPEST_TEMPLATE = 8 };

static void erase_each(char *name, const char *part)
{
    size_t length = strlen(part);
    for (char *at = name; (at = strstr(at, part));)
        memmove(at, at + length, strlen(at + length) + 1);
}

/* The brackets of operator<, operator-> and the like have no partners. */
static size_t length_of_operator(const char *at)
{
    size_t word = strlen("operator");
    return strncmp(at, "operator", word) == 0 ? word + strspn(at + word, "<>-=") : 0;
}

/* Empties the brackets that lie within `kept` others. */
static void empty_brackets(char *name, char open, char close, int kept)
{
    char *to = name;
    int depth = 0;
    size_t literal = 0;
    for (const char *from = name; *from; from++) {
        literal = literal > 1 ? literal - 1 : length_of_operator(from);
        depth -= !literal && *from == close && depth > 0;
        char each = *from;
        if (depth <= kept)
            *to++ = each;
        depth += !literal && each == open;
    }
    *to = '\0';
}

/* Returns the new start. */
static char *shorten_name(char *name)
{
    erase_each(name, "(anonymous namespace)::");
    empty_brackets(name, '(', ')', 0);
    size_t length = strlen(name);
    if (length > 2 && strcmp(name + length - 2, "()") == 0)
        name[length - 2] = '\0';
    if (strncmp(name, "void ", strlen("void ")) == 0)
        name += strlen("void ");
    for (int kept = DEEPEST_TEMPLATE; kept > 0 && strlen(name) > LONGEST_NAME; kept--)
        empty_brackets(name, '<', '>', kept);
    return name;
}

void csm_say_symbol(struct message *message, const char *symbol)
{
    typedef char *demangle_fn(const char *, char *, size_t *, int *);
    demangle_fn *demangle = strncmp(symbol, "_Z", 2) == 0 ? (demangle_fn *)csm_demangler() : NULL;
    int status;
    char *whole = demangle ? demangle(symbol, NULL, NULL, &status) : NULL;
    const char *name = whole ? shorten_name(whole) : symbol;
    csm_say(message, "%.*s%s", LONGEST_NAME, name, strlen(name) > LONGEST_NAME ? "..." : "");
    free(whole);
}

/* ---- runtime/check/overruns.c ---- */
/* Explaining a copy, fill or registration that the driver has refused. */


#include <inttypes.h>

static uint64_t add(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

static uint64_t multiply(uint64_t a, uint64_t b)
{
    return a && b > UINT64_MAX / a ? UINT64_MAX : a * b;
}

static uint64_t at_least_one(uint64_t extent)
{
    return extent ? extent : 1;
}

static void say_range(struct message *report, const struct view *range)
{
    csm_say(report, "%s memory 0x%" PRIx64 " (%" PRIu64 " bytes, ", range->kind->name, range->value,
            range->size);
    csm_say_origin(report, range->creator, range->creator_thread);
    csm_say(report, ")");
}

struct overlap {
    uint64_t first, end;
    bool found;
    struct view lowest;
};

static void note_overlap(struct cushim_record *record, void *state)
{
    struct overlap *overlap = state;
    if (record->kind->role == CUSHIM_ROLE_MEMORY && record->value < overlap->end &&
        overlap->first < record->value + record->size &&
        (!overlap->found || record->value < overlap->lowest.value)) {
        csm_record_view(record, &overlap->lowest);
        overlap->found = true;
    }
}

/* This scans, but only after an error. */
static bool say_overlap(struct message *report, uint64_t first, uint64_t end)
{
    struct overlap overlap = {.first = first, .end = end};
    csm_registry_visit(note_overlap, &overlap);
    if (!overlap.found)
        return false;
    const struct view *range = &overlap.lowest;
    uint64_t range_end = range->value + range->size;
    csm_say(report, "overlaps ");
    say_range(report, range);
    csm_say(report, " by %" PRIu64 " bytes",
            (end < range_end ? end : range_end) - (first > range->value ? first : range->value));
    csm_say_place(report, 2, "created", range->creator);
    return true;
}

/* The driver is asked about both ends, so a range that lies wholly between them is not found. */
static bool find_foreign_range(const cushim_library *library, uint64_t first, uint64_t end,
                               uint64_t *base, uint64_t *size)
{
    cushim_driver *driver = csm_driver_of(library);
    return driver && (csm_range_around(driver, first, base, size) ||
                      csm_range_around(driver, end - 1, base, size));
}

static void say_foreign_range(struct message *report, uint64_t base, uint64_t size)
{
    csm_say(report, "the range 0x%" PRIx64 " (%" PRIu64 " bytes), which code that bypasses cushim ",
            base, size);
}

/* Only the host's: the driver's ranges of mappings and pools are not the bounds of an access. */
static bool say_foreign_overrun(struct message *report, const cushim_library *library,
                                uint64_t first, uint64_t end)
{
    uint64_t base, size;
    if (!csm_is_readable(first) || !find_foreign_range(library, first, first + 1, &base, &size) ||
        end - base <= size)
        return false;
    csm_say(report, "overruns by %" PRIu64 " bytes ", end - base - size);
    say_foreign_range(report, base, size);
    csm_say(report, "has registered or allocated");
    return true;
}

static void say_argument(struct message *report, const cushim_range *range)
{
    const char *item = strstr(range->name, "[item]");
    if (item)
        csm_say(report, "%.*s[%" PRIu64 "]%s", (int)(item - range->name), range->name, range->item,
                item + strlen("[item]"));
    else
        csm_say(report, "%s", range->name);
}

/* A mapping outlives every context, and unlike pool memory is not freed on a stream. */
static bool is_mapping(const cushim_kind *kind)
{
    return kind->fate != CUSHIM_CONTEXT_DIES && !kind->destroy_on_stream;
}

/* Mappings may lie end to end, and one access may then cross them. */
static void follow_mappings(struct view *holder, uint64_t end)
{
    struct view next;
    while (is_mapping(holder->kind) && holder->size && end - holder->value > holder->size &&
           csm_registry_look_up(holder->kind, holder->value + holder->size, &next) &&
           is_mapping(next.kind) && next.size)
        *holder = next;
}

void cushim_check_range(cushim_call *call, const cushim_range *range)
{
    uint64_t height = at_least_one(range->height), depth = at_least_one(range->depth);
    uint64_t pitch = range->pitch ? range->pitch : add(range->x, range->width);
    uint64_t slice = multiply(pitch, range->rows ? range->rows : add(range->y, height));
    uint64_t first = add(add(range->address, range->x),
                         add(multiply(range->y, pitch), multiply(range->z, slice)));
    uint64_t span = add(range->width, add(multiply(height - 1, pitch), multiply(depth - 1, slice)));
    uint64_t end = add(first, span);
    if (!range->width)
        return;

    int64_t code = call->library->codes.invalid;
    struct message report = {0};
    csm_say(&report, "%s: %s: ", call->name, csm_code_text(call->library, code).text);
    say_argument(&report, range);
    csm_say(&report, " spans %" PRIu64 " bytes from 0x%" PRIx64 ", and ", span, first);

    struct view holder;
    if (csm_find_holder(NULL, range->address, &holder)) {
        follow_mappings(&holder, end);
        if (!holder.size || end - holder.value <= holder.size)
            return;
        if (first >= holder.value)
            csm_say(&report, "from offset %" PRIu64 " ", first - holder.value);
        csm_say(&report, "overruns ");
        say_range(&report, &holder);
        csm_say(&report, " by %" PRIu64 " bytes", end - holder.value - holder.size);
        csm_say_place(&report, 2, "created", holder.creator);
    } else if (!say_overlap(&report, first, end) &&
               !say_foreign_overrun(&report, call->library, first, end)) {
        return;
    }
    csm_report(code, call->name, &report);
}

static void say_foreign_registration(struct message *report, const cushim_create *create)
{
    uint64_t base, size;
    csm_say(report, "overlaps ");
    if (find_foreign_range(create->kind->library, create->value, add(create->value, create->size),
                           &base, &size))
        say_foreign_range(report, base, size);
    else
        csm_say(report, "a range that code which bypasses cushim ");
    csm_say(report, "has registered; `cushim run` sees that code's calls too");
}

void csm_check_failed_create(const cushim_create *create, int64_t status)
{
    const cushim_library *library = create->kind->library;
    if (status == library->codes.out_of_memory) {
        csm_check_shortage(create, status);
        return;
    }
    if (create->kind->role != CUSHIM_ROLE_MEMORY || !create->value || !create->size)
        return;
    struct message report = {0};
    csm_say(&report, "%s: %s: the range of %" PRIu64 " bytes from 0x%" PRIx64 " ", create->call,
            csm_code_text(library, status).text, create->size, create->value);
    if (!say_overlap(&report, create->value, add(create->value, create->size))) {
        if (!library->driver || status != library->driver->values.already_registered)
            return;
        say_foreign_registration(&report, create);
    }
    csm_report(status, create->call, &report);
}

/* ---- runtime/check/places.c ---- */
/* Places are written once into one block and never move, so a pointer shows whether it leads to
 * one. Once the block is full, calls from new places go unsigned. */


#include <inttypes.h>
#include <stdlib.h>

enum { PLACES_SIZE = 32 << 20, KEPT_FRAMES = 24, SHOWN_FRAMES = 8, SHOWN_UNDER_LANGUAGE = 4 };

struct place {
    struct link link;
    uint64_t hash;
    size_t frame_count, text_size;
    void *frames[KEPT_FRAMES];
    char text[]; /* two strings: the call's name, and the lines of the caller's language */
};

bool csm_keeps_stacks;

static struct {
    char *block;   /* set once, by the runtime's set-up */
    csm_lock lock; /* guards the rest */
    size_t used;
    struct table table;
    struct link *only_bucket;
} places;

struct given_frame {
    const char *file, *function;
    int line;
};

CSM_PER_THREAD(struct given_frame, given_frame)

void csm_places_start(void)
{
    csm_lock_init(&places.lock);
    csm_table_init(&places.table, &places.only_bucket);
    if (csm_keeps_stacks && !places.block)
        places.block = malloc(PLACES_SIZE);
}

int cushim_wants_frames(void)
{
    csm_set_up();
    const struct csm_forwarder *forwarder = csm_find_forwarder();
    return forwarder ? forwarder->wants_frames() : csm_keeps_stacks;
}

void cushim_set_frame(const char *file, int line, const char *function)
{
    const struct csm_forwarder *forwarder = csm_forwarder;
    if (forwarder)
        forwarder->set_frame(file, line, function);
    given_frame()->file = file;
    given_frame()->line = line;
    given_frame()->function = function;
}

static uint64_t hash_of_place(const struct link *link)
{
    return CSM_CONTAINER(link, struct place, link)->hash;
}

/* With the lock. NULL if it is new, and there is no room. */
static const struct place *intern_place(const struct place *head, const char *text)
{
    for (struct link *link = *csm_table_chain(&places.table, head->hash); link; link = link->next) {
        const struct place *known = CSM_CONTAINER(link, struct place, link);
        if (known->hash == head->hash && known->text_size == head->text_size &&
            memcmp(known->frames, head->frames, sizeof head->frames) == 0 &&
            memcmp(known->text, text, head->text_size) == 0)
            return known;
    }
    size_t size = (sizeof *head + head->text_size + 7) / 8 * 8;
    if (!places.block || size > PLACES_SIZE - places.used)
        return NULL;
    struct place *place = (void *)(places.block + places.used);
    places.used += size;
    *place = *head;
    memcpy(place->text, text, head->text_size);
    csm_table_insert(&places.table, &place->link, place->hash, hash_of_place);
    return place;
}

const char *csm_sign_here(const char *call)
{
    struct message text = {0};
    csm_say(&text, "%.200s%c", call, '\0');
    if (given_frame()->file)
        csm_say(&text, "%.400s:%d%s%.100s\n", given_frame()->file, given_frame()->line,
                given_frame()->function ? " in " : "",
                given_frame()->function ? given_frame()->function : "");
    else
        csm_say_python_frames(&text);

    struct place head = {.text_size = text.length + 1};
    head.frame_count = csm_native_frames(head.frames, KEPT_FRAMES);
    for (size_t i = 0; i < head.frame_count; i++)
        head.hash = csm_hash(head.hash + (uintptr_t)head.frames[i]);
    for (size_t i = 0; i < text.length; i++)
        head.hash = csm_hash(head.hash + (unsigned char)text.text[i]);

    csm_acquire(&places.lock);
    const struct place *place = intern_place(&head, text.text);
    csm_unlock(&places.lock);
    return place ? place->text : call;
}

bool csm_is_signed(const char *call)
{
    return places.block && (uintptr_t)call - (uintptr_t)places.block < PLACES_SIZE;
}

/* The runtime, shims, or the driver's stand-in that `cushim run` has. */
static bool is_own_code(const struct code_address *code)
{
    static const char *const starts[] = {"libcushim", "cushim", "libcuda.so", "nvcuda"};
    const char *name = code->file + strlen(code->file);
    while (name > code->file && name[-1] != '/' && name[-1] != '\\')
        name--;
    for (size_t i = 0; !code->is_program && i < sizeof starts / sizeof *starts; i++)
        if (strncmp(name, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

/* A sanitizer's wrapper may come before cushim's own. */
static size_t first_frame_of_caller(const struct place *place)
{
    size_t first = 0;
    struct code_address code;
    for (size_t i = 0; i < place->frame_count && (i <= first || i == 1); i++)
        if (csm_describe_address((const char *)place->frames[i] - 1, &code) && is_own_code(&code))
            first = i + 1;
    return first;
}

static void say_native_frames(struct message *message, const struct place *place, int indent,
                              size_t most)
{
    size_t first = first_frame_of_caller(place);
    for (size_t i = first; i < place->frame_count && i - first < most; i++) {
        /* A return address may belong to the line after the call. */
        const char *address = (const char *)place->frames[i] - 1;
        struct code_address code;
        bool is_loaded = csm_describe_address(address, &code);
        csm_say(message, "%s%*s", most > 1 ? "\n" : "", indent, "");
        if (is_loaded)
            csm_say(message, "%s+0x%" PRIx64, code.file, code.offset);
        else
            csm_say(message, "0x%" PRIx64, (uint64_t)(uintptr_t)address);
        if (is_loaded && code.symbol) {
            csm_say(message, " in ");
            csm_say_symbol(message, code.symbol);
        }
    }
}

/* NULL if it has nothing to tell. */
static const struct place *place_of_call(const char *call, const char **lines)
{
    if (!csm_is_signed(call))
        return NULL;
    const struct place *place = CSM_CONTAINER(call, struct place, text);
    *lines = call + strlen(call) + 1;
    return place->frame_count || **lines ? place : NULL;
}

void csm_say_place(struct message *message, int indent, const char *verb, const char *call)
{
    const char *lines;
    const struct place *place = place_of_call(call, &lines);
    if (!place)
        return;
    csm_say(message, "\n%*s%s at", indent, "", verb);
    size_t most = *lines ? SHOWN_UNDER_LANGUAGE : SHOWN_FRAMES;
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1)
        csm_say(message, "\n%*s%.*s", indent + 2, "", (int)(end - lines), lines);
    say_native_frames(message, place, indent + 2, most);
}

void csm_say_place_briefly(struct message *message, int indent, const char *verb, const char *call)
{
    const char *lines;
    const struct place *place = place_of_call(call, &lines);
    if (!place)
        return;
    csm_say(message, "\n%*s%s at ", indent, "", verb);
    if (*lines)
        csm_say(message, "%.*s", (int)strcspn(lines, "\n"), lines);
    else
        say_native_frames(message, place, 0, 1);
}

/* ---- runtime/check/python.c ---- */
/* The Python lines that led to a call, in a process that has an interpreter.
 *
 * Frameworks give up the interpreter's lock before they call the driver, and to take it again could
 * deadlock. None is needed: only a thread itself pushes and pops its frames, they keep their code
 * alive, and what is read of that never changes. Python has no function for this, so the fields are
 * found by their offsets, and a build that is not in the table gets no lines. */

#include <string.h>

enum { TYPE_OF_OBJECT = 8, POINTER_TAGS = 3, DEEPEST_PYTHON_FRAME = 200, PYTHON_NAME_SIZE = 400 };

static const struct python_layout {
    const char *version;
    int frame;       /* in a thread's state */
    int via_c_frame; /* where that leads to a _PyCFrame: the frame in this; else -1 */
    int previous, code, instruction; /* in a frame; the last is 0 where frames are objects */
    int file, name, bytecode;        /* in code */
} python_layouts[] = {
    {"3.10.", 24, -1, 24, 32, 0, 104, 112, 0},  {"3.11.", 56, 8, 48, 32, 56, 112, 120, 184},
    {"3.12.", 56, 0, 8, 0, 56, 112, 120, 192},  {"3.13.", 72, -1, 8, 0, 56, 112, 120, 200},
    {"3.14.", 72, -1, 8, 0, 56, 112, 120, 208},
};

/* None of these functions needs the lock, given a valid object. */
struct interpreter {
    const struct python_layout *layout; /* NULL if its frames cannot be read */
    uintptr_t code_type;
    int (*is_initialized)(void);
    const char *(*this_thread)(void);
    intptr_t (*length)(const char *string);
    uint32_t (*character)(const char *string, intptr_t index);
    int (*line_of_code)(const char *code, int offset);
    int (*line_of_frame)(const char *frame);
};

static const char *field_at(const char *object, int offset)
{
    const char *value;
    memcpy((void *)&value, object + offset, sizeof value);
    return value;
}

static void find_interpreter(struct interpreter *python)
{
    const char *(*version)(void) = (const char *(*)(void))csm_python_symbol("Py_GetVersion");
    uintptr_t type = (uintptr_t)csm_python_symbol("PyType_Type");
    /* Debug and free-threaded builds lay their objects out differently. */
    if (!version || !type || sizeof(void *) != 8 || csm_python_symbol("_Py_NegativeRefcount") ||
        (uintptr_t)field_at((const char *)type, TYPE_OF_OBJECT) != type)
        return;
    *python = (struct interpreter){
        .code_type = (uintptr_t)csm_python_symbol("PyCode_Type"),
        .is_initialized = (int (*)(void))csm_python_symbol("Py_IsInitialized"),
        .this_thread = (const char *(*)(void))csm_python_symbol("PyGILState_GetThisThreadState"),
        .length = (intptr_t(*)(const char *))csm_python_symbol("PyUnicode_GetLength"),
        .character = (uint32_t(*)(const char *, intptr_t))csm_python_symbol("PyUnicode_ReadChar"),
        .line_of_code = (int (*)(const char *, int))csm_python_symbol("PyCode_Addr2Line"),
        .line_of_frame = (int (*)(const char *))csm_python_symbol("PyFrame_GetLineNumber"),
    };
    if (!python->is_initialized || !python->this_thread || !python->length || !python->character ||
        !python->line_of_code || !python->line_of_frame)
        return;
    const char *text = version();
    for (size_t i = 0; i < sizeof python_layouts / sizeof *python_layouts; i++)
        if (strncmp(text, python_layouts[i].version, strlen(python_layouts[i].version)) == 0)
            python->layout = &python_layouts[i];
}

/* NULL if there is none to read. One thread looks, and the others do without meanwhile. */
static const struct interpreter *running_interpreter(void)
{
    enum { UNKNOWN_YET, LOOKING, LOOKED };
    static atomic_int state;
    static struct interpreter python;
    int expected = UNKNOWN_YET;
    if (state == UNKNOWN_YET && atomic_compare_exchange_strong(&state, &expected, LOOKING)) {
        find_interpreter(&python);
        state = LOOKED;
    }
    return state == LOOKED && python.layout && python.is_initialized() ? &python : NULL;
}

/* As UTF-8, with no control characters. */
static void read_python_string(const struct interpreter *python, const char *string, char *text)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    size_t used = 0;
    intptr_t length = python->length(string);
    for (intptr_t i = 0; i < length && used + sizeof leads < PYTHON_NAME_SIZE; i++) {
        uint32_t each = python->character(string, i);
        if (each < ' ' || each - 0xd800 < 0x800)
            each = '?';
        int more = (each >= 0x80) + (each >= 0x800) + (each >= 0x10000);
        text[used++] = (char)(leads[more] | each >> 6 * more);
        while (more--)
            text[used++] = (char)(0x80 | (each >> 6 * more & 0x3f));
    }
    text[used] = '\0';
}

struct python_line {
    char file[PYTHON_NAME_SIZE];
    const char *frame, *code;
};

static void say_python_line(struct message *message, const struct interpreter *python,
                            const struct python_line *at)
{
    const struct python_layout *layout = python->layout;
    char name[PYTHON_NAME_SIZE];
    read_python_string(python, field_at(at->code, layout->name), name);
    int line = layout->instruction
                   ? python->line_of_code(at->code, (int)(field_at(at->frame, layout->instruction) -
                                                          (at->code + layout->bytecode)))
                   : python->line_of_frame(at->frame);
    csm_say(message, "%s:%d in %s\n", at->file, line, name);
}

static bool is_installed_code(const char *file)
{
    return strstr(file, "-packages") || strstr(file, "/lib/python3") ||
           strstr(file, "/lib64/python3") || strstr(file, "\\Lib\\") || strstr(file, "<frozen ");
}

/* The innermost line of the user's own code, and then that of a library which it called. */
void csm_say_python_frames(struct message *message)
{
    const struct interpreter *python = running_interpreter();
    const char *thread = python ? python->this_thread() : NULL;
    if (!thread)
        return;
    const struct python_layout *layout = python->layout;
    struct python_line at = {.frame = field_at(thread, layout->frame)}, innermost = {0};
    if (at.frame && layout->via_c_frame >= 0)
        at.frame = field_at(at.frame, layout->via_c_frame);

    for (int depth = 0; at.frame && depth < DEEPEST_PYTHON_FRAME;
         depth++, at.frame = field_at(at.frame, layout->previous)) {
        /* Where C calls Python, a frame has no code, or a stand-in. */
        at.code = field_at(at.frame, layout->code);
        at.code = (const char *)((uintptr_t)at.code & ~(uintptr_t)POINTER_TAGS);
        if (!at.code || (uintptr_t)field_at(at.code, TYPE_OF_OBJECT) != python->code_type)
            continue;
        read_python_string(python, field_at(at.code, layout->file), at.file);
        if (strcmp(at.file, "<shim>") == 0 || strcmp(at.file, "__init__") == 0)
            continue;
        if (!is_installed_code(at.file)) {
            say_python_line(message, python, &at);
            break;
        }
        if (!innermost.frame)
            innermost = at;
    }
    if (innermost.frame)
        say_python_line(message, python, &innermost);
}

/* ---- runtime/check/refusals.c ---- */
/* Refusing a call that names a dead object, before the driver crashes on it. */


/* ---- runtime/objects/teardown.h ---- */
/* Brackets a call that may end a context: a destroy, a reset, or any release of a primary one. */
#ifndef CUSHIM_TEARDOWN_H
#define CUSHIM_TEARDOWN_H


CSM_PRIVATE_BEGIN

struct cushim_ending {
    struct context *context; /* the one that is named, if it is known; counted */
    struct context *primary; /* of `device`, likewise */
    struct barrier context_barrier, device_barrier;
    cushim_effect effect;
    uint64_t device; /* whose primary context may end */
    bool concerns_device;
    /* The release of a count that is not the last opens this access in place of a barrier. */
    bool is_harmless;
    struct access access;
    struct context *marked;
};

static inline bool csm_is_context(const cushim_kind *kind)
{
    return kind->role == CUSHIM_ROLE_CONTEXT || kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT ||
           kind->role == CUSHIM_ROLE_GREEN_CONTEXT;
}

struct teardown_call {
    const cushim_kind *kind;
    cushim_effect effect;
    uint64_t value;
    const struct cushim_record *record; /* of that value, detached; NULL if there is none */
    bool in_access;
};

static inline bool csm_effect_resets(cushim_effect effect)
{
    return effect == CUSHIM_EFFECT_RESET || effect == CUSHIM_EFFECT_RESET_RELEASE;
}

/* Waits for the releases in flight there, and turns new ones away. Returns what csm_barrier_raise
 * does, and must be finished in either case. */
CSM_COLD bool csm_teardown_begin(struct cushim_ending *teardown, cushim_driver *driver,
                                 struct teardown_call call);

/* Marks what died and lets releases through again. The caller then buries `marked`. */
CSM_COLD void csm_teardown_finish(struct cushim_ending *teardown, bool succeeded);

CSM_PRIVATE_END

#endif

#include <inttypes.h>

/* Where the driver can safely be asked, it knows of what cushim does not: a module's globals, and
 * the objects of code that bypasses it. Pool memory, though, stays mapped after it is freed. */
static bool driver_has_it(const struct dead *dead, uint64_t value)
{
    const cushim_kind *kind = dead->kind;
    cushim_driver *driver = csm_driver_of(kind->library);
    uint64_t id;
    if (driver && csm_is_context(kind))
        return csm_context_id(driver, value, &id) == 0 && id != dead->context_id;
    return driver && kind->role == CUSHIM_ROLE_MEMORY && !kind->destroy_on_stream &&
           csm_allocation_size(driver, value) > 0;
}

/* The addresses of freed memory go back to the system, which may give them to malloc, and a unified
 * copy takes the host's too. Other kinds, such as managed memory, may stay readable when freed. */
static bool host_has_it(const cushim_kind *expected, const struct dead *dead, uint64_t value)
{
    return expected && csm_same_text(dead->kind->name, expected->name) && csm_is_readable(value);
}

static bool is_in_other_context(const struct dead *dead)
{
    cushim_driver *driver = dead->kind->per_context ? csm_driver_of(dead->kind->library) : NULL;
    const struct context *context = driver ? csm_owning_context(csm_context_here(driver, 0)) : NULL;
    return context && context->id != dead->context_id;
}

/* A context's children are buried after the driver has freed them, so a grave can be younger than
 * a live record of the same value. */
bool csm_is_dead(const cushim_kind *kind, uint64_t value, bool interior, struct dead *dead)
{
    struct view live;
    if (!csm_may_be_dead(value, interior) || value == csm_this_thread.own_stream ||
        (interior && csm_find_holder(kind ? kind->space : NULL, value, &live)))
        return false;
    return csm_dead_find(kind, value, interior, dead) &&
           !csm_registry_look_up(dead->kind, value, &live) && !is_in_other_context(dead) &&
           !driver_has_it(dead, value) && !(interior && host_has_it(kind, dead, value));
}

static int64_t refusal_for(const cushim_library *library, const cushim_kind *kind)
{
    const cushim_codes *codes = &library->codes;
    if (csm_is_context(kind) && library->driver && library->driver->library == library)
        return library->driver->values.context_destroyed;
    return csm_is_ranged(kind) || codes->invalid_handle == codes->ok ? codes->invalid
                                                                     : codes->invalid_handle;
}

CSM_COLD static bool refuse_if_dead(const char *call, const cushim_kind *kind, const char *name,
                                    uint64_t value, bool interior)
{
    struct dead dead;
    if (!csm_is_dead(kind, value, interior, &dead))
        return false;
    struct message report = {0};
    csm_say(&report, "%s refused on thread %u: %s 0x%" PRIx64 " is ", call, csm_this_thread_id(),
            name, value);
    csm_say_dead(&report, &dead, value);
    csm_say_places_of_dead(&report, 2, &dead);
    csm_report(refusal_for(kind->library, kind), call, &report);
    return true;
}

CSM_HOT bool cushim_check_refuses(cushim_call *call, const cushim_kind *kind, const char *name,
                                  uint64_t value)
{
    bool interior = csm_is_ranged(kind);
    return csm_may_be_dead(value, interior) &&
           refuse_if_dead(call->name, kind, name, value, interior);
}

bool csm_check_refuses_graph(const char *call, const cushim_kind *kind, uint64_t graph)
{
    return kind && refuse_if_dead(call, kind, "its graph", graph, false);
}

CSM_COLD static bool has_stream_died(uint64_t stream)
{
    struct dead dead;
    return csm_is_dead(NULL, stream, false, &dead);
}

CSM_HOT bool csm_check_is_dead_stream(uint64_t stream)
{
    return csm_may_be_dead(stream, false) && has_stream_died(stream);
}

CSM_PER_THREAD(const char *, latest_destroy)

bool csm_is_destroying(const char *call)
{
    return *latest_destroy() && csm_same_text(*latest_destroy(), call);
}

bool csm_check_refuses_destroy(const cushim_destroy *destroy)
{
    *latest_destroy() = destroy->call;
    const cushim_kind *kind = destroy->kind;
    if (kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT)
        return false;
    struct view live;
    if (kind->per_context || !csm_registry_look_up(kind, destroy->value, &live))
        return refuse_if_dead(destroy->call, kind, "its argument", destroy->value, false);
    if (csm_same_text(live.kind->family, kind->family))
        return false;

    struct message report = {0};
    csm_say(&report, "%s refused on thread %u: 0x%" PRIx64 " is of the kind \"%s\", ",
            destroy->call, csm_this_thread_id(), destroy->value, live.kind->name);
    csm_say_origin(&report, live.creator, live.creator_thread);
    if (live.kind->destroyer)
        csm_say(&report, "; free it with %s", live.kind->destroyer);
    csm_say_place(&report, 2, "created", live.creator);
    csm_report(kind->library->codes.invalid, destroy->call, &report);
    return true;
}

/* ---- runtime/check/reports.c ---- */
/* Where reports go, and the folding of repeats. */


enum { REMEMBERED_REPORTS = 512, REPORTS_PER_CALL = 16 };

struct printed {
    const char *call;
    uint64_t hash;
};

static struct {
    csm_lock lock; /* guards the rest */
    cushim_report_fn handler;
    void *user_data;
    struct printed printed[REMEMBERED_REPORTS];
    size_t count;
    uint64_t folded;
    bool told_of_setback;
} reports;

struct check_options csm_check_options;

CSM_PER_THREAD(bool, is_reporting_error)

void csm_reports_start(void)
{
    csm_lock_init(&reports.lock);
    reports.count = reports.folded = 0;
    reports.told_of_setback = false;
}

void cushim_set_report_handler(cushim_report_fn handler, void *user_data)
{
    csm_set_up();
    csm_acquire(&reports.lock);
    reports.handler = handler;
    reports.user_data = user_data;
    csm_unlock(&reports.lock);
}

int cushim_report_is_error(void)
{
    return *is_reporting_error();
}

/* A loop that fails on a new handle each time is a repeat too, after a while. */
static bool is_repeat(const char *call, uint64_t hash)
{
    size_t from_this_call = 0;
    for (size_t i = 0; i < reports.count && i < REMEMBERED_REPORTS; i++)
        if (reports.printed[i].call == call &&
            (reports.printed[i].hash == hash || ++from_this_call == REPORTS_PER_CALL))
            return true;
    reports.printed[reports.count++ % REMEMBERED_REPORTS] = (struct printed){call, hash};
    return false;
}

static void tell(const struct message *report, bool is_error)
{
    csm_acquire(&reports.lock);
    cushim_report_fn handler = reports.handler;
    void *user_data = reports.user_data;
    csm_unlock(&reports.lock);

    bool outer = *is_reporting_error();
    *is_reporting_error() = is_error;
    if (handler)
        handler(report->text, user_data);
    else
        csm_write_standard_error(report->text);
    *is_reporting_error() = outer;
}

void csm_note(const struct message *note)
{
    tell(note, false);
}

/* The file is opened each time, since the program may close descriptors that it does not know. */
static void file_report(const struct message *report)
{
    const char *path = csm_check_options.report_file;
    struct message line = {0};
    csm_say(&line, "cushim: %.*s\n", MESSAGE_SIZE - (int)sizeof "cushim: \n", report->text);
    if (csm_append_to_file(path, line.text, line.length))
        return;
    line.length = 0;
    csm_say(&line, "cannot add the next report to %s, which CUSHIM_REPORT_FILE names", path);
    csm_write_standard_error(line.text);
}

void csm_report_unfolded(int64_t code, const struct message *report)
{
    if (*csm_check_options.report_file)
        file_report(report);
    tell(report, true);
    csm_fail(code, "%s", report->text); /* last, since the handler may call cushim */
}

static bool fold(const char *call, const struct message *report)
{
    uint64_t hash = csm_hash_text(report->text);
    csm_acquire(&reports.lock);
    bool repeat = is_repeat(call, hash);
    reports.folded += repeat;
    csm_unlock(&reports.lock);
    return repeat;
}

void csm_report(int64_t code, const char *call, const struct message *report)
{
    struct message whole = *report;
    csm_say_place(&whole, 2, "called", csm_sign(call));
    if (fold(call, report))
        csm_fail(code, "%s", whole.text);
    else
        csm_report_unfolded(code, &whole);
}

void csm_report_setback(int64_t code, const char *call, const struct message *report,
                        const struct message *brief)
{
    csm_acquire(&reports.lock);
    bool is_first = !reports.told_of_setback;
    reports.told_of_setback = true;
    csm_unlock(&reports.lock);
    if (csm_check_options.is_quiet ? is_first : !fold(call, report))
        csm_note(csm_check_options.is_quiet ? brief : report);
    csm_fail(code, "%s", report->text);
}

uint64_t csm_reports_folded(void)
{
    csm_acquire(&reports.lock);
    uint64_t folded = reports.folded;
    csm_unlock(&reports.lock);
    return folded;
}

void csm_say_origin(struct message *message, const char *creator, uint32_t thread)
{
    if (creator)
        csm_say(message, "created by %s on thread %u", creator, thread);
    else
        csm_say(message, "created outside cushim");
}

/* ---- runtime/check/stale_graphs.c ---- */
/* Before a graph is launched: has anything gone that its nodes use?
 *
 * The launch is refused where that is certain. A word inside a structure is only reported, since it
 * may be a number or padding; and large structures, whose unused parts are seldom cleared, are not
 * searched at all. */


#include <inttypes.h>

enum { LARGEST_SEARCHED_STRUCT = 256, SHOWN_FINDINGS = 4 };

struct findings {
    struct message lines;
    unsigned count;
    bool is_certain;
};

/* A graph's own memory comes back with each launch. */
static bool is_lost_memory(uint64_t address, struct dead *dead)
{
    return csm_is_dead(NULL, address, true, dead) && dead->creator &&
           !csm_same_text(dead->creator, CSM_GRAPH_LAUNCH);
}

/* False if it is one too many to show. */
static bool begin_finding(struct findings *findings, const struct step *step, bool is_certain)
{
    findings->is_certain |= is_certain;
    if (findings->count++ >= SHOWN_FINDINGS || !csm_has_room(&findings->lines))
        return false;
    static const char *const nouns[] = {"kernel", "copy", "fill", "wait or write"};
    csm_say(&findings->lines, "\n  %s", nouns[step->type]);
    if (step->signature) {
        csm_say(&findings->lines, " ");
        csm_say_symbol(&findings->lines, step->signature->name);
    }
    csm_say(&findings->lines, ": ");
    return true;
}

static void end_finding(struct findings *findings, const struct dead *dead, uint64_t value)
{
    csm_say(&findings->lines, " is ");
    csm_say_dead(&findings->lines, dead, value);
    if (findings->count == 1)
        csm_say_places_of_dead(&findings->lines, 4, dead);
}

static void examine_code(struct findings *findings, const struct step *step)
{
    struct cushim_record *record = csm_record_lock(step->code);
    bool is_loaded = record && record->listed;
    if (record)
        csm_record_unlock(record);
    if (is_loaded || !begin_finding(findings, step, true))
        return;
    struct dead dead;
    csm_say(&findings->lines, "its %s 0x%" PRIx64, step->code_kind->name, step->code_handle);
    if (csm_dead_find(step->code_kind, step->code_handle, false, &dead)) {
        csm_say(&findings->lines, " was unloaded by %s on thread %u", dead.destroyer,
                dead.destroyer_thread);
        csm_say_place(&findings->lines, 4, "unloaded", dead.destroyer);
    } else {
        csm_say(&findings->lines, " was unloaded");
    }
}

/* On some systems a kernel can use any memory of the host's, also what is no longer pinned. */
static bool is_pageable_and_usable(cushim_driver *driver, uint64_t address)
{
    uint64_t context = csm_current_context(driver);
    int device = 0, reads_pageable;
    return csm_is_readable(address) &&
           (!context || csm_device_of_context(driver, context, &device) == 0) &&
           csm_device_attribute(driver, device, DEVICE_READS_PAGEABLE, &reads_pageable) == 0 &&
           reads_pageable;
}

static void examine_arguments(cushim_driver *driver, struct findings *findings,
                              const struct step_copy *copy)
{
    struct dead dead;
    for (struct argument_word word = {0};
         csm_next_word(copy->step.signature, copy->bytes, &word);) {
        if ((word.size > LARGEST_SEARCHED_STRUCT && word.offset) ||
            !is_lost_memory(word.value, &dead) || is_pageable_and_usable(driver, word.value))
            continue;
        bool may_be_an_end = csm_find_holder(NULL, word.value - 1, &(struct view){0});
        if (!begin_finding(findings, &copy->step, word.size == sizeof word.value && !may_be_an_end))
            continue;
        csm_say_word(&findings->lines, &word);
        end_finding(findings, &dead, word.value);
    }
}

static void examine_sides(struct findings *findings, const struct step_copy *copy)
{
    struct dead dead;
    uint64_t ends[2];
    for (uint32_t at = 0; at < copy->step.size; at += sizeof ends) {
        memcpy(ends, copy->bytes + at, sizeof ends);
        bool starts_well = !is_lost_memory(ends[0], &dead);
        if ((starts_well && !is_lost_memory(ends[1], &dead)) ||
            !begin_finding(findings, &copy->step, true))
            continue;
        const char *side = copy->step.type == STEP_VALUE ? "address"
                           : at                          ? "source"
                                                         : "destination";
        csm_say(&findings->lines, "%s%s 0x%" PRIx64, side, starts_well ? "'s last byte" : "",
                ends[starts_well]);
        end_finding(findings, &dead, ends[starts_well]);
    }
}

/* Returns true to refuse the launch. */
CSM_COLD static bool examine_exec(const cushim_call *call, uint64_t handle, uint64_t burials)
{
    struct findings findings = {0};
    struct step_copy copy;
    for (size_t i = 0; csm_exec_step(call->exec, i, &copy); i++) {
        if (copy.step.is_disabled || copy.step.is_outdated)
            continue;
        if (copy.step.code)
            examine_code(&findings, &copy.step);
        if (copy.step.type != STEP_KERNEL)
            examine_sides(&findings, &copy);
        else if (copy.step.size)
            examine_arguments(call->library->driver, &findings, &copy);
    }
    if (!findings.is_certain)
        csm_exec_clear(call->exec, burials);
    if (!findings.count)
        return false;

    struct message report = {0};
    csm_say(&report, "%s %s on thread %u: graph exec 0x%" PRIx64 " %s what is gone%s", call->name,
            findings.is_certain ? "refused" : "goes ahead", csm_this_thread_id(), handle,
            findings.is_certain ? "uses" : "may use", findings.lines.text);
    if (findings.count > SHOWN_FINDINGS)
        csm_say(&report, "\n  and %u more", findings.count - SHOWN_FINDINGS);
    csm_report(findings.is_certain ? call->library->codes.invalid : 0, call->name, &report);
    return findings.is_certain;
}

bool cushim_check_refuses_exec(cushim_call *call, uint64_t exec)
{
    uint64_t burials = csm_burials();
    call->exec = csm_exec_with_handle(exec);
    return !csm_exec_is_cleared(call->exec, burials) && examine_exec(call, exec, burials);
}

/* ---- runtime/check/suspects.c ---- */
/* Describing the launches that may have caused a fault. Those of other contexts count too, ended
 * ones included: a fault can spread to a device's other contexts, and it outlasts a reset. */


#include <inttypes.h>

enum { SHOWN_HERE = 8, SHOWN_ELSEWHERE = 4, SHOWN_KERNELS = 12 };

void csm_say_kernel(struct message *message, const struct signature *signature,
                    const uint32_t *grid, const uint32_t *block)
{
    if (signature) {
        csm_say(message, " of ");
        csm_say_symbol(message, signature->name);
    }
    if (csm_has_shape(grid, block))
        csm_say(message, ", grid (%u, %u, %u), block (%u, %u, %u)", grid[0], grid[1], grid[2],
                block[0], block[1], block[2]);
}

/* A graph has many nodes of few kernels, so each kernel is named once. Returns how many. */
static size_t list_kernels(cushim_ref exec, bool with_disabled, const struct signature **kernels,
                           size_t *nodes, size_t most, size_t *others)
{
    size_t count = 0;
    struct step_copy copy;
    for (size_t i = 0; csm_exec_step(exec, i, &copy); i++) {
        bool may_have_run = with_disabled || !copy.step.is_disabled || copy.step.is_outdated;
        if (copy.step.type != STEP_KERNEL || !may_have_run)
            continue;
        size_t at = 0;
        while (at < count && kernels[at] != copy.step.signature)
            at++;
        if (at == most || !copy.step.signature) {
            ++*others;
            continue;
        }
        if (at == count)
            kernels[count++] = copy.step.signature;
        nodes[at]++;
    }
    return count;
}

static void say_graph(struct message *message, const struct launch *launch, bool in_full)
{
    const struct signature *kernels[SHOWN_KERNELS];
    size_t nodes[SHOWN_KERNELS] = {0}, others = 0;
    bool has_changed = csm_exec_has_changed_since(launch->exec, launch->serial);
    if (has_changed)
        csm_say(message, "\n    its exec has been changed since, and now has:");
    size_t count = list_kernels(launch->exec, has_changed, kernels, nodes, SHOWN_KERNELS, &others);
    struct step_copy copy;
    for (size_t at = 0; at < count; at++) {
        if (!csm_has_room(message)) {
            others += nodes[at];
            continue;
        }
        csm_say(message, "\n    %zu node%s of ", nodes[at], nodes[at] == 1 ? "" : "s");
        csm_say_symbol(message, kernels[at]->name);
        /* The arguments of the first of them that has something to show. */
        size_t before = message->length;
        for (size_t i = 0; message->length == before && csm_exec_step(launch->exec, i, &copy); i++)
            if (copy.step.signature == kernels[at] && copy.step.size && !copy.step.is_disabled &&
                !copy.step.is_outdated)
                csm_say_arguments(message, 6, kernels[at], copy.bytes, launch->serial,
                                  in_full && count == 1 && nodes[at] == 1);
    }
    if (others)
        csm_say(message, "\n    %zu node%s of other kernels", others, others == 1 ? "" : "s");
}

/* The prime suspect gets its whole stack, and all its pointers. */
static void say_launch(struct message *message, uint64_t serial, bool is_prime, cushim_ref *listed)
{
    struct launch copy;
    const struct launch *launch = &copy;
    unsigned char arguments[ARGUMENT_BYTES];
    if (!csm_launch_up_to(serial, &copy, arguments) || copy.serial != serial)
        return;
    csm_say(message, "\n  %s", launch->call);
    csm_say_kernel(message, launch->signature, launch->grid, launch->block);
    if (launch->default_stream)
        csm_say(message, ", %s stream", launch->stream_thread ? "per-thread" : "default");
    else
        csm_say(message, ", stream 0x%" PRIx64, launch->stream);
    csm_say(message, ", thread %u", launch->thread);
    if (launch->has_context && !csm_context_with_id(launch->context_id))
        csm_say(message, ", in a context that has ended since");
    if (is_prime)
        csm_say_place(message, 4, "launched", launch->call);
    else
        csm_say_place_briefly(message, 4, "launched", launch->call);
    bool in_full = is_prime || csm_check_level == CHECK_SYNC;
    if (launch->signature)
        csm_say_arguments(message, 4, launch->signature, arguments, serial, in_full);
    if (launch->exec && launch->exec == *listed)
        csm_say(message, "\n    the same graph");
    else if (launch->exec)
        say_graph(message, launch, in_full);
    *listed = launch->exec;
}

struct group {
    const char *heading;
    uint64_t shown, left_out; /* the second is a serial */
    const uint64_t *context_id;
    bool in_context;
};

static bool belongs(const struct launch *launch, const struct group *group)
{
    const uint64_t *id = group->context_id;
    bool in_context =
        !id || !launch->has_context || launch->context_id == *id || launch->primary_id == *id;
    return launch->serial != group->left_out && in_context == group->in_context;
}

/* One of long ago was probably waited for in a way that does not count, as through an event. */
static bool is_prime_suspect(uint64_t serial)
{
    struct launch other;
    return csm_launch_up_to(UINT64_MAX, &other, NULL) && other.serial == serial &&
           (!csm_launch_up_to(serial - 1, &other, NULL) ||
            serial - other.serial > REMEMBERED_LAUNCHES);
}

/* Returns how many launches it has. */
static uint64_t say_group(struct message *message, struct group group)
{
    uint64_t count = 0, shown = 0;
    cushim_ref listed = 0;
    for (struct launch launch = {.serial = UINT64_MAX};
         csm_launch_up_to(launch.serial - 1, &launch, NULL);) {
        if (!belongs(&launch, &group))
            continue;
        if (++count == 1)
            csm_say(message, "\n%s, newest first:", group.heading);
        if (shown == group.shown || !csm_has_room(message))
            continue;
        shown++;
        say_launch(message, launch.serial, is_prime_suspect(launch.serial), &listed);
    }
    if (count > shown)
        csm_say(message, "\n  and %s%" PRIu64 " earlier",
                csm_launches_overflowed() ? "at least " : "", count - shown);
    return count;
}

bool csm_has_other_suspects(uint64_t serial)
{
    struct launch launch;
    return csm_launch_up_to(UINT64_MAX, &launch, NULL) &&
           (launch.serial != serial || csm_launch_up_to(serial - 1, &launch, NULL));
}

void csm_say_suspects(struct message *message, uint64_t waited_for, const uint64_t *context_id)
{
    if (waited_for)
        say_launch(message, waited_for, true, &(cushim_ref){0});

    const char *heading = waited_for ? "Other launches were running too"
                                     : "Launches since the last successful synchronisation";
    uint64_t count =
        say_group(message, (struct group){heading, SHOWN_HERE, waited_for, context_id, true});
    count += say_group(message, (struct group){"Launches in other contexts", SHOWN_ELSEWHERE,
                                               waited_for, context_id, false});
    if (count || waited_for)
        return;
    if (csm_launches_overflowed())
        csm_say(message,
                "\nNone of the latest %d launches through cushim is outstanding, so it was an "
                "earlier one, or other code launched it.",
                REMEMBERED_LAUNCHES);
    else
        csm_say(message, "\nNo launch through cushim is outstanding, so other code launched it.");
}

/* ---- runtime/closures/clients.c ---- */
/* Invariants:
 * - A client is never freed, and once closed stays closed.
 * - Its descriptor is readable exactly while its queue is not empty or it is closed. It is never
 *   closed either: an event loop that still polls it must not meet another file there.
 * - Deliveries are accepted even after a close, because each is a use that somebody must end. From
 *   then on only a close takes them, and it discards their calls.
 * - A client from before a fork is closed in the child, which touches nothing else of it. */

/* ---- runtime/closures/clients.h ---- */
/* Clients, and the deliveries that wait in a queued one. */
#ifndef CUSHIM_CLIENTS_H
#define CUSHIM_CLIENTS_H


CSM_PRIVATE_BEGIN

struct call {
    const cushim_callback *callback;
    cushim_fn function; /* NULL in a delivery that only drops */
    void *data;
};

/* One use of its closure. */
struct delivery {
    struct delivery *next;
    cushim_ref token;
    struct call call;
    bool is_last; /* the closure's own, and freed with its drop */
    _Alignas(CSM_ANY_ALIGNMENT) char arguments[];
};

struct cushim_client {
    _Alignas(CSM_CACHE_LINE) _Atomic uint64_t closures; /* far from what every call reads */

    csm_lock lock; /* guards this group */
    csm_signal changed;
    struct delivery *first, *last;
    size_t length, calls; /* `calls` counts those that are not a closure's last */
    int fd;               /* -1 until it is asked for */

    unsigned fork_depth; /* immutable */
    cushim_client *next; /* immutable; keeps it reachable for leak checkers */
    bool queued;         /* immutable */
    atomic_bool closed;  /* written under the lock */

    /* Its closures, each list guarded by the lock of their shard. */
    _Alignas(CSM_CACHE_LINE) struct member *undropped[CLOSURE_SHARDS];
};

void csm_clients_start(void);

/* From before a fork. */
bool csm_client_is_inherited(const cushim_client *client);
/* NULL is a direct client that never closes. */
bool csm_client_is_queued(const cushim_client *client);
bool csm_client_is_closed(const cushim_client *client);

/* A close waits until each closure that was added has been removed, after its drop. Adding fails
 * once the client is closed, and takes no lock. */
bool csm_client_add_closure(cushim_client *client);
void csm_client_remove_closure(cushim_client *client);

void csm_client_enqueue(cushim_client *client, struct delivery *delivery);
/* The same for a call that may be lost: because it is NULL, or repeats and the queue is full. */
bool csm_client_offer(cushim_client *client, struct delivery *delivery, bool once);
uint64_t csm_lost_calls(void);

CSM_PRIVATE_END

#endif


#include <stdlib.h>

enum { QUEUED_CALL_LIMIT = 65536 };

static _Atomic(cushim_client *) all_clients;
static _Atomic uint64_t lost_calls;

void csm_clients_start(void)
{
    lost_calls = 0;
}

bool csm_client_is_inherited(const cushim_client *client)
{
    return client->fork_depth != csm_fork_depth();
}

bool csm_client_is_queued(const cushim_client *client)
{
    return client && client->queued;
}

bool csm_client_is_closed(const cushim_client *client)
{
    return client && (client->closed || csm_client_is_inherited(client));
}

cushim_client *cushim_client_open(unsigned flags)
{
    if (flags & ~(unsigned)CUSHIM_QUEUED) {
        csm_fail(0, "cushim_client_open: unknown flags 0x%x", flags);
        return NULL;
    }
    csm_set_up();
    cushim_client *client = csm_aligned_alloc(CSM_CACHE_LINE, sizeof *client);
    if (!client) {
        csm_fail(0, "cushim_client_open: out of memory");
        return NULL;
    }
    *client = (cushim_client){.queued = flags & CUSHIM_QUEUED,
                              .fork_depth = csm_fork_depth(),
                              .next = all_clients,
                              .fd = -1};
    csm_lock_init(&client->lock);
    csm_signal_init(&client->changed);
    while (!atomic_compare_exchange_weak(&all_clients, &client->next, client))
        continue;
    return client;
}

/* -1 with an explanation, or the flag. `what` is the system's word for it. */
static int flag_of(cushim_client *client, const char *call, const char *what)
{
    if (!csm_client_is_queued(client) || csm_client_is_inherited(client)) {
        csm_fail(0, "%s: only a queued client of this process has a %s", call, what);
        return -1;
    }
    csm_acquire(&client->lock);
    if (client->fd < 0) {
        client->fd = csm_flag_open();
        if (client->fd >= 0 && (client->first || client->closed))
            csm_flag_raise(client->fd);
    }
    int fd = client->fd;
    csm_unlock(&client->lock);
    if (fd < 0)
        csm_fail(0, "%s: the process cannot open another %s", call, what);
    return fd;
}

int cushim_client_fd(cushim_client *client)
{
    if (!CSM_FLAG_IS_HANDLE)
        return flag_of(client, __func__, "descriptor");
    csm_fail(0, "cushim_client_fd: on Windows, wait for cushim_client_handle instead");
    return -1;
}

void *cushim_client_handle(cushim_client *client)
{
    if (!CSM_FLAG_IS_HANDLE) {
        csm_fail(0, "cushim_client_handle: on this system, poll cushim_client_fd instead");
        return NULL;
    }
    int flag = flag_of(client, __func__, "handle");
    return flag < 0 ? NULL : (void *)(intptr_t)flag;
}

bool csm_client_add_closure(cushim_client *client)
{
    if (csm_client_is_closed(client))
        return false;
    client->closures++;
    return true;
}

void csm_client_remove_closure(cushim_client *client)
{
    /* A close sets its flag and then reads the count, so one of the two sees the other. */
    if (--client->closures == 0 && client->closed && !csm_client_is_inherited(client)) {
        csm_acquire(&client->lock);
        csm_wake_all(&client->changed);
        csm_unlock(&client->lock);
    }
}

static void push_delivery(cushim_client *client, struct delivery *delivery)
{
    if (!client->first) {
        if (client->fd >= 0)
            csm_flag_raise(client->fd);
        csm_wake_all(&client->changed);
    }
    delivery->next = NULL;
    *(client->first ? &client->last->next : &client->first) = delivery;
    client->last = delivery;
    client->length++;
    client->calls += !delivery->is_last;
}

void csm_client_enqueue(cushim_client *client, struct delivery *delivery)
{
    csm_acquire(&client->lock);
    push_delivery(client, delivery);
    csm_unlock(&client->lock);
}

bool csm_client_offer(cushim_client *client, struct delivery *delivery, bool once)
{
    csm_acquire(&client->lock);
    bool accepted = delivery && (once || client->calls < QUEUED_CALL_LIMIT);
    if (accepted)
        push_delivery(client, delivery);
    csm_unlock(&client->lock);
    if (!accepted)
        lost_calls++;
    return accepted;
}

uint64_t csm_lost_calls(void)
{
    return lost_calls;
}

/* ---- runtime/closures/closures.c ---- */

/* ---- runtime/closures/closures.h ---- */
/* Closures: a user's function and data, known to the library only by a token.
 *
 * The token is the closure's ref, so a call that comes after its end finds nothing and is not
 * admitted. Invariants, kept under the lock that a closure's slot maps to:
 * - Only a `live` closure admits a call, and it never becomes live again.
 * - Each admitted call is a use until it has returned or been discarded.
 * - The drop goes to the one thread that sets `dropped`: never while the closure is live, in use
 *   or being registered.
 * - The slot is freed once it is dropped and the library's registration is dealt with. It is then
 *   in no list, use or task. Of a slot that does not exist, only its taker reads anything else. */
#ifndef CUSHIM_CLOSURES_H
#define CUSHIM_CLOSURES_H


CSM_PRIVATE_BEGIN

struct closure {
    struct slot slot;
    cushim_site *site;
    cushim_fn function;
    void *data;
    cushim_drop_fn drop;
    cushim_client *client;
    struct delivery *last;   /* reserved for a queued client's drop, and a one-shot's call */
    struct member sibling;   /* among those that a context's end would skip */
    struct member of_client; /* among its client's, until it is dropped */
    struct task task;
    union {
        const struct thread *registrar; /* only compared, and only while `registering` */
        struct {
            uint64_t handle, key; /* of the library's registration */
        };
        struct {
            uint64_t node;
            cushim_ref graph;
        };
    };
    uint32_t uses;
    bool exists, once; /* bytes of their own: a slot's taker writes `once` with no lock */
    bool live : 1, disowned : 1, registering : 1, dropped : 1;
    bool announced : 1;     /* `last` has been queued */
    bool registered : 1;    /* with the library, and nobody has set about unregistering it */
    bool unregistering : 1; /* somebody has */
    bool tasked : 1;        /* the worker has `task` */
};

_Static_assert(sizeof(struct closure) <= SLOT_SIZE, "a closure must fit its slot");

/* What the thread that changes a closure may do about it. */
enum leave {
    NO_USER_CODE,
    DIRECT_DROPS,
    ALL_DROPS,          /* in a dispatch, or a registration that failed */
    ALL_DROPS_NO_DRIVER /* in a close */
};

void csm_closures_start(void);

/* Makes a fresh slot live, once its taker has filled in what it is to call. Returns its token, or 0
 * if its client is closed. `context` may be NULL. */
cushim_ref csm_closure_publish(struct closure *closure, struct context *context);

/* Returns the closure locked, or NULL. */
struct closure *csm_closure_lock(cushim_ref token);
void csm_closure_unlock(struct closure *closure);
/* Unlocks, and does or arranges whatever is now due. Returns true if it ran the drop. */
bool csm_closure_settle(struct closure *closure, enum leave leave);

/* With it locked. */
static inline void csm_closure_stop(struct closure *closure)
{
    closure->live = false;
    csm_list_remove(&closure->sibling);
}

/* These accept stale tokens. */
CSM_COLD void csm_closure_kill(cushim_ref token);
/* Ends it without its drop. False if it is too late for that. */
CSM_COLD bool csm_closure_abandon(cushim_ref token);
bool csm_closure_end_use(cushim_ref token, enum leave leave);

void csm_closures_sweep(struct context *context);
/* Returns true if this very thread is still registering one of the client's closures. */
bool csm_closures_end_client(cushim_client *client);
void csm_closures_count(cushim_counts *counts);

CSM_PRIVATE_END

#endif


#include <stdlib.h>

struct closure_shard {
    _Alignas(CSM_CACHE_LINE) csm_spinlock lock; /* guards the rest, and its closures */
    uint64_t undropped;
};

static struct closure_shard closure_shards[CLOSURE_SHARDS];

void csm_closures_start(void)
{
    for (struct closure_shard *shard = closure_shards; shard < closure_shards + CLOSURE_SHARDS;
         shard++) {
        shard->lock = false;
        shard->undropped = 0;
    }
    csm_clients_start();
}

/* Neighbouring slots tend to be one thread's, and so share a lock that others seldom want. */
static struct closure_shard *shard_at(uint32_t index)
{
    return &closure_shards[index / (SLOT_CACHE_SIZE / 2) % CLOSURE_SHARDS];
}

static cushim_ref token_of(struct closure *closure)
{
    return csm_ref_of(POOL_CLOSURES, &closure->slot);
}

static struct closure_shard *shard_of_closure(struct closure *closure)
{
    return shard_at((uint32_t)token_of(closure));
}

cushim_ref csm_closure_publish(struct closure *closure, struct context *context)
{
    struct closure_shard *shard = shard_of_closure(closure);
    csm_spin_lock(&shard->lock);
    /* A close sets its flag and then takes every lock, so it finds what gets past this. */
    bool admitted = !closure->client || csm_client_add_closure(closure->client);
    if (admitted) {
        closure->exists = closure->live = closure->registering = true;
        closure->disowned = closure->dropped = closure->announced = false;
        if (context && !context->dead)
            csm_list_add(&context->closures[shard - closure_shards], &closure->sibling);
        if (closure->client)
            csm_list_add(&closure->client->undropped[shard - closure_shards], &closure->of_client);
        shard->undropped++;
    }
    csm_spin_unlock(&shard->lock);
    return admitted ? token_of(closure) : 0;
}

struct closure *csm_closure_lock(cushim_ref token)
{
    struct closure *closure = (struct closure *)csm_slot_find(POOL_CLOSURES, token);
    if (!closure)
        return NULL;
    struct closure_shard *shard = shard_at((uint32_t)token);
    csm_spin_lock(&shard->lock);
    if (closure->exists && token_of(closure) == token)
        return closure;
    csm_spin_unlock(&shard->lock);
    return NULL;
}

void csm_closure_unlock(struct closure *closure)
{
    csm_spin_unlock(&shard_of_closure(closure)->lock);
}

static void run_drop(cushim_client *client, cushim_drop_fn drop, void *data)
{
    struct thread *thread = csm_thread();
    struct frame frame = {thread->frames, client};
    thread->frames = &frame;
    if (drop && !csm_worker_must_stop())
        drop(data);
    thread->frames = frame.outer;
    if (client)
        csm_client_remove_closure(client);
}

bool csm_closure_settle(struct closure *closure, enum leave leave)
{
    if (closure->live || closure->registering) {
        csm_closure_unlock(closure);
        return false;
    }

    /* A drop may block, and must not hold up a context's releases. */
    if (leave == DIRECT_DROPS && closure->drop && csm_this_thread.defers_drops)
        leave = NO_USER_CODE;

    /* A queued drop takes its place in line at once, as one more use. If another thread still runs
     * a call when its turn comes, the drop follows that call. */
    bool must_queue = closure->last && leave < ALL_DROPS;
    bool announce = !closure->dropped && must_queue && (!closure->announced || !closure->uses);
    closure->announced |= announce;
    closure->uses += announce;

    bool drop_is_due = !closure->dropped && !closure->uses;
    bool drop = drop_is_due && leave != NO_USER_CODE;
    bool task = !closure->tasked && (closure->registered || (drop_is_due && !drop));
    closure->dropped |= drop;
    closure->tasked |= task;
    closure->exists = !closure->dropped || closure->tasked || closure->unregistering;
    shard_of_closure(closure)->undropped -= drop;
    if (drop)
        csm_list_remove(&closure->of_client);

    bool exists = closure->exists;
    cushim_client *client = closure->client;
    struct delivery *last = closure->last;
    cushim_drop_fn drop_function = closure->drop;
    void *data = closure->data;
    csm_closure_unlock(closure);

    if (task && leave == ALL_DROPS_NO_DRIVER)
        csm_park_quietly(&closure->task);
    else if (task)
        csm_put_off(&closure->task);
    if (!exists)
        csm_slot_free(csm_thread()->caches, POOL_CLOSURES, &closure->slot);
    if (announce)
        csm_client_enqueue(client, last);
    if (drop) {
        free(last);
        run_drop(client, drop_function, data);
    }
    return drop;
}

void csm_closure_kill(cushim_ref token)
{
    struct closure *closure = csm_closure_lock(token);
    if (!closure)
        return;
    csm_closure_stop(closure);
    csm_closure_settle(closure, DIRECT_DROPS);
}

bool csm_closure_abandon(cushim_ref token)
{
    struct closure *closure = csm_closure_lock(token);
    if (!closure)
        return false;
    bool is_in_time = !closure->dropped;
    closure->drop = NULL;
    csm_closure_stop(closure);
    csm_closure_settle(closure, DIRECT_DROPS);
    return is_in_time;
}

bool csm_closure_end_use(cushim_ref token, enum leave leave)
{
    struct closure *closure = csm_closure_lock(token);
    if (!closure)
        return false; /* the call forked, and this is the child */
    closure->uses--;
    return csm_closure_settle(closure, leave);
}

/* A drop may fork. This walk and the next then stop in the child, which must run no drop. */
void csm_closures_sweep(struct context *context)
{
    unsigned fork_depth = csm_fork_depth();
    for (size_t i = 0; i < CLOSURE_SHARDS; i++) {
        csm_spin_lock(&closure_shards[i].lock);
        while (context->closures[i]) {
            struct closure *closure = CSM_CONTAINER(context->closures[i], struct closure, sibling);
            csm_closure_stop(closure);
            csm_closure_settle(closure, DIRECT_DROPS);
            if (csm_fork_depth() != fork_depth)
                return;
            csm_spin_lock(&closure_shards[i].lock);
        }
        csm_spin_unlock(&closure_shards[i].lock);
    }
}

static struct closure *closure_of(struct member *of_client)
{
    return of_client ? CSM_CONTAINER(of_client, struct closure, of_client) : NULL;
}

bool csm_closures_end_client(cushim_client *client)
{
    unsigned fork_depth = csm_fork_depth();
    bool registering_here = false;
    for (size_t i = 0; i < CLOSURE_SHARDS; i++) {
        csm_spin_lock(&closure_shards[i].lock);
        for (struct closure *closure = closure_of(client->undropped[i]); closure;) {
            struct closure *next = closure_of(closure->of_client.next);
            cushim_ref next_token = next ? token_of(next) : 0;
            registering_here |= closure->registering && closure->registrar == &csm_this_thread;
            csm_closure_stop(closure);
            csm_closure_settle(closure, ALL_DROPS_NO_DRIVER);
            if (csm_fork_depth() != fork_depth)
                return false;

            /* Those in use stay in the list. Start again only if the next one has left it. */
            csm_spin_lock(&closure_shards[i].lock);
            bool has_left = next && (!next->of_client.place || token_of(next) != next_token);
            closure = has_left ? closure_of(client->undropped[i]) : next;
        }
        csm_spin_unlock(&closure_shards[i].lock);
    }
    return registering_here;
}

void csm_closures_count(cushim_counts *counts)
{
    for (struct closure_shard *shard = closure_shards; shard < closure_shards + CLOSURE_SHARDS;
         shard++) {
        csm_spin_lock(&shard->lock);
        counts->closures += shard->undropped;
        csm_spin_unlock(&shard->lock);
    }
    counts->lost_calls = csm_lost_calls();
}

/* ---- runtime/closures/delivery.c ---- */
/* A call from the library to a closure: admitted or not, then made or queued. */

/* ---- runtime/closures/delivery.h ---- */
/* Making and running the deliveries of a queued client. */
#ifndef CUSHIM_DELIVERY_H
#define CUSHIM_DELIVERY_H


CSM_PRIVATE_BEGIN

/* NULL if out of memory. */
struct delivery *csm_delivery_reserve(cushim_ref token, const cushim_callback *callback);
/* Returns how many calls and drops ran. */
int csm_deliver(cushim_client *client, struct delivery *delivery, bool discard);

CSM_PRIVATE_END

#endif


#include <stdlib.h>
#include <string.h>

struct delivery *csm_delivery_reserve(cushim_ref token, const cushim_callback *callback)
{
    struct delivery *delivery = malloc(sizeof *delivery + callback->arguments_size);
    if (delivery)
        *delivery = (struct delivery){.token = token, .is_last = true};
    return delivery;
}

static const char *pointer_at(const void *arguments, const cushim_pointee *pointee)
{
    const char *pointer;
    memcpy(&pointer, (const char *)arguments + pointee->offset, sizeof pointer);
    return pointer;
}

static size_t size_of(const char *source, const cushim_pointee *pointee)
{
    return pointee->size == CUSHIM_UNTIL_NUL ? strlen(source) : pointee->size;
}

/* With a NUL after it, and the next aligned for anything. */
static size_t room_for(size_t size)
{
    return (size / CSM_ANY_ALIGNMENT + 1) * CSM_ANY_ALIGNMENT;
}

static struct delivery *copy_call(cushim_ref token, const struct call *call, const void *arguments,
                                  const cushim_pointee *pointees, size_t count)
{
    size_t arguments_size = call->callback->arguments_size, total = room_for(arguments_size);
    for (size_t i = 0; i < count; i++) {
        const char *source = pointer_at(arguments, &pointees[i]);
        total += source ? room_for(size_of(source, &pointees[i])) : 0;
    }
    struct delivery *delivery = calloc(1, sizeof *delivery + total);
    if (!delivery)
        return NULL;
    *delivery = (struct delivery){.token = token, .call = *call};

    char *copy = (char *)delivery->arguments, *next = copy + room_for(arguments_size);
    if (arguments_size)
        memcpy(copy, arguments, arguments_size);
    for (size_t i = 0; i < count; i++) {
        const char *source = pointer_at(arguments, &pointees[i]);
        if (!source)
            continue;
        size_t size = size_of(source, &pointees[i]);
        memcpy(next, source, size);
        memcpy(copy + pointees[i].offset, &next, sizeof next);
        next += room_for(size);
    }
    return delivery;
}

static void invoke(struct thread *thread, cushim_client *client, const struct call *call,
                   void *arguments)
{
    struct frame frame = {thread->frames, client};
    thread->frames = &frame;
    call->callback->invoke(call->function, call->data, arguments);
    thread->frames = frame.outer;
}

int csm_deliver(cushim_client *client, struct delivery *delivery, bool discard)
{
    cushim_ref token = delivery->token;
    bool called = delivery->call.function && !discard;
    if (called)
        invoke(csm_thread(), client, &delivery->call, delivery->arguments);
    if (!delivery->is_last)
        free(delivery);
    return called + csm_closure_end_use(token, discard ? ALL_DROPS_NO_DRIVER : ALL_DROPS);
}

CSM_HOT void cushim_closure_call(void *data, void *arguments, const cushim_pointee *pointees,
                                 size_t pointee_count)
{
    cushim_ref token = (uintptr_t)data;
    struct closure *closure = csm_closure_lock(token);
    if (!closure)
        return;
    cushim_client *client = closure->client;
    if (!closure->live || csm_client_is_closed(client)) {
        csm_closure_unlock(closure);
        return;
    }
    const struct call call = {closure->site->callback, closure->function, closure->data};
    struct delivery *last = closure->last;
    bool once = closure->once;
    bool rides_with_drop = once && last && pointee_count == 0;
    closure->uses++;
    closure->announced |= rides_with_drop;
    if (once) {
        closure->registering = false; /* the call proves that it succeeded */
        csm_closure_stop(closure);
    }
    csm_closure_unlock(closure);

    if (rides_with_drop) {
        last->call = call;
        if (call.callback->arguments_size)
            memcpy(last->arguments, arguments, call.callback->arguments_size);
        csm_client_enqueue(client, last);
    } else if (last) {
        struct delivery *copy = copy_call(token, &call, arguments, pointees, pointee_count);
        if (!csm_client_offer(client, copy, once)) {
            free(copy);
            csm_closure_end_use(token, DIRECT_DROPS);
        } else if (once) {
            csm_closure_kill(token); /* queues the drop */
        }
    } else {
        struct thread *thread = csm_thread();
        thread->callback_depth++;
        invoke(thread, client, &call, arguments);
        csm_closure_end_use(token, DIRECT_DROPS);
        thread->callback_depth--;
    }
}

/* ---- runtime/closures/dispatch.c ---- */
/* Running what waits in a client, and closing one. */

/* Unlocks while it runs the first delivery. False if this is now the child of a fork. */
static bool deliver_first(cushim_client *client, int *done)
{
    struct delivery *delivery = client->first;
    client->first = delivery->next;
    client->length--;
    client->calls -= !delivery->is_last;
    bool discard = client->closed;
    if (!client->first && !discard && client->fd >= 0)
        csm_flag_lower(client->fd);
    csm_unlock(&client->lock);

    *done += csm_deliver(client, delivery, discard);
    if (csm_client_is_inherited(client))
        return false;
    csm_acquire(&client->lock);
    return true;
}

int cushim_client_dispatch(cushim_client *client, int timeout_ms)
{
    if (!client || csm_client_is_closed(client) || csm_is_last_thread())
        return -1;
    csm_deadline deadline = csm_deadline_after(csm_holds_loader_lock() ? 0 : timeout_ms);
    csm_acquire(&client->lock);
    while (!client->first && !client->closed && csm_wait(&client->changed, &client->lock, deadline))
        continue;

    /* Only what is there now, so that an event loop gets its turn again. */
    int done = 0;
    for (size_t left = client->length; left && client->first && !client->closed; left--)
        if (!deliver_first(client, &done))
            return -1;
    csm_unlock(&client->lock);
    return !done && client->closed ? -1 : done;
}

static bool is_running_here(const cushim_client *client)
{
    for (const struct frame *frame = csm_this_thread.frames; frame; frame = frame->outer)
        if (frame->client == client)
            return true;
    return false;
}

cushim_status cushim_client_close(cushim_client *client, int timeout_ms)
{
    if (!client)
        return csm_fail(0, "cushim_client_close: the client is NULL");
    if (csm_client_is_inherited(client) || csm_is_last_thread())
        return CUSHIM_OK;
    csm_deadline deadline = csm_deadline_after(csm_holds_loader_lock() ? 0 : timeout_ms);
    csm_acquire(&client->lock);
    client->closed = true;
    if (client->fd >= 0)
        csm_flag_raise(client->fd);
    csm_wake_all(&client->changed);
    csm_unlock(&client->lock);

    /* A registration that the driver refuses fires the log callbacks, and one may close. */
    bool from_inside = csm_closures_end_client(client) || is_running_here(client);
    if (csm_client_is_inherited(client))
        return CUSHIM_OK;

    int ignored = 0;
    csm_acquire(&client->lock);
    while (client->closures) {
        if (client->first && !deliver_first(client, &ignored))
            return CUSHIM_OK;
        if (!client->first && client->closures &&
            (from_inside || !csm_wait(&client->changed, &client->lock, deadline)))
            break;
    }
    csm_unlock(&client->lock);

    if (!client->closures)
        return CUSHIM_OK;
    if (from_inside)
        return csm_explain(CUSHIM_WOULD_DEADLOCK,
                           "cushim_client_close: this thread is inside one of the client's calls, "
                           "drops or registrations; call it again outside");
    if (csm_holds_loader_lock())
        return csm_explain(CUSHIM_WOULD_DEADLOCK,
                           "cushim_client_close: a call, drop or registration is still running, "
                           "and may need the loader's lock, which this thread holds");
    return csm_explain(CUSHIM_TIMEOUT,
                       "cushim_client_close: a call, drop or registration is still running");
}

/* ---- runtime/closures/unregister.c ---- */
/* Ending a closure on request.
 *
 * The library's own handle is known only to the closure and is claimed under its lock, so it is
 * unregistered once. That the library hands the same handle to the next caller cannot matter. */

/* ---- runtime/closures/unregister.h ---- */
/* What a closure's ref can do to it. */
#ifndef CUSHIM_UNREGISTER_H
#define CUSHIM_UNREGISTER_H


CSM_PRIVATE_BEGIN

cushim_status csm_closure_release(cushim_ref token, bool later);
cushim_status csm_closure_disown(cushim_ref token);

/* The worker's part in a closure's end: unregistering it, and a direct drop. */
cushim_status csm_closure_task(struct task *task);

CSM_PRIVATE_END

#endif


/* Called with the closure locked, and returns with it locked, unless this has become the child of
 * a fork: then it returns NULL. The caller sets `registered` again if it is to be retried. */
static struct closure *call_unregister(struct closure *closure, uint64_t key, int64_t *status)
{
    cushim_ref token = csm_ref_of(POOL_CLOSURES, &closure->slot);
    const cushim_site *site = closure->site;
    uint64_t handle = closure->handle;
    closure->registered = false;
    closure->unregistering = true;
    csm_closure_unlock(closure);

    *status = site->unregister(handle, key);

    closure = csm_closure_lock(token);
    if (closure)
        closure->unregistering = false;
    return closure;
}

static bool is_refusal(const cushim_codes *codes, int64_t status)
{
    return status != codes->ok && status == codes->not_permitted;
}

/* With the closure locked and stopped. Settles it. */
static cushim_status unregister_and_settle(struct closure *closure, bool on_worker)
{
    const cushim_site *site = closure->site;
    const cushim_codes *codes = &site->library->codes;
    int64_t status = codes->ok;
    if (closure->registered && !(closure = call_unregister(closure, closure->key, &status)))
        return CUSHIM_OK;
    bool retry = is_refusal(codes, status) && !on_worker;
    closure->registered = retry;
    closure->tasked &= !on_worker;
    csm_closure_settle(closure, DIRECT_DROPS);

    if (retry || status == codes->ok || status == codes->deinitialized)
        return CUSHIM_OK;
    return csm_fail(status, "cannot unregister a callback of %s: %s", site->call,
                    csm_code_text(site->library, status).text);
}

cushim_status csm_closure_task(struct task *task)
{
    struct closure *closure = CSM_CONTAINER(task, struct closure, task);
    return unregister_and_settle(csm_closure_lock(csm_ref_of(POOL_CLOSURES, &closure->slot)), true);
}

static struct closure *lock_owned(cushim_ref token)
{
    struct closure *closure = csm_closure_lock(token);
    if (closure && (!closure->live || closure->disowned)) {
        csm_closure_unlock(closure);
        return NULL;
    }
    return closure;
}

cushim_status csm_closure_release(cushim_ref token, bool later)
{
    struct closure *closure = lock_owned(token);
    if (!closure)
        return CUSHIM_GONE;
    csm_closure_stop(closure);
    /* The library's unregister may wait for a running call, and a release promises not to. */
    bool is_running = closure->uses && !closure->last;
    if (!later && !is_running && !csm_must_put_off())
        return unregister_and_settle(closure, false);
    csm_closure_settle(closure, later ? NO_USER_CODE : DIRECT_DROPS);
    return CUSHIM_OK;
}

cushim_status csm_closure_disown(cushim_ref token)
{
    struct closure *closure = lock_owned(token);
    if (!closure)
        return csm_explain_gone(token);
    closure->disowned = true;
    csm_closure_unlock(closure);
    return CUSHIM_OK;
}

static int64_t refuse_stale(const cushim_site *site)
{
    csm_fail(site->library->codes.invalid,
             "this handle from %s is not registered: it was unregistered or released already, its "
             "client is closed, or it belongs to another copy of cushim",
             site->call);
    return site->library->codes.invalid;
}

bool cushim_closure_handle(const cushim_site *site, uint64_t *handle)
{
    if (!csm_ref_in(POOL_CLOSURES, *handle))
        return true; /* from code that bypasses cushim */

    struct closure *closure = csm_closure_lock(*handle);
    bool is_registered = closure && closure->live && closure->registered &&
                         csm_same_text(closure->site->call, site->call);
    if (is_registered)
        *handle = closure->handle;
    if (closure)
        csm_closure_unlock(closure);
    if (!is_registered)
        refuse_stale(site);
    return is_registered;
}

int64_t cushim_closure_unregister(cushim_site *site, uint64_t handle, uint64_t key)
{
    const cushim_codes *codes = &site->library->codes;
    if (!csm_ref_in(POOL_CLOSURES, handle))
        return site->unregister(handle, key); /* from code that bypasses cushim */

    struct closure *closure = csm_closure_lock(handle);
    if (!closure)
        return refuse_stale(site);
    if (!closure->live || closure->unregistering ||
        !csm_same_text(closure->site->call, site->call)) {
        csm_closure_unlock(closure);
        return refuse_stale(site);
    }

    /* Inside a callback the library may refuse, or wait for that very callback. */
    int64_t status = codes->ok;
    if (closure->registered && (!csm_this_thread.callback_depth || key != closure->key)) {
        if (!(closure = call_unregister(closure, key, &status)))
            return status;
        closure->registered = status != codes->ok && status != codes->deinitialized;
        if (is_refusal(codes, status) && key == closure->key)
            status = codes->ok;
    }
    if (status == codes->ok || status == codes->deinitialized)
        csm_closure_stop(closure);
    csm_closure_settle(closure, DIRECT_DROPS);
    return status;
}

/* ---- runtime/contexts/contexts.c ---- */


/* ---- runtime/contexts/living.h ---- */
/* The index of the contexts that have not died. Each context that it returns is counted. */
#ifndef CUSHIM_LIVING_H
#define CUSHIM_LIVING_H


CSM_PRIVATE_BEGIN

void csm_living_start(void);

/* Returns `fresh`, which then has a count of `primary`, or else the one that has its id already. */
struct context *csm_living_add(struct context *fresh, struct context *primary);
/* Sets `dead`, and passes the index's count to the caller. False if it was not there. */
bool csm_living_remove(struct context *context);

/* These return NULL if there is none. */
struct context *csm_living_with_id(uint64_t id);
/* The newest whose id is at most `newest`. */
struct context *csm_living_with_handle(uint64_t handle, uint64_t newest);
/* A walk over those that may end with a device's primary context: all that cushim did not see
 * created, except the green contexts of a living primary one. It starts at NULL, and starts again
 * if `previous` has died. */
struct context *csm_living_after(const struct context *previous);
/* Such a walk over those in which cushim has freed pool memory, which csm_note_frees notes. */
struct context *csm_living_with_pools(const struct context *previous);
CSM_COLD void csm_living_note_pools(struct context *context);

/* Once a fence would stand behind the frees. */
static inline void csm_note_frees(struct context *context)
{
    if (context->frees_noted & 1)
        return;
    csm_living_note_pools(context);
    context->frees_noted |= 1;
}

static inline bool csm_has_undrained_frees(const struct context *context)
{
    return context->frees_noted > context->frees_drained;
}

CSM_PRIVATE_END

#endif

#include <stdlib.h>

atomic_uint csm_ends_in_progress, csm_sweeps_in_progress;

void csm_contexts_start(void)
{
    csm_ends_in_progress = 0;
    csm_living_start();
}

void csm_context_put(struct context *context)
{
    if (context && --context->count == 0) {
        csm_context_put(context->primary);
        csm_aligned_free(context);
    }
}

/* A thread's spares are chained through `next`. */
static bool reserve(struct context **spare)
{
    if (!*spare && (*spare = csm_aligned_alloc(CSM_CACHE_LINE, sizeof **spare)))
        (*spare)->next = NULL;
    return *spare != NULL;
}

bool csm_context_reserve(void)
{
    return reserve(&csm_thread()->spare_context);
}

bool csm_green_context_reserve(void)
{
    return csm_context_reserve() && reserve(&csm_this_thread.spare_context->next);
}

void csm_contexts_leave_thread(struct thread *thread)
{
    csm_context_put(thread->context);
    thread->context = NULL;
    for (struct context *spare; (spare = thread->spare_context); csm_aligned_free(spare))
        thread->spare_context = spare->next;
}

/* Takes over the caller's count. */
static struct context *cache(struct context *context)
{
    struct thread *thread = csm_thread();
    csm_context_put(thread->context);
    thread->context = context;
    return context;
}

struct context *csm_context_with_id(uint64_t id)
{
    struct context *context = csm_this_thread.context;
    if (context && context->id == id)
        return context->dead ? NULL : context;
    context = csm_living_with_id(id);
    return context ? cache(context) : NULL;
}

struct context *csm_context_with_handle(uint64_t handle)
{
    return csm_living_with_handle(handle, UINT64_MAX);
}

void csm_context_mark_dead(struct context *context, struct context **marked)
{
    if (!csm_living_remove(context))
        return;
    csm_ends_in_progress++;
    context->next = *marked;
    *marked = context;
}

/* A context reads as destroyed early in the call that ends it, and the driver may use what its
 * objects keep, such as registered pages, until that returns. Its thread then looks again. */
void csm_context_found_dead(struct context *context, struct context **marked)
{
    struct access access = {0};
    context->was_found_dead = true;
    csm_context_keys(context, access.keys);
    if (!csm_call_in_the_way(&access))
        csm_context_mark_dead(context, marked);
}

/* Asks afresh, since an id that this thread saw earlier may itself be the stale one. */
void csm_context_check(struct context *context, struct context **marked)
{
    int status;
    if (context->was_found_dead ||
        csm_context_has_ended(context->driver, context->handle, context->id, &status))
        csm_context_found_dead(context, marked);
}

/* One that another thread is ending is not safe to ask, and that thread will mark it. */
static void check_unless_ending(struct context *context, struct context **marked)
{
    struct access access = {.keys = {{GATE_CONTEXT, context->id}}};
    if (!csm_access_try(&access))
        return;
    if (!context->dead)
        csm_context_check(context, marked);
    csm_access_end(&access);
}

void csm_contexts_check_device(uint64_t device, struct context **marked)
{
    /* The green contexts of a primary one join the walk when that is marked. */
    const struct context *before;
    do {
        before = *marked;
        for (struct context *each = csm_living_after(NULL), *next; each; each = next) {
            next = csm_living_after(each);
            if (device == CUSHIM_ANY_DEVICE || each->device == CUSHIM_ANY_DEVICE ||
                each->device == device)
                check_unless_ending(each, marked);
            csm_context_put(each);
        }
    } while (*marked != before);
}

void csm_context_wake_waiting(struct context *context)
{
    struct task *task = context->waiting ? atomic_exchange(&context->waiting, NULL) : NULL;
    if (task)
        csm_put_off(task);
}

CSM_COLD void csm_contexts_bury(struct context *marked)
{
    for (struct context *next; marked; marked = next) {
        next = marked->next;
        csm_hooks.context_ended(marked);
        csm_context_put(marked);
    }
}

CSM_COLD void csm_context_end(uint64_t id)
{
    struct context *context = csm_context_with_id(id), *marked = NULL;
    if (context)
        csm_context_found_dead(context, &marked);
    csm_contexts_bury(marked);
}

/* A second context at one address shows that one of them ended unseen. */
static void end_namesakes(uint64_t handle, uint64_t id)
{
    struct context *marked = NULL;
    for (struct context *each = csm_context_with_handle(handle), *older; each; each = older) {
        if (each->id != id)
            check_unless_ending(each, &marked);
        older = each->id ? csm_living_with_handle(handle, each->id - 1) : NULL;
        csm_context_put(each);
    }
    csm_contexts_bury(marked);
}

static void hold_for_lane(struct lane *lane, bool held)
{
    if (held)
        csm_context_get(lane->owner);
    else
        csm_context_put(lane->owner);
}

CSM_COLD static struct context *adopt(cushim_driver *driver, uint64_t handle, uint64_t id,
                                      bool created, struct context *primary)
{
    end_namesakes(handle, id);
    int device;
    bool knows_device = !created && csm_device_of_context(driver, handle, &device) == 0;
    if (!csm_context_reserve())
        return NULL;

    struct thread *thread = csm_thread();
    struct context *fresh = thread->spare_context, *next_spare = fresh->next;
    *fresh = (struct context){.driver = driver,
                              .handle = handle,
                              .id = id,
                              .device = knows_device ? (uint64_t)device : CUSHIM_ANY_DEVICE,
                              .created = created,
                              .next = next_spare,
                              .count = 1};
    for (int i = 0; i < CONTEXT_LANES; i++)
        fresh->lanes[i] =
            (struct lane){.advance = csm_hooks.advance[i], .hold = hold_for_lane, .owner = fresh};

    struct context *context = csm_living_add(fresh, primary);
    if (context == fresh)
        thread->spare_context = next_spare;
    return cache(context);
}

static struct context *look_up(cushim_driver *driver, uint64_t handle, bool created,
                               struct context *primary)
{
    uint64_t id;
    if (csm_context_id(driver, handle, &id))
        return NULL;
    struct context *context = csm_context_with_id(id);
    return context ? context : adopt(driver, handle, id, created, primary);
}

struct context *csm_context_here(cushim_driver *driver, uint64_t stream)
{
    uint64_t handle = 0;
    if (!stream || csm_is_default_stream(driver, stream))
        handle = csm_current_context(driver);
    else if (csm_context_of_stream(driver, stream, &handle))
        return NULL;
    return handle ? look_up(driver, handle, false, NULL) : NULL;
}

CSM_COLD struct context *csm_context_at(cushim_driver *driver, uint64_t handle)
{
    return look_up(driver, handle, false, NULL);
}

CSM_COLD struct context *csm_context_created(cushim_driver *driver, uint64_t handle)
{
    return look_up(driver, handle, true, NULL);
}

CSM_COLD struct context *csm_green_context_created(cushim_driver *driver, uint64_t green)
{
    uint64_t handle, primary_handle;
    int device;
    if (csm_context_of_green(driver, green, &handle))
        return NULL;
    struct context *primary = NULL;
    if (csm_device_of_context(driver, handle, &device) == 0 &&
        csm_primary_context(driver, device, &primary_handle) == 0)
        primary = csm_context_get(look_up(driver, primary_handle, false, NULL));
    struct context *context = look_up(driver, handle, false, primary);
    csm_context_put(primary);
    return context;
}

void csm_context_keys(const struct context *context, struct gate_key keys[2])
{
    keys[0] = (struct gate_key){GATE_CONTEXT, context->id};
    keys[1] = (struct gate_key){context->created ? GATE_NOTHING : GATE_DEVICE, context->device};
}

enum threat csm_context_threat(const struct context *context)
{
    if (!csm_ends_in_progress)
        return THREAT_NONE;
    struct access access = {0};
    csm_context_keys(context, access.keys);
    return csm_threat_to(&access);
}

/* One that another thread's call names is not safe to ask. */
static enum threat ask_for_threat(const struct context *context)
{
    struct access access = {.keys = {{GATE_CONTEXT, context->id}}};
    if (!csm_access_try(&access)) {
        enum threat threat = csm_context_threat(context);
        return csm_context_is_gone(context) ? THREAT_FULFILLED : threat;
    }
    int status;
    bool ended = context->dead ||
                 csm_context_has_ended(context->driver, context->handle, context->id, &status);
    csm_access_end(&access);
    return ended ? THREAT_FULFILLED : THREAT_NONE;
}

bool csm_context_yields(const struct context *context, const struct context *rival)
{
    enum threat threat = ask_for_threat(context);
    if (threat <= THREAT_SLIGHT)
        return false; /* the rival may be stale, and no create may race the last detach */
    return threat == THREAT_FULFILLED || !rival || threat > ask_for_threat(rival);
}

struct gate_key csm_captures_key(struct context *context)
{
    if (context && !context->created)
        return csm_device_captures_key(context->device);
    return csm_key_of_tally(context ? &context->tally : NULL);
}

void csm_context_add_owned(struct context *context)
{
    if (context->owned_children++ == 0)
        csm_context_get(context);
}

void csm_context_remove_owned(struct context *context)
{
    if (--context->owned_children > 0)
        return;
    csm_context_wake_waiting(context);
    csm_context_put(context);
}

bool csm_context_await_children(struct context *context, struct task *task)
{
    struct task *none = NULL;
    if (context->dead || context->owned_children == 0 ||
        !atomic_compare_exchange_strong(&context->waiting, &none, task))
        return false;
    /* The last child, or the burial, may have looked just before the exchange. */
    if (context->dead || context->owned_children == 0)
        csm_context_wake_waiting(context);
    return true;
}

/* ---- runtime/contexts/fence.c ---- */

/* ---- runtime/contexts/fence.h ---- */
/* A fence stands behind all the work that cushim could know of in a context at one moment. Setting
 * one and asking about it never waits, makes no stream wait, and leaves every capture valid. */
#ifndef CUSHIM_FENCE_H
#define CUSHIM_FENCE_H


/* ---- runtime/contexts/marks.h ---- */
/* Marks: events of the runtime's own, each behind the work that one stream had at some moment.
 *
 * cushim can mark a stream that it made whenever it likes. Any other may be gone a moment later, or
 * be another thread's, or would make other streams wait. Such a stream is marked right after each
 * call that gives it work, and the context lists its latest mark. So it does for a stream that is
 * about to be destroyed or captured. */
#ifndef CUSHIM_MARKS_H
#define CUSHIM_MARKS_H


/* ---- runtime/contexts/visit.h ---- */
/* A spell of the runtime's own driver calls in one context, on any thread. Meanwhile the context is
 * current and cannot end through cushim, and this thread's capture mode is relaxed. */
#ifndef CUSHIM_VISIT_H
#define CUSHIM_VISIT_H


CSM_PRIVATE_BEGIN

struct visit {
    cushim_driver *driver;
    struct context *context;
    struct access access;
    int mode;
    bool relaxed, pushed;
    bool drains_pools; /* see csm_mark_is_passed */
};

enum admission {
    VISIT_BEGUN,
    VISIT_BARRED, /* by another thread's call, for the moment */
    VISIT_FUTILE  /* the context has ended or faulted, so none of its work will run */
};

/* The caller has a count of the context, and ends the visit only if it has begun. */
enum admission csm_visit_begin(struct visit *visit, cushim_driver *driver, struct context *context);
void csm_visit_end(struct visit *visit);

CSM_PRIVATE_END

#endif

CSM_PRIVATE_BEGIN

struct mark {
    uint64_t stream_id, event; /* immutable once it is recorded or listed */

    /* Guarded by the lock in marks.c, once it has been listed. */
    struct link by_stream;
    struct member of_context;
    uint32_t users;     /* the list, fences, and threads that are recording it */
    uint32_t recorders; /* while there are any, it cannot be asked */
    bool sealed;        /* somebody waits for it, so later work gets another */
    bool follows_frees; /* of pool memory, which the driver has not been made to notice */
};

/* Starts as {0}. */
struct marks {
    struct mark **at;
    size_t count;
};

void csm_marks_start(void);

/* An unlisted mark that the caller is to record, or NULL. */
struct mark *csm_mark_blank(cushim_driver *driver, const struct context *context,
                            uint64_t stream_id);
/* An unlisted mark behind the stream's work, or NULL. */
struct mark *csm_mark_new(cushim_driver *driver, const struct context *context, uint64_t stream,
                          uint64_t stream_id);

/* Lists a mark behind the work of a stream that the caller knows to be alive and not capturing. If
 * that cannot be done, the context counts as having unmarked work. */
void csm_mark_latest(cushim_driver *driver, uint64_t stream);
/* The same after freeing pool memory there. Only a synchronize behind such a free lets other
 * allocations have the memory, and it also trims the pool. So the mark stays listed until a prune
 * or a visit that drains pools has done that; the latter synchronizes on every passed mark. */
void csm_mark_frees(cushim_driver *driver, uint64_t stream);

/* Adds the listed marks, sealed. False if out of memory. */
bool csm_marks_take(struct context *context, struct marks *marks);

/* Makes a stream of the runtime's own wait for it. False if that cannot be done yet. */
bool csm_mark_delays(const struct visit *visit, const struct mark *mark, uint64_t stream);

/* Puts a mark for a caller that cannot visit the context. The next prune destroys its event. */
void csm_mark_abandon(struct context *context, struct mark *mark);

/* The next three need a visit, or NULL once that is futile. A mark is passed when the work before
 * it is done. If the driver will not say, the context counts as having unmarked work. */
bool csm_mark_is_passed(const struct visit *visit, struct mark *mark);
void csm_mark_put(const struct visit *visit, struct mark *mark);
/* Unlists the marks that are of no more use. Returns whether any are left. */
bool csm_marks_prune(const struct visit *visit, struct context *context);

CSM_PRIVATE_END

#endif

CSM_PRIVATE_BEGIN

/* Starts as {0}. */
struct fence {
    struct marks pending; /* those not yet passed */
    bool is_set;
    /* The streams still to be marked, since a capture had begun on them unannounced. */
    uint64_t *streams;
    size_t capturing;
};

/* Sets it if it is not, completes it if it can, and drops the marks that are passed. It stays unset
 * if another thread's call is in the way. */
void csm_fence_update(const struct visit *visit, struct fence *fence);
/* `visit` is NULL once that is futile. */
void csm_fence_clear(const struct visit *visit, struct fence *fence);
/* Clears it for a caller that cannot visit the context. */
void csm_fence_abandon(struct context *context, struct fence *fence);

/* Whether some work of the context may be behind no mark. */
bool csm_has_unmarked_work(const struct context *context);
/* The last resort, which covers that too: waits for all the context's work. Meanwhile the driver
 * keeps other threads' calls in the context waiting. False if, with no pinned memory left, that
 * cannot be done without ruining a capture. */
bool csm_await_all_work(const struct visit *visit, const struct fence *fence);

/* When to ask again about a wait that began at `since`. */
csm_deadline csm_next_look(csm_deadline since, bool is_urgent);

CSM_PRIVATE_END

#endif


#include <stdlib.h>

enum { SOONEST_LOOK_NS = 20000, URGENT_LOOK_NS = 1000000, LATEST_LOOK_NS = 10000000 };

enum { WARY_MS = 1000 };

enum marking { MARKED, MARKING_BARRED, MARKING_CAPTURED };

/* Other code may begin a capture on the stream at any moment. To record into that can crash the
 * driver, and to ask about such an event ruins the capture. So the record follows the question at
 * once, the stream is asked again, and one that has lately been found capturing is left alone. */
static enum marking mark_made(const struct visit *visit, const struct made_stream *stream,
                              struct marks *marks)
{
    cushim_driver *driver = visit->driver;
    bool is_wary = stream->wary_until && !csm_has_passed(stream->wary_until), is_recorded = false;
    struct mark *mark = is_wary ? NULL : csm_mark_blank(driver, visit->context, stream->id);
    bool is_capturing, is_marked = stream->is_marked;
    if (csm_is_capturing(driver, stream->handle, &is_capturing) == 0 && !is_capturing) {
        if (is_marked)
            csm_stream_in_capture(stream->handle, NULL); /* other code may have ended that one */
        is_marked = false;
        if (mark)
            mark->stream_id = csm_stream_learn_id(driver, stream);
        is_recorded = mark && csm_record_event(driver, mark->event, stream->handle) == 0;
        if (is_recorded)
            csm_is_capturing(driver, stream->handle, &is_capturing);
        else
            visit->context->unmarked++;
    }
    if (is_recorded && !is_capturing)
        marks->at[marks->count++] = mark;
    else if (mark)
        csm_mark_put(visit, mark);

    if (!is_capturing || is_marked)
        return MARKED;
    csm_stream_be_wary(stream->handle, csm_deadline_after(WARY_MS));
    return MARKING_CAPTURED;
}

static enum marking mark_if_made(const struct visit *visit, uint64_t handle, struct marks *marks)
{
    struct access access = {.keys = {{GATE_STREAM, handle}}};
    if (!csm_access_try(&access))
        return MARKING_BARRED;
    /* One that has gone has left its last mark in the list. */
    struct made_stream stream;
    bool lives = csm_streams_look_up(handle, &stream) && stream.owner_id == visit->context->id;
    enum marking marking = lives ? mark_made(visit, &stream, marks) : MARKED;
    csm_access_end(&access);
    return marking;
}

static bool reserve_marks(struct marks *marks, size_t more)
{
    struct mark **at =
        more ? realloc(marks->at, (marks->count + more) * sizeof(struct mark *)) : NULL;
    if (at)
        marks->at = at;
    return at || !more;
}

/* Each stream is marked as soon as it can be, so captures that overlap do not starve the fence.
 * Returns false if another thread's call was in the way of one. */
static bool mark_streams(const struct visit *visit, struct fence *fence)
{
    size_t count = fence->capturing;
    bool has_room = reserve_marks(&fence->pending, count), is_clear = true;
    fence->capturing = 0;
    for (size_t i = 0; has_room && i < count; i++) {
        enum marking marking = mark_if_made(visit, fence->streams[i], &fence->pending);
        is_clear &= marking != MARKING_BARRED;
        if (marking != MARKED)
            fence->streams[fence->capturing++] = fence->streams[i];
    }
    bool has_changed = !fence->is_set || fence->capturing < count;
    if (!has_room || (has_changed && !csm_marks_take(visit->context, &fence->pending)))
        visit->context->unmarked++;
    return is_clear;
}

static void set_fence(const struct visit *visit, struct fence *fence)
{
    csm_fence_clear(visit, fence);
    if (!csm_streams_list(visit->context, &fence->streams, &fence->capturing))
        visit->context->unmarked++;
    fence->is_set = mark_streams(visit, fence);
}

void csm_fence_update(const struct visit *visit, struct fence *fence)
{
    if (!fence->is_set)
        set_fence(visit, fence);
    else if (fence->capturing)
        mark_streams(visit, fence);
    struct marks *pending = &fence->pending;
    for (size_t i = pending->count; i-- > 0;) {
        if (csm_mark_is_passed(visit, pending->at[i])) {
            csm_mark_put(visit, pending->at[i]);
            pending->at[i] = pending->at[--pending->count];
        }
    }
}

void csm_fence_clear(const struct visit *visit, struct fence *fence)
{
    for (size_t i = 0; i < fence->pending.count; i++)
        csm_mark_put(visit, fence->pending.at[i]);
    free(fence->pending.at);
    free(fence->streams);
    *fence = (struct fence){0};
}

void csm_fence_abandon(struct context *context, struct fence *fence)
{
    while (fence->pending.count)
        csm_mark_abandon(context, fence->pending.at[--fence->pending.count]);
    csm_fence_clear(NULL, fence);
}

bool csm_has_unmarked_work(const struct context *context)
{
    return context->unmarked > context->unmarked_awaited;
}

/* It would ruin any capture in the context. */
static bool await_context_mark(const struct visit *visit)
{
    struct access access = {.keys = {csm_captures_key(visit->context)}};
    if (!csm_access_try(&access))
        return false;
    uint64_t mark;
    int status = csm_mark_work(visit->driver, visit->context->handle, &mark);
    csm_access_end(&access);
    if (!status)
        csm_await_mark(visit->driver, mark);
    return true;
}

/* A free waits for the context, and is the only such call that leaves every capture valid. It is
 * one of host memory, since the device may be full. */
bool csm_await_all_work(const struct visit *visit, const struct fence *fence)
{
    struct context *context = visit->context;
    uint64_t unmarked = context->unmarked;
    if (csm_allocate_and_free(visit->driver) && (fence->capturing || !await_context_mark(visit)))
        return false;
    context->unmarked_awaited = unmarked; /* a racing, lower value only costs another wait */
    return true;
}

csm_deadline csm_next_look(csm_deadline since, bool is_urgent)
{
    csm_deadline now = csm_now();
    int64_t pause = (now - since) / 8, latest = is_urgent ? URGENT_LOOK_NS : LATEST_LOOK_NS;
    return now + (pause < SOONEST_LOOK_NS ? SOONEST_LOOK_NS : pause > latest ? latest : pause);
}

/* ---- runtime/contexts/gate.c ---- */


enum { BRIEF_WAIT_MS = 1000, TALLIED_DEVICES = 64 };

/* A barrier counts itself among the sleepers and looks at the accesses with `lock` held, which it
 * gives up only as it falls asleep. So whoever finds it counted cannot wake it too early. */
static struct {
    csm_lock lock;
    csm_signal access_ended;
} gate_sleep;

static struct {
    csm_spinlock lock; /* guards all that follows */
    unsigned sleepers;
    struct access *accesses;
    struct member *barriers; /* of calls in progress, so a few for each thread at most */
    /* A capture counts in the first, and in one more. */
    struct capture_tally all_captures, unplaced_captures, of_device[TALLIED_DEVICES];
} gate;

void csm_gate_start(void)
{
    csm_lock_init(&gate_sleep.lock);
    csm_signal_init(&gate_sleep.access_ended);
    gate.lock = false;
    gate.sleepers = 0;
    gate.accesses = NULL;
    gate.barriers = NULL;
    gate.all_captures = gate.unplaced_captures = (struct capture_tally){0};
    for (size_t i = 0; i < TALLIED_DEVICES; i++)
        gate.of_device[i] = (struct capture_tally){0};
}

struct gate_key csm_device_captures_key(uint64_t device)
{
    return csm_key_of_tally(device < TALLIED_DEVICES ? &gate.of_device[device] : NULL);
}

static struct capture_tally *tally_of(struct gate_key key, struct capture_tally *otherwise)
{
    return key.which ? (struct capture_tally *)(uintptr_t)key.which : otherwise;
}

/* Returns whether that has ended the wait of some access. */
static bool take_from_tally(struct capture_tally *tally)
{
    if (--tally->open || !tally->turned_away)
        return false;
    tally->turned_away = false;
    return true;
}

static bool bars(const struct barrier *barrier, const struct access *access)
{
    struct gate_key key = barrier->key;
    for (int i = 0; i < ACCESS_KEYS; i++) {
        struct gate_key other = access->keys[i];
        bool any_device = key.what == GATE_DEVICE &&
                          (key.which == CUSHIM_ANY_DEVICE || other.which == CUSHIM_ANY_DEVICE);
        bool any_tally = key.what == GATE_CAPTURES && (!key.which || !other.which);
        if (other.what == key.what && (other.which == key.which || any_device || any_tally))
            return true;
    }
    return false;
}

static struct barrier *barrier_of(struct member *member)
{
    return CSM_CONTAINER(member, struct barrier, member);
}

static struct capture_tally *captures_before(const struct access *access)
{
    for (int i = 0; gate.all_captures.open && i < ACCESS_KEYS; i++) {
        if (access->keys[i].what != GATE_CAPTURES)
            continue;
        struct capture_tally *tally = tally_of(access->keys[i], &gate.all_captures);
        if (tally->open || gate.unplaced_captures.open)
            return tally->open ? tally : &gate.unplaced_captures;
    }
    return NULL;
}

static struct barrier *barrier_before(const struct access *access)
{
    for (struct member *member = gate.barriers; member; member = member->next)
        if (bars(barrier_of(member), access))
            return barrier_of(member);
    return NULL;
}

bool csm_call_in_the_way(const struct access *access)
{
    bool found = false;
    csm_spin_lock(&gate.lock);
    for (struct member *member = gate.barriers; member && !found; member = member->next)
        found = bars(barrier_of(member), access) && !barrier_of(member)->call_is_over;
    csm_spin_unlock(&gate.lock);
    return found;
}

enum threat csm_threat_to(const struct access *access)
{
    enum threat worst = THREAT_NONE;
    csm_spin_lock(&gate.lock);
    for (struct member *member = gate.barriers; member; member = member->next) {
        const struct barrier *barrier = barrier_of(member);
        enum threat threat =
            barrier->primary == access->keys[0].which + 1 ? THREAT_PRIMARY : barrier->threat;
        if (bars(barrier, access) && threat > worst)
            worst = threat;
    }
    csm_spin_unlock(&gate.lock);
    return worst;
}

static bool is_exclusive(const struct access *access)
{
    for (int i = 0; i < ACCESS_KEYS; i++)
        if (access->keys[i].what == GATE_LINKED)
            return true;
    return false;
}

static struct access *rival_of_access(const struct access *access)
{
    for (struct access *other = gate.accesses; other && is_exclusive(access); other = other->next)
        if (is_exclusive(other) && other->thread != access->thread)
            return other;
    return NULL;
}

bool csm_access_try(struct access *access)
{
    access->thread = &csm_this_thread;
    csm_spin_lock(&gate.lock);
    struct capture_tally *captures = captures_before(access);
    struct barrier *barrier = captures ? NULL : barrier_before(access);
    struct access *rival = rival_of_access(access);
    access->met_capture = captures != NULL;
    if (captures) {
        captures->turned_away = true;
    } else if (barrier) {
        barrier->turned_away = true;
    } else if (rival) {
        rival->turned_away = true;
    } else {
        access->next = gate.accesses;
        gate.accesses = access;
    }
    csm_spin_unlock(&gate.lock);
    return !captures && !barrier && !rival;
}

CSM_COLD static void wake_barriers(void)
{
    csm_acquire(&gate_sleep.lock);
    csm_wake_all(&gate_sleep.access_ended);
    csm_unlock(&gate_sleep.lock);
}

void csm_access_end(struct access *access)
{
    csm_spin_lock(&gate.lock);
    struct access **place = &gate.accesses;
    while (*place && *place != access)
        place = &(*place)->next;
    if (*place) /* else it was opened before a fork */
        *place = access->next;
    bool is_awaited = gate.sleepers > 0, retry = access->turned_away;
    csm_spin_unlock(&gate.lock);
    if (is_awaited)
        wake_barriers();
    if (retry)
        csm_retry_parked();
}

/* A thread meets its own access when a log callback runs inside a release. */
static struct access *access_before(const struct barrier *barrier)
{
    for (struct access *access = gate.accesses; access; access = access->next)
        if (bars(barrier, access) && access->thread != &csm_this_thread &&
            !(barrier->in_access && access->ends_context) &&
            !(barrier->is_brief && access->is_stuck))
            return access;
    return NULL;
}

static bool await_accesses(const struct barrier *barrier, csm_deadline deadline)
{
    csm_acquire(&gate_sleep.lock);
    csm_spin_lock(&gate.lock);
    gate.sleepers++;
    for (bool in_time = true; in_time && access_before(barrier); csm_spin_lock(&gate.lock)) {
        csm_spin_unlock(&gate.lock);
        in_time = csm_wait(&gate_sleep.access_ended, &gate_sleep.lock, deadline);
    }
    gate.sleepers--;
    bool clear = !access_before(barrier);
    for (struct access *stuck; barrier->is_brief && (stuck = access_before(barrier));)
        stuck->is_stuck = true;
    csm_spin_unlock(&gate.lock);
    csm_unlock(&gate_sleep.lock);
    return clear;
}

bool csm_barrier_raise(struct barrier *barrier, cushim_driver *driver)
{
    if (barrier->key.what == GATE_NOTHING)
        return true;
    barrier->turned_away = false;
    barrier->fork_depth = csm_fork_depth();
    csm_spin_lock(&gate.lock);
    if (barrier->key.what == GATE_CAPTURES) {
        gate.all_captures.open++;
        tally_of(barrier->key, &gate.unplaced_captures)->open++;
    } else {
        csm_list_add(&gate.barriers, &barrier->member);
    }
    bool wait = access_before(barrier) != NULL;
    csm_spin_unlock(&gate.lock);

    /* A release may be waiting for this very host function, whose call the driver will refuse. */
    if (!wait || csm_driver_refuses_thread(driver))
        return true;
    bool is_brief = barrier->is_brief || csm_must_put_off();
    return await_accesses(barrier, csm_deadline_after(is_brief ? BRIEF_WAIT_MS : -1));
}

bool csm_barrier_refuse(const cushim_library *library, const char *call)
{
    const cushim_codes *codes = &library->codes;
    csm_fail(codes->not_permitted != codes->ok ? codes->not_permitted : codes->invalid,
             "%s: it must wait for a release on another thread, which may be waiting for this "
             "callback; call it outside the callback",
             call);
    return false;
}

void csm_barrier_lift(struct barrier *barrier)
{
    if (barrier->key.what == GATE_NOTHING || barrier->fork_depth != csm_fork_depth())
        return;
    csm_spin_lock(&gate.lock);
    bool retry = barrier->turned_away;
    if (barrier->key.what == GATE_CAPTURES) {
        retry |= take_from_tally(&gate.all_captures);
        retry |= take_from_tally(tally_of(barrier->key, &gate.unplaced_captures));
    } else {
        csm_list_remove(&barrier->member);
    }
    csm_spin_unlock(&gate.lock);
    if (retry)
        csm_retry_parked();
}

void csm_barrier_widen(struct barrier *barrier)
{
    csm_spin_lock(&gate.lock);
    gate.unplaced_captures.open++;
    if (take_from_tally(tally_of(barrier->key, &gate.unplaced_captures)))
        gate.unplaced_captures.turned_away = true;
    barrier->key = csm_key_of_tally(NULL);
    csm_spin_unlock(&gate.lock);
}

bool csm_any_capture_elsewhere(struct gate_key key)
{
    csm_spin_lock(&gate.lock);
    bool any = gate.all_captures.open > tally_of(key, &gate.unplaced_captures)->open;
    csm_spin_unlock(&gate.lock);
    return any;
}

/* ---- runtime/contexts/identity.c ---- */
/* Handles come back, but neither a stream's id nor a context's does. So each thread remembers some
 * pairs, and the driver is asked for one half: a stream's id gives its context, and the current
 * context gives the id of this thread's default stream. */

/* ---- runtime/contexts/identity.h ---- */
/* A stream's id and context, with fewer questions to the driver than asking for both takes. */
#ifndef CUSHIM_IDENTITY_H
#define CUSHIM_IDENTITY_H


CSM_PRIVATE_BEGIN

#define NO_STREAM_ID UINT64_MAX

/* For a stream that is not capturing. Returns what csm_context_here does. `*id` is NO_STREAM_ID if
 * the driver will not say. */
struct context *csm_identify_stream(cushim_driver *driver, uint64_t handle, uint64_t *id);

CSM_PRIVATE_END

#endif


static uint64_t id_of_stream(cushim_driver *driver, uint64_t handle)
{
    uint64_t id;
    return csm_stream_id(driver, handle, &id) ? NO_STREAM_ID : id;
}

CSM_APART static struct context *
learn_identity(cushim_driver *driver, struct stream_identity *known, uint64_t handle, uint64_t *id)
{
    struct context *context = csm_context_here(driver, handle);
    if (!context)
        return NULL;
    uint64_t context_id = context->id;
    if (csm_is_default_stream(driver, handle))
        *id = id_of_stream(driver, handle);
    if (*id != NO_STREAM_ID)
        *known = (struct stream_identity){handle, *id, context_id};
    return csm_context_with_id(context_id);
}

struct context *csm_identify_stream(cushim_driver *driver, uint64_t handle, uint64_t *id)
{
    struct stream_identity *known = &csm_thread()->identities[csm_place_of_stream(handle)];
    struct context *context = NULL;
    if (csm_is_default_stream(driver, handle)) {
        context = csm_context_here(driver, 0);
        bool is_known = context && known->handle == handle && known->context_id == context->id;
        *id = is_known ? known->id : NO_STREAM_ID;
        if (is_known || !context)
            return context;
    } else {
        *id = id_of_stream(driver, handle);
        if (known->handle == handle && known->id == *id &&
            (context = csm_context_with_id(known->context_id)))
            return context;
    }
    return learn_identity(driver, known, handle, id);
}

/* ---- runtime/contexts/linked.c ---- */

/* ---- runtime/contexts/linked.h ---- */
/* The driver links a graph to its clones and execs, and does not lock those links. To destroy one
 * of them while another thread copies or destroys another can crash it, though the two threads
 * share no handle. A binding cannot keep its finalizers clear of that, so the gate does:
 * - the release of a linked kind is an exclusive access with this key;
 * - a shim that makes or destroys one, or adds, sets or removes a node, raises a barrier with it.
 * The key is the same for all, since child graphs and updates tie one family to another. */
#ifndef CUSHIM_LINKED_H
#define CUSHIM_LINKED_H


CSM_PRIVATE_BEGIN

static inline bool csm_is_linked(const cushim_kind *kind)
{
    return kind->traits && kind->traits->linked;
}

static inline struct gate_key csm_linked_key(void)
{
    return (struct gate_key){GATE_LINKED, 0};
}

CSM_PRIVATE_END

#endif


/* Such calls nest: one may be both work and a destroy, and a destroy runs destructors. */
struct linked_calls {
    unsigned depth;
    struct barrier barrier;
};

CSM_PER_THREAD(struct linked_calls, linked_calls)

/* The wait is brief, since the release may be running a destructor that wants a lock of the
 * caller's. The call goes ahead in any case. */
CSM_NOINLINE void cushim_linked_begin(cushim_library *library)
{
    csm_set_up();
    cushim_driver *driver = csm_driver_of(library);
    struct linked_calls *calls = linked_calls();
    if (calls->depth++)
        return;
    calls->barrier = (struct barrier){.is_brief = true};
    if (driver)
        calls->barrier.key = csm_linked_key();
    csm_barrier_raise(&calls->barrier, driver);
}

CSM_NOINLINE void cushim_linked_end(void)
{
    struct linked_calls *calls = linked_calls();
    if (--calls->depth == 0)
        csm_barrier_lift(&calls->barrier);
}

/* ---- runtime/contexts/living.c ---- */
/* Invariants: a context that is not dead is in both tables. Unless it is `created`, it is also in
 * the list of its primary context if that lives, and else in `may_be_reset`. */

static struct {
    csm_lock lock; /* guards the rest, and the links of each context */
    struct table by_id, by_handle;
    struct link *only_id, *only_handle;
    struct member *may_be_reset, *with_pools;
} living;

void csm_living_start(void)
{
    csm_lock_init(&living.lock);
    csm_table_init(&living.by_id, &living.only_id);
    csm_table_init(&living.by_handle, &living.only_handle);
    living.may_be_reset = living.with_pools = NULL;
}

static uint64_t hash_of_context_id(const struct link *link)
{
    return csm_hash(CSM_CONTAINER(link, struct context, by_id)->id);
}

static uint64_t hash_of_context_handle(const struct link *link)
{
    return csm_hash(CSM_CONTAINER(link, struct context, by_handle)->handle);
}

static struct context *find_id(uint64_t id)
{
    for (struct link *link = *csm_table_chain(&living.by_id, csm_hash(id)); link; link = link->next)
        if (CSM_CONTAINER(link, struct context, by_id)->id == id)
            return CSM_CONTAINER(link, struct context, by_id);
    return NULL;
}

static struct context *unlock_with(struct context *context)
{
    csm_context_get(context);
    csm_unlock(&living.lock);
    return context;
}

struct context *csm_living_add(struct context *fresh, struct context *primary)
{
    csm_acquire(&living.lock);
    struct context *known = find_id(fresh->id);
    if (known)
        return unlock_with(known);
    fresh->primary = csm_context_get(primary);
    csm_table_insert(&living.by_id, &fresh->by_id, csm_hash(fresh->id), hash_of_context_id);
    csm_table_insert(&living.by_handle, &fresh->by_handle, csm_hash(fresh->handle),
                     hash_of_context_handle);
    if (!fresh->created)
        csm_list_add(primary && !primary->dead ? &primary->greens : &living.may_be_reset,
                     &fresh->sibling);
    return unlock_with(fresh);
}

bool csm_living_remove(struct context *context)
{
    csm_acquire(&living.lock);
    bool lived = find_id(context->id) == context; /* else it died, or is a parent process's */
    if (lived) {
        context->dead = true;
        csm_table_remove(&living.by_id, &context->by_id, csm_hash(context->id), hash_of_context_id);
        csm_table_remove(&living.by_handle, &context->by_handle, csm_hash(context->handle),
                         hash_of_context_handle);
        csm_list_remove(&context->sibling);
        csm_list_remove(&context->with_pools);
        for (struct member *green; (green = csm_list_take(&context->greens));)
            csm_list_add(&living.may_be_reset, green);
    }
    csm_unlock(&living.lock);
    return lived;
}

CSM_APART struct context *csm_living_with_id(uint64_t id)
{
    csm_acquire(&living.lock);
    return unlock_with(find_id(id));
}

struct context *csm_living_with_handle(uint64_t handle, uint64_t newest)
{
    struct context *found = NULL;
    csm_acquire(&living.lock);
    for (struct link *link = *csm_table_chain(&living.by_handle, csm_hash(handle)); link;
         link = link->next) {
        struct context *each = CSM_CONTAINER(link, struct context, by_handle);
        if (each->handle == handle && each->id <= newest && (!found || each->id > found->id))
            found = each;
    }
    return unlock_with(found);
}

void csm_living_note_pools(struct context *context)
{
    csm_acquire(&living.lock);
    if (!context->dead && !context->with_pools.place)
        csm_list_add(&living.with_pools, &context->with_pools);
    csm_unlock(&living.lock);
}

struct context *csm_living_with_pools(const struct context *previous)
{
    csm_acquire(&living.lock);
    struct member *next =
        previous && !previous->dead ? previous->with_pools.next : living.with_pools;
    return unlock_with(next ? CSM_CONTAINER(next, struct context, with_pools) : NULL);
}

struct context *csm_living_after(const struct context *previous)
{
    csm_acquire(&living.lock);
    struct member *next =
        previous && !previous->dead ? previous->sibling.next : living.may_be_reset;
    return unlock_with(next ? CSM_CONTAINER(next, struct context, sibling) : NULL);
}

/* ---- runtime/contexts/marks.c ---- */
/* Invariants, kept under the one lock:
 * - At most one mark is listed for a stream, and only while its context lives.
 * - A listed mark is behind all work of each call for which csm_mark_latest has returned, or else
 *   has a recorder. One that replaces it is recorded later, on the same stream.
 * - A sealed mark gets no new recorder, so it is passed in the end. */


#include <stdlib.h>

enum { PRUNE_EVERY = 64 };

static struct {
    csm_spinlock lock; /* guards the rest, and each context's list */
    struct table table;
    struct link *only_bucket;
} listed_marks;

void csm_marks_start(void)
{
    listed_marks.lock = false;
    csm_table_init(&listed_marks.table, &listed_marks.only_bucket);
}

static struct mark *mark_of(const struct link *by_stream)
{
    return by_stream ? CSM_CONTAINER(by_stream, struct mark, by_stream) : NULL;
}

static uint64_t hash_of_mark(const struct link *by_stream)
{
    return csm_hash(mark_of(by_stream)->stream_id);
}

static struct mark *find_mark(uint64_t stream_id)
{
    struct mark *mark = mark_of(*csm_table_chain(&listed_marks.table, csm_hash(stream_id)));
    while (mark && mark->stream_id != stream_id)
        mark = mark_of(mark->by_stream.next);
    return mark;
}

static void unfile_mark(struct context *context, struct mark *mark)
{
    csm_table_remove(&listed_marks.table, &mark->by_stream, csm_hash(mark->stream_id),
                     hash_of_mark);
    context->mark_count--;
}

/* The list's use becomes the caller's. False if it was not listed. */
static bool unlist_mark(struct context *context, struct mark *mark)
{
    if (!mark->of_context.place)
        return false;
    csm_list_remove(&mark->of_context);
    unfile_mark(context, mark);
    return true;
}

/* `driver` is NULL if the event has died with its context. */
static void put_mark(cushim_driver *driver, struct mark *mark)
{
    csm_spin_lock(&listed_marks.lock);
    bool last = --mark->users == 0;
    csm_spin_unlock(&listed_marks.lock);
    if (!last)
        return;
    if (driver && !csm_worker_must_stop())
        csm_destroy_event(driver, mark->event);
    free(mark);
}

void csm_mark_put(const struct visit *visit, struct mark *mark)
{
    put_mark(visit ? visit->driver : NULL, mark);
}

void csm_mark_abandon(struct context *context, struct mark *mark)
{
    csm_spin_lock(&listed_marks.lock);
    bool is_left = mark->users == 1 && !context->dead;
    if (is_left)
        csm_list_add(&context->abandoned_marks, &mark->of_context);
    bool last = !is_left && --mark->users == 0;
    csm_spin_unlock(&listed_marks.lock);
    if (is_left)
        csm_lane_remind(&context->lanes[LANE_KEEPS], true);
    if (last)
        free(mark);
}

static struct mark *take_abandoned(struct context *context)
{
    csm_spin_lock(&listed_marks.lock);
    struct member *first = csm_list_take(&context->abandoned_marks);
    csm_spin_unlock(&listed_marks.lock);
    return first ? CSM_CONTAINER(first, struct mark, of_context) : NULL;
}

struct mark *csm_mark_blank(cushim_driver *driver, const struct context *context,
                            uint64_t stream_id)
{
    bool push = csm_current_context(driver) != context->handle;
    if (push && csm_push_context(driver, context->handle))
        return NULL;
    uint64_t event;
    struct mark *mark = malloc(sizeof *mark);
    if (mark && csm_create_event(driver, &event) == 0) {
        *mark = (struct mark){.stream_id = stream_id, .event = event, .users = 1};
    } else {
        free(mark);
        mark = NULL;
    }
    if (push)
        csm_pop_context(driver);
    return mark;
}

struct mark *csm_mark_new(cushim_driver *driver, const struct context *context, uint64_t stream,
                          uint64_t stream_id)
{
    struct mark *mark = csm_mark_blank(driver, context, stream_id);
    if (!mark || csm_record_event(driver, mark->event, stream) == 0)
        return mark;
    put_mark(driver, mark);
    return NULL;
}

static struct mark *join_open_mark(uint64_t stream_id)
{
    csm_spin_lock(&listed_marks.lock);
    struct mark *mark = find_mark(stream_id);
    if (mark && !mark->sealed) {
        mark->users++;
        mark->recorders++;
    } else {
        mark = NULL;
    }
    csm_spin_unlock(&listed_marks.lock);
    return mark;
}

CSM_COLD static struct mark *list_new_mark(cushim_driver *driver, struct context *context,
                                           uint64_t stream_id)
{
    struct mark *mark = csm_mark_blank(driver, context, stream_id);
    if (!mark)
        return NULL;

    mark->recorders = 1;
    csm_spin_lock(&listed_marks.lock);
    struct mark *earlier = find_mark(stream_id);
    mark->follows_frees = earlier && earlier->follows_frees;
    bool replaces = earlier && unlist_mark(context, earlier);
    if (!context->dead) {
        csm_table_insert(&listed_marks.table, &mark->by_stream, csm_hash(stream_id), hash_of_mark);
        csm_list_add(&context->marks, &mark->of_context);
        context->mark_count++;
        mark->users++;
    }
    size_t count = context->mark_count;
    csm_spin_unlock(&listed_marks.lock);
    if (replaces)
        put_mark(driver, earlier);
    else if (count == 1 || count % PRUNE_EVERY == 0)
        csm_lane_remind(&context->lanes[LANE_KEEPS], count > 1);
    return mark;
}

static bool record_latest(cushim_driver *driver, struct context *context, uint64_t stream,
                          uint64_t stream_id, bool follows_frees)
{
    if (stream_id == NO_STREAM_ID)
        return false;
    struct mark *mark = join_open_mark(stream_id);
    if (!mark && !(mark = list_new_mark(driver, context, stream_id)))
        return false;
    bool recorded = csm_record_event(driver, mark->event, stream) == 0;
    if (!recorded)
        context->unmarked++; /* before anyone can take the mark for passed */
    csm_spin_lock(&listed_marks.lock);
    mark->recorders--;
    mark->follows_frees |= follows_frees;
    bool last = mark->users == 1;
    mark->users -= !last;
    csm_spin_unlock(&listed_marks.lock);
    if (last)
        put_mark(driver, mark);
    return true;
}

CSM_APART static void mark_stream(cushim_driver *driver, uint64_t stream, bool follows_frees)
{
    uint64_t id;
    struct context *context = csm_owning_context(csm_identify_stream(driver, stream, &id));
    /* Work cannot use an object that is made after it was queued. */
    if (!context || (context->owned_children == 0 && !follows_frees))
        return;
    csm_context_get(context);
    struct access access = {0};
    csm_context_keys(context, access.keys);
    bool admitted = csm_access_try(&access);
    if (!admitted || context->dead || !record_latest(driver, context, stream, id, follows_frees))
        context->unmarked++;
    if (admitted)
        csm_access_end(&access);
    csm_context_put(context);
}

void csm_mark_latest(cushim_driver *driver, uint64_t stream)
{
    mark_stream(driver, stream, false);
}

void csm_mark_frees(cushim_driver *driver, uint64_t stream)
{
    mark_stream(driver, stream, true);
}

bool csm_marks_take(struct context *context, struct marks *marks)
{
    csm_spin_lock(&listed_marks.lock);
    size_t room = marks->count + context->mark_count;
    struct mark **at = room ? realloc(marks->at, room * sizeof(struct mark *)) : NULL;
    for (struct member *each = at ? context->marks : NULL; each; each = each->next) {
        struct mark *mark = at[marks->count++] = CSM_CONTAINER(each, struct mark, of_context);
        mark->users++;
        mark->sealed = true;
    }
    csm_spin_unlock(&listed_marks.lock);
    if (at)
        marks->at = at;
    return at || !room;
}

static bool has_no_recorder(const struct mark *mark)
{
    csm_spin_lock(&listed_marks.lock);
    bool recorded = mark->recorders == 0;
    csm_spin_unlock(&listed_marks.lock);
    return recorded;
}

bool csm_mark_delays(const struct visit *visit, const struct mark *mark, uint64_t stream)
{
    return has_no_recorder(mark) && csm_stream_wait(visit->driver, stream, mark->event) == 0;
}

static bool settle_mark(const struct visit *visit, struct mark *mark, bool prunes)
{
    bool passed = false;
    bool is_lost = has_no_recorder(mark) && csm_query_event(visit->driver, mark->event, &passed);
    if (is_lost)
        visit->context->unmarked++;
    else if (!passed)
        return false;

    csm_spin_lock(&listed_marks.lock);
    bool synchronizes = visit->drains_pools || (prunes && mark->follows_frees);
    if (synchronizes || is_lost || !mark->follows_frees)
        mark->users -= unlist_mark(visit->context, mark); /* the caller is another user */
    csm_spin_unlock(&listed_marks.lock);
    if (synchronizes && !is_lost)
        csm_synchronize_event(visit->driver, mark->event);
    return true;
}

bool csm_mark_is_passed(const struct visit *visit, struct mark *mark)
{
    return !visit || settle_mark(visit, mark, false);
}

bool csm_marks_prune(const struct visit *visit, struct context *context)
{
    for (struct mark *mark; (mark = take_abandoned(context));)
        csm_mark_put(visit, mark);
    while (!visit) {
        csm_spin_lock(&listed_marks.lock);
        struct member *first = csm_list_take(&context->marks);
        struct mark *mark = first ? CSM_CONTAINER(first, struct mark, of_context) : NULL;
        if (mark)
            unfile_mark(context, mark);
        csm_spin_unlock(&listed_marks.lock);
        if (!mark)
            return false;
        put_mark(NULL, mark);
    }

    struct marks marks = {0};
    bool left = !csm_marks_take(context, &marks);
    for (size_t i = 0; i < marks.count; i++) {
        left |= !settle_mark(visit, marks.at[i], true);
        csm_mark_put(visit, marks.at[i]);
    }
    free(marks.at);
    /* One that was listed meanwhile has not reminded the lane, unless it was the only one. */
    csm_spin_lock(&listed_marks.lock);
    left |= context->mark_count > 0;
    csm_spin_unlock(&listed_marks.lock);
    return left;
}

/* ---- runtime/contexts/streams.c ---- */
/* Invariants:
 * - A stream's last mark is listed before the stream leaves the table. So whoever marks the streams
 *   first, and takes the listed marks afterwards, misses no work.
 * - It leaves the table before its barrier is raised, and is destroyed only after that. */


#include <stdlib.h>

struct stream_entry {
    struct link by_handle;
    struct member of_owner, of_capture;
    struct context *context; /* counted; a green one, or the owner itself */
    cushim_ref ref;
    struct made_stream stream;
};

static struct {
    csm_lock lock; /* guards the rest, and each context's and capture's list */
    struct table table;
    struct link *only_bucket;
} made_streams;

/* Rises as a stream comes or goes, and so voids what threads remember. Each launch reads it. */
static struct {
    _Alignas(CSM_CACHE_LINE) _Atomic uint64_t count;
} stream_changes;

bool csm_streams_are_shared;

void csm_streams_start(void)
{
    const char *shared = csm_environment("CUSHIM_SHARED_STREAMS");
    csm_streams_are_shared = shared && strcmp(shared, "0") != 0;
    csm_lock_init(&made_streams.lock);
    csm_table_init(&made_streams.table, &made_streams.only_bucket);
    stream_changes.count++;
}

static struct stream_entry *entry_of_stream(const struct link *by_handle)
{
    return by_handle ? CSM_CONTAINER(by_handle, struct stream_entry, by_handle) : NULL;
}

static uint64_t hash_of_made_stream(const struct link *by_handle)
{
    return csm_hash(entry_of_stream(by_handle)->stream.handle);
}

static struct stream_entry *find_stream(uint64_t handle)
{
    struct stream_entry *entry =
        entry_of_stream(*csm_table_chain(&made_streams.table, csm_hash(handle)));
    while (entry && entry->stream.handle != handle)
        entry = entry_of_stream(entry->by_handle.next);
    return entry;
}

static void delete_stream(struct stream_entry *entry)
{
    if (!entry)
        return;
    stream_changes.count++;
    csm_table_remove(&made_streams.table, &entry->by_handle, csm_hash(entry->stream.handle),
                     hash_of_made_stream);
    csm_list_remove(&entry->of_owner);
    csm_list_remove(&entry->of_capture);
    csm_owning_context(entry->context)->stream_count--;
    csm_context_put(entry->context);
    free(entry);
}

/* Its context may have ended since the create, and the driver crashes when asked about a dead
 * stream. */
static bool ask_new_stream(cushim_driver *driver, struct stream_entry *entry)
{
    struct access access = {0};
    csm_context_keys(entry->context, access.keys);
    if (!csm_access_try(&access))
        return true;
    bool lives = !csm_context_is_gone(entry->context) &&
                 csm_stream_id(driver, entry->stream.handle, &entry->stream.id) == 0;
    csm_access_end(&access);
    return lives;
}

/* An entry at a new stream's handle usually went unseen, or is dying with its context. But if the
 * new one has died so already, that is its successor's. Returns with the lock, and whether the
 * handle is free. */
static bool lock_and_vacate(const struct context *context, uint64_t handle)
{
    csm_acquire(&made_streams.lock);
    for (struct stream_entry *rival; (rival = find_stream(handle));) {
        cushim_ref asked_for = rival->ref;
        struct context *of_rival = csm_context_get(rival->context);
        csm_unlock(&made_streams.lock);
        bool has_lost = csm_context_yields(context, of_rival);
        csm_context_put(of_rival);
        csm_acquire(&made_streams.lock);
        if (has_lost)
            return false;
        if ((rival = find_stream(handle)) && rival->ref == asked_for)
            delete_stream(rival);
    }
    return !csm_context_is_gone(context);
}

void csm_streams_add(cushim_driver *driver, struct context *context, uint64_t handle,
                     cushim_ref ref)
{
    csm_context_get(context);
    struct context *owner = csm_owning_context(context);
    struct stream_entry *entry = malloc(sizeof *entry);
    if (entry)
        *entry =
            (struct stream_entry){.context = context,
                                  .ref = ref,
                                  .stream = {.handle = handle, .id = ref, .owner_id = owner->id}};
    bool usable = entry && ask_new_stream(driver, entry);
    usable = lock_and_vacate(context, handle) && usable;
    if (usable) {
        stream_changes.count++;
        csm_table_insert(&made_streams.table, &entry->by_handle, csm_hash(handle),
                         hash_of_made_stream);
        csm_list_add(&owner->streams, &entry->of_owner);
        owner->stream_count++;
    }
    csm_unlock(&made_streams.lock);
    if (usable)
        return;
    free(entry);
    csm_context_put(context);
}

/* Before fences lose sight of it. Frees may be queued there even if no owned object is left. */
static void mark_last(cushim_driver *driver, uint64_t handle)
{
    csm_acquire(&made_streams.lock);
    const struct stream_entry *entry = find_stream(handle);
    bool may_have_frees = entry && csm_has_undrained_frees(csm_owning_context(entry->context));
    csm_unlock(&made_streams.lock);
    (may_have_frees ? csm_mark_frees : csm_mark_latest)(driver, handle);
}

bool csm_streams_remove(cushim_driver *driver, uint64_t handle)
{
    if (!csm_stream_is_made(handle))
        return true;
    bool capturing = false;
    bool marked = driver && csm_is_capturing(driver, handle, &capturing) == 0 && !capturing;
    if (marked)
        mark_last(driver, handle);

    csm_acquire(&made_streams.lock);
    struct stream_entry *entry = find_stream(handle);
    if (entry && !marked && !(capturing && entry->of_capture.place))
        csm_owning_context(entry->context)->unmarked++;
    delete_stream(entry);
    csm_unlock(&made_streams.lock);

    struct barrier barrier = {.key = {GATE_STREAM, handle}};
    bool clear = csm_barrier_raise(&barrier, csm_marking_driver());
    csm_barrier_lift(&barrier);
    return clear;
}

void csm_streams_forget_context(struct context *context)
{
    csm_acquire(&made_streams.lock);
    for (struct member *each = csm_owning_context(context)->streams, *next; each; each = next) {
        struct stream_entry *entry = CSM_CONTAINER(each, struct stream_entry, of_owner);
        next = each->next;
        if (entry->context == context || !context->primary)
            delete_stream(entry);
    }
    csm_unlock(&made_streams.lock);
}

bool csm_streams_look_up(uint64_t handle, struct made_stream *stream)
{
    csm_acquire(&made_streams.lock);
    const struct stream_entry *entry = find_stream(handle);
    bool lives = entry && !entry->context->dead;
    if (lives) {
        *stream = entry->stream;
        stream->is_marked = entry->of_capture.place != NULL;
    }
    csm_unlock(&made_streams.lock);
    return lives;
}

uint64_t csm_stream_learn_id(cushim_driver *driver, const struct made_stream *stream)
{
    uint64_t id;
    if (!csm_ref_in(POOL_OBJECTS, stream->id) || csm_stream_id(driver, stream->handle, &id))
        return stream->id;
    csm_acquire(&made_streams.lock);
    struct stream_entry *entry = find_stream(stream->handle);
    if (entry && entry->ref == stream->id)
        entry->stream.id = id;
    csm_unlock(&made_streams.lock);
    return id;
}

CSM_APART static void get_to_know(struct known_stream *known, uint64_t handle)
{
    csm_acquire(&made_streams.lock);
    const struct stream_entry *entry = find_stream(handle);
    *known = (struct known_stream){.handle = handle, .changes = stream_changes.count};
    if (entry && !entry->context->dead)
        *known = (struct known_stream){handle, known->changes, entry->ref, entry->context->handle,
                                       entry->context->id};
    csm_unlock(&made_streams.lock);
}

bool csm_is_still_known(const struct known_stream *known)
{
    return known->changes == stream_changes.count;
}

bool csm_is_known_as_made(const struct thread *thread, uint64_t handle)
{
    const struct known_stream *known = &thread->streams[csm_place_of_stream(handle)];
    return known->handle == handle && known->ref && csm_is_still_known(known);
}

const struct known_stream *csm_known_stream(uint64_t handle)
{
    struct thread *thread = csm_thread();
    thread->latest_stream = csm_place_of_stream(handle);
    struct known_stream *known = &thread->streams[thread->latest_stream];
    if (known->handle != handle || !csm_is_still_known(known))
        get_to_know(known, handle);
    return known;
}

const struct known_stream *csm_known_stream_of(cushim_ref ref)
{
    const struct thread *thread = csm_thread();
    for (size_t i = 0; ref && i < 1 << KNOWN_STREAM_BITS; i++) {
        const struct known_stream *known = &thread->streams[i ^ thread->latest_stream];
        if (known->ref == ref && csm_is_still_known(known))
            return known;
    }
    return NULL;
}

/* The driver names the current context several times faster than a stream's. The remembered one
 * must be current: the handle may be another stream's by now, and that context half destroyed. */
struct context *csm_stream_context(cushim_driver *driver, const struct known_stream *known)
{
    uint64_t handle = known->handle, id = known->context_id;
    if (known->ref && csm_context_is_current(driver, known->context_handle, id))
        return csm_context_with_id(id);
    return csm_context_here(driver, handle);
}

bool csm_streams_list(struct context *context, uint64_t **handles, size_t *count)
{
    csm_acquire(&made_streams.lock);
    size_t room = context->stream_count;
    *handles = room ? malloc(room * sizeof **handles) : NULL;
    *count = 0;
    for (struct member *each = *handles ? context->streams : NULL; each; each = each->next)
        (*handles)[(*count)++] = CSM_CONTAINER(each, struct stream_entry, of_owner)->stream.handle;
    csm_unlock(&made_streams.lock);
    return *count == room;
}

bool csm_stream_before_capture(cushim_driver *driver, uint64_t handle)
{
    bool capturing;
    if (!csm_can_mark(driver) || !csm_stream_is_made(handle) ||
        csm_is_capturing(driver, handle, &capturing) || capturing)
        return false;
    mark_last(driver, handle);
    return true;
}

void csm_stream_in_capture(uint64_t handle, struct member **streams_of_capture)
{
    csm_acquire(&made_streams.lock);
    struct stream_entry *entry = find_stream(handle);
    if (entry)
        csm_list_remove(&entry->of_capture);
    if (entry && streams_of_capture)
        csm_list_add(streams_of_capture, &entry->of_capture);
    csm_unlock(&made_streams.lock);
}

void csm_streams_leave_capture(struct member **streams_of_capture)
{
    csm_acquire(&made_streams.lock);
    while (csm_list_take(streams_of_capture))
        continue;
    csm_unlock(&made_streams.lock);
}

void csm_stream_be_wary(uint64_t handle, csm_deadline until)
{
    csm_acquire(&made_streams.lock);
    struct stream_entry *entry = find_stream(handle);
    if (entry)
        entry->stream.wary_until = until;
    csm_unlock(&made_streams.lock);
}

/* ---- runtime/contexts/visit.c ---- */


static bool enter_visited(struct visit *visit)
{
    const struct context *context = visit->context;
    int status;
    if (context->dead)
        return false;
    /* What is current may be an earlier, dead context at the same address. */
    if (csm_current_context(visit->driver) == context->handle &&
        !csm_context_has_ended(visit->driver, 0, context->id, &status))
        return status == 0;
    if (csm_context_has_ended(visit->driver, context->handle, context->id, &status) || status)
        return false;
    visit->pushed = csm_push_context(visit->driver, context->handle) == 0;
    return visit->pushed;
}

enum admission csm_visit_begin(struct visit *visit, cushim_driver *driver, struct context *context)
{
    *visit = (struct visit){driver, context, .mode = driver->values.relaxed_capture};
    csm_context_keys(context, visit->access.keys);
    if (context->dead)
        return VISIT_FUTILE;
    if (!csm_access_try(&visit->access))
        return VISIT_BARRED;
    if (!enter_visited(visit)) {
        csm_access_end(&visit->access);
        return VISIT_FUTILE;
    }
    visit->relaxed = csm_exchange_capture_mode(driver, &visit->mode);
    return VISIT_BEGUN;
}

void csm_visit_end(struct visit *visit)
{
    if (visit->relaxed && !csm_worker_must_stop())
        csm_exchange_capture_mode(visit->driver, &visit->mode);
    if (visit->pushed && !csm_worker_must_stop())
        csm_pop_context(visit->driver);
    csm_access_end(&visit->access);
}

/* ---- runtime/deferred/flush.c ---- */
/* Waiting for put-off work: the worker's, and that which only this thread can run. */

/* ---- runtime/deferred/inbox.h ---- */
/* Releases that must run on the thread that created their object.
 *
 * Until it is complete, a link state is tied to the thread that created it. If another thread
 * destroys it, the creator's next use of the compiler crashes. */
#ifndef CUSHIM_INBOX_H
#define CUSHIM_INBOX_H


CSM_PRIVATE_BEGIN

void csm_inboxes_start(void);

/* Before this thread creates such an object: lists it, and runs what waits for it. */
CSM_COLD void csm_inbox_open(void);

/* Takes the task, unless that thread is this one or has ended. */
bool csm_inbox_send(uint32_t thread, struct task *task);

/* Runs what waits for this thread, and returns whether there was any. */
bool csm_inbox_run(void);

/* At a thread's end. What still waits goes to the worker. */
void csm_inbox_close(void);

CSM_PRIVATE_END

#endif

cushim_status cushim_flush(int timeout_ms)
{
    if (csm_is_last_thread())
        return CUSHIM_OK;
    csm_set_up();
    csm_deadline deadline = csm_deadline_after(timeout_ms);
    cushim_status status = csm_worker_await(deadline);
    if (status == CUSHIM_OK && csm_inbox_run())
        status = csm_worker_await(deadline); /* for the parents of what ran */
    return status == CUSHIM_OK ? csm_worker_report_failures() : status;
}

/* ---- runtime/deferred/inbox.c ---- */


struct inbox {
    uint32_t thread; /* 0 until it is listed; only its own thread writes it */

    /* Guarded by the table's lock. */
    struct link link;
    struct task *waiting;
};

CSM_PER_THREAD(struct inbox, own_inbox)

static struct {
    csm_lock lock; /* guards the rest */
    struct table table;
    struct link *only_bucket;
} inboxes;

void csm_inboxes_start(void)
{
    csm_lock_init(&inboxes.lock);
    csm_table_init(&inboxes.table, &inboxes.only_bucket);
    own_inbox()->thread = 0;
}

static struct inbox *inbox_of(const struct link *link)
{
    return link ? CSM_CONTAINER(link, struct inbox, link) : NULL;
}

static uint64_t hash_of_inbox(const struct link *link)
{
    return csm_hash(inbox_of(link)->thread);
}

CSM_APART void csm_inbox_open(void)
{
    struct inbox *inbox = own_inbox();
    if (inbox->thread) {
        csm_inbox_run();
        return;
    }
    uint32_t thread = csm_this_thread_id();
    csm_acquire(&inboxes.lock);
    *inbox = (struct inbox){.thread = thread};
    csm_table_insert(&inboxes.table, &inbox->link, csm_hash(thread), hash_of_inbox);
    csm_unlock(&inboxes.lock);
}

bool csm_inbox_send(uint32_t thread, struct task *task)
{
    if (thread == own_inbox()->thread)
        return false;
    csm_acquire(&inboxes.lock);
    struct inbox *inbox = inbox_of(*csm_table_chain(&inboxes.table, csm_hash(thread)));
    while (inbox && inbox->thread != thread)
        inbox = inbox_of(inbox->link.next);
    if (inbox) {
        task->next = inbox->waiting;
        inbox->waiting = task;
    }
    csm_unlock(&inboxes.lock);
    return inbox != NULL;
}

static struct task *take_all(struct inbox *inbox)
{
    csm_acquire(&inboxes.lock);
    struct task *task = inbox->waiting;
    inbox->waiting = NULL;
    csm_unlock(&inboxes.lock);
    return task;
}

bool csm_inbox_run(void)
{
    if (!own_inbox()->thread || csm_must_put_off())
        return false;
    /* Only what is there now: a task that the driver refuses here comes back. */
    struct task *task = take_all(own_inbox()), *next;
    bool ran = task != NULL;
    for (; task; task = next) {
        next = task->next;
        csm_run_here(task);
    }
    return ran;
}

void csm_inbox_close(void)
{
    struct inbox *inbox = own_inbox();
    if (!inbox->thread)
        return;
    csm_acquire(&inboxes.lock);
    csm_table_remove(&inboxes.table, &inbox->link, csm_hash(inbox->thread), hash_of_inbox);
    inbox->thread = 0;
    csm_unlock(&inboxes.lock);
    for (struct task *task = take_all(inbox), *next; task; task = next) {
        next = task->next;
        csm_put_off(task);
    }
}

/* ---- runtime/deferred/worker.c ---- */
/* Invariants:
 * - A lane has at most one turn at a time, with no lock held. It is active, and so in the list,
 *   while it has anything to do or wait for.
 * - Each task that a flush should wait for counts in one of its lane's four generations. What it
 *   puts off is counted before it stops counting itself.
 * - While a lane is due or will be, one thread is idle and wakes in time, unless all that are
 *   allowed are busy. The last of those is kept for drops.
 * - No task starts once the process is exiting. */


#include <stdio.h>

enum { MOST_THREADS = 16, GATHER_MS = 1, POLL_MS = 100, EXIT_WAIT_MS = 2000 };

static struct {
    csm_lock lock; /* guards all that follows */
    csm_signal has_work, progressed;
    struct member *lanes, *presses;
    struct lane drops;
    struct queue quiet;
    csm_generation generation;
    csm_generation hurried; /* see struct turn */
    csm_deadline alarm;     /* when an idle thread will next look */
    csm_deadline next_poll;
    unsigned threads, busy, waiters, flushers;

    /* Also read without the lock. */
    _Atomic uint64_t epoch;
    atomic_bool exiting, abandoned;

    uint64_t failures; /* since the last flush; the first is kept */
    int64_t failure_code;
    char failure[MESSAGE_SIZE];
} worker;

/* Every create reads it, so it has a cache line to itself. */
static struct {
    _Alignas(CSM_CACHE_LINE) _Atomic uint32_t count;
} progress;

/* Of any library that has work for the worker, to ask which threads are the driver's own. */
static _Atomic(cushim_driver *) known_driver;

void csm_worker_start(void)
{
    csm_lock_init(&worker.lock);
    csm_signal_init(&worker.has_work);
    csm_signal_init(&worker.progressed);
    worker.lanes = worker.presses = NULL;
    worker.drops = (struct lane){0};
    worker.quiet = (struct queue){0};
    worker.generation = FIRST_GENERATION;
    worker.hurried = 0;
    worker.alarm = worker.next_poll = CSM_NEVER;
    worker.threads = worker.busy = worker.waiters = worker.flushers = 0;
    worker.failures = 0;
    worker.exiting = worker.abandoned = false;
}

/* Lanes, with the lock held */

static struct lane *lane_at(struct member *active)
{
    return active ? CSM_CONTAINER(active, struct lane, active) : NULL;
}

#define EACH_LANE(lane)                                        \
    for (struct lane * (lane) = lane_at(worker.lanes); (lane); \
         (lane) = lane_at((lane)->active.next))

static void activate(struct lane *lane)
{
    if (lane->active.place)
        return;
    lane->of_tasks = lane->of_delayed = lane->of_turn = NO_GENERATION;
    lane->unfinished = lane->asked = lane->answering = NO_GENERATION;
    lane->due = CSM_NEVER;
    csm_list_add(&worker.lanes, &lane->active);
    if (lane->hold)
        lane->hold(lane, true);
}

static void make_due(struct lane *lane, csm_deadline when)
{
    if (when < lane->due)
        lane->due = when;
}

static csm_generation own_generation(void)
{
    csm_generation inherited = csm_this_thread.generation;
    return inherited ? inherited : worker.generation;
}

/* After tasks have been added. Returns whether the lane is due sooner than it was. */
static bool count_tasks(struct lane *lane, csm_generation generation)
{
    csm_deadline before = lane->due;
    if (!lane->advance || generation < worker.generation)
        make_due(lane, 0);
    else if (lane->of_tasks == NO_GENERATION)
        make_due(lane, csm_deadline_after(GATHER_MS));
    lane->of_tasks = csm_older(lane->of_tasks, generation);
    return lane->due < before;
}

static bool accept_tasks(struct lane *lane, struct queue *tasks, csm_generation generation)
{
    if (!tasks->first)
        return false;
    activate(lane);
    csm_queue_move(&lane->tasks, tasks);
    return count_tasks(lane, generation);
}

static void accept_polled(void)
{
    worker.next_poll = CSM_NEVER;
    EACH_LANE (lane)
        accept_tasks(lane, &lane->polled, own_generation());
}

static void accept_parked(void)
{
    worker.epoch++;
    accept_polled();
    EACH_LANE (lane) {
        accept_tasks(lane, &lane->delayed, lane->of_delayed);
        accept_tasks(lane, &lane->parked, own_generation());
        lane->of_delayed = NO_GENERATION;
    }
}

static csm_generation oldest_work(const struct lane *lane)
{
    return csm_older(csm_older(lane->of_tasks, lane->of_delayed),
                     csm_older(lane->of_turn, lane->unfinished));
}

static bool may_start(const struct lane *lane)
{
    bool drops_have_theirs = lane == &worker.drops || worker.drops.in_turn;
    return !lane->in_turn && worker.busy + !drops_have_theirs < MOST_THREADS;
}

/* Of those that could start, the one that is due first; of equals, the longest active. */
static struct lane *next_lane(void)
{
    struct lane *next = NULL;
    EACH_LANE (lane)
        if (lane->due != CSM_NEVER && may_start(lane) && (!next || lane->due <= next->due))
            next = lane;
    return next;
}

static csm_deadline next_deadline(void)
{
    const struct lane *lane = next_lane();
    return lane && lane->due < worker.next_poll ? lane->due : worker.next_poll;
}

/* Turns */

void csm_keep_failure(void)
{
    csm_acquire(&worker.lock);
    if (worker.failures++ == 0) {
        worker.failure_code = cushim_last_library_status();
        snprintf(worker.failure, sizeof worker.failure, "%s", cushim_last_error());
    }
    csm_unlock(&worker.lock);
    cushim_clear_error();
}

void csm_run_here(struct task *task)
{
    struct saved_error saved;
    csm_save_error(&saved);
    if (task->run(task) == CUSHIM_FAILED)
        csm_keep_failure();
    csm_restore_error(&saved);
}

bool csm_turn_goes_on(const struct turn *turn, csm_generation generation)
{
    csm_this_thread.generation = generation;
    return !worker.exiting && turn->fork_depth == csm_fork_depth();
}

bool csm_turn_run(const struct turn *turn, csm_generation generation, struct task *task,
                  cushim_status (*run)(struct task *))
{
    if (!csm_turn_goes_on(turn, generation))
        return false;
    if (run(task) == CUSHIM_FAILED)
        csm_keep_failure();
    return true;
}

static void run_whole_turn(struct turn *turn)
{
    for (struct task *task; (task = csm_queue_pop(&turn->tasks));)
        if (!csm_turn_run(turn, turn->generation, task, task->run))
            return;
}

static struct turn begin_turn(struct lane *lane)
{
    struct turn turn = {.tasks = lane->tasks,
                        .generation = lane->of_tasks,
                        .flushed = worker.generation - 1,
                        .hurried = worker.hurried,
                        .asked = lane->asked,
                        .awaited = worker.flushers > 0,
                        .pressed = worker.presses != NULL,
                        .unfinished = NO_GENERATION,
                        .next = CSM_NEVER,
                        .fork_depth = csm_fork_depth()};
    lane->tasks.first = NULL;
    lane->of_turn = lane->of_tasks;
    lane->of_tasks = NO_GENERATION;
    lane->due = CSM_NEVER;
    lane->in_turn = true;
    lane->answering = lane->asked;
    lane->asked = NO_GENERATION;
    lane->wants_flushes = false;
    return turn;
}

static void count_progress(csm_generation oldest_done)
{
    if (oldest_done == NO_GENERATION)
        return;
    progress.count++;
    for (struct member *each = worker.presses; each; each = each->next) {
        struct press *press = CSM_CONTAINER(each, struct press, member);
        press->was_helped |= oldest_done <= press->generation;
    }
}

/* With no lock held; returns with it. False in the child of a task that forked. */
static bool take_turn(struct lane *lane, struct turn *turn)
{
    struct thread *thread = &csm_this_thread;
    csm_generation outer_generation = thread->generation; /* a drop may lend a hand */
    bool outer_defers = thread->defers_drops;
    thread->defers_drops = lane != &worker.drops;
    thread->oldest_done = NO_GENERATION;
    if (lane->advance)
        lane->advance(lane, turn);
    else
        run_whole_turn(turn);
    thread->defers_drops = outer_defers;
    thread->generation = outer_generation;

    csm_acquire(&worker.lock);
    if (turn->fork_depth != csm_fork_depth())
        return false;
    count_progress(thread->oldest_done);
    lane->in_turn = false;
    lane->of_turn = lane->answering = NO_GENERATION;
    lane->unfinished = turn->unfinished;
    lane->wants_flushes |= turn->wants_flushes;
    make_due(lane, turn->next);
    if (worker.waiters)
        csm_wake_all(&worker.progressed);
    if (lane->due == CSM_NEVER && !lane->delayed.first && !lane->parked.first &&
        !lane->polled.first && !lane->wants_flushes) {
        csm_list_remove(&lane->active);
        if (lane->hold)
            lane->hold(lane, false);
    }
    return true;
}

static void unlock_and_rouse(void);

static void *work(void *unused)
{
    csm_thread()->is_worker = true;
    csm_acquire(&worker.lock);
    while (!worker.exiting) {
        if (csm_has_passed(worker.next_poll))
            accept_polled();
        struct lane *lane = next_lane();
        if (!lane || !csm_has_passed(lane->due)) {
            /* One thread keeps the time, and the others sleep until they are called. */
            csm_deadline until = next_deadline();
            bool keeps_time = until < worker.alarm;
            if (keeps_time)
                worker.alarm = until;
            csm_wait(&worker.has_work, &worker.lock, keeps_time ? until : CSM_NEVER);
            if (keeps_time && worker.alarm == until)
                worker.alarm = CSM_NEVER;
            continue;
        }
        struct turn turn = begin_turn(lane);
        worker.busy++;
        unlock_and_rouse();
        if (!take_turn(lane, &turn))
            break;
        worker.busy--;
    }
    csm_unlock(&worker.lock);
    return unused;
}

/* Unlocks. If a thread cannot start, its work stays for the others, or for the next attempt. */
static void unlock_and_rouse(void)
{
    bool needed = !worker.exiting && next_deadline() < worker.alarm;
    bool start = needed && worker.threads == worker.busy && worker.threads < MOST_THREADS;
    worker.threads += start;
    csm_unlock(&worker.lock);
    if (needed && !start)
        csm_wake_one(&worker.has_work);
    if (!start || csm_spawn(work))
        return;

    csm_acquire(&worker.lock);
    worker.threads--;
    csm_wake_all(&worker.progressed);
    csm_unlock(&worker.lock);
}

/* Handing over */

static struct lane *lane_of(struct task *task)
{
    struct lane *lane = csm_hooks.lane_of(task);
    return lane ? lane : &worker.drops;
}

CSM_APART void csm_put_off_in(struct lane *lane, struct task *task)
{
    task->next = NULL;
    csm_acquire(&worker.lock);
    bool is_sooner = accept_tasks(&worker.drops, &worker.quiet, own_generation());
    is_sooner |= accept_tasks(lane, &(struct queue){task, task}, own_generation());
    if (is_sooner || worker.threads == 0)
        unlock_and_rouse();
    else
        csm_unlock(&worker.lock);
}

void csm_put_off(struct task *task)
{
    csm_put_off_in(lane_of(task), task);
}

void csm_lane_remind(struct lane *lane, bool soon)
{
    csm_acquire(&worker.lock);
    activate(lane);
    lane->wants_flushes = true;
    if (soon)
        make_due(lane, 0);
    unlock_and_rouse();
}

void csm_lane_wake(struct lane *lane)
{
    csm_acquire(&worker.lock);
    if (lane->active.place)
        make_due(lane, 0);
    unlock_and_rouse();
}

CSM_APART void csm_lane_borrow(struct lane *lane, void *guest)
{
    csm_acquire(&worker.lock);
    if (!lane->active.place || lane->in_turn || worker.exiting) {
        csm_unlock(&worker.lock);
        return;
    }
    struct turn turn = begin_turn(lane);
    turn.guest = guest;
    csm_unlock(&worker.lock);
    take_turn(lane, &turn);
    unlock_and_rouse();
}

void csm_park_quietly(struct task *task)
{
    csm_acquire(&worker.lock);
    csm_queue_push(&worker.quiet, task);
    csm_unlock(&worker.lock);
}

uint64_t csm_retry_epoch(void)
{
    return worker.epoch;
}

void csm_park(struct task *task, uint64_t epoch, enum obstacle obstacle)
{
    struct lane *lane = lane_of(task);
    csm_acquire(&worker.lock);
    activate(lane);
    if (epoch != worker.epoch) {
        csm_queue_push(&lane->tasks, task);
        count_tasks(lane, own_generation());
    } else if (obstacle == OBSTACLE_PASSING) {
        csm_queue_push(&lane->delayed, task);
        lane->of_delayed = csm_older(lane->of_delayed, own_generation());
    } else {
        csm_queue_push(obstacle == OBSTACLE_LASTING ? &lane->parked : &lane->polled, task);
    }
    if (obstacle == OBSTACLE_UNANNOUNCED && worker.next_poll == CSM_NEVER)
        worker.next_poll = csm_deadline_after(POLL_MS);
    unlock_and_rouse();
}

void csm_retry_parked(void)
{
    csm_acquire(&worker.lock);
    accept_parked();
    unlock_and_rouse();
}

/* Exit */

/* The wait is bounded: a task may itself wait for something that the exiting thread holds. */
static void stop_at_exit(void)
{
    csm_deadline deadline = csm_deadline_after(EXIT_WAIT_MS);
    unsigned own = csm_this_thread.is_worker;
    csm_acquire(&worker.lock);
    if (!worker.exiting) {
        worker.exiting = true;
        worker.waiters++;
        csm_wake_all(&worker.has_work);
        csm_wake_all(&worker.progressed);
        while (worker.busy > own && csm_wait(&worker.progressed, &worker.lock, deadline))
            continue;
        worker.abandoned = true;
    }
    csm_unlock(&worker.lock);
}

static void guard_exit(atomic_bool *guarded)
{
    if (!*guarded && !atomic_exchange(guarded, true))
        *guarded = csm_at_exit(stop_at_exit);
}

static void note_driver(cushim_driver *driver)
{
    if (!known_driver && driver && driver->ready)
        known_driver = driver;
}

void csm_guard_exit(cushim_library *library)
{
    note_driver(library->driver);
    guard_exit(&library->guards_exit);
}

void csm_guard_exit_for_drops(cushim_driver *driver)
{
    static atomic_bool guarded;
    note_driver(driver);
    guard_exit(&guarded);
}

bool csm_worker_must_stop(void)
{
    return worker.abandoned && csm_this_thread.is_worker;
}

/* Waiting */

cushim_status csm_worker_report_failures(void)
{
    cushim_status status = CUSHIM_OK;
    csm_acquire(&worker.lock);
    if (worker.failures > 1)
        status = csm_fail(worker.failure_code, "%s (and %llu more put-off releases failed)",
                          worker.failure, (unsigned long long)worker.failures - 1);
    else if (worker.failures)
        status = csm_fail(worker.failure_code, "%s", worker.failure);
    worker.failures = 0;
    csm_unlock(&worker.lock);
    return status;
}

/* A plain host function passes through no trampoline, so only the driver knows of it. */
bool csm_is_in_callback(void)
{
    const struct thread *thread = csm_thread();
    cushim_driver *driver = known_driver;
    return thread->is_worker || csm_must_put_off() || (driver && csm_driver_refuses_thread(driver));
}

/* Ends a generation, and has each lane that waits for the GPU look again. */
static csm_generation ask_lanes(void)
{
    accept_parked();
    csm_generation generation = worker.generation++;
    EACH_LANE (lane) {
        if (!lane->advance)
            continue;
        make_due(lane, 0);
        lane->asked = csm_older(lane->asked, generation);
    }
    return generation;
}

static bool has_work(csm_generation generation, bool with_drops)
{
    EACH_LANE (lane)
        if (oldest_work(lane) <= generation && (with_drops || lane != &worker.drops))
            return !worker.exiting;
    return false;
}

/* Whether a lane has yet to look, as it was asked to. */
static bool has_looks(csm_generation generation)
{
    EACH_LANE (lane)
        if (csm_older(lane->asked, lane->answering) <= generation)
            return worker.threads && !worker.exiting;
    return false;
}

static bool await_progress(csm_deadline deadline)
{
    worker.waiters++;
    bool in_time = csm_wait(&worker.progressed, &worker.lock, deadline);
    worker.waiters--;
    return in_time;
}

cushim_status csm_worker_await(csm_deadline deadline)
{
    csm_acquire(&worker.lock);
    accept_tasks(&worker.drops, &worker.quiet, own_generation());
    csm_generation generation = worker.hurried = ask_lanes();
    worker.flushers++;
    bool may_wait = worker.lanes && !worker.exiting;
    unlock_and_rouse();
    bool in_callback = may_wait && csm_is_in_callback();

    csm_acquire(&worker.lock);
    while (!in_callback && worker.threads &&
           (has_work(generation, true) || has_looks(generation)) && await_progress(deadline))
        continue;
    worker.flushers--;
    bool is_done = !has_work(generation, true);
    bool has_threads = worker.threads > 0;
    csm_unlock(&worker.lock);

    if (is_done)
        return CUSHIM_OK;
    if (in_callback)
        return csm_explain(CUSHIM_WOULD_DEADLOCK, "cushim_flush: a put-off release may wait for %s",
                           csm_holds_loader_lock() ? "the loader's lock" : "this callback");
    if (!has_threads)
        return csm_fail(0, "cushim_flush: cannot start a thread for the put-off releases");
    return csm_explain(CUSHIM_TIMEOUT, "cushim_flush: releases are still running");
}

/* Relaxed: a change only prompts another attempt, and the driver orders the memory itself. */
uint32_t csm_worker_progress(void)
{
    return atomic_load_explicit(&progress.count, memory_order_relaxed);
}

void csm_worker_add_progress(void)
{
    progress.count++;
}

cushim_status csm_worker_press(struct press *press, uint32_t seen, csm_deadline deadline)
{
    csm_acquire(&worker.lock);
    csm_list_add(&worker.presses, &press->member);
    csm_generation asked = ask_lanes();
    if (!press->generation)
        press->generation = asked;
    press->was_helped = false;
    unlock_and_rouse();

    csm_acquire(&worker.lock);
    cushim_status status = CUSHIM_OK;
    while (status == CUSHIM_OK && (has_work(press->generation, false) || has_looks(asked))) {
        if (progress.count != seen)
            status = CUSHIM_GONE;
        else if (!worker.threads || !await_progress(deadline))
            status = CUSHIM_TIMEOUT;
    }
    csm_list_remove(&press->member);
    csm_unlock(&worker.lock);
    return status;
}

/* ---- runtime/lifecycle.c ---- */
/* Start, fork and exit: the one file that knows every layer.
 *
 * Nothing is locked before a fork. The child instead starts every structure afresh and abandons
 * the old contents, which another thread may have left half changed. */

/* ---- runtime/objects/bundles.h ---- */
/* A bundle is what one capture, or one node, uses: holds on objects, and closures.
 *
 * Its graph owns it through a user object, so the driver says when that graph, its clones, parents,
 * execs and launches are all gone, whoever made them. But the driver forgets the user objects of an
 * exec that dies with its context, and an exec cannot be given one. So the graphs and execs that
 * cushim knows also count as the bundle's carriers. Once the driver cannot be relied on, the bundle
 * is stranded, and goes with the last of them. */
#ifndef CUSHIM_BUNDLES_H
#define CUSHIM_BUNDLES_H


CSM_PRIVATE_BEGIN

/* All of it is guarded by the holders' lock. */
struct bundle {
    struct link by_id;
    uint64_t id;
    struct map contents; /* refs of objects and closures, and ids of bundles */

    const cushim_kind *memory_kind;
    struct map memory;     /* what each launch allocates, with its size, or frees, with 0 */
    uint64_t memory_order; /* later work has a higher one */

    uint32_t carriers;
    uint32_t claims; /* by bundles that contain it, and by a call that is filling it */
    bool stranded, let_go_by_driver, awaited, holds_objects;
    bool unattached;     /* the driver refused: it keeps a claim, until a later call tries again */
    bool changes_memory; /* it does, or one that it contains */

    uint64_t graph, user_object; /* where it was attached */
    struct map contexts;         /* of the execs that have carried it; counted */
    struct task task;
    csm_deadline patience;
    struct bundle *next_dead;
};

/* Bundles that have left the table. Starts as NULL, and is given to csm_bundles_bury. */
typedef struct bundle *dead_bundles;

void csm_bundles_start(void);

/* Ids never come back, and are no refs. */
uint64_t csm_bundle_id_of_capture(uint64_t capture_id);
uint64_t csm_bundle_new_id(void);

/* These need the lock. A new bundle has one claim; NULL if out of memory. */
struct bundle *csm_bundle_find(uint64_t id);
struct bundle *csm_bundle_new(uint64_t id);
void csm_bundle_unclaim(struct bundle *bundle, dead_bundles *dead);
/* `bundle` takes the place of whichever the holder had under that key, and may be NULL. */
void csm_bundle_carry(struct holder *holder, uint64_t key, struct bundle *bundle,
                      dead_bundles *dead);
/* An exec of this context carries it. Both may be NULL. */
void csm_bundle_runs_in(struct bundle *bundle, struct context *context);
/* If `stranded`, the holder is an exec that was not destroyed. */
void csm_bundles_drop_all(struct holder *holder, bool stranded, dead_bundles *dead);
void csm_bundles_visit(void (*visit)(const struct bundle *, void *), void *state);

/* These need it not to be held. Burial may run drops. */
void csm_bundles_bury(dead_bundles dead);
/* Gives the graph a user object for a bundle that the caller has a claim on. */
int csm_bundle_attach(cushim_driver *driver, uint64_t id, uint64_t graph, uint64_t *user_object);

CSM_PRIVATE_END

#endif

/* ---- runtime/objects/captures.h ---- */
/* The stream captures that began through cushim and have not ended. Each keeps a barrier up
 * against the releases in its context that would invalidate it. */
#ifndef CUSHIM_CAPTURES_H
#define CUSHIM_CAPTURES_H


CSM_PRIVATE_BEGIN

void csm_captures_start(void);

/* Around a call that may draw a stream into a capture. `capture_id` is 0 if it is in none then. */
void csm_capture_before_join(cushim_driver *driver, uint64_t stream);
CSM_COLD void csm_capture_after_join(cushim_driver *driver, uint64_t stream, uint64_t capture_id);

/* Makes a closure end with the stream's capture. False if that has ended already. */
CSM_COLD bool csm_capture_adopt(cushim_driver *driver, cushim_stream stream, cushim_ref closure);

/* Before a call that ends the stream's capture, if it has one: it leaves the list, so that a new
 * capture on the same stream cannot be taken for it. */
CSM_COLD struct cushim_capture *csm_capture_take(cushim_driver *driver, cushim_stream stream);

/* After that call: the first if it gave a graph, and otherwise the second. */
struct captured_graph {
    bool was_supplied;
    uint64_t capture_id, context_id; /* 0 if that is not known */
};

CSM_COLD struct captured_graph csm_capture_complete(struct cushim_capture *capture);
CSM_COLD void csm_capture_settle(struct cushim_capture *capture, bool call_succeeded);

/* The driver ends the captures of a context that ends, and of a thread's per-thread streams. */
void csm_captures_forget_context(struct context *context);
void csm_captures_forget_thread(uint32_t id);

/* A stream that is released during its own capture is kept, since its handle may still be used to
 * end that. But usually nobody will. So the capture counts as abandoned, and the stream's destroy
 * ends it, once it is ruined or another release waits for it. */
enum capture_verdict {
    CAPTURE_FOREIGN, /* the stream has only joined it, or it began outside cushim */
    CAPTURE_KEPT,
    CAPTURE_ABANDONED
};

/* For the release of a stream that is capturing. `context` is the stream's, or NULL. */
CSM_COLD enum capture_verdict csm_capture_judge(cushim_driver *driver, uint64_t stream,
                                                const struct context *context);
/* Some other release has to wait for a capture. */
CSM_COLD void csm_captures_note_waiting(void);
/* A context's release has begun to wait for its children, which may include such a stream. */
CSM_COLD void csm_captures_judge_again(void);

CSM_PRIVATE_END

#endif

/* ---- runtime/objects/depend.h ---- */
/* Dependencies between refs, and refs for a binding's own data. */
#ifndef CUSHIM_DEPEND_H
#define CUSHIM_DEPEND_H


CSM_PRIVATE_BEGIN

/* Lets go of all that an ended object held. `destroyed` says that cushim saw its destroy succeed.
 * May run drops. */
void csm_holder_retire(cushim_ref ref, bool destroyed);

/* For memory that could not be unregistered, and so may still be pinned: a binding's own data that
 * it depends on ends with no drop. */
void csm_abandon_data_of(cushim_ref user);

CSM_PRIVATE_END

#endif

/* ---- runtime/objects/keeps.h ---- */
/* Holds that end when a stream has done the work that it had. */
#ifndef CUSHIM_KEEPS_H
#define CUSHIM_KEEPS_H


CSM_PRIVATE_BEGIN

/* This lane also drops the context's listed marks once they are passed. */
void csm_advance_keeps(struct lane *lane, struct turn *turn);

CSM_PRIVATE_END

#endif

/* ---- runtime/objects/lanes.h ---- */
/* Which lane a release is put in. */
#ifndef CUSHIM_LANES_H
#define CUSHIM_LANES_H


CSM_PRIVATE_BEGIN

void csm_lanes_start(void);

/* NULL for the lane of drops. */
struct lane *csm_lane_of(struct task *task);

CSM_PRIVATE_END

#endif

/* ---- runtime/objects/late.h ---- */
/* Handles that a library stores after its create has returned.
 *
 * The caller's variable may be gone by the time that cushim next looks, so it is never read. The
 * library gets a place of cushim's instead, and the handle goes from there to the record first, and
 * then to the caller. Until then the record is inert and held. */
#ifndef CUSHIM_LATE_H
#define CUSHIM_LATE_H


CSM_PRIVATE_BEGIN

void csm_late_start(void);

/* Before the call: redirects the output. False if out of memory. */
CSM_COLD bool csm_late_begin(cushim_extras *extras);
/* After it, one of these: the result is final, or it will come for this ref, which is held. */
CSM_COLD void csm_late_end(struct cushim_late *late, uint64_t value);
CSM_COLD void csm_late_await(struct cushim_late *late, const cushim_kind *kind, cushim_ref ref);

/* A thread of the library's may be storing to it. */
static inline uint64_t csm_read_output(void **output)
{
    return (uintptr_t)atomic_load((_Atomic(void *) *)output);
}

CSM_PRIVATE_END

#endif

/* ---- runtime/objects/ownership.h ---- */
/* Who has a claim on a record, and what happens when the last one goes. */
#ifndef CUSHIM_OWNERSHIP_H
#define CUSHIM_OWNERSHIP_H


CSM_PRIVATE_BEGIN

/* Before publication: gives it what an owned record holds. Returns its ref. */
cushim_ref csm_record_own(struct cushim_record *record, cushim_ref parent);

/* Lists a new record, and ends those that it proves dead. */
void csm_record_publish(struct cushim_record *record);

/* After a destroy that failed. If its value has been reused or its context has died, it ends. */
CSM_COLD void csm_record_restore(struct cushim_record *record);

/* Ends the children of a dead context, and orphans those that survive it. */
void csm_records_sweep(struct context *context);

/* Consumes a ref. `*due` is the record if the caller is now to destroy it, else NULL. */
cushim_status csm_consume(cushim_ref ref, struct cushim_record **due);

cushim_status csm_disown(cushim_ref ref);

/* Puts off a record's destroy until csm_unhold, which accepts stale refs and 0. A scope can hold
 * only what is owned; the runtime, whatever is not yet due; a graph, that unless nobody has owned
 * it. */
bool csm_hold(cushim_ref ref, struct view *view);
bool csm_hold_if_owned(cushim_ref ref, struct view *view);
bool csm_hold_owned(cushim_ref ref, struct view *view);
/* As the last, but also while the call that has ended its context is yet to return. The object is
 * then dead, and the driver may still be using what it depends on. */
bool csm_hold_until_swept(cushim_ref ref, struct view *view);
void csm_unhold(cushim_ref ref);

/* Whether its ref has been consumed, and it is still there. */
bool csm_is_released(cushim_ref ref, bool only_memory);

/* Makes a closure end with its owner. Returns the closure that it replaces, or 0. */
cushim_ref csm_give_closure(const cushim_kind *kind, uint64_t owner, cushim_ref closure);

/* Gives up the claim of its detacher, when its object has ended; or that of a releaser who has not
 * detached it. Either may run drops. `destroyed` is false if it ended otherwise, or may not have.
 */
void csm_record_finish(struct cushim_record *record, bool destroyed);
void csm_record_give_up_release(struct cushim_record *record);

/* For a chain that the registry has returned. May run drops. */
void csm_records_finish(struct cushim_record *chain);
/* For an object that the driver has destroyed unasked. Accepts stale refs and 0. `cause` is NULL if
 * its handle lives again, so that check mode must not bury it. */
CSM_COLD void csm_record_end(cushim_ref ref, const char *cause);

/* With its shard locked, for a child that is listed and not due, and a living context. */
CSM_COLD void csm_record_move_and_unlock(struct cushim_record *record, struct context *context);

CSM_PRIVATE_END

#endif

/* ---- runtime/objects/pool.h ---- */
/* Put-off releases of memory whose free is itself work on a stream, and waits for nothing. */
#ifndef CUSHIM_POOL_H
#define CUSHIM_POOL_H


CSM_PRIVATE_BEGIN

/* What a record has for its stream, if cushim has no record of that. `id` may be NO_STREAM_ID. */
uint64_t csm_pool_name_stream(cushim_driver *driver, uint64_t stream, uint64_t id);

/* Before an allocation on a stream that is not capturing. The driver serves one thread at a time,
 * so frees on the worker slow the allocations down several times over. Instead, an allocation frees
 * a batch now and then. */
void csm_pool_lend_a_hand(cushim_driver *driver, struct context *context, uint64_t stream);

void csm_advance_pool(struct lane *lane, struct turn *turn);

CSM_PRIVATE_END

#endif

/* ---- runtime/objects/rounds.h ---- */
/* A round is the releases that came to a lane together, with the one fence that they wait for. */
#ifndef CUSHIM_ROUNDS_H
#define CUSHIM_ROUNDS_H


CSM_PRIVATE_BEGIN

enum round_state {
    ROUND_READY,    /* the rest of its tasks may run */
    ROUND_WAITS,    /* for the GPU, so a flush waits too */
    ROUND_HELD_BACK /* by a capture */
};

struct round {
    struct round *next;
    struct queue tasks;
    csm_generation generation;
    csm_deadline since;
    struct fence fence;
    enum round_state state;
    unsigned further_fences;
    bool needs_no_calm; /* in this turn */
};

/* Judges a round whose fence is set and up to date. It may do some of the tasks itself. */
typedef enum round_state round_judge(const struct visit *visit, struct round *round,
                                     const struct turn *turn);

/* For a round that has passed its fence, before a call that waits for all the context's work. The
 * driver lets nobody launch meanwhile, and later work may depend on a launch. So unless a flush is
 * waiting, the round gets a few more fences, in the hope of finding the context idle. */
bool csm_round_finds_calm(const struct visit *visit, struct round *round, const struct turn *turn);

/* A turn of a context's lane, whose `state` is its list of rounds. */
void csm_rounds_advance(struct lane *lane, struct turn *turn, round_judge *judge);

void csm_advance_objects(struct lane *lane, struct turn *turn);

CSM_PRIVATE_END

#endif

/* ---- runtime/tracking/precedence.h ---- */
/* How threads that are short of memory wait for each other.
 *
 * Threads that allocate and drop in a loop can take all that is freed, each time before a waiting
 * create tries again. So one that keeps losing claims precedence, and new allocations give way.
 * And of two collections at once, either may find the garbage and be yet to release it. */
#ifndef CUSHIM_PRECEDENCE_H
#define CUSHIM_PRECEDENCE_H


CSM_PRIVATE_BEGIN

/* Every create reads it, so it has a cache line to itself. */
extern struct claims {
    _Alignas(CSM_CACHE_LINE) atomic_uint count;
    _Atomic csm_deadline lapse;
} csm_claims;

void csm_precedence_start(void);

/* Relaxed: a create that misses a claim only costs its holder one more attempt. */
static inline bool csm_precedence_is_claimed(void)
{
    return atomic_load_explicit(&csm_claims.count, memory_order_relaxed) != 0;
}

/* For this thread, whose wait ends at the deadline. Either may be repeated. */
CSM_COLD void csm_precedence_claim(csm_deadline deadline);
CSM_COLD void csm_precedence_drop(void);
CSM_COLD bool csm_has_precedence(void);

/* Waits until no thread has a claim, or the latest has lapsed. */
CSM_COLD void csm_give_way(void);

/* Collections are numbered from 1 as they begin. One that cannot be noted is NULL. The end returns
 * the number of the latest other that is still running, or 0. */
CSM_COLD struct collection *csm_collection_begin(void);
CSM_COLD uint64_t csm_collection_end(struct collection *collection);
/* Waits for those up to that number. False if the deadline came first. */
CSM_COLD bool csm_await_collections(uint64_t last, csm_deadline deadline);

CSM_PRIVATE_END

#endif

static void start_afresh(void)
{
    csm_refs_start();
    csm_registry_start();
    csm_contexts_start();
    csm_gate_start();
    csm_streams_start();
    csm_marks_start();
    csm_captures_start();
    csm_holders_start();
    csm_bundles_start();
    csm_kernels_start();
    csm_lanes_start();
    csm_late_start();
    csm_closures_start();
    csm_worker_start();
    csm_inboxes_start();
    csm_check_start();
    csm_precedence_start();
}

static void in_child(void)
{
    struct thread *thread = &csm_this_thread;
    thread->id = 0;
    thread->is_worker = thread->defers_drops = false;
    thread->generation = 0;
    thread->context = NULL;
    for (int pool = 0; pool < POOL_COUNT; pool++)
        thread->caches[pool].count = 0;
    start_afresh();
}

static void at_thread_end(void *state)
{
    struct thread *thread = state;
    thread->watched = false; /* a later destructor may come back, and is then watched again */
    if (thread->is_ending && thread->id)
        csm_captures_forget_thread(thread->id);
    thread->defers_drops |= csm_holds_loader_lock();
    csm_inbox_close();
    csm_refs_return_caches(thread->caches);
    csm_contexts_leave_thread(thread);

    /* The driver ends the thread's captures in a destructor too, which may be still to come. */
    if (!thread->is_ending && thread->id)
        csm_adopt_thread(thread);
    thread->is_ending = true;
}

static void set_up(void)
{
    csm_check_read_environment();
    csm_check_read_options();
    start_afresh();
    csm_watch_threads(at_thread_end);
    csm_refs_set_stamp(csm_copy_number());
}

/* A destructor runs after every exit handler, any of which may still free something. */
CSM_AT_UNLOAD(at_unload)
{
    if (csm_has_set_up() && csm_checking())
        csm_report_leaks();
}

static void context_ended(struct context *context)
{
    csm_streams_forget_context(context);
    csm_sweeps_in_progress++;
    csm_ends_in_progress--;
    csm_marks_prune(NULL, context);
    for (int i = 0; i < CONTEXT_LANES; i++)
        csm_lane_wake(&context->lanes[i]);
    csm_code_edition++; /* the functions of libraries have gone too */
    csm_records_sweep(context);
    csm_sweeps_in_progress--;
    if (csm_checking())
        csm_dead_swept();
    csm_captures_forget_context(context);
    csm_context_wake_waiting(context);
    csm_closures_sweep(context);
}

static void object_lives(const cushim_kind *kind, uint64_t value)
{
    csm_dead_forget(kind, value, 0);
}

const struct hooks csm_hooks = {
    .set_up = set_up,
    .in_child = in_child,
    .context_ended = context_ended,
    .holder_retired = csm_holder_retire,
    .lane_of = csm_lane_of,
    .advance = {[LANE_OBJECTS] = csm_advance_objects,
                [LANE_POOL] = csm_advance_pool,
                [LANE_KEEPS] = csm_advance_keeps},
    .object_dies = csm_dead_add_record,
    .object_lives = object_lives,
    .is_dead_stream = csm_check_is_dead_stream,
    .exec_made = csm_exec_made,
};

/* ---- runtime/loading/driver.c ---- */
/* Finding the driver's operations, and the calls about contexts, streams, events and memory. */

/* ---- runtime/loading/operations.h ---- */
/* For the files that implement driver.h. Their prototypes spell the driver's types as the ABI does:
 * handles as pointers, and enumerations as int. */
#ifndef CUSHIM_OPERATIONS_H
#define CUSHIM_OPERATIONS_H


static inline bool has_more(const cushim_driver *driver)
{
    return driver->library->interface > 1;
}

/* NULL if the shims have no room for it. */
static inline _Atomic(cushim_fn) *slot_of_operation(cushim_driver *driver, int which)
{
    if (which < CUSHIM_OP_ROOM)
        return &driver->found[which];
    return has_more(driver) ? &driver->more.found[which - CUSHIM_OP_ROOM] : NULL;
}

/* Relaxed: pairs with the load of `ready` in csm_driver_of, which every caller has passed. */
static inline cushim_fn operation(cushim_driver *driver, int which)
{
    _Atomic(cushim_fn) *slot = slot_of_operation(driver, which);
    return slot ? atomic_load_explicit(slot, memory_order_relaxed) : NULL;
}

#define CALL(driver, which, prototype, ...)                                               \
    (operation(driver, which) ? ((int(*) prototype)operation(driver, which))(__VA_ARGS__) \
                              : DRIVER_LACKS_IT)

static inline void *pointer(uint64_t handle)
{
    return (void *)(uintptr_t)handle;
}

#endif


static const char *symbol_of_operation(const cushim_driver *driver, int which)
{
    if (which < CUSHIM_OP_ROOM && driver->symbols[which])
        return driver->symbols[which];
    return has_more(driver) ? driver->more.symbols[which] : NULL;
}

static _Atomic(cushim_driver *) marking_driver;

/* Threads may do this at once: they store the same values. */
cushim_driver *csm_driver_prepare(cushim_driver *driver)
{
    void *handle = csm_library_handle(driver->library);
    if (!handle)
        return NULL;
    const struct csm_forwarder *forwarder = csm_meet_forwarder(handle);
    for (int i = 0; i < CUSHIM_OP_FULL_ROOM; i++) {
        const char *symbol = symbol_of_operation(driver, i);
        if (symbol)
            *slot_of_operation(driver, i) =
                forwarder ? forwarder->operation(i, symbol) : csm_library_symbol(handle, symbol);
    }
    if (csm_can_mark(driver))
        atomic_compare_exchange_strong(&marking_driver, &(cushim_driver *){NULL}, driver);
    driver->ready = true;
    return driver;
}

cushim_driver *csm_marking_driver(void)
{
    return marking_driver;
}

cushim_driver *csm_find_marking_driver(void)
{
    const cushim_library *shims = marking_driver ? NULL : csm_driver_shims();
    if (shims)
        csm_driver_of(shims);
    return marking_driver;
}

uint64_t csm_current_context(cushim_driver *driver)
{
    void *context = NULL;
    int status = CALL(driver, CUSHIM_OP_CURRENT_CONTEXT, (void **), &context);
    return status ? 0 : (uintptr_t)context;
}

int csm_context_id(cushim_driver *driver, uint64_t context, uint64_t *id)
{
    unsigned long long answer = 0;
    int status = CALL(driver, CUSHIM_OP_CONTEXT_ID, (void *, unsigned long long *),
                      pointer(context), &answer);
    *id = answer;
    return status;
}

int csm_push_context(cushim_driver *driver, uint64_t context)
{
    return CALL(driver, CUSHIM_OP_PUSH_CONTEXT, (void *), pointer(context));
}

void csm_pop_context(cushim_driver *driver)
{
    void *context;
    (void)CALL(driver, CUSHIM_OP_POP_CONTEXT, (void **), &context);
}

int csm_device_of_context(cushim_driver *driver, uint64_t context, int *device)
{
    bool push = csm_current_context(driver) != context;
    int status = push ? csm_push_context(driver, context) : 0;
    if (status)
        return status;
    status = CALL(driver, CUSHIM_OP_CURRENT_DEVICE, (int *), device);
    if (push)
        csm_pop_context(driver);
    return status;
}

int csm_context_of_green(cushim_driver *driver, uint64_t green, uint64_t *context)
{
    void *answer = NULL;
    int status =
        CALL(driver, CUSHIM_OP_CONTEXT_OF_GREEN, (void **, void *), &answer, pointer(green));
    *context = (uintptr_t)answer;
    return status;
}

int csm_retain_primary(cushim_driver *driver, int device, uint64_t *context)
{
    void *answer = NULL;
    int status = CALL(driver, CUSHIM_OP_RETAIN_PRIMARY, (void **, int), &answer, device);
    *context = (uintptr_t)answer;
    return status;
}

int csm_release_primary(cushim_driver *driver, int device)
{
    return CALL(driver, CUSHIM_OP_RELEASE_PRIMARY, (int), device);
}

int csm_primary_context(cushim_driver *driver, int device, uint64_t *context)
{
    int status = csm_retain_primary(driver, device, context);
    return status ? status : csm_release_primary(driver, device);
}

int csm_primary_state(cushim_driver *driver, int device, bool *active)
{
    unsigned flags;
    int answer = 0;
    int status =
        CALL(driver, CUSHIM_OP_PRIMARY_STATE, (int, unsigned *, int *), device, &flags, &answer);
    *active = answer != 0;
    return status;
}

bool csm_means_destroyed(const cushim_driver *driver, int status)
{
    return status == driver->values.context_destroyed || status == driver->values.invalid_context;
}

bool csm_context_has_ended(cushim_driver *driver, uint64_t context, uint64_t id, int *status)
{
    uint64_t present;
    *status = csm_context_id(driver, context, &present);
    return *status ? csm_means_destroyed(driver, *status) : present != id;
}

bool csm_context_is_current(cushim_driver *driver, uint64_t context, uint64_t id)
{
    uint64_t present;
    return csm_current_context(driver) == context && csm_context_id(driver, 0, &present) == 0 &&
           present == id;
}

bool csm_driver_refuses_thread(cushim_driver *driver)
{
    void *context;
    return CALL(driver, CUSHIM_OP_CURRENT_CONTEXT, (void **), &context) ==
           driver->library->codes.not_permitted;
}

uint64_t csm_stream_handle(const cushim_driver *driver, cushim_stream stream)
{
    if (stream.handle)
        return stream.handle;
    return stream.per_thread ? driver->values.per_thread_stream : driver->values.legacy_stream;
}

bool csm_is_default_stream(const cushim_driver *driver, uint64_t stream)
{
    return stream == (uint64_t)driver->values.legacy_stream ||
           stream == (uint64_t)driver->values.per_thread_stream;
}

/* The runtime asks about a call's stream before check mode has had its chance to refuse the call.
 */
static bool would_crash(uint64_t stream)
{
    const struct csm_forwarder *forwarder = csm_forwarder;
    if (forwarder)
        return forwarder->is_dead_stream(stream);
    return csm_checking() && csm_hooks.is_dead_stream(stream);
}

int csm_context_of_stream(cushim_driver *driver, uint64_t stream, uint64_t *context)
{
    if (would_crash(stream))
        return DRIVER_NOT_ASKED;
    void *answer = NULL;
    int status =
        CALL(driver, CUSHIM_OP_CONTEXT_OF_STREAM, (void *, void **), pointer(stream), &answer);
    *context = (uintptr_t)answer;
    return status;
}

int csm_synchronize_stream(cushim_driver *driver, uint64_t stream)
{
    return CALL(driver, CUSHIM_OP_SYNCHRONIZE_STREAM, (void *), pointer(stream));
}

int csm_stream_id(cushim_driver *driver, uint64_t stream, uint64_t *id)
{
    unsigned long long answer = 0;
    int status = would_crash(stream)
                     ? DRIVER_NOT_ASKED
                     : CALL(driver, CUSHIM_OP_STREAM_ID, (void *, unsigned long long *),
                            pointer(stream), &answer);
    *id = answer;
    return status;
}

int csm_create_stream(cushim_driver *driver, uint64_t *stream)
{
    void *answer = NULL;
    int status = CALL(driver, CUSHIM_OP_CREATE_STREAM, (void **, unsigned), &answer,
                      driver->values.stream_flags);
    *stream = (uintptr_t)answer;
    return status;
}

void csm_destroy_stream(cushim_driver *driver, uint64_t stream)
{
    (void)CALL(driver, CUSHIM_OP_DESTROY_STREAM, (void *), pointer(stream));
}

int csm_stream_wait(cushim_driver *driver, uint64_t stream, uint64_t event)
{
    return CALL(driver, CUSHIM_OP_STREAM_WAIT, (void *, void *, unsigned), pointer(stream),
                pointer(event), 0);
}

static int judge_query(const cushim_driver *driver, int status, bool *done)
{
    *done = status == 0;
    return status == driver->values.not_ready ? 0 : status;
}

int csm_check_legacy_stream(cushim_driver *driver)
{
    int ignored;
    return CALL(driver, CUSHIM_OP_CAPTURE_STATUS, (void *, int *),
                pointer(driver->values.legacy_stream), &ignored);
}

int csm_query_legacy_stream(cushim_driver *driver, bool *idle)
{
    int status = csm_check_legacy_stream(driver);
    if (!status)
        status =
            CALL(driver, CUSHIM_OP_QUERY_STREAM, (void *), pointer(driver->values.legacy_stream));
    return judge_query(driver, status, idle);
}

int csm_create_event(cushim_driver *driver, uint64_t *event)
{
    void *answer = NULL;
    int status = CALL(driver, CUSHIM_OP_CREATE_EVENT, (void **, unsigned), &answer,
                      driver->values.mark_flags);
    *event = (uintptr_t)answer;
    return status;
}

void csm_destroy_event(cushim_driver *driver, uint64_t event)
{
    (void)CALL(driver, CUSHIM_OP_DESTROY_EVENT, (void *), pointer(event));
}

int csm_record_event(cushim_driver *driver, uint64_t event, uint64_t stream)
{
    return CALL(driver, CUSHIM_OP_RECORD_EVENT, (void *, void *), pointer(event), pointer(stream));
}

int csm_synchronize_event(cushim_driver *driver, uint64_t event)
{
    return CALL(driver, CUSHIM_OP_SYNCHRONIZE_EVENT, (void *), pointer(event));
}

int csm_query_event(cushim_driver *driver, uint64_t event, bool *passed)
{
    return judge_query(driver, CALL(driver, CUSHIM_OP_QUERY_EVENT, (void *), pointer(event)),
                       passed);
}

static int ask_capture_status(cushim_driver *driver, uint64_t stream, int *answer)
{
    *answer = 0;
    /* The legacy stream cannot capture, and asking it is an error while another stream does. */
    if (stream == (uint64_t)driver->values.legacy_stream)
        return 0;
    return would_crash(stream)
               ? DRIVER_NOT_ASKED
               : CALL(driver, CUSHIM_OP_CAPTURE_STATUS, (void *, int *), pointer(stream), answer);
}

int csm_is_capturing(cushim_driver *driver, uint64_t stream, bool *capturing)
{
    int answer, status = ask_capture_status(driver, stream, &answer);
    *capturing = !status && answer != 0;
    return status;
}

bool csm_lacks_valid_capture(cushim_driver *driver, uint64_t stream)
{
    int answer;
    return ask_capture_status(driver, stream, &answer) == 0 &&
           answer != driver->values.capture_active;
}

int csm_capture_state(cushim_driver *driver, uint64_t stream, struct capture_state *state)
{
    *state = (struct capture_state){0};
    if (stream == (uint64_t)driver->values.legacy_stream)
        return 0;
    if (would_crash(stream))
        return DRIVER_NOT_ASKED;
    int answer = 0;
    uint64_t id = 0;
    void *graph = NULL;
    int status = CALL(driver, CUSHIM_OP_CAPTURE_GRAPH_WITH_EDGES,
                      (void *, int *, uint64_t *, void **, const void **, const void **, size_t *),
                      pointer(stream), &answer, &id, &graph, NULL, NULL, NULL);
    if (status == DRIVER_LACKS_IT)
        status = CALL(driver, CUSHIM_OP_CAPTURE_GRAPH,
                      (void *, int *, uint64_t *, void **, const void **, size_t *),
                      pointer(stream), &answer, &id, &graph, NULL, NULL);
    state->is_open = !status && answer != 0;
    if (!status && answer == driver->values.capture_active)
        *state = (struct capture_state){true, id, (uintptr_t)graph};
    return status;
}

bool csm_exchange_capture_mode(cushim_driver *driver, int *mode)
{
    return CALL(driver, CUSHIM_OP_EXCHANGE_CAPTURE_MODE, (int *), mode) == 0;
}

int csm_mark_work(cushim_driver *driver, uint64_t context, uint64_t *mark)
{
    *mark = 0;
    void *event;
    if (operation(driver, CUSHIM_OP_RECORD_CONTEXT) &&
        CALL(driver, CUSHIM_OP_CREATE_EVENT, (void **, unsigned), &event,
             driver->values.event_flags) == 0) {
        if (CALL(driver, CUSHIM_OP_RECORD_CONTEXT, (void *, void *), pointer(context), event) ==
            0) {
            *mark = (uintptr_t)event;
            return 0;
        }
        csm_destroy_event(driver, (uintptr_t)event);
    }
    cushim_fn synchronize = operation(driver, CUSHIM_OP_SYNCHRONIZE_CONTEXT);
    return synchronize ? ((int (*)(void))synchronize)() : DRIVER_LACKS_IT;
}

int csm_await_mark(cushim_driver *driver, uint64_t mark)
{
    if (!mark)
        return 0;
    int status = csm_synchronize_event(driver, mark);
    csm_destroy_event(driver, mark);
    return status;
}

int csm_allocate_and_free(cushim_driver *driver)
{
    void *address;
    int status = CALL(driver, CUSHIM_OP_ALLOCATE, (void **, size_t), &address, 1);
    return status ? status : CALL(driver, CUSHIM_OP_FREE, (void *), address);
}

uint64_t csm_allocation_size(cushim_driver *driver, uint64_t address)
{
    unsigned long long base = 0;
    size_t size = 0;
    int status = CALL(driver, CUSHIM_OP_ADDRESS_RANGE,
                      (unsigned long long *, size_t *, unsigned long long), &base, &size, address);
    return status || base > address ? 0 : base + size - address;
}

bool csm_is_in_context(cushim_driver *driver, uint64_t address)
{
    void *context = NULL;
    return CALL(driver, CUSHIM_OP_POINTER_ATTRIBUTE, (void *, int, unsigned long long), &context,
                driver->values.pointer_context, address) == 0 &&
           context;
}

int csm_device_attribute(cushim_driver *driver, int device, int attribute, int *value)
{
    return CALL(driver, CUSHIM_OP_DEVICE_ATTRIBUTE, (int *, int, int), value, attribute, device);
}

int csm_memory_info(cushim_driver *driver, uint64_t *unused, uint64_t *total)
{
    size_t answers[2] = {0};
    int status = CALL(driver, CUSHIM_OP_MEMORY_INFO, (size_t *, size_t *), answers, answers + 1);
    *unused = answers[0];
    *total = answers[1];
    return status;
}

bool csm_range_around(cushim_driver *driver, uint64_t address, uint64_t *base, uint64_t *size)
{
    enum { RANGE_START = 11, RANGE_SIZE };
    int attributes[] = {RANGE_START, RANGE_SIZE};
    void *answers[] = {base, size};
    *base = *size = 0;
    return CALL(driver, CUSHIM_OP_POINTER_ATTRIBUTES,
                (unsigned, int *, void **, unsigned long long), 2, attributes, answers,
                address) == 0 &&
           address - *base < *size;
}

/* ---- runtime/loading/driver_graphs.c ---- */
/* The calls about graphs and their nodes. */

#include <string.h>

int csm_graph_nodes(cushim_driver *driver, uint64_t graph, void **nodes, size_t *count)
{
    return CALL(driver, CUSHIM_OP_GRAPH_NODES, (void *, void **, size_t *), pointer(graph), nodes,
                count);
}

int csm_node_type(cushim_driver *driver, uint64_t node, int *type)
{
    return CALL(driver, CUSHIM_OP_NODE_TYPE, (void *, int *), pointer(node), type);
}

int csm_child_graph(cushim_driver *driver, uint64_t node, uint64_t *graph)
{
    void *answer = NULL;
    int status = CALL(driver, CUSHIM_OP_CHILD_GRAPH, (void *, void **), pointer(node), &answer);
    *graph = (uintptr_t)answer;
    return status;
}

int csm_kernel_node(cushim_driver *driver, uint64_t node, struct kernel_node *kernel)
{
    struct {
        void *function;
        unsigned grid[3], block[3], shared_bytes;
        void **parameters, **extra, *kernel, *context;
    } launch = {0};
    int status =
        CALL(driver, CUSHIM_OP_KERNEL_NODE_PARAMETERS, (void *, void *), pointer(node), &launch);
    *kernel = (struct kernel_node){(uintptr_t)launch.function, (uintptr_t)launch.kernel,
                                   (uintptr_t)launch.context, (const void *)launch.parameters,
                                   (const void *)launch.extra};
    return status;
}

uint64_t csm_context_of_kernel_node(cushim_driver *driver, uint64_t node)
{
    struct kernel_node kernel;
    return csm_kernel_node(driver, node, &kernel) ? 0 : kernel.context;
}

/* `extent` is its bytes in a row, rows in a slice, and slices. */
static struct node_address box_at(uint64_t first, const size_t extent[3], uint64_t pitch,
                                  uint64_t slice, bool is_on_device)
{
    uint64_t last = first;
    if (extent[0] && extent[1] && extent[2])
        last += (extent[2] - 1) * slice + (extent[1] - 1) * pitch + extent[0] - 1;
    return (struct node_address){first, last, is_on_device};
}

int csm_copy_node(cushim_driver *driver, uint64_t node, struct node_address sides[2])
{
    enum { HOST_MEMORY = 1, DEVICE_MEMORY, ARRAY_MEMORY };
    struct {
        struct copy_side {
            size_t x, y, z, level;
            int type;
            void *host, *device, *array, *reserved;
            size_t pitch, rows;
        } from, to;
        size_t extent[3];
    } copy = {0};
    int status =
        CALL(driver, CUSHIM_OP_COPY_NODE_PARAMETERS, (void *, void *), pointer(node), &copy);
    for (int i = 0; i < 2; i++) {
        const struct copy_side *side = i ? &copy.from : &copy.to;
        const void *address = side->type == HOST_MEMORY ? side->host : side->device;
        uint64_t slice = (uint64_t)side->rows * side->pitch;
        uint64_t first = (uintptr_t)address + side->z * slice + side->y * side->pitch + side->x;
        sides[i] = side->type == ARRAY_MEMORY ? (struct node_address){0}
                                              : box_at(first, copy.extent, side->pitch, slice,
                                                       side->type == DEVICE_MEMORY);
    }
    return status;
}

int csm_fill_node(cushim_driver *driver, uint64_t node, struct node_address *target)
{
    struct {
        void *address;
        size_t pitch;
        unsigned value, element_size;
        size_t width, height;
    } fill = {0};
    int status =
        CALL(driver, CUSHIM_OP_FILL_NODE_PARAMETERS, (void *, void *), pointer(node), &fill);
    const size_t extent[] = {fill.width * fill.element_size, fill.height, 1};
    *target = box_at((uintptr_t)fill.address, extent, fill.pitch, 0, true);
    return status;
}

int csm_value_node(cushim_driver *driver, uint64_t node, const void **operations, unsigned *count)
{
    struct {
        void *context;
        unsigned count;
        void *operations;
        unsigned flags;
    } batch = {0};
    int status =
        CALL(driver, CUSHIM_OP_VALUE_NODE_PARAMETERS, (void *, void *), pointer(node), &batch);
    *operations = batch.operations;
    *count = batch.count;
    return status;
}

bool csm_value_target(const void *operations, unsigned index, struct node_address *target)
{
    enum { WAIT_32 = 1, WRITE_32, WAIT_64 = 4, WRITE_64 };
    struct {
        int type;
        uint64_t address, rest[4];
    } one;
    memcpy(&one, (const char *)operations + index * sizeof one, sizeof one);
    *target = (struct node_address){one.address, one.address, true};
    return one.type == WAIT_32 || one.type == WRITE_32 || one.type == WAIT_64 ||
           one.type == WRITE_64;
}

int csm_attach_to_graph(cushim_driver *driver, uint64_t graph, void (*destructor)(void *),
                        void *data, uint64_t *object)
{
    void *created = NULL;
    int status = CALL(driver, CUSHIM_OP_CREATE_USER_OBJECT,
                      (void **, void *, void (*)(void *), unsigned, unsigned), &created, data,
                      destructor, 1, driver->values.user_object_flags);
    if (status)
        return status;
    status = CALL(driver, CUSHIM_OP_GRAPH_RETAIN, (void *, void *, unsigned, unsigned),
                  pointer(graph), created, 1, driver->values.graph_retain_flags);
    if (status)
        (void)CALL(driver, CUSHIM_OP_RELEASE_USER_OBJECT, (void *, unsigned), created, 1);
    *object = (uintptr_t)created;
    return status;
}

void csm_detach_from_graph(cushim_driver *driver, uint64_t graph, uint64_t object)
{
    (void)CALL(driver, CUSHIM_OP_GRAPH_RELEASE, (void *, void *, unsigned), pointer(graph),
               pointer(object), 1);
}

int csm_host_node(cushim_driver *driver, uint64_t node, cushim_fn *function, void **data)
{
    struct {
        cushim_fn function;
        void *data;
    } parameters = {0};
    int status =
        CALL(driver, CUSHIM_OP_HOST_NODE_PARAMETERS, (void *, void *), pointer(node), &parameters);
    *function = parameters.function;
    *data = parameters.data;
    return status;
}

/* ---- runtime/loading/driver_kernels.c ---- */
/* The questions about a kernel and its arguments. */

int csm_kernel_attribute(cushim_driver *driver, uint64_t kernel, bool is_function, int device,
                         int attribute, int *value)
{
    if (is_function)
        return CALL(driver, CUSHIM_OP_FUNCTION_ATTRIBUTE, (int *, int, void *), value, attribute,
                    pointer(kernel));
    return CALL(driver, CUSHIM_OP_KERNEL_ATTRIBUTE, (int *, int, void *, int), value, attribute,
                pointer(kernel), device);
}

const char *csm_kernel_name(cushim_driver *driver, uint64_t kernel, bool *is_function)
{
    /* The guess that was right last time goes first. */
    for (int attempt = 0; attempt < 2; attempt++, *is_function = !*is_function) {
        const char *name = NULL;
        int which = *is_function ? CUSHIM_OP_FUNCTION_NAME : CUSHIM_OP_KERNEL_NAME;
        if (CALL(driver, which, (const char **, void *), &name, pointer(kernel)) == 0)
            return name;
    }
    return NULL;
}

size_t csm_kernel_parameter_count(cushim_driver *driver, uint64_t kernel, bool is_function)
{
    size_t count;
    int which = is_function ? CUSHIM_OP_FUNCTION_PARAMETER_COUNT : CUSHIM_OP_KERNEL_PARAMETER_COUNT;
    return CALL(driver, which, (void *, size_t *), pointer(kernel), &count) ? SIZE_MAX : count;
}

bool csm_kernel_parameter(cushim_driver *driver, uint64_t kernel, bool is_function, size_t index,
                          size_t *offset, size_t *size)
{
    int which = is_function ? CUSHIM_OP_FUNCTION_PARAMETER : CUSHIM_OP_KERNEL_PARAMETER;
    return CALL(driver, which, (void *, size_t, size_t *, size_t *), pointer(kernel), index, offset,
                size) == 0;
}

uint64_t csm_module_of_function(cushim_driver *driver, uint64_t function)
{
    void *module = NULL;
    int status =
        CALL(driver, CUSHIM_OP_FUNCTION_MODULE, (void **, void *), &module, pointer(function));
    return status ? 0 : (uintptr_t)module;
}

const char *csm_argument_buffer(const cushim_driver *driver, const void *extra, size_t *size)
{
    const char *buffer = NULL;
    *size = 0;
    for (void *const *option = extra; option && option[0]; option += 2) {
        if ((uintptr_t)option[0] == (uintptr_t)driver->values.launch_buffer)
            buffer = option[1];
        else if ((uintptr_t)option[0] == (uintptr_t)driver->values.launch_buffer_size && option[1])
            *size = *(const size_t *)option[1];
    }
    return buffer;
}

/* ---- runtime/loading/forwarder.c ---- */

bool csm_is_forwarder;
_Atomic(const struct csm_forwarder *) csm_forwarder;

const struct csm_forwarder *csm_meet_forwarder(void *handle)
{
    cushim_fn found = csm_is_forwarder ? NULL : csm_library_symbol(handle, "cushim_forwarder_1");
    if (found)
        csm_forwarder = (const struct csm_forwarder *)(uintptr_t)found;
    return (const struct csm_forwarder *)(uintptr_t)found;
}

static bool defers_to_forwarder(void)
{
    return !csm_is_forwarder && csm_environment(CSM_FORWARDER_CHECK_VARIABLE);
}

const struct csm_forwarder *csm_find_forwarder(void)
{
    const char *path = defers_to_forwarder() ? csm_environment("CUSHIM_CUDA_LIBRARY") : NULL;
    void *handle = path && !csm_forwarder ? csm_library_open(path) : NULL;
    return handle ? csm_meet_forwarder(handle) : csm_forwarder;
}

const char *csm_check_variable(void)
{
    if (csm_is_forwarder)
        return CSM_FORWARDER_CHECK_VARIABLE;
    return defers_to_forwarder() ? NULL : "CUSHIM_CHECK";
}

/* ---- runtime/loading/loader.c ---- */
/* Lazy loading.
 *
 * Threads that make a first call at once each open the library, with no lock held: the dynamic
 * loader has a lock of its own, which a plugin's constructor holds while it makes a first call.
 * Each thread then offers an immutable outcome. The first is published; a failure may later give
 * way to a success, and nothing else ever changes. */


/* ---- runtime/loading/missing.h ---- */
/* What to tell someone whose library lacks a function. */
#ifndef CUSHIM_MISSING_H
#define CUSHIM_MISSING_H


CSM_PRIVATE_BEGIN

/* Sets the explanation and the library status. `handle` and `path` are the loaded file's. */
CSM_COLD void csm_explain_missing(const cushim_library *library, size_t function, void *handle,
                                  const char *path);

/* True, with an explanation, if the driver cannot tell one life of a context from the next. An
 * object's release could then free somebody else's. */
CSM_COLD bool csm_refuse_old_driver(cushim_driver *driver, void *handle, const char *call);

CSM_PRIVATE_END

#endif

#include <stdlib.h>
#include <string.h>

struct cushim_outcome {
    void *handle;                   /* NULL for a failure */
    int64_t code;                   /* of a failure */
    struct cushim_outcome *earlier; /* a replaced failure, which a thread may still be reading */
    char text[];                    /* the path, or why there is none */
};

struct attempt {
    const cushim_library *library;
    void *handle;
    int64_t code;
    struct message why;
    char path[1024]; /* of the latest file that was opened */
};

/* The first shims of the driver itself to have loaded it. Their file is pinned by then. */
static _Atomic(cushim_library *) driver_shims;

cushim_library *csm_driver_shims(void)
{
    return driver_shims;
}

static bool is_stub(const cushim_library *library, void *handle)
{
    cushim_fn probe = library->probe ? csm_library_symbol(handle, library->probe) : NULL;
    int ignored;
    return probe && ((int (*)(int *))probe)(&ignored) == library->codes.stub;
}

/* A library once loaded stands for good, so a mistaken path must not count as a success. */
static bool is_another_library(const cushim_library *library, void *handle)
{
    for (size_t i = 0; i < library->function_count; i++)
        if (csm_library_symbol(handle, library->functions[i].symbol))
            return false;
    return library->probe ? !csm_library_symbol(handle, library->probe) : library->function_count;
}

/* Shims that are exported under the library's own symbols would call themselves for ever. */
static bool is_own_file(const cushim_library *library, void *handle)
{
    cushim_fn function = NULL;
    for (size_t i = 0; i < library->function_count && !function; i++)
        function = csm_library_symbol(handle, library->functions[i].symbol);
    const char *own = csm_file_of(library);
    const char *other = own && function ? csm_file_of((const void *)(uintptr_t)function) : NULL;
    return other && strcmp(own, other) == 0;
}

static bool try_path(const char *path, void *state)
{
    struct attempt *attempt = state;
    void *handle = csm_library_open(path);
    if (!handle) {
        const char *error = csm_library_error();
        if (strstr(error, path))
            csm_say(&attempt->why, "%s; ", error);
        else
            csm_say(&attempt->why, "%s: %s; ", path, error);
        return false;
    }
    csm_library_path(handle, path, attempt->path, sizeof attempt->path);
    if (is_own_file(attempt->library, handle)) {
        csm_say(&attempt->why, "%s holds these very shims, not the real library; ", attempt->path);
        csm_library_close(handle);
        return false;
    }
    if (is_stub(attempt->library, handle)) {
        csm_say(&attempt->why, "%s is a stub for linking, not the real library; ", attempt->path);
        attempt->code = attempt->library->codes.stub;
        csm_library_close(handle);
        return false;
    }
    if (is_another_library(attempt->library, handle)) {
        csm_say(&attempt->why, "%s exports none of its functions; ", path);
        csm_library_close(handle);
        return false;
    }
    csm_library_preload(handle, attempt->library->preload);
    attempt->handle = handle;
    return true;
}

static void find_library(struct attempt *attempt, const char *path)
{
    const cushim_library *library = attempt->library;
    if (path) {
        if (!*path) /* to the dynamic loader, that is the program itself */
            csm_say(&attempt->why, "an empty path was given to the load function");
        else if (!try_path(path, attempt))
            csm_say(&attempt->why, "that path was given to the load function");
        return;
    }
    path = csm_environment(library->variable);
    if (path) {
        if (!try_path(path, attempt))
            csm_say(&attempt->why, "that path is the value of %s", library->variable);
        return;
    }
    for (const char *const *soname = library->sonames; *soname; soname++)
        if (try_path(*soname, attempt) || csm_search(library, *soname, try_path, attempt))
            return;
    csm_say_driver_folders(library, &attempt->why);
    csm_say(&attempt->why, "%s set %s to its path",
            *library->sonames ? "install it, or" : "its spec names no file for this system;",
            library->variable);
}

/* NULL if out of memory. */
static struct cushim_outcome *open_library(const cushim_library *library, const char *path)
{
    csm_set_up();
    /* From here on the library, a thread or a record may point into either file. */
    csm_pin_file_of(library);
    csm_pin_file_of(__func__);

    struct attempt attempt = {.library = library, .code = library->codes.no_library};
    if (library->interface < CUSHIM_INTERFACE_OLDEST || library->interface > CUSHIM_INTERFACE)
        csm_say(&attempt.why, "its shims need runtime interface %u, and this runtime has %d",
                library->interface, CUSHIM_INTERFACE);
    else
        find_library(&attempt, path);

    const char *text = attempt.handle ? attempt.path : attempt.why.text;
    size_t size = strlen(text) + 1;
    struct cushim_outcome *outcome = malloc(sizeof *outcome + size);
    if (outcome) {
        *outcome = (struct cushim_outcome){.handle = attempt.handle, .code = attempt.code};
        memcpy(outcome->text, text, size);
    } else if (attempt.handle) {
        csm_library_close(attempt.handle);
    }
    return outcome;
}

/* Returns the outcome that stands. If that is another, `offer` is still the caller's. */
static struct cushim_outcome *publish(cushim_library *library, struct cushim_outcome *offer)
{
    struct cushim_outcome *standing = library->outcome;
    while (!standing || (!standing->handle && offer->handle)) {
        offer->earlier = standing;
        if (!atomic_compare_exchange_weak(&library->outcome, &standing, offer))
            continue;
        if (offer->handle && library->driver && library->driver->library == library)
            atomic_compare_exchange_strong(&driver_shims, &(cushim_library *){NULL}, library);
        return offer;
    }
    return standing;
}

static void withdraw(struct cushim_outcome *offer)
{
    if (offer->handle)
        csm_library_close(offer->handle);
    free(offer);
}

/* NULL if out of memory. */
static const struct cushim_outcome *first_outcome(cushim_library *library)
{
    struct cushim_outcome *standing = library->outcome;
    if (standing)
        return standing;
    struct cushim_outcome *offer = open_library(library, NULL);
    if (!offer)
        return library->outcome;
    standing = publish(library, offer);
    if (standing != offer)
        withdraw(offer);
    return standing;
}

static cushim_status explain_failure(const cushim_library *library, const char *call,
                                     const struct cushim_outcome *outcome)
{
    if (!outcome) {
        csm_out_of_memory(library, call);
        return CUSHIM_FAILED;
    }
    return csm_fail(outcome->code, "%s: cannot load the %s library: %s", call, library->name,
                    outcome->text);
}

cushim_status cushim_library_load(cushim_library *library, const char *path)
{
    const struct cushim_outcome *standing = library->outcome;
    if (!path && standing && standing->handle)
        return CUSHIM_OK;

    struct cushim_outcome *offer = open_library(library, path);
    if (!offer || !offer->handle) {
        /* A path that fails says nothing about what a first call would find. */
        cushim_status status = explain_failure(library, "load", offer);
        free(offer);
        return status;
    }
    standing = publish(library, offer);
    if (standing == offer)
        return CUSHIM_OK;

    cushim_status status = CUSHIM_OK;
    if (path && standing->handle != offer->handle)
        status = csm_fail(library->codes.invalid, "load: cannot switch to %s: %s is already loaded",
                          path, standing->text);
    withdraw(offer);
    return status;
}

void *csm_library_handle(cushim_library *library)
{
    const struct cushim_outcome *outcome = first_outcome(library);
    return outcome ? outcome->handle : NULL;
}

const char *csm_loaded_file(const cushim_library *library)
{
    const struct cushim_outcome *outcome = library->outcome;
    return outcome->text;
}

static cushim_fn address_of(cushim_library *library, void *handle, size_t function)
{
    cushim_fn address = library->addresses[function];
    if (!address) {
        address = csm_library_symbol(handle, library->functions[function].symbol);
        library->addresses[function] = address;
    }
    return address;
}

static cushim_fn resolve_function(cushim_library *library, size_t function, bool may_fall_back)
{
    const cushim_function *entry = &library->functions[function];
    const struct cushim_outcome *outcome = first_outcome(library);
    if (!outcome || !outcome->handle) {
        explain_failure(library, entry->name, outcome);
        return NULL;
    }
    cushim_fn address = address_of(library, outcome->handle, function);
    const cushim_succession *all = library->versions ? library->versions->functions : NULL;
    for (size_t at = function; !address && may_fall_back && all && all[at].falls_back;) {
        at = all[at].older;
        address = address_of(library, outcome->handle, at);
    }
    if (!address)
        csm_explain_missing(library, function, outcome->handle, outcome->text);
    return address;
}

cushim_fn cushim_library_resolve(cushim_library *library, size_t function)
{
    return resolve_function(library, function, true);
}

int cushim_library_has(cushim_library *library, const char *symbol_or_name)
{
    if (!symbol_or_name)
        return 0;
    /* A public name comes first: as a symbol, it may be that of an older version. */
    for (size_t i = 0; i < library->function_count; i++)
        if (strcmp(library->functions[i].name, symbol_or_name) == 0)
            return cushim_library_resolve(library, i) != NULL;
    for (size_t i = 0; i < library->function_count; i++)
        if (strcmp(library->functions[i].symbol, symbol_or_name) == 0)
            return resolve_function(library, i, false) != NULL;
    csm_explain(CUSHIM_OK, "%s has no shim in this build of %s", symbol_or_name, library->name);
    return 0;
}

static void *shim_or_address(cushim_library *library, void *address)
{
    void *handle = csm_library_handle(library);
    if (!handle || !address)
        return address;
    for (size_t i = 0; i < library->function_count; i++) {
        const cushim_function *entry = &library->functions[i];
        if (entry->keeps_books && (uintptr_t)address_of(library, handle, i) == (uintptr_t)address)
            return (void *)(uintptr_t)entry->shim;
    }
    return address;
}

void *cushim_library_redirect(cushim_library *library, void *address)
{
    void *own = shim_or_address(library, address);
    bool on_driver = library->driver && library->driver->library != library;
    cushim_library *driver = on_driver ? driver_shims : NULL;
    return own == address && driver ? shim_or_address(driver, address) : own;
}

/* ---- runtime/loading/missing.c ---- */

/* 0 if the library does not tell. */
static int installed_release(const cushim_library *library, void *handle)
{
    cushim_fn probe = library->probe ? csm_library_symbol(handle, library->probe) : NULL;
    int release = 0;
    return probe && ((int (*)(int *))probe)(&release) == library->codes.ok ? release : 0;
}

static void say_release(struct message *message, const char *before, int release)
{
    csm_say(message, "%sCUDA %d.%d", before, release / 1000, release % 1000 / 10);
}

static void say_too_old(struct message *message, int installed, int needed)
{
    say_release(message, "this driver is too old: it is for ", installed);
    say_release(message, ", and cushim needs one for ", needed);
    csm_say(message, " or later");
}

static void say_releases(struct message *message, const cushim_versions *versions, size_t function,
                         int installed)
{
    int needed = versions->functions[function].since;
    if (installed < versions->oldest) {
        csm_say(message, "; ");
        say_too_old(message, installed, needed > versions->oldest ? needed : versions->oldest);
    } else if (installed < needed) {
        say_release(message, "; that needs a driver for ", needed);
        say_release(message, " or later, and this one is for ", installed);
    } else {
        say_release(message, ", though this driver is for ", installed);
    }
}

static void say_older_shim(struct message *message, const cushim_library *library, size_t function,
                           void *handle)
{
    const cushim_succession *all = library->versions->functions;
    for (size_t at = function; all[at].has_older; at = all[at].older) {
        const cushim_function *older = &library->functions[all[at].older];
        if (csm_library_symbol(handle, older->symbol)) {
            csm_say(message, "; the older %s%s works with it", library->versions->prefix,
                    older->name);
            return;
        }
    }
}

void csm_explain_missing(const cushim_library *library, size_t function, void *handle,
                         const char *path)
{
    const cushim_function *entry = &library->functions[function];
    struct message message = {0};
    csm_say(&message, "%s: %s does not export %s", entry->name, path, entry->symbol);
    int installed = library->versions ? installed_release(library, handle) : 0;
    if (installed > 0)
        say_releases(&message, library->versions, function, installed);
    else
        csm_say(&message, "; it may be older than the header");
    if (library->versions)
        say_older_shim(&message, library, function, handle);
    csm_fail(library->codes.no_function, "%s", message.text);
}

bool csm_refuse_old_driver(cushim_driver *driver, void *handle, const char *call)
{
    const cushim_library *library = driver->library;
    int installed = library->versions ? installed_release(library, handle) : 0;
    if (installed <= 0 || installed >= library->versions->oldest)
        return false;
    struct message message = {0};
    say_too_old(&message, installed, library->versions->oldest);
    csm_fail(library->codes.no_function, "%s: nothing in a context can be owned; %s", call,
             message.text);
    return true;
}

/* ---- runtime/loading/search.c ---- */
/* Where the driver's and a toolkit's libraries lie when the dynamic loader does not know them. */

#include <stdio.h>
#include <string.h>

enum { PATH_SIZE = 4096, FOLDERS_ABOVE_SHIM = 3 };

struct search {
    const cushim_library *library;
    const char *soname;
    bool (*visit)(const char *, void *);
    void *state;
};

static bool look_in(const struct search *search, const char *root, const char *under,
                    const char *folder)
{
    char pattern[PATH_SIZE];
    int length = snprintf(pattern, sizeof pattern, "%s%s/%s", under, folder, search->soname);
    return (size_t)length < sizeof pattern &&
           csm_each_match(root, pattern, search->visit, search->state);
}

static bool look_in_folders(const struct search *search, const char *root, const char *under)
{
    for (const char *const *folder = search->library->folders; *folder; folder++)
        if (look_in(search, root, under, *folder))
            return true;
    return false;
}

static bool look_in_prefix(const struct search *search, const char *prefix)
{
    if (!prefix)
        return false;
    if (look_in_folders(search, prefix, csm_layout.packages) || look_in_folders(search, prefix, ""))
        return true;
    for (const char *const *folder = csm_layout.library_folders; *folder; folder++)
        if (look_in(search, prefix, "", *folder))
            return true;
    return false;
}

static bool go_up(char *path)
{
    char *slash = strrchr(path, '/');
    if (!slash || slash == path)
        return false;
    *slash = '\0';
    return true;
}

/* A shim inside a Python package has the wheels of its dependencies beside that package. */
static bool look_beside_shim(const struct search *search)
{
    const char *file = csm_file_of(search->library);
    char path[PATH_SIZE];
    if (!file || (size_t)snprintf(path, sizeof path, "%s", file) >= sizeof path)
        return false;
    for (int i = 0; i < FOLDERS_ABOVE_SHIM && go_up(path); i++) {
        const char *suffix = strrchr(path, '-');
        if (suffix && strcmp(suffix, "-packages") == 0)
            return look_in_folders(search, path, "");
    }
    return false;
}

static bool look_beside_program(const struct search *search)
{
    char path[PATH_SIZE];
    if (!csm_program_path(path, sizeof path) || !go_up(path))
        return false;
    const char *folder = strrchr(path, '/');
    if (csm_layout.programs && !(folder && strcmp(folder, csm_layout.programs) == 0 && go_up(path)))
        return false;
    return look_in_prefix(search, path);
}

/* A spec that names no folders of a toolkit may be for a library that comes with the driver. */
static const char *const *driver_folders(const cushim_library *library, const char *soname)
{
    return library->folders || strchr(soname, '/') ? NULL : csm_layout.driver_folders;
}

void csm_say_driver_folders(const cushim_library *library, struct message *message)
{
    const char *const *folders = NULL;
    for (const char *const *soname = library->sonames; *soname && !folders; soname++)
        folders = driver_folders(library, *soname);
    for (size_t i = 0; folders && folders[i]; i++)
        csm_say(message, "%s%s%s", i ? "" : "also looked in ", folders[i],
                folders[i + 1] ? ", " : "; ");
}

bool csm_search(const cushim_library *library, const char *soname,
                bool (*visit)(const char *, void *), void *state)
{
    for (const char *const *folder = driver_folders(library, soname); folder && *folder; folder++)
        if (csm_each_match(*folder, soname, visit, state))
            return true;
    if (!library->folders || strchr(soname, '/'))
        return false;
    const struct search search = {library, soname, visit, state};
    if (csm_each_nearby(library, soname, visit, state) || look_beside_shim(&search))
        return true;

    static const char *const variables[] = {"VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_PATH",
                                            "CUDA_HOME"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++)
        if (look_in_prefix(&search, csm_environment(variables[i])))
            return true;
    return look_beside_program(&search) || look_in_prefix(&search, csm_layout.default_toolkit);
}

/* ---- runtime/objects/allocations.c ---- */


/* ---- runtime/objects/ranges.h ---- */
/* An index of the ranges that are too large to find through the registry's own table. */
#ifndef CUSHIM_RANGES_H
#define CUSHIM_RANGES_H


CSM_PRIVATE_BEGIN

/* Addresses are filed by cell, so that an interior address leads to a small allocation. */
enum { CELL_BITS = 9 };

/* A range is filed under the cell where it starts, at the lowest level whose cells it spans at
 * most this many of. Each level's cells are that many times as wide as the last's. */
enum { LEVEL_BITS = 3, LEVEL_SPAN = 1 << LEVEL_BITS, SMALL_RANGE = LEVEL_SPAN << CELL_BITS };

void csm_ranges_start(void);
void csm_ranges_add_large(struct cushim_record *record);
void csm_ranges_remove_large(struct cushim_record *record);

/* The registry's own table serves as the lowest level. */
static inline bool csm_is_large_range(const struct cushim_record *record)
{
    return record->size > SMALL_RANGE && csm_is_ranged(record->kind);
}

static inline void csm_ranges_add(struct cushim_record *record)
{
    if (csm_is_large_range(record))
        csm_ranges_add_large(record);
}

static inline void csm_ranges_remove(struct cushim_record *record)
{
    if (csm_is_large_range(record))
        csm_ranges_remove_large(record);
}

static inline uint64_t csm_cell_of(uint64_t address, unsigned level)
{
    return address >> (CELL_BITS + level * LEVEL_BITS);
}

/* A bit for each level above the lowest that has ever been used. */
uint32_t csm_range_levels(void);

/* The ranges that start in this cell and hold the address. The newest may be on its way in or out,
 * in front of a live one. Returns how many there are. */
enum { RANGE_CANDIDATES = 4 };
size_t csm_ranges_in_cell(const char *space, uint64_t cell, unsigned level, uint64_t address,
                          cushim_ref refs[RANGE_CANDIDATES]);

CSM_PRIVATE_END

#endif

#include <inttypes.h>

enum { TOP_LEVEL = (64 - CELL_BITS) / LEVEL_BITS };

/* Offers each record that holds the address, until one is taken. */
struct range_walk {
    const char *space;
    uint64_t address;
    record_taker *take;
    void *state;
};

static bool offer_if_listed(cushim_ref ref, const struct range_walk *walk)
{
    struct cushim_record *record = csm_record_lock(ref);
    if (!record)
        return false;
    bool is_taken = record->listed && csm_record_offer(record, walk->take, walk->state);
    csm_record_unlock(record);
    return is_taken;
}

static bool look_in_cell(uint64_t cell, unsigned level, const struct range_walk *walk)
{
    if (level == 0)
        return csm_registry_look_in_cell(walk->space, cell, walk->address, walk->take, walk->state);

    /* When the first count of a range leaves, another takes its place in the index. */
    for (cushim_ref tried = 0, refs[RANGE_CANDIDATES];; tried = refs[0]) {
        size_t count = csm_ranges_in_cell(walk->space, cell, level, walk->address, refs);
        for (size_t i = 0; i < count; i++)
            if (offer_if_listed(refs[i], walk))
                return true;
        if (!count || refs[0] == tried)
            return false;
    }
}

static void walk_ranges(const struct range_walk *walk)
{
    uint32_t levels = csm_range_levels() | 1;
    for (uint64_t back = 0; back <= LEVEL_SPAN; back++)
        for (unsigned level = 0; level <= TOP_LEVEL; level++)
            if ((levels >> level & 1) && csm_cell_of(walk->address, level) >= back &&
                look_in_cell(csm_cell_of(walk->address, level) - back, level, walk))
                return;
}

struct likeliest {
    struct view *view; /* if `found` */
    bool found;
    enum threat threat;
};

/* That of the context least threatened, or of equals the newest. */
static bool take_likeliest(struct cushim_record *record, void *state)
{
    struct likeliest *best = state;
    const struct context *context = csm_fatal_context(record);
    enum threat threat = context ? csm_context_threat(context) : THREAT_NONE;
    if (context && csm_context_is_gone(context))
        return false;
    if (!best->found || threat < best->threat ||
        (context && threat == best->threat && context->id > best->view->context_id)) {
        csm_record_view(record, best->view);
        best->found = true;
        best->threat = threat;
    }
    return threat == THREAT_NONE;
}

enum finding csm_find_holder(const char *space, uint64_t address, struct view *view)
{
    struct likeliest best = {.view = view};
    walk_ranges(&(struct range_walk){space, address, take_likeliest, &best});
    if (!best.found)
        return FOUND_NOTHING;
    uint64_t context_id = view->context_id;
    if (view->kind->counted && view->ownership != OWNED)
        csm_registry_look_up(view->kind, view->value, view); /* which prefers an owned count */
    bool is_certain = best.threat == THREAT_NONE && view->context_id == context_id;
    return is_certain ? FOUND_FOR_CERTAIN : FOUND_LIKELIEST;
}

struct claimant {
    uint64_t least, place;
    cushim_ref ref;
};

/* Ranges of one context do not overlap, so its id gives each a place in the order. */
static bool note_claimant(struct cushim_record *record, void *state)
{
    struct claimant *next = state;
    const struct context *context = csm_fatal_context(record);
    uint64_t place = context ? context->id + 1 : 0;
    bool is_better = place < next->place || (place == next->place && record->ownership == OWNED);
    if (record->ownership != UNOWNED && place >= next->least && is_better) {
        next->place = place;
        next->ref = csm_ref_of(POOL_OBJECTS, &record->slot);
    }
    return false;
}

cushim_ref csm_next_claimant(uint64_t address, uint64_t *cursor)
{
    struct claimant next = {.least = *cursor, .place = UINT64_MAX};
    walk_ranges(&(struct range_walk){NULL, address, note_claimant, &next});
    *cursor = next.place + 1;
    return next.ref;
}

cushim_status cushim_find_allocation(uint64_t address, cushim_allocation *allocation)
{
    csm_set_up();
    struct view view = {0};
    bool found = csm_find_holder(NULL, address, &view);
    if (allocation)
        *allocation = (cushim_allocation){.base = view.value,
                                          .size = view.size,
                                          .kind = found ? view.kind->name : "",
                                          .ref = view.ownership == OWNED ? view.ref : 0};
    if (!found)
        return csm_explain(CUSHIM_GONE, "no allocation that cushim knows holds 0x%" PRIx64,
                           address);
    return CUSHIM_OK;
}

/* ---- runtime/objects/bundles.c ---- */


#include <stdlib.h>

enum { DRIVER_PATIENCE_MS = 200, LOOK_NS = 50000 };

#define BUNDLE_TAG (UINT64_C(3) << TAG_SHIFT)
#define NOT_OF_A_CAPTURE (UINT64_C(1) << (TAG_SHIFT - 1))

static struct {
    struct table table; /* guarded by the holders' lock */
    struct link *only_bucket;
    _Atomic uint64_t made;
    struct lane awaited;
    struct queue waiting; /* the lane's own */
} bundles;

uint64_t csm_bundle_id_of_capture(uint64_t capture_id)
{
    return BUNDLE_TAG | (capture_id & (NOT_OF_A_CAPTURE - 1));
}

uint64_t csm_bundle_new_id(void)
{
    return BUNDLE_TAG | NOT_OF_A_CAPTURE | ++bundles.made;
}

static struct bundle *bundle_at(const struct link *by_id)
{
    return by_id ? CSM_CONTAINER(by_id, struct bundle, by_id) : NULL;
}

static uint64_t hash_of_bundle(const struct link *by_id)
{
    return csm_hash(bundle_at(by_id)->id);
}

struct bundle *csm_bundle_find(uint64_t id)
{
    struct bundle *bundle = bundle_at(*csm_table_chain(&bundles.table, csm_hash(id)));
    while (bundle && bundle->id != id)
        bundle = bundle_at(bundle->by_id.next);
    return bundle;
}

struct bundle *csm_bundle_new(uint64_t id)
{
    struct bundle *bundle = calloc(1, sizeof *bundle);
    if (!bundle)
        return NULL;
    bundle->id = id;
    bundle->claims = 1;
    csm_table_insert(&bundles.table, &bundle->by_id, csm_hash(id), hash_of_bundle);
    return bundle;
}

static void end_if_unused(struct bundle *bundle, dead_bundles *dead)
{
    if (bundle->claims || bundle->awaited ||
        !(bundle->let_go_by_driver || (bundle->stranded && !bundle->carriers)))
        return;
    csm_table_remove(&bundles.table, &bundle->by_id, csm_hash(bundle->id), hash_of_bundle);
    bundle->next_dead = *dead;
    *dead = bundle;
}

void csm_bundle_unclaim(struct bundle *bundle, dead_bundles *dead)
{
    bundle->claims--;
    end_if_unused(bundle, dead);
}

/* The driver lets go a moment after the last destroy, on a thread of its own. A flush should not
 * return just before that, so a lane waits for it a little. Other code may have an exec too. */
static void end_or_await(struct bundle *bundle, dead_bundles *dead)
{
    if (!bundle->carriers && bundle->holds_objects && !bundle->stranded &&
        !bundle->let_go_by_driver && !bundle->awaited && !bundle->claims) {
        bundle->awaited = true;
        bundle->next_dead = *dead;
        *dead = bundle;
    }
    end_if_unused(bundle, dead);
}

static void lose_carrier(struct bundle *bundle, dead_bundles *dead)
{
    bundle->carriers--;
    end_or_await(bundle, dead);
}

void csm_bundle_carry(struct holder *holder, uint64_t key, struct bundle *bundle,
                      dead_bundles *dead)
{
    struct map_entry *entry =
        bundle ? csm_map_add(&holder->bundles, key) : csm_map_find(&holder->bundles, key);
    if (bundle && !entry)
        bundle->carriers++; /* out of memory: it must not go for want of this carrier */
    if (!entry || (bundle && entry->value == bundle->id))
        return;
    struct bundle *replaced = csm_bundle_find(entry->value);
    entry->value = bundle ? bundle->id : 0;
    if (bundle) {
        bundle->carriers++;
        holder->allocates |= bundle->changes_memory;
    }
    if (replaced)
        lose_carrier(replaced, dead);
}

void csm_bundle_runs_in(struct bundle *bundle, struct context *context)
{
    if (!bundle || !context || csm_map_find(&bundle->contexts, (uintptr_t)context))
        return;
    if (csm_map_add(&bundle->contexts, (uintptr_t)context))
        csm_context_get(context);
    else
        bundle->carriers++; /* out of memory: only the driver can end it now */
}

/* What it contains is a child graph's, whose user objects the exec had too. */
static void strand(struct bundle *bundle)
{
    bundle->stranded = true;
    CSM_EACH_ENTRY (entry, &bundle->contents) {
        struct bundle *inner = csm_bundle_find(entry->key);
        if (inner && !inner->stranded)
            strand(inner);
    }
}

void csm_bundles_drop_all(struct holder *holder, bool stranded, dead_bundles *dead)
{
    CSM_EACH_ENTRY (entry, &holder->bundles) {
        struct bundle *bundle = csm_bundle_find(entry->value);
        if (bundle && stranded)
            strand(bundle);
        if (bundle)
            lose_carrier(bundle, dead);
    }
    csm_map_free(&holder->bundles);
    holder->allocates = false;
}

void csm_bundles_visit(void (*visit)(const struct bundle *, void *), void *state)
{
    for (size_t i = 0; i <= bundles.table.mask; i++)
        for (const struct link *link = bundles.table.buckets[i]; link; link = link->next)
            visit(bundle_at(link), state);
}

static void let_go_of_contents(struct bundle *bundle, dead_bundles *dead)
{
    CSM_EACH_ENTRY (entry, &bundle->contents) {
        if (csm_ref_in(POOL_OBJECTS, entry->key)) {
            csm_unhold(entry->key);
        } else if (csm_ref_in(POOL_CLOSURES, entry->key)) {
            csm_closure_kill(entry->key);
        } else {
            csm_holders_lock();
            struct bundle *inner = csm_bundle_find(entry->key);
            if (inner) {
                inner->claims--;
                end_or_await(inner, dead);
            }
            csm_holders_unlock();
        }
    }
    CSM_EACH_ENTRY (entry, &bundle->contexts)
        csm_context_put((struct context *)(uintptr_t)entry->key);
    csm_map_free(&bundle->contexts);
    csm_map_free(&bundle->contents);
    csm_map_free(&bundle->memory);
    free(bundle);
}

static cushim_status bury_after_launches(struct task *task)
{
    struct bundle *bundle = CSM_CONTAINER(task, struct bundle, task);
    bundle->next_dead = NULL;
    csm_bundles_bury(bundle);
    return CUSHIM_OK;
}

/* Gives each context that may still have a launch to run, once, and then NULL. */
static struct context *next_to_wait_for(struct bundle *bundle)
{
    CSM_EACH_ENTRY (entry, &bundle->contexts) {
        struct context *context = (struct context *)(uintptr_t)entry->key;
        if (!bundle->let_go_by_driver && !context->dead && !entry->value++)
            return context;
    }
    return NULL;
}

void csm_bundles_bury(dead_bundles dead)
{
    for (struct bundle *bundle; (bundle = dead);) {
        dead = bundle->next_dead;
        struct context *context = bundle->awaited ? NULL : next_to_wait_for(bundle);
        if (bundle->awaited) {
            bundle->patience = csm_deadline_after(DRIVER_PATIENCE_MS);
            csm_put_off_in(&bundles.awaited, &bundle->task);
        } else if (context) {
            /* No user object waits for the exec's launches, so the context's fence does. */
            bundle->task.run = bury_after_launches;
            csm_put_off_in(&csm_context_get(context)->lanes[LANE_OBJECTS], &bundle->task);
            csm_context_put(context);
        } else {
            let_go_of_contents(bundle, &dead);
        }
    }
}

static cushim_status stop_awaiting(struct task *task)
{
    struct bundle *bundle = CSM_CONTAINER(task, struct bundle, task);
    dead_bundles dead = NULL;
    csm_holders_lock();
    bundle->awaited = false;
    end_if_unused(bundle, &dead);
    csm_holders_unlock();
    csm_bundles_bury(dead);
    return CUSHIM_OK;
}

static void await_driver(struct lane *lane, struct turn *turn)
{
    (void)lane;
    static csm_generation oldest;
    oldest = bundles.waiting.first ? csm_older(oldest, turn->generation) : turn->generation;
    struct queue all = bundles.waiting;
    csm_queue_move(&all, &turn->tasks);
    bundles.waiting.first = NULL;
    for (struct task *task; (task = csm_queue_pop(&all));) {
        const struct bundle *bundle = CSM_CONTAINER(task, struct bundle, task);
        csm_holders_lock();
        bool is_over = bundle->let_go_by_driver || csm_has_passed(bundle->patience);
        csm_holders_unlock();
        if (!is_over)
            csm_queue_push(&bundles.waiting, task);
        else if (!csm_turn_run(turn, oldest, task, stop_awaiting))
            return;
    }
    if (bundles.waiting.first) {
        turn->unfinished = oldest;
        turn->next = oldest <= turn->flushed ? csm_now() + LOOK_NS : csm_deadline_after(1);
    }
}

void csm_bundles_start(void)
{
    csm_table_init(&bundles.table, &bundles.only_bucket);
    bundles.awaited = (struct lane){.advance = await_driver};
    bundles.waiting.first = NULL;
}

/* The driver has been quicker than the last destroy, for which a flush may be waiting. The lane
 * must have the bundle before that destroy can end, so the holders' lock is held. */
static void leave_to_lane(struct bundle *bundle, struct thread *thread)
{
    csm_generation outer = thread->generation;
    bundle->awaited = true;
    thread->generation = FIRST_GENERATION;
    csm_put_off_in(&bundles.awaited, &bundle->task);
    thread->generation = outer;
}

static void driver_lets_go(void *id)
{
    struct thread *thread = csm_thread();
    dead_bundles dead = NULL;
    csm_holders_lock();
    struct bundle *bundle = csm_bundle_find((uintptr_t)id);
    if (bundle) {
        bundle->let_go_by_driver = true;
        if (bundle->carriers && bundle->holds_objects && !bundle->awaited)
            leave_to_lane(bundle, thread);
        end_if_unused(bundle, &dead);
    }
    csm_holders_unlock();
    thread->callback_depth++;
    csm_bundles_bury(dead);
    thread->callback_depth--;
}

int csm_bundle_attach(cushim_driver *driver, uint64_t id, uint64_t graph, uint64_t *user_object)
{
    int status =
        csm_attach_to_graph(driver, graph, driver_lets_go, (void *)(uintptr_t)id, user_object);
    csm_holders_lock();
    struct bundle *bundle = csm_bundle_find(id);
    if (status) {
        bundle->unattached = true;
        bundle->claims++;
    } else {
        bundle->graph = graph;
        bundle->user_object = *user_object;
    }
    csm_holders_unlock();
    return status;
}

/* ---- runtime/objects/captures.c ---- */


#include <stdlib.h>

/* Each thread has a per-thread stream in each context, and all have one handle. */
struct stream_name {
    uint64_t handle;
    uint32_t thread;  /* of a default stream, else 0 */
    uint64_t context; /* likewise */
};

/* While it is listed, the table's lock guards it. Otherwise it belongs to one thread. */
struct cushim_capture {
    struct link by_stream;
    struct member of_context; /* if that lived when it was listed */
    cushim_driver *driver;
    struct stream_name stream;
    bool stream_released;   /* whose destroy is waiting for this capture */
    uint64_t earlier_waits; /* it is in the way of each later one */
    bool stream_is_marked;
    struct member *marked_streams; /* guarded by the lock in streams.c */
    uint64_t id;
    struct context *context; /* counted; NULL if it is not known */
    uint64_t graph;
    cushim_ref held_graph; /* the driver refuses to destroy a graph that is being captured into */
    cushim_ref closure;    /* that ends with it */
    struct barrier captures_barrier, stream_barrier;
};

static struct {
    csm_lock lock; /* guards the rest */
    struct table table;
    struct link *only_bucket;
    uint64_t waits;          /* how often a release has had to wait for a capture */
    size_t released_streams; /* of the listed captures */
    bool stream_kept;        /* perhaps one of those is in nobody's way yet */
} open_captures;

void csm_captures_start(void)
{
    csm_lock_init(&open_captures.lock);
    csm_table_init(&open_captures.table, &open_captures.only_bucket);
    open_captures.released_streams = 0;
    open_captures.stream_kept = false;
}

static struct stream_name name_stream(cushim_driver *driver, cushim_stream stream)
{
    uint64_t handle = csm_stream_handle(driver, stream);
    if (!csm_is_default_stream(driver, handle))
        return (struct stream_name){.handle = handle};
    return (struct stream_name){handle, csm_this_thread_id(), csm_current_context(driver)};
}

/* All the default streams of a thread share a chain. */
static uint64_t hash_of_stream(const struct stream_name *name)
{
    return csm_hash(name->thread ? name->thread : name->handle);
}

static struct cushim_capture *capture_of(const struct link *by_stream)
{
    return by_stream ? CSM_CONTAINER(by_stream, struct cushim_capture, by_stream) : NULL;
}

static uint64_t hash_of_capture(const struct link *by_stream)
{
    return hash_of_stream(&capture_of(by_stream)->stream);
}

/* With the lock held. A name without a handle finds any capture of its thread. */
static struct cushim_capture *find_capture(const struct stream_name *wanted)
{
    const struct link *link = *csm_table_chain(&open_captures.table, hash_of_stream(wanted));
    for (; link; link = link->next) {
        const struct stream_name *name = &capture_of(link)->stream;
        if (name->thread == wanted->thread &&
            (!wanted->handle ||
             (name->handle == wanted->handle && name->context == wanted->context)))
            break;
    }
    return capture_of(link);
}

static void list_capture(struct cushim_capture *capture, bool is_new)
{
    struct context *context = capture->context;
    csm_acquire(&open_captures.lock);
    csm_table_insert(&open_captures.table, &capture->by_stream, hash_of_stream(&capture->stream),
                     hash_of_capture);
    if (context && !context->dead)
        csm_list_add(&context->captures, &capture->of_context);
    if (is_new)
        capture->earlier_waits = open_captures.waits;
    open_captures.released_streams += capture->stream_released;
    open_captures.stream_kept |= capture->stream_released;
    csm_unlock(&open_captures.lock);
}

/* Takes it out, unless it is NULL, and unlocks. */
static struct cushim_capture *unlist_and_unlock(struct cushim_capture *capture)
{
    if (capture) {
        csm_table_remove(&open_captures.table, &capture->by_stream,
                         hash_of_stream(&capture->stream), hash_of_capture);
        csm_list_remove(&capture->of_context);
        open_captures.released_streams -= capture->stream_released;
    }
    csm_unlock(&open_captures.lock);
    return capture;
}

static struct cushim_capture *take_capture(struct stream_name name)
{
    csm_acquire(&open_captures.lock);
    return unlist_and_unlock(find_capture(&name));
}

static struct cushim_capture *take_capture_in(struct context *context)
{
    csm_acquire(&open_captures.lock);
    struct member *first = csm_list_take(&context->captures);
    return unlist_and_unlock(first ? CSM_CONTAINER(first, struct cushim_capture, of_context)
                                   : NULL);
}

static void discard(struct cushim_capture *capture)
{
    csm_streams_leave_capture(&capture->marked_streams);
    csm_barrier_lift(&capture->captures_barrier);
    csm_unhold(capture->held_graph);
    csm_closure_kill(capture->closure);
    csm_context_put(capture->context);
    free(capture);
}

/* The driver destroys the graph then, even one that the caller supplied. No release can have run in
 * the meantime, since the record is held; and if its address is taken already, the ref is stale. */
static void discard_with_graph(struct cushim_capture *capture)
{
    csm_record_end(capture->held_graph, "the failure of a capture into it");
    discard(capture);
}

static uint64_t context_id_of(const struct cushim_capture *capture)
{
    return capture->context ? capture->context->id : 0;
}

static void note_capture_context(const struct cushim_capture *capture)
{
    struct cushim_record *graph = csm_record_lock(capture->held_graph);
    if (!graph)
        return;
    if (csm_has_spare_word(graph->kind))
        graph->captured_in = context_id_of(capture);
    csm_record_unlock(graph);
}

bool cushim_start_begin(cushim_start *start)
{
    cushim_driver *driver = csm_driver_of(start->library);
    if (!driver)
        return true;
    struct cushim_capture *capture = calloc(1, sizeof *capture);
    if (!capture || !csm_context_reserve()) {
        free(capture);
        return csm_out_of_memory(start->library, start->call);
    }
    capture->driver = driver;
    capture->stream = name_stream(driver, start->stream);
    capture->graph = start->graph;
    capture->context = csm_context_get(csm_context_here(driver, capture->stream.handle));
    capture->captures_barrier.key = csm_captures_key(capture->context);
    capture->stream_barrier.key = (struct gate_key){GATE_STREAM, capture->stream.handle};
    if (!csm_barrier_raise(&capture->captures_barrier, driver) ||
        !csm_barrier_raise(&capture->stream_barrier, driver)) {
        csm_barrier_lift(&capture->stream_barrier);
        discard(capture);
        return csm_barrier_refuse(start->library, start->call);
    }
    capture->stream_is_marked =
        csm_stream_before_capture(csm_marking_driver(), capture->stream.handle);
    start->capture = capture;
    return true;
}

void cushim_start_end(cushim_start *start, int64_t status)
{
    struct cushim_capture *capture = start->capture;
    if (!capture)
        return;
    struct capture_state state = {0};
    if (status == start->library->codes.ok)
        csm_capture_state(capture->driver, capture->stream.handle, &state);
    capture->id = state.id;
    if (capture->stream_is_marked)
        csm_stream_in_capture(capture->stream.handle, &capture->marked_streams);
    csm_barrier_lift(&capture->stream_barrier);
    if (status != start->library->codes.ok) {
        discard(capture);
        return;
    }

    /* A new graph is a part of nothing, whatever had its address before. */
    if (!start->graph) {
        csm_holders_lock();
        csm_part_forget(state.graph);
        csm_holders_unlock();
    }
    struct view graph;
    if (start->graph && csm_registry_look_up(start->graph_kind, start->graph, &graph) &&
        csm_hold(graph.ref, &graph))
        capture->held_graph = graph.ref;
    note_capture_context(capture);

    /* One that is still listed for this stream was ended by code that bypasses cushim. */
    struct cushim_capture *stale = take_capture(capture->stream);
    if (stale)
        discard(stale);
    list_capture(capture, true);
}

void csm_capture_before_join(cushim_driver *driver, uint64_t stream)
{
    struct thread *thread = csm_thread();
    csm_acquire(&open_captures.lock);
    bool any = open_captures.table.count > 0;
    csm_unlock(&open_captures.lock);
    thread->joining_stream = any ? stream : 0;
    thread->joining_is_marked = any && csm_stream_before_capture(driver, stream);
}

/* With the lock held. */
static struct cushim_capture *capture_with_id(uint64_t id)
{
    for (size_t i = 0; i <= open_captures.table.mask; i++)
        for (const struct link *link = open_captures.table.buckets[i]; link; link = link->next)
            if (capture_of(link)->id == id)
                return capture_of(link);
    return NULL;
}

static void add_marked_stream(uint64_t id, uint64_t stream)
{
    csm_acquire(&open_captures.lock);
    struct cushim_capture *capture = capture_with_id(id);
    csm_stream_in_capture(stream, capture ? &capture->marked_streams : NULL);
    csm_unlock(&open_captures.lock);
}

/* Returns whether the capture was another context's alone. */
static bool spread_capture(uint64_t id, struct gate_key joined)
{
    csm_acquire(&open_captures.lock);
    struct cushim_capture *capture = capture_with_id(id);
    uint64_t tally = capture ? capture->captures_barrier.key.which : 0;
    bool spreads = tally && tally != joined.which;
    if (spreads)
        csm_barrier_widen(&capture->captures_barrier);
    csm_unlock(&open_captures.lock);
    return spreads;
}

void csm_capture_after_join(cushim_driver *driver, uint64_t stream, uint64_t capture_id)
{
    struct thread *thread = csm_thread();
    bool has_joined = capture_id && thread->joining_stream == stream;
    thread->joining_stream = 0;
    if (!has_joined)
        return;
    if (thread->joining_is_marked)
        add_marked_stream(capture_id, stream);

    struct context *context = csm_context_get(csm_stream_context(driver, csm_known_stream(stream)));
    struct barrier barrier = {.key = csm_captures_key(context)};
    if (csm_any_capture_elsewhere(barrier.key) && spread_capture(capture_id, barrier.key)) {
        csm_barrier_raise(&barrier, driver); /* for the releases in flight there */
        csm_barrier_lift(&barrier);
    }
    csm_context_put(context);
}

bool csm_capture_adopt(cushim_driver *driver, cushim_stream stream, cushim_ref closure)
{
    struct stream_name name = name_stream(driver, stream);
    csm_acquire(&open_captures.lock);
    struct cushim_capture *capture = find_capture(&name);
    if (capture)
        capture->closure = closure;
    csm_unlock(&open_captures.lock);
    return capture != NULL;
}

struct cushim_capture *csm_capture_take(cushim_driver *driver, cushim_stream stream)
{
    csm_set_up();
    return take_capture(name_stream(driver, stream));
}

void csm_capture_settle(struct cushim_capture *capture, bool call_succeeded)
{
    /* A failed call ends an invalidated capture, but not one that belongs to another thread. */
    bool goes_on = false;
    if (!call_succeeded)
        csm_is_capturing(capture->driver, capture->stream.handle, &goes_on);
    if (goes_on)
        list_capture(capture, false);
    else
        discard_with_graph(capture);
}

struct captured_graph csm_capture_complete(struct cushim_capture *capture)
{
    struct captured_graph graph = {capture->graph != 0, capture->id, context_id_of(capture)};
    discard(capture);
    return graph;
}

void csm_captures_forget_context(struct context *context)
{
    for (struct cushim_capture *capture; (capture = take_capture_in(context));)
        discard_with_graph(capture);
}

void csm_captures_forget_thread(uint32_t id)
{
    for (struct cushim_capture *capture;
         (capture = take_capture((struct stream_name){.thread = id}));)
        discard_with_graph(capture);
}

void csm_captures_note_waiting(void)
{
    csm_acquire(&open_captures.lock);
    bool abandons_one = open_captures.stream_kept && open_captures.released_streams;
    open_captures.stream_kept = false;
    open_captures.waits++;
    csm_unlock(&open_captures.lock);
    if (abandons_one)
        csm_retry_parked();
}

void csm_captures_judge_again(void)
{
    csm_acquire(&open_captures.lock);
    bool any = open_captures.released_streams > 0;
    csm_unlock(&open_captures.lock);
    if (any)
        csm_retry_parked();
}

enum capture_verdict csm_capture_judge(cushim_driver *driver, uint64_t stream,
                                       const struct context *context)
{
    csm_acquire(&open_captures.lock);
    struct cushim_capture *capture = find_capture(&(struct stream_name){.handle = stream});
    bool in_the_way = capture && capture->earlier_waits != open_captures.waits;
    bool is_newly_kept = capture && !in_the_way && !capture->stream_released;
    if (capture) {
        open_captures.released_streams += !capture->stream_released;
        open_captures.stream_kept |= !in_the_way;
        capture->stream_released = true;
    }
    cushim_ref graph = capture ? capture->held_graph : 0;
    csm_unlock(&open_captures.lock);

    if (!capture)
        return CAPTURE_FOREIGN;
    if (is_newly_kept)
        csm_retry_parked(); /* a release that was parked before it began may wait for it now */
    bool abandoned = in_the_way || (context && context->waiting) || csm_is_released(graph, false) ||
                     csm_lacks_valid_capture(driver, stream);
    return abandoned ? CAPTURE_ABANDONED : CAPTURE_KEPT;
}

/* ---- runtime/objects/counts.c ---- */
/* A key can have a record for each of a million refs, so they must not share a chain. Invariants:
 * - The first record is filed under the key, and it alone is in the range index.
 * - Unowned counts are merged into one record where they can be, and that is the first.
 * - The others follow it. They are numbered from 1 with no gap, each is filed under the key and
 *   its number, and number 1 knows how many there are. */

/* ---- runtime/objects/counts.h ---- */
/* The records of a counted kind that share a key: one for each owned count, and one for all the
 * counts that nobody owns. Each function needs the lock of the table's shard. */
#ifndef CUSHIM_COUNTS_H
#define CUSHIM_COUNTS_H


/* ---- runtime/objects/keys.h ---- */
/* Where a record is filed in its shard of the registry, and which records have one key. */
#ifndef CUSHIM_KEYS_H
#define CUSHIM_KEYS_H


CSM_PRIVATE_BEGIN

struct key {
    const cushim_kind *kind;
    uint64_t value, context_id; /* the id matters only for a per-context kind */
};

static inline struct key csm_key_of(const struct cushim_record *record)
{
    return (struct key){record->kind, record->value, record->context ? record->context->id : 0};
}

static inline bool csm_has_key(const struct cushim_record *record, const struct key *key)
{
    return record->value == key->value && !record->inert &&
           csm_same_text(record->kind->space, key->kind->space) &&
           (!key->kind->per_context || csm_key_of(record).context_id == key->context_id);
}

/* Another bucket of the same shard. */
static inline uint64_t csm_hash_aside(uint64_t hash, uint64_t number)
{
    return hash ^ csm_hash(number) >> OBJECT_SHARD_BITS;
}

static inline uint64_t csm_hash_address(uint64_t address)
{
    return csm_hash(address >> CELL_BITS);
}

static inline uint64_t csm_hash_key(const struct key *key)
{
    const cushim_kind *kind = key->kind;
    if (csm_is_ranged(kind))
        return csm_hash_address(key->value);
    /* Every context has the same few values. Only what dies with it keeps its id while listed. */
    if (kind->per_context && kind->fate == CUSHIM_CONTEXT_DIES)
        return csm_hash_aside(csm_hash(key->value), key->context_id);
    return csm_hash(key->value);
}

/* As if it were the first record of its key. */
static inline uint64_t csm_hash_first(const struct cushim_record *record)
{
    /* Inert records are never looked for, and all null results would share one chain. */
    if (record->inert)
        return csm_hash((uintptr_t)record);
    if (csm_is_ranged(record->kind))
        return csm_hash_address(record->value);
    const struct key key = csm_key_of(record);
    return csm_hash_key(&key);
}

static inline uint64_t csm_hash_listed(const struct link *by_value)
{
    const struct cushim_record *record = csm_record_of(by_value);
    uint64_t hash = csm_hash_first(record);
    return record->follows ? csm_hash_aside(hash, record->follower.number) : hash;
}

static inline struct cushim_record *csm_first_with_key(const struct table *table, uint64_t hash,
                                                       const struct key *key)
{
    for (const struct link *link = *csm_table_chain(table, hash); link; link = link->next)
        if (csm_has_key(csm_record_of(link), key) && !csm_record_of(link)->follows)
            return csm_record_of(link);
    return NULL;
}

CSM_PRIVATE_END

#endif

CSM_PRIVATE_BEGIN

/* Into and out of both the table and the range index. */
void csm_counts_add(struct table *table, struct cushim_record *record);
void csm_counts_remove(struct table *table, struct cushim_record *record);

/* Of the records that begin with `first`, one with this ownership, or else any. */
struct cushim_record *csm_counts_pick(const struct table *table, struct cushim_record *first,
                                      enum ownership wanted);

/* Whether `take` returns true for one of those that follow `first`. */
CSM_COLD bool csm_counts_offer(const struct table *table, const struct cushim_record *first,
                               record_taker *take, void *state);

/* Adds a record's counts to `first`, if that is unowned and has room for them. */
bool csm_counts_merge(struct cushim_record *first, const struct cushim_record *record);

CSM_PRIVATE_END

#endif

static struct cushim_record *follower(const struct table *table, const struct key *key,
                                      uint32_t number)
{
    const struct link *link = *csm_table_chain(table, csm_hash_aside(csm_hash_key(key), number));
    for (; link; link = link->next) {
        struct cushim_record *record = csm_record_of(link);
        if (record->follows && record->follower.number == number && csm_has_key(record, key))
            return record;
    }
    return NULL;
}

static uint32_t followers(const struct table *table, const struct key *key)
{
    const struct cushim_record *second = follower(table, key, 1);
    return second ? second->follower.total : 0;
}

static void set_followers(const struct table *table, const struct key *key, uint32_t total)
{
    if (total)
        follower(table, key, 1)->follower.total = total;
}

/* Number 0 is the first. */
static void file_as(struct table *table, struct cushim_record *record, uint32_t number)
{
    record->follows = number > 0;
    if (record->follows)
        record->follower.number = number;
    else
        csm_ranges_add(record);
    csm_table_insert(table, &record->by_value, csm_hash_listed(&record->by_value), csm_hash_listed);
}

static void unfile(struct table *table, struct cushim_record *record)
{
    csm_table_remove(table, &record->by_value, csm_hash_listed(&record->by_value), csm_hash_listed);
    if (!record->follows)
        csm_ranges_remove(record);
}

/* Here and below, a new first enters the range index before the old one leaves it. */
void csm_counts_add(struct table *table, struct cushim_record *record)
{
    const struct key key = csm_key_of(record);
    struct cushim_record *first = csm_first_with_key(table, csm_hash_key(&key), &key);
    if (!first) {
        file_as(table, record, 0);
        return;
    }
    uint32_t total = followers(table, &key) + 1;
    if (record->ownership == UNOWNED) {
        file_as(table, record, 0);
        unfile(table, first);
        record = first;
    }
    file_as(table, record, total);
    set_followers(table, &key, total);
}

void csm_counts_remove(struct table *table, struct cushim_record *record)
{
    const struct key key = csm_key_of(record);
    uint32_t total = followers(table, &key);
    struct cushim_record *last = total ? follower(table, &key, total) : record;
    if (last != record) {
        unfile(table, last);
        file_as(table, last, record->follows ? record->follower.number : 0);
    }
    unfile(table, record);
    set_followers(table, &key, total ? total - 1 : 0);
}

struct cushim_record *csm_counts_pick(const struct table *table, struct cushim_record *first,
                                      enum ownership wanted)
{
    if (first->ownership == wanted)
        return first;
    const struct key key = csm_key_of(first);
    for (uint32_t number = followers(table, &key); number; number--) {
        struct cushim_record *record = follower(table, &key, number);
        if (record->ownership == wanted || wanted == UNOWNED)
            return record;
    }
    return first;
}

bool csm_counts_offer(const struct table *table, const struct cushim_record *first,
                      record_taker *take, void *state)
{
    const struct key key = csm_key_of(first);
    for (uint32_t number = followers(table, &key); number; number--)
        if (take(follower(table, &key, number), state))
            return true;
    return false;
}

bool csm_counts_merge(struct cushim_record *first, const struct cushim_record *record)
{
    if (first->ownership != UNOWNED || first->counts > MOST_COUNTS - record->counts)
        return false;
    first->counts += record->counts;
    return true;
}

/* ---- runtime/objects/depend.c ---- */


#include <stdlib.h>

static void let_go_of_dependencies(struct holder *holder)
{
    CSM_EACH_ENTRY (entry, &holder->dependencies)
        csm_unhold(entry->key);
    csm_map_free(&holder->dependencies);
    free(holder);
}

static void drop_and_let_go(void *retired)
{
    struct holder *holder = retired;
    holder->drop(holder->data);
    let_go_of_dependencies(holder);
}

/* A binding's own data is destroyed by its drop, which is still to come, and may be queued. */
static bool hand_to_drop(struct holder *holder)
{
    struct closure *closure = csm_closure_lock(holder->own_data);
    if (!closure)
        return false;
    bool is_to_come = closure->drop && !closure->dropped;
    if (is_to_come) {
        holder->drop = closure->drop;
        holder->data = closure->data;
        closure->drop = drop_and_let_go;
        closure->data = holder;
    }
    csm_closure_unlock(closure);
    return is_to_come;
}

void csm_holder_retire(cushim_ref ref, bool destroyed)
{
    dead_bundles dead = NULL;
    csm_holders_lock();
    struct holder *holder = csm_holder_take(ref);
    if (holder)
        csm_bundles_drop_all(holder, holder->is_exec && !destroyed, &dead);
    csm_holders_unlock();
    if (holder && !hand_to_drop(holder))
        let_go_of_dependencies(holder);
    csm_bundles_bury(dead);
}

void csm_abandon_data_of(cushim_ref user)
{
    struct map dependencies = {0};
    csm_holders_lock();
    struct holder *holder = csm_holder_find(user);
    if (holder) {
        dependencies = holder->dependencies;
        holder->dependencies = (struct map){0};
    }
    csm_holders_unlock();
    CSM_EACH_ENTRY (entry, &dependencies) {
        struct cushim_record *used = csm_record_lock(entry->key);
        if (!used)
            continue;
        cushim_ref data = used->inert && used->kind->role == CUSHIM_ROLE_HANDLE ? used->closure : 0;
        csm_record_unlock(used);
        csm_closure_abandon(data);
        csm_unhold(entry->key);
    }
    csm_map_free(&dependencies);
}

/* A walk over all that something keeps alive. */
struct reach_search {
    struct view wanted;
    struct map seen;
    uint64_t *stack;
    size_t depth, room;
    bool found, out_of_memory;
};

static void reach(struct reach_search *search, uint64_t id)
{
    if (!id || csm_map_find(&search->seen, id))
        return;
    if (search->depth == search->room) {
        uint64_t *larger = realloc(search->stack, (2 * search->room + 8) * sizeof *larger);
        search->out_of_memory |= !larger;
        if (!larger)
            return;
        search->stack = larger;
        search->room = 2 * search->room + 8;
    }
    search->out_of_memory |= !csm_map_add(&search->seen, id);
    search->stack[search->depth++] = id;
}

/* A context's release waits for its owned objects, as if each held it. */
static bool keeps_context(const struct cushim_record *record, const struct view *context)
{
    return csm_is_context(context->kind) && !csm_is_context(record->kind) &&
           record->ownership != UNOWNED && record->context &&
           record->context->handle == context->context_handle;
}

static void reach_what_it_holds(struct reach_search *search, uint64_t id)
{
    const struct bundle *bundle = csm_bundle_find(id);
    const struct holder *holder = csm_holder_find(id);
    for (struct map_entry *each = NULL; bundle && (each = csm_map_next(&bundle->contents, each));)
        reach(search, each->key);
    for (struct map_entry *each = NULL;
         holder && (each = csm_map_next(&holder->dependencies, each));)
        reach(search, each->key);
    for (struct map_entry *each = NULL; holder && (each = csm_map_next(&holder->bundles, each));)
        reach(search, each->value);

    struct cushim_record *record = csm_record_lock(id);
    if (!record)
        return;
    cushim_ref parent = record->ownership != UNOWNED ? record->parent : 0;
    search->found |= id == search->wanted.ref || keeps_context(record, &search->wanted);
    csm_record_unlock(record);
    reach(search, parent);
}

/* No walk can find what nothing but the caller holds. That keeps a growing chain linear. */
static bool may_be_reached(const struct view *user)
{
    struct cushim_record *record = csm_record_lock(user->ref);
    if (!record)
        return true;
    bool is_held = record->holds > 1;
    csm_record_unlock(record);
    return is_held || csm_is_context(user->kind);
}

/* With the lock. Returns why not, or NULL. */
static const char *add_dependency(const struct view *user, cushim_ref used, bool *is_new)
{
    struct holder *holder = csm_holder_get(user->ref);
    if (!holder)
        return "out of memory, or the user has just been destroyed";
    if (csm_map_find(&holder->dependencies, used))
        return NULL;

    struct reach_search search = {.wanted = *user};
    if (may_be_reached(user))
        reach(&search, used);
    while (search.depth && !search.found && !search.out_of_memory)
        reach_what_it_holds(&search, search.stack[--search.depth]);
    csm_map_free(&search.seen);
    free(search.stack);
    if (search.found)
        return "that would make a cycle: what is to be used already keeps its user alive";
    *is_new = !search.out_of_memory && csm_map_add(&holder->dependencies, used);
    return *is_new ? NULL : "out of memory";
}

cushim_status cushim_depend(cushim_ref user, cushim_ref used)
{
    struct view of_user, of_used;
    if (csm_ref_in(POOL_CLOSURES, user) || csm_ref_in(POOL_CLOSURES, used))
        return csm_fail(0, "cushim_depend: a ref is a closure's, not an object's");
    if (!csm_hold_until_swept(user, &of_user))
        return csm_explain_gone(user);
    if (!csm_hold_owned(used, &of_used)) {
        csm_unhold(user);
        return csm_explain_gone(used);
    }

    bool is_new = false;
    csm_holders_lock();
    const char *why_not = add_dependency(&of_user, used, &is_new);
    csm_holders_unlock();
    if (!is_new)
        csm_unhold(used);
    csm_unhold(user);
    return why_not ? csm_fail(0, "cushim_depend: %s", why_not) : CUSHIM_OK;
}

/* ---- runtime/objects/ends_first.c ---- */

/* ---- runtime/objects/ends_first.h ---- */
/* Objects that must be destroyed before their context ends: their library would go on remembering
 * them, and their destroy would crash afterwards. */
#ifndef CUSHIM_ENDS_FIRST_H
#define CUSHIM_ENDS_FIRST_H


CSM_PRIVATE_BEGIN

/* Destroys those that are owned, whatever holds them. The caller has raised the barrier for this
 * context's end, so no release is in flight there. */
CSM_COLD void csm_end_first(struct context *context, const char *call);

CSM_PRIVATE_END

#endif


static bool must_end_first(const struct cushim_record *record)
{
    const cushim_traits *traits = record->kind->traits;
    return traits && traits->ends_first && record->ownership != UNOWNED && !record->inert;
}

/* A failure changes nothing: the object is about to die with its context. */
static void destroy_chain(const struct context *context, const struct cushim_record *chain)
{
    cushim_driver *driver = context->driver;
    int status, mode = driver->values.relaxed_capture;
    if (csm_context_has_ended(driver, context->handle, context->id, &status) || status ||
        csm_push_context(driver, context->handle))
        return;
    bool relaxed = csm_exchange_capture_mode(driver, &mode);
    for (; chain; chain = csm_record_of(chain->by_value.next))
        chain->kind->destroy(chain->value, chain->size, chain->counts);
    if (relaxed)
        csm_exchange_capture_mode(driver, &mode);
    csm_pop_context(driver);
}

void csm_end_first(struct context *context, const char *call)
{
    struct cushim_record *chain = csm_registry_take_children(context, must_end_first);
    for (struct cushim_record *each = chain; each && csm_checking();
         each = csm_record_of(each->by_value.next))
        csm_hooks.object_dies(each, CSM_CONTEXT_END, call);
    if (chain)
        destroy_chain(context, chain);
    csm_records_finish(chain);
}

/* ---- runtime/objects/graphs.c ---- */
/* The library's call has already succeeded, so running out of memory here cannot refuse it. An
 * object that cannot be noted is held for good instead. */

/* ---- runtime/objects/graphs.h ---- */
/* Filling bundles, and following them from graph to graph. */
#ifndef CUSHIM_GRAPHS_H
#define CUSHIM_GRAPHS_H


CSM_PRIVATE_BEGIN

/* The last is a node or an exec that only other code has handled. Nothing will tell of its end, so
 * what it uses is held for good. */
enum work_target { INTO_CAPTURE, INTO_GRAPH, INTO_NODE, INTO_EXEC, INTO_UNKNOWN };

/* Set once anything is owned, or a graph allocates. Until then work needs no attention. */
extern atomic_bool csm_work_matters;

static inline void csm_watch_work(void)
{
    if (!csm_work_matters)
        csm_work_matters = true;
}

/* Begins work that the stream's capture takes. False if it has no valid one. */
bool csm_work_in_capture(cushim_work *work, cushim_driver *driver, uint64_t stream);
/* For a caller that has asked the driver already. */
void csm_work_begin_captured(cushim_work *work, cushim_driver *driver, uint64_t stream,
                             const struct capture_state *capture);
/* The same for a node; `graph` is the exec, for INTO_EXEC. */
void csm_work_in_node(cushim_work *work, cushim_driver *driver, enum work_target target,
                      uint64_t graph, uint64_t node);

/* These need the holders' lock. The bundle is made at the first need; NULL if out of memory. */
struct bundle *csm_work_bundle(cushim_work *work);
void csm_work_hold(cushim_work *work, cushim_ref ref);

/* These take it themselves, and seldom. They hold whichever owned object each aligned word is, or
 * lies in. A small number counts only if `may_be_small`, and always in a kernel's arguments. */
void csm_work_use(cushim_work *work, const void *data, size_t size, bool may_be_small);
void csm_work_use_arguments(cushim_work *work, const struct signature *signature,
                            const void *const *arguments);

/* Memory that each launch allocates, or with a size of 0 frees. The flag is set at the first. */
void csm_work_note_memory(cushim_work *work, const cushim_kind *kind, uint64_t address,
                          uint64_t size);
extern atomic_bool csm_any_graph_memory;
/* Whether this thread's latest free has only gone into a graph. It tells that once. */
bool csm_free_was_captured(void);

/* Returns the driver's status. `*user_object` is set if this work made one. */
int csm_work_finish(cushim_work *work, uint64_t *user_object);

/* Before and after the call that ends a capture which began outside cushim. */
CSM_COLD void csm_foreign_capture_ends(cushim_driver *driver, cushim_stream stream);
CSM_COLD uint64_t csm_foreign_capture_id(void);

/* The graph that a capture has yielded becomes the carrier of that capture's bundle. */
void csm_graph_captured(uint64_t graph, uint64_t capture_id);

CSM_PRIVATE_END

#endif


/* ---- runtime/objects/shortcuts.h ---- */
/* What spares a graph most look-ups of the addresses that its work names. It takes no lock. */
#ifndef CUSHIM_SHORTCUTS_H
#define CUSHIM_SHORTCUTS_H


CSM_PRIVATE_BEGIN

/* With its shard locked, as an owned record is listed. */
void csm_shortcuts_add(const struct cushim_record *record);

/* False only if no owned memory has ever been near the address. */
bool csm_may_be_owned_memory(uint64_t address);

/* What has been looked up since this returned holds for as long as it returns the same. It changes
 * when an owned record is listed, and at csm_next_edition. */
uint64_t csm_edition(void);
void csm_next_edition(void);

CSM_PRIVATE_END

#endif

#include <string.h>

enum { RECENT_USES = 8 };

/* Addresses that a thread has dealt with for one bundle. A capture names the same few again and
 * again, and to find that one lies in no allocation takes dozens of look-ups. */
struct recent_uses {
    uint64_t bundle, edition;
    size_t count, next;
    struct span {
        uint64_t base, size;
    } spans[RECENT_USES];
};

atomic_bool csm_work_matters, csm_any_graph_memory;

CSM_PER_THREAD(struct recent_uses, own_recent_uses)
CSM_PER_THREAD(uint64_t, ending_capture)
CSM_PER_THREAD(bool, has_captured_free)

void csm_work_begin_captured(cushim_work *work, cushim_driver *driver, uint64_t stream,
                             const struct capture_state *capture)
{
    *work = (cushim_work){.driver = driver,
                          .target = INTO_CAPTURE,
                          .graph = capture->graph,
                          .stream = stream,
                          .capture = capture->id,
                          .is_open = capture->is_open,
                          .bundle = csm_bundle_id_of_capture(capture->id)};
}

bool csm_work_in_capture(cushim_work *work, cushim_driver *driver, uint64_t stream)
{
    struct capture_state capture;
    csm_capture_state(driver, stream, &capture);
    csm_work_begin_captured(work, driver, stream, &capture);
    return capture.graph != 0;
}

static uint64_t handle_of(cushim_ref ref)
{
    struct cushim_record *record = csm_record_lock(ref);
    uint64_t handle = record ? record->value : 0;
    if (record)
        csm_record_unlock(record);
    return handle;
}

void csm_work_in_node(cushim_work *work, cushim_driver *driver, enum work_target target,
                      uint64_t graph, uint64_t node)
{
    *work = (cushim_work){.driver = driver,
                          .target = target,
                          .graph = graph,
                          .node = node,
                          .bundle = csm_bundle_new_id()};
    csm_holders_lock();
    work->carrier = csm_whole_of(target == INTO_NODE ? node : graph);
    if (target == INTO_GRAPH)
        csm_part_add(node, 0, work->carrier);
    csm_holders_unlock();
    if (target != INTO_GRAPH && !work->carrier)
        work->target = INTO_UNKNOWN;
    else if (target == INTO_NODE)
        work->graph = handle_of(work->carrier);
}

/* All that is held for good shares one, so that setting a node again and again takes no memory. */
static uint64_t bundle_id_for(const cushim_work *work)
{
    static uint64_t lasting; /* guarded by the holders' lock */
    if (work->target != INTO_UNKNOWN)
        return work->bundle;
    return lasting = lasting ? lasting : csm_bundle_new_id();
}

struct bundle *csm_work_bundle(cushim_work *work)
{
    uint64_t id = bundle_id_for(work);
    struct bundle *bundle = csm_bundle_find(id);
    if (!bundle && (bundle = csm_bundle_new(id)))
        work->is_first = true;
    if (bundle && bundle->unattached) {
        bundle->unattached = false;
        work->is_first = true;
    }
    return bundle;
}

void csm_work_hold(cushim_work *work, cushim_ref ref)
{
    struct view view;
    const struct bundle *known = csm_bundle_find(bundle_id_for(work));
    if (!ref || ref == work->carrier || (known && csm_map_find(&known->contents, ref)) ||
        !csm_hold_if_owned(ref, &view))
        return;
    struct bundle *bundle = csm_work_bundle(work);
    if (bundle && csm_map_add(&bundle->contents, ref))
        bundle->holds_objects = true;
}

static struct recent_uses *recent_uses_of(const cushim_work *work)
{
    struct recent_uses *recent = own_recent_uses();
    uint64_t edition = csm_edition();
    if (recent->bundle != work->bundle || recent->edition != edition) {
        recent->bundle = work->bundle;
        recent->edition = edition;
        recent->count = recent->next = 0;
    }
    return recent;
}

/* A hold on a dead one delays nothing. */
CSM_COLD static void hold_claimants(cushim_work *work, uint64_t address)
{
    uint64_t cursor = 0;
    for (cushim_ref ref; (ref = csm_next_claimant(address, &cursor));)
        csm_work_hold(work, ref);
}

CSM_APART static void use_address(cushim_work *work, struct recent_uses *recent, uint64_t value)
{
    struct view view;
    struct span span = {value, 1};
    csm_holders_lock();
    enum finding finding =
        csm_may_be_owned_memory(value) ? csm_find_holder(NULL, value, &view) : FOUND_NOTHING;
    if (finding == FOUND_LIKELIEST)
        hold_claimants(work, value);
    if (finding == FOUND_FOR_CERTAIN) {
        span = (struct span){view.value, view.size};
        csm_work_hold(work, view.ref);
    } else {
        cushim_ref whole = csm_whole_of(value);
        csm_work_hold(work, whole ? whole : csm_whole_around(value));
    }
    csm_holders_unlock();
    recent->spans[recent->next++ % RECENT_USES] = span;
    recent->count += recent->count < RECENT_USES;
}

CSM_APART static void use_small_handle(cushim_work *work, uint64_t value)
{
    struct view view;
    if (!csm_registry_find_handle(value, work->context_id, &view))
        return;
    csm_holders_lock();
    csm_work_hold(work, view.ref);
    csm_holders_unlock();
}

static bool is_recent(const struct recent_uses *recent, uint64_t value)
{
    for (size_t i = 0; i < recent->count; i++)
        if (value - recent->spans[i].base < recent->spans[i].size)
            return true;
    return false;
}

static void use_words(cushim_work *work, struct recent_uses *recent, const void *data, size_t size,
                      bool may_be_small)
{
    for (size_t at = 0; data && at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const char *)data + at, sizeof word);
        if (word < SMALLEST_ADDRESS) {
            if (may_be_small && word && work->context_id)
                use_small_handle(work, word);
        } else if (word <= LARGEST_ADDRESS && !is_recent(recent, word)) {
            use_address(work, recent, word);
        }
    }
}

CSM_APART void csm_work_use(cushim_work *work, const void *data, size_t size, bool may_be_small)
{
    use_words(work, recent_uses_of(work), data, size, may_be_small);
}

void csm_work_use_arguments(cushim_work *work, const struct signature *signature,
                            const void *const *arguments)
{
    struct recent_uses *recent = recent_uses_of(work);
    for (uint32_t i = 0; i < signature->total; i++)
        use_words(work, recent, arguments[i], signature->slots[i].size, true);
}

void csm_work_note_memory(cushim_work *work, const cushim_kind *kind, uint64_t address,
                          uint64_t size)
{
    static uint64_t notes; /* guarded by the holders' lock */
    csm_watch_work();
    csm_any_graph_memory = true;
    *has_captured_free() = !size && work->target == INTO_CAPTURE;
    csm_holders_lock();
    struct bundle *bundle = address ? csm_work_bundle(work) : NULL;
    struct map_entry *entry = bundle ? csm_map_add(&bundle->memory, address) : NULL;
    if (entry) {
        entry->value = size;
        bundle->memory_kind = kind;
        bundle->memory_order = ++notes;
        bundle->changes_memory = true;
        struct holder *carrier = csm_holder_find(csm_whole_of(work->graph));
        if (carrier)
            carrier->allocates = true;
    }
    csm_holders_unlock();
}

bool csm_free_was_captured(void)
{
    bool was = *has_captured_free();
    *has_captured_free() = false;
    return was;
}

static struct context *context_of_exec(cushim_ref exec)
{
    struct cushim_record *record = csm_record_lock(exec);
    if (!record)
        return NULL;
    struct context *context = record->listed ? csm_context_get(record->context) : NULL;
    csm_record_unlock(record);
    return context;
}

/* The node's earlier bundle, if it was made for this very graph, leaves it. One of a child graph
 * may be another node's, which had the same handle and went with that child. */
static struct bundle replaced_by(const cushim_work *work, const struct holder *carrier)
{
    const struct map_entry *entry =
        work->target == INTO_NODE && carrier ? csm_map_find(&carrier->bundles, work->node) : NULL;
    const struct bundle *earlier = entry ? csm_bundle_find(entry->value) : NULL;
    return earlier && !earlier->let_go_by_driver && earlier->graph == work->graph
               ? *earlier
               : (struct bundle){0};
}

/* For want of memory, nothing may have got into it. */
static void discard_if_empty(cushim_work *work)
{
    dead_bundles dead = NULL;
    csm_holders_lock();
    struct bundle *bundle = csm_bundle_find(work->bundle);
    if (!bundle->contents.count && !bundle->memory.count) {
        work->is_first = false;
        bundle->stranded = true;
        csm_bundle_unclaim(bundle, &dead);
    }
    csm_holders_unlock();
    csm_bundles_bury(dead);
}

int csm_work_finish(cushim_work *work, uint64_t *user_object)
{
    if (work->target == INTO_UNKNOWN)
        return 0;
    if (work->is_first)
        discard_if_empty(work);
    if (!work->is_first && (work->target == INTO_CAPTURE || work->target == INTO_GRAPH))
        return 0;
    int status = 0;
    if (work->is_first && work->target != INTO_EXEC)
        status = csm_bundle_attach(work->driver, work->bundle, work->graph, user_object);

    dead_bundles dead = NULL;
    csm_holders_lock();
    struct bundle *bundle = work->is_first ? csm_bundle_find(work->bundle) : NULL;
    if (work->target == INTO_CAPTURE)
        work->carrier = csm_whole_of(work->graph);
    struct holder *carrier =
        bundle ? csm_holder_get(work->carrier) : csm_holder_find(work->carrier);
    if (bundle && work->target == INTO_EXEC) {
        bundle->stranded = true;
        struct context *context = context_of_exec(work->carrier);
        csm_bundle_runs_in(bundle, context);
        csm_context_put(context);
    }
    const struct bundle replaced = replaced_by(work, carrier);
    if (carrier)
        csm_bundle_carry(carrier, work->node ? work->node : work->bundle, bundle, &dead);
    if (bundle)
        csm_bundle_unclaim(bundle, &dead);
    csm_holders_unlock();

    if (replaced.user_object)
        csm_detach_from_graph(work->driver, replaced.graph, replaced.user_object);
    csm_bundles_bury(dead);
    return status;
}

void csm_foreign_capture_ends(cushim_driver *driver, cushim_stream stream)
{
    struct capture_state capture;
    csm_capture_state(driver, csm_stream_handle(driver, stream), &capture);
    *ending_capture() = capture.id;
}

uint64_t csm_foreign_capture_id(void)
{
    return *ending_capture();
}

void csm_graph_captured(uint64_t graph, uint64_t capture_id)
{
    dead_bundles dead = NULL;
    csm_holders_lock();
    struct bundle *bundle = csm_bundle_find(csm_bundle_id_of_capture(capture_id));
    struct holder *carrier = bundle ? csm_holder_get(csm_whole_of(graph)) : NULL;
    if (carrier)
        csm_bundle_carry(carrier, bundle->id, bundle, &dead);
    csm_holders_unlock();
}

static bool is_exec(cushim_ref ref)
{
    struct cushim_record *record = csm_record_lock(ref);
    if (!record)
        return false;
    bool dies_with_a_context = record->kind->fate == CUSHIM_CONTEXT_DIES;
    csm_record_unlock(record);
    return dies_with_a_context;
}

static void include_graph(cushim_work *work, uint64_t graph)
{
    const struct holder *child = csm_holder_find(csm_whole_of(graph));
    if (!child)
        return;
    CSM_EACH_ENTRY (entry, &child->dependencies)
        csm_work_hold(work, entry->key);
    CSM_EACH_ENTRY (entry, &child->bundles) {
        /* A graph may be given a copy of one of its own child graphs, and cycles must not arise. */
        struct bundle *inner = entry->value != work->bundle ? csm_bundle_find(entry->value) : NULL;
        struct bundle *bundle = inner ? csm_work_bundle(work) : NULL;
        if (!inner || (bundle && csm_map_find(&bundle->contents, inner->id)))
            continue;
        inner->claims++;
        if (bundle && csm_map_add(&bundle->contents, inner->id)) {
            bundle->holds_objects |= inner->holds_objects;
            bundle->changes_memory |= inner->changes_memory;
        }
    }
}

void cushim_work_includes(cushim_work *work, uint64_t graph)
{
    csm_holders_lock();
    include_graph(work, graph);
    csm_holders_unlock();
}

void cushim_graph_copied(cushim_library *library, uint64_t copy, uint64_t graph)
{
    csm_set_up();
    dead_bundles dead = NULL;
    csm_holders_lock();
    const struct holder *from = csm_holder_find(csm_whole_of(graph));
    /* The driver's copy lacks dependencies, and what a child graph's parent keeps on its behalf. */
    bool needs_more = from && (from->dependencies.count || from->handle != graph);
    cushim_ref ref = csm_whole_of(copy);
    struct holder *to = from && from->bundles.count ? csm_holder_get(ref) : csm_holder_find(ref);
    if (to && to != from) {
        /* The new ones first, since they may be the same. */
        struct holder before = {.bundles = to->bundles};
        to->bundles = (struct map){0};
        to->allocates = false;
        to->is_exec = is_exec(ref);
        struct context *context = to->is_exec ? context_of_exec(ref) : NULL;
        for (struct map_entry *each = NULL; from && (each = csm_map_next(&from->bundles, each));) {
            struct bundle *bundle = csm_bundle_find(each->value);
            csm_bundle_carry(to, each->value, bundle, &dead);
            csm_bundle_runs_in(bundle, context);
        }
        csm_context_put(context);
        csm_bundles_drop_all(&before, false, &dead);
    }
    csm_holders_unlock();

    if (csm_checking() && is_exec(ref))
        csm_hooks.exec_made(library, ref, graph);
    cushim_driver *driver = needs_more && ref ? csm_driver_of(library) : NULL;
    if (driver) {
        cushim_work work;
        csm_work_in_node(&work, driver, is_exec(ref) ? INTO_EXEC : INTO_GRAPH, copy, 0);
        cushim_work_includes(&work, graph);
        csm_work_finish(&work, &(uint64_t){0});
    }
    csm_bundles_bury(dead);
}

/* ---- runtime/objects/holders.c ---- */
/* A record says that it has a holder before the holder exists, and its object's end then
 * takes the lock. So no holder outlives its record. */


#include <stdlib.h>

struct part {
    struct link by_handle;
    struct member of_holder;
    uint64_t handle;
    struct interval range; /* its size is 0 unless it is among the ranges */
    struct holder *whole;
};

static struct {
    csm_lock lock;
    struct table by_ref, parts;
    struct link *only_buckets[2];
    struct interval *ranges; /* of the parts that have a size */
} holders;

void csm_holders_start(void)
{
    csm_lock_init(&holders.lock);
    csm_table_init(&holders.by_ref, &holders.only_buckets[0]);
    csm_table_init(&holders.parts, &holders.only_buckets[1]);
    holders.ranges = NULL;
}

void csm_holders_lock(void)
{
    csm_acquire(&holders.lock);
}

void csm_holders_unlock(void)
{
    csm_unlock(&holders.lock);
}

static struct holder *holder_at(const struct link *by_ref)
{
    return by_ref ? CSM_CONTAINER(by_ref, struct holder, by_ref) : NULL;
}

static uint64_t hash_of_holder(const struct link *by_ref)
{
    return csm_hash(holder_at(by_ref)->ref);
}

static struct part *part_at(const struct link *by_handle)
{
    return by_handle ? CSM_CONTAINER(by_handle, struct part, by_handle) : NULL;
}

static uint64_t hash_of_part(const struct link *by_handle)
{
    return csm_hash(part_at(by_handle)->handle);
}

static struct part *find_part(uint64_t handle)
{
    struct part *part = part_at(*csm_table_chain(&holders.parts, csm_hash(handle)));
    while (part && part->handle != handle)
        part = part_at(part->by_handle.next);
    return part;
}

static void give_part(struct part *part, struct holder *whole)
{
    csm_list_remove(&part->of_holder);
    csm_list_add(&whole->parts, &part->of_holder);
    part->whole = whole;
}

static struct part *overlapping_part(uint64_t address, uint64_t size)
{
    struct interval *found = csm_intervals_find(holders.ranges, address, size);
    return found ? CSM_CONTAINER(found, struct part, range) : NULL;
}

static void forget_size(struct part *part)
{
    if (part->range.size)
        csm_intervals_remove(&holders.ranges, &part->range);
    part->range.size = 0;
}

/* Whatever it overlaps has gone unseen. */
static void set_size(struct part *part, uint64_t size)
{
    if (part->range.size == size)
        return;
    forget_size(part);
    if (!size)
        return;
    for (struct part *stale; (stale = overlapping_part(part->handle, size));)
        forget_size(stale);
    part->range = (struct interval){.base = part->handle, .size = size};
    csm_intervals_add(&holders.ranges, &part->range);
}

static void add_part(uint64_t handle, uint64_t size, struct holder *whole)
{
    struct part *part = find_part(handle);
    if (!part && (part = calloc(1, sizeof *part))) {
        part->handle = handle;
        csm_table_insert(&holders.parts, &part->by_handle, csm_hash(handle), hash_of_part);
    }
    if (!part)
        return;
    give_part(part, whole);
    set_size(part, size);
}

static void delete_part(struct part *part)
{
    csm_list_remove(&part->of_holder);
    csm_table_remove(&holders.parts, &part->by_handle, csm_hash(part->handle), hash_of_part);
    forget_size(part);
    free(part);
}

void csm_part_forget(uint64_t handle)
{
    struct part *part = find_part(handle);
    if (part)
        delete_part(part);
}

struct holder *csm_holder_find(cushim_ref ref)
{
    struct holder *holder = holder_at(*csm_table_chain(&holders.by_ref, csm_hash(ref)));
    while (holder && holder->ref != ref)
        holder = holder_at(holder->by_ref.next);
    return holder;
}

struct holder *csm_holder_get(cushim_ref ref)
{
    struct holder *holder = csm_holder_find(ref);
    struct cushim_record *record = holder ? NULL : csm_record_lock(ref);
    if (!record)
        return holder;
    bool listed = record->listed;
    uint64_t handle =
        record->kind->role == CUSHIM_ROLE_HANDLE && !record->inert ? record->value : 0;
    cushim_ref own_data =
        record->kind->role == CUSHIM_ROLE_HANDLE && record->inert ? record->closure : 0;
    if (listed)
        record->has_holder = true;
    csm_record_unlock(record);
    if (!listed || !(holder = calloc(1, sizeof *holder)))
        return NULL;

    holder->ref = ref;
    holder->handle = handle >= SMALLEST_ADDRESS ? handle : 0;
    holder->own_data = own_data;
    csm_table_insert(&holders.by_ref, &holder->by_ref, csm_hash(ref), hash_of_holder);
    /* So it is still found during the call that moves it into another, when it is not listed. */
    if (holder->handle)
        add_part(handle, 0, holder);
    return holder;
}

struct holder *csm_holder_take(cushim_ref ref)
{
    struct holder *holder = csm_holder_find(ref);
    if (!holder)
        return NULL;
    csm_table_remove(&holders.by_ref, &holder->by_ref, csm_hash(ref), hash_of_holder);
    for (struct member *each = holder->parts, *next; each; each = next) {
        next = each->next;
        delete_part(CSM_CONTAINER(each, struct part, of_holder));
    }
    return holder;
}

cushim_ref csm_whole_of(uint64_t handle)
{
    struct view view;
    if (csm_registry_find_handle(handle, 0, &view))
        return view.ref;
    const struct part *part = find_part(handle);
    return part ? part->whole->ref : 0;
}

cushim_ref csm_whole_around(uint64_t address)
{
    const struct part *part = overlapping_part(address, 1);
    return part ? part->whole->ref : 0;
}

void csm_part_add(uint64_t part, uint64_t size, cushim_ref whole)
{
    struct holder *holder = part && whole ? csm_holder_get(whole) : NULL;
    if (!holder)
        return;
    /* An object that is moved into another brings its parts along. */
    const struct part *known = find_part(part);
    struct holder *moved = known && known->whole->handle == part ? known->whole : holder;
    while (moved != holder && moved->parts)
        give_part(CSM_CONTAINER(moved->parts, struct part, of_holder), holder);
    add_part(part, size, holder);
}

/* ---- runtime/objects/keeps.c ---- */


#include <stdlib.h>

struct keep {
    struct task task;
    cushim_ref ref;
    struct mark *mark;
    csm_deadline since;
    bool is_wanted;                        /* an allocation has waited for it */
    struct keep *next_line, *last_in_line; /* of the first in its line */
};

static struct keep *keep_of(struct task *task)
{
    return task ? CSM_CONTAINER(task, struct keep, task) : NULL;
}

static cushim_status end_keep(struct task *task)
{
    csm_unhold(keep_of(task)->ref);
    free(keep_of(task));
    return CUSHIM_OK;
}

/* The lane's state is a line for each stream, so that only the first of each need be asked. */
static void join_line(struct lane *lane, struct keep *keep)
{
    struct keep *first = lane->state;
    while (first && first->mark->stream_id != keep->mark->stream_id)
        first = first->next_line;
    keep->task.next = NULL;
    if (first) {
        first->last_in_line->task.next = &keep->task;
    } else {
        keep->next_line = lane->state;
        lane->state = first = keep;
    }
    first->last_in_line = keep;
}

static void take_passed(const struct visit *visit, struct lane *lane, struct queue *passed)
{
    struct keep *lines = lane->state, **place = &lines;
    for (struct keep *first; (first = *place);) {
        if (!csm_mark_is_passed(visit, first->mark)) {
            place = &first->next_line;
            continue;
        }
        csm_mark_put(visit, first->mark);
        struct keep *second = keep_of(first->task.next);
        if (second) {
            second->next_line = first->next_line;
            second->last_in_line = first->last_in_line;
        }
        *place = second ? second : first->next_line;
        csm_queue_push(passed, &first->task);
    }
    lane->state = lines;
}

static bool delays_memory(struct keep *lines)
{
    bool any = false;
    for (; lines; lines = lines->next_line) {
        for (struct keep *keep = lines; keep; keep = keep_of(keep->task.next)) {
            keep->is_wanted = keep->is_wanted || csm_is_released(keep->ref, true);
            any |= keep->is_wanted;
        }
    }
    return any;
}

void csm_advance_keeps(struct lane *lane, struct turn *turn)
{
    struct context *context = lane->owner;
    for (struct task *task; (task = csm_queue_pop(&turn->tasks));)
        join_line(lane, keep_of(task));

    struct visit visit;
    struct queue passed = {0};
    enum admission admission = csm_visit_begin(&visit, csm_marking_driver(), context);
    turn->wants_flushes = true;
    if (admission != VISIT_BARRED) {
        const struct visit *inside = admission == VISIT_BEGUN ? &visit : NULL;
        take_passed(inside, lane, &passed);
        /* Pruning seals them, so the next work on each stream needs a new one. */
        if (!lane->state || !inside || turn->asked != NO_GENERATION)
            turn->wants_flushes = csm_marks_prune(inside, context);
        if (inside)
            csm_visit_end(&visit);
    }

    /* A keep is not work that a flush waits for, but what its end lets go is. */
    csm_generation generation = csm_older(turn->asked, turn->flushed + 1);
    for (struct task *task; (task = csm_queue_pop(&passed));)
        if (!csm_turn_run(turn, keep_of(task)->is_wanted ? FIRST_GENERATION : generation, task,
                          end_keep))
            return;
    for (const struct keep *first = lane->state; first; first = first->next_line) {
        csm_deadline look = csm_next_look(first->since, turn->pressed);
        turn->next = look < turn->next ? look : turn->next;
    }
    if (turn->pressed && delays_memory(lane->state))
        turn->unfinished = FIRST_GENERATION;
}

static cushim_status fail_to_keep(cushim_ref ref, const char *why)
{
    csm_unhold(ref);
    return csm_fail(0, "cushim_keep: %s", why);
}

static cushim_status keep_behind_work(cushim_driver *driver, cushim_ref ref, uint64_t stream)
{
    struct context *context = csm_context_get(csm_owning_context(csm_context_here(driver, stream)));
    struct keep *keep = context ? calloc(1, sizeof *keep) : NULL;
    if (!keep) {
        csm_context_put(context);
        return fail_to_keep(ref, context ? "out of memory"
                                         : "the driver will not name the stream's context: is one "
                                           "current, and is this outside a callback?");
    }
    *keep = (struct keep){.task.run = end_keep, .ref = ref, .since = csm_now()};
    csm_guard_exit(driver->library);

    /* An event on the legacy stream would ruin the capture of a blocking one. */
    bool can_mark =
        stream != (uint64_t)driver->values.legacy_stream || csm_check_legacy_stream(driver) == 0;
    /* A default stream is that of the current context, which may be a green one. */
    struct access access = {0};
    uint64_t stream_id;
    csm_context_keys(context, access.keys);
    if (can_mark && csm_access_try(&access)) {
        if (!context->dead && csm_stream_id(driver, stream, &stream_id) == 0)
            keep->mark = csm_mark_new(driver, context, stream, stream_id);
        csm_access_end(&access);
    }
    if (!keep->mark)
        context->unmarked++;
    csm_put_off_in(&context->lanes[keep->mark ? LANE_KEEPS : LANE_OBJECTS], &keep->task);
    csm_context_put(context);
    return CUSHIM_OK;
}

cushim_status cushim_keep(cushim_ref ref, void *stream)
{
    struct view object;
    if (csm_ref_in(POOL_CLOSURES, ref))
        return csm_fail(0, "cushim_keep: the ref is a closure's, not an object's");
    if (!csm_hold_owned(ref, &object))
        return csm_explain_gone(ref);
    cushim_driver *driver = csm_find_marking_driver();
    if (!driver)
        return fail_to_keep(ref, "no shims of cushim 0.2 or later have loaded the driver");

    uint64_t handle = csm_stream_handle(driver, (cushim_stream){.handle = (uintptr_t)stream});
    cushim_work work;
    if (!csm_work_in_capture(&work, driver, handle))
        return work.is_open ? fail_to_keep(ref, "the stream's capture has been invalidated")
                            : keep_behind_work(driver, ref, handle);
    uint64_t user_object;
    csm_holders_lock();
    csm_work_hold(&work, ref);
    csm_holders_unlock();
    csm_work_finish(&work, &user_object);
    csm_unhold(ref);
    return CUSHIM_OK;
}

/* ---- runtime/objects/kernels.c ---- */
/* The driver is asked about a kernel once, and a launch then only looks its handle up.
 *
 * A handle comes back for another kernel once its module has gone, and arguments that are read by
 * the wrong signature may lie anywhere. So an entry is used only with a proof that it still holds:
 * - it has been used for the same bundle, which keeps the module; or
 * - check mode asks, and cushim saw the kernel handed out. The module's ref is looked at again
 *   whenever code has come or gone, and the driver is then asked about a function, which its
 *   library may have outlived. That will not do for a graph, which would lose memory if other code
 *   had unloaded the module; or
 * - the driver gives the same name and last parameter, which it does without failing. */


#include <stdlib.h>

struct kernel_entry {
    struct link link;
    uint64_t handle;
    const struct signature *signature;
    cushim_ref whole; /* or 0 */
    uint64_t edition; /* in which `whole` was last confirmed */
    uint64_t bundle;  /* that it was last used for, or 0 */
    bool is_function, is_host_code, lacks_parameters;
};

static struct {
    csm_spinlock lock; /* guards the rest, and the entries */
    struct table entries, by_content;
    struct link *only_buckets[2];
} signatures;

_Atomic uint64_t csm_code_edition;

CSM_PER_THREAD(bool, last_learnt_a_kernel) /* and not a function: the guess for the next */

void csm_kernels_start(void)
{
    signatures.lock = false;
    csm_table_init(&signatures.entries, &signatures.only_buckets[0]);
    csm_table_init(&signatures.by_content, &signatures.only_buckets[1]);
}

static uint64_t hash_of_kernel_entry(const struct link *link)
{
    return csm_hash(CSM_CONTAINER(link, struct kernel_entry, link)->handle);
}

static uint64_t hash_of_signature(const struct link *link)
{
    return CSM_CONTAINER(link, struct signature, link)->hash;
}

/* With the lock. */
static struct kernel_entry *find_kernel_entry(uint64_t handle)
{
    struct link *link = *csm_table_chain(&signatures.entries, csm_hash(handle));
    while (link && CSM_CONTAINER(link, struct kernel_entry, link)->handle != handle)
        link = link->next;
    return link ? CSM_CONTAINER(link, struct kernel_entry, link) : NULL;
}

static void store_kernel_entry(const struct kernel_entry *entry)
{
    struct kernel_entry *spare = malloc(sizeof *spare);
    csm_spin_lock(&signatures.lock);
    struct kernel_entry *stored = find_kernel_entry(entry->handle);
    if (stored) {
        struct link link = stored->link;
        *stored = *entry;
        stored->link = link;
    } else if (spare) {
        *spare = *entry;
        csm_table_insert(&signatures.entries, &spare->link, csm_hash(entry->handle),
                         hash_of_kernel_entry);
        spare = NULL;
    }
    csm_spin_unlock(&signatures.lock);
    free(spare);
}

/* Takes it over, and returns it or an equal one. */
static const struct signature *share_signature(struct signature *fresh)
{
    const struct signature *shared = NULL;
    csm_spin_lock(&signatures.lock);
    for (struct link *link = *csm_table_chain(&signatures.by_content, fresh->hash); link && !shared;
         link = link->next) {
        const struct signature *known = CSM_CONTAINER(link, struct signature, link);
        if (known->total == fresh->total && strcmp(known->name, fresh->name) == 0 &&
            memcmp(known->slots, fresh->slots, fresh->total * sizeof *fresh->slots) == 0)
            shared = known;
    }
    if (!shared)
        csm_table_insert(&signatures.by_content, &fresh->link, fresh->hash, hash_of_signature);
    csm_spin_unlock(&signatures.lock);
    if (!shared)
        return fresh;
    free(fresh);
    return shared;
}

/* Its name is left to the caller. NULL if out of memory. */
static struct signature *read_parameters(cushim_driver *driver, const struct kernel_entry *entry,
                                         size_t most, size_t name_size)
{
    struct signature *fresh = calloc(1, sizeof *fresh + name_size);
    size_t room = 0, offset, size;
    while (fresh && fresh->total < most &&
           csm_kernel_parameter(driver, entry->handle, entry->is_function, fresh->total, &offset,
                                &size)) {
        if (fresh->total == room) {
            room = 2 * room + 4;
            struct signature *larger =
                realloc(fresh, sizeof *fresh + room * sizeof *fresh->slots + name_size);
            if (!larger) {
                free(fresh);
                return NULL;
            }
            fresh = larger;
        }
        if (fresh->count == fresh->total && offset >= fresh->size &&
            offset + size <= ARGUMENT_BYTES) {
            fresh->count++;
            fresh->size = (uint32_t)(offset + size);
        }
        fresh->slots[fresh->total++] = (struct argument_slot){(uint32_t)offset, (uint32_t)size};
    }
    return fresh;
}

/* NULL if the driver will not say, or out of memory. */
static const struct signature *learn_signature(cushim_driver *driver, struct kernel_entry *entry,
                                               bool insist)
{
    entry->is_function = !*last_learnt_a_kernel();
    const char *name = csm_kernel_name(driver, entry->handle, &entry->is_function);
    *last_learnt_a_kernel() = !entry->is_function;
    if (!name)
        return NULL;

    size_t most = csm_kernel_parameter_count(driver, entry->handle, entry->is_function);
    size_t name_size = strlen(name) + 1;
    entry->lacks_parameters = most == SIZE_MAX && !insist;
    struct signature *fresh =
        read_parameters(driver, entry, entry->lacks_parameters ? 0 : most, name_size);
    if (!fresh)
        return NULL;
    fresh->hash = csm_hash_text(name);
    fresh->name = memcpy(fresh->slots + fresh->total, name, name_size);
    return share_signature(fresh);
}

/* A graph that missed a further parameter would not keep its memory, so it has them counted too. */
static bool driver_confirms(cushim_driver *driver, const struct kernel_entry *entry, bool counts)
{
    const struct signature *signature = entry->signature;
    bool is_function = entry->is_function;
    const char *name = csm_kernel_name(driver, entry->handle, &is_function);
    if (!name || is_function != entry->is_function || strcmp(name, signature->name) != 0)
        return false;
    size_t total =
        counts ? csm_kernel_parameter_count(driver, entry->handle, is_function) : SIZE_MAX;
    if (total != SIZE_MAX && total != signature->total)
        return false;
    size_t offset, size, last = (size_t)signature->total - 1;
    return !signature->total ||
           (csm_kernel_parameter(driver, entry->handle, is_function, last, &offset, &size) &&
            offset == signature->slots[last].offset && size == signature->slots[last].size);
}

static bool will_do(const struct kernel_entry *entry, bool insist)
{
    return entry->signature && !(insist && entry->lacks_parameters);
}

CSM_COLD static void renew_kernel_entry(cushim_driver *driver, struct kernel_entry *entry,
                                        bool may_be_host_code, bool insist, uint64_t bundle)
{
    cushim_ref before = bundle ? 0 : entry->whole;
    entry->edition = csm_code_edition;
    csm_holders_lock();
    entry->whole = csm_whole_of(entry->handle);
    csm_holders_unlock();
    if (entry->whole && entry->whole == before && will_do(entry, insist) &&
        (!entry->is_function || driver_confirms(driver, entry, false)))
        return;
    struct code_address code;
    entry->bundle = 0;
    entry->is_host_code =
        may_be_host_code && csm_describe_address((const void *)(uintptr_t)entry->handle, &code);
    entry->signature = entry->is_host_code ? NULL : learn_signature(driver, entry, insist);
}

/* `bundle` is 0 unless the question is a graph's. */
static bool is_proved(const struct kernel_entry *entry, bool insist, uint64_t bundle)
{
    return will_do(entry, insist) &&
           (bundle ? entry->bundle == bundle : entry->whole && entry->edition == csm_code_edition);
}

CSM_APART static struct known_kernel ask_about_kernel(cushim_driver *driver, uint64_t handle,
                                                      uint64_t (*function_of)(uint64_t),
                                                      bool insist, uint64_t bundle)
{
    for (; handle; function_of = NULL) {
        csm_spin_lock(&signatures.lock);
        const struct kernel_entry *stored = find_kernel_entry(handle);
        struct kernel_entry entry = stored ? *stored : (struct kernel_entry){.handle = handle};
        csm_spin_unlock(&signatures.lock);

        bool is_settled = is_proved(&entry, insist, bundle) || (entry.is_host_code && function_of);
        bool holds = is_settled || (will_do(&entry, insist) && (bundle || !entry.whole) &&
                                    driver_confirms(driver, &entry, bundle != 0));
        if (!holds)
            renew_kernel_entry(driver, &entry, function_of != NULL, insist, bundle);
        if (bundle)
            entry.bundle = bundle;
        if (!holds || (bundle && !is_settled))
            store_kernel_entry(&entry);
        if (!entry.is_host_code || !function_of)
            return (struct known_kernel){entry.signature, handle, entry.is_function, is_settled};
        handle = function_of(handle);
    }
    return (struct known_kernel){0};
}

static struct known_kernel know_kernel(cushim_driver *driver, uint64_t handle,
                                       uint64_t (*function_of)(uint64_t), bool insist,
                                       uint64_t bundle)
{
    struct known_kernel known = {.handle = handle, .is_in_bundle = true};
    csm_spin_lock(&signatures.lock);
    const struct kernel_entry *entry = find_kernel_entry(handle);
    if (entry && is_proved(entry, insist, bundle)) {
        known.signature = entry->signature;
        known.is_function = entry->is_function;
    }
    csm_spin_unlock(&signatures.lock);
    return known.signature ? known : ask_about_kernel(driver, handle, function_of, insist, bundle);
}

struct known_kernel csm_know_kernel(cushim_driver *driver, uint64_t handle,
                                    uint64_t (*function_of)(uint64_t), bool insist)
{
    return know_kernel(driver, handle, function_of, insist, 0);
}

struct known_kernel csm_know_kernel_in(uint64_t bundle, cushim_driver *driver, uint64_t handle,
                                       uint64_t (*function_of)(uint64_t))
{
    return know_kernel(driver, handle, function_of, true, bundle);
}

void csm_kernel_handed_out(uint64_t handle, cushim_ref whole)
{
    if (csm_checking())
        csm_code_edition++;
    csm_spin_lock(&signatures.lock);
    struct kernel_entry *entry = find_kernel_entry(handle);
    if (entry && (!whole || entry->whole != whole))
        entry->signature = NULL;
    csm_spin_unlock(&signatures.lock);
}

void csm_pack_arguments(const cushim_driver *driver, const struct signature *signature,
                        const void *parameters, const void *extra, unsigned char *bytes)
{
    const void *const *each = parameters;
    if (!each) {
        size_t size;
        const char *buffer = csm_argument_buffer(driver, extra, &size);
        memset(bytes, 0, signature->size);
        if (buffer)
            memcpy(bytes, buffer, size < signature->size ? size : signature->size);
        return;
    }
    for (uint32_t i = 0; i < signature->count; i++) {
        struct argument_slot slot = signature->slots[i];
        if (slot.size < sizeof(uint64_t))
            continue; /* it holds no pointer */
        if (!each[i])
            memset(bytes + slot.offset, 0, slot.size);
        else if (slot.size == sizeof(uint64_t))
            memcpy(bytes + slot.offset, each[i], sizeof(uint64_t));
        else
            memcpy(bytes + slot.offset, each[i], slot.size);
    }
}

/* ---- runtime/objects/lanes.c ---- */
/* An object goes in a lane of its context. Pool memory has its own, since freeing it never blocks.
 * What has no context goes by its library, and a primary context's count by its device. */


/* ---- runtime/objects/release.h ---- */
/* Destroying an owned object on behalf of its ref. */
#ifndef CUSHIM_RELEASE_H
#define CUSHIM_RELEASE_H


CSM_PRIVATE_BEGIN

/* The task of a record that is due. CUSHIM_OK also when it has been put off again. */
cushim_status csm_release_task(struct task *task);

/* Whether its release, if that is put off, waits for the work in its context. */
bool csm_is_ordered(const struct cushim_record *record);
/* The task, once that work is done. */
cushim_status csm_release_ordered(struct task *task);
/* The task of pool memory, during a visit, given a stream that is behind all its uses. False if the
 * stream refuses it. */
bool csm_release_on_stream(struct task *task, uint64_t stream);

CSM_PRIVATE_END

#endif

enum { OTHER_LANES = 64, BYTES_PER_WEIGHT = 1 << 20 };

static struct {
    _Atomic uint64_t key; /* 0 until it is taken, and then for good */
    struct lane lane;
} other_lanes[OTHER_LANES];

void csm_lanes_start(void)
{
    for (size_t i = 0; i < OTHER_LANES; i++) {
        other_lanes[i].key = 0;
        other_lanes[i].lane = (struct lane){0};
    }
}

/* If there are too many keys, the rest share the last lane. */
static struct lane *lane_with_key(uint64_t key)
{
    size_t i = 0;
    for (; i < OTHER_LANES - 1; i++) {
        uint64_t found = other_lanes[i].key;
        if (!found && atomic_compare_exchange_strong(&other_lanes[i].key, &found, key))
            break;
        if (found == key)
            break;
    }
    return &other_lanes[i].lane;
}

struct lane *csm_lane_of(struct task *task)
{
    if (task->run != csm_release_task)
        return NULL;
    const struct cushim_record *record = CSM_CONTAINER(task, struct cushim_record, task);
    if (record->inert && record->kind->role == CUSHIM_ROLE_HANDLE && record->closure)
        return NULL; /* own data, whose destroy is a drop */
    struct context *context = csm_owning_context(record->context);
    if (record->kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT)
        return lane_with_key(record->value + 1);
    if (!context)
        return lane_with_key((uintptr_t)record->kind->library);
    if (!record->kind->destroy_on_stream || !csm_is_ordered(record))
        return &context->lanes[LANE_OBJECTS];

    /* Relaxed, and a racing addition may be lost: it only decides when an allocation lends a hand.
     */
    size_t backlog = atomic_load_explicit(&context->pool_backlog, memory_order_relaxed);
    atomic_store_explicit(&context->pool_backlog, backlog + 1 + record->size / BYTES_PER_WEIGHT,
                          memory_order_relaxed);
    return &context->lanes[LANE_POOL];
}

/* ---- runtime/objects/late.c ---- */
/* The worker polls for each result, since a caller may do nothing but watch its variable. That task
 * frees the entry; whoever sees the result first delivers it. */


#include <stdlib.h>

struct cushim_late {
    void *result; /* the library's to write */
    void **output;
    const cushim_kind *kind;
    cushim_ref ref;
    struct task poll;
    struct member waiting; /* guarded by the list's lock; in no list once delivered */
};

/* A delivery happens wholly under the lock, so that a collect never returns during another
 * thread's. It is taken before the registry's. */
static struct {
    csm_lock lock;
    struct member *first;
} late_results;

void csm_late_start(void)
{
    csm_lock_init(&late_results.lock);
    late_results.first = NULL;
}

bool csm_late_begin(cushim_extras *extras)
{
    extras->pending = calloc(1, sizeof *extras->pending);
    if (!extras->pending)
        return false;
    extras->pending->output = extras->output;
    extras->output = &extras->pending->result;
    return true;
}

static void store_output(const struct cushim_late *late, uint64_t value)
{
    atomic_store((_Atomic(void *) *)late->output, (void *)(uintptr_t)value);
}

void csm_late_end(struct cushim_late *late, uint64_t value)
{
    store_output(late, value);
    free(late);
}

/* Once the ref is released, the caller's variable may be gone. */
static void store_unless_released(const struct cushim_late *late, uint64_t value)
{
    struct cushim_record *record = csm_record_lock(late->ref);
    if (!record || record->ownership != RELEASED)
        store_output(late, value);
    if (record)
        csm_record_unlock(record);
}

static bool deliver_one_result(void)
{
    csm_acquire(&late_results.lock);
    for (struct member *each = late_results.first; each; each = each->next) {
        struct cushim_late *late = CSM_CONTAINER(each, struct cushim_late, waiting);
        uint64_t value = csm_read_output(&late->result);
        if (!value)
            continue;
        cushim_ref ref = late->ref;
        if (csm_checking())
            csm_hooks.object_lives(late->kind, value);
        struct cushim_record *dead = csm_registry_fill(ref, value);
        store_unless_released(late, value);
        csm_list_remove(each);
        csm_unlock(&late_results.lock);
        csm_records_finish(dead);
        csm_unhold(ref);
        return true;
    }
    csm_unlock(&late_results.lock);
    return false;
}

void cushim_late_collect(void)
{
    csm_set_up();
    while (deliver_one_result())
        continue;
}

static cushim_status poll_for_result(struct task *task)
{
    struct cushim_late *late = CSM_CONTAINER(task, struct cushim_late, poll);
    uint64_t epoch = csm_retry_epoch();
    cushim_late_collect();
    csm_acquire(&late_results.lock);
    bool waits = late->waiting.place != NULL;
    csm_unlock(&late_results.lock);
    if (waits)
        csm_park(task, epoch, OBSTACLE_UNANNOUNCED);
    else
        free(late);
    return CUSHIM_OK;
}

void csm_late_await(struct cushim_late *late, const cushim_kind *kind, cushim_ref ref)
{
    late->kind = kind;
    late->ref = ref;
    late->poll.run = poll_for_result;
    csm_acquire(&late_results.lock);
    csm_list_add(&late_results.first, &late->waiting);
    csm_unlock(&late_results.lock);
    csm_put_off(&late->poll);
}

/* ---- runtime/objects/ownership.c ---- */


/* ---- runtime/objects/shares.h ---- */
/* Objects that other code is using out of cushim's sight, such as memory behind a NumPy array. */
#ifndef CUSHIM_SHARES_H
#define CUSHIM_SHARES_H


CSM_PRIVATE_BEGIN

/* For a held object. `*context` receives what csm_share_end wants. Explains no failure. */
cushim_status csm_share_begin(cushim_ref ref, struct context **context);
void csm_share_end(cushim_ref ref, struct context *context);
/* csm_record_lock, but NULL if it is shared. No share begins between the two. */
struct cushim_record *csm_record_lock_unless_shared(cushim_ref ref, bool *is_shared);

/* For a plain destroy that has taken its records and begun its teardown, if any. After false,
 * no share of what it ends can begin. */
CSM_COLD bool csm_ends_a_share(const cushim_destroy *destroy);
/* Explains, sets the library's code, and returns false. */
CSM_COLD bool csm_share_refuse(const cushim_library *library, const char *call);

CSM_PRIVATE_END

#endif

#include <stdlib.h>

/* What an owned record keeps alive. */
struct kept {
    struct context *context;
    bool is_child;
    cushim_ref parent;
    struct other_contexts *others;
};

static struct kept kept_by(const struct cushim_record *record)
{
    if (record->ownership == UNOWNED)
        return (struct kept){0};
    return (struct kept){record->context, record->context && !csm_is_context(record->kind),
                         record->parent, csm_other_contexts(record)};
}

static void let_go(struct kept kept)
{
    csm_unhold(kept.parent);
    if (kept.is_child)
        csm_context_remove_owned(kept.context);
    else
        csm_context_put(kept.context);
    for (struct other_contexts *other; (other = kept.others); free(other)) {
        kept.others = other->next;
        csm_context_remove_owned(other->context);
        csm_context_put(other->context);
    }
}

cushim_ref csm_record_own(struct cushim_record *record, cushim_ref parent)
{
    struct view view;
    record->ownership = OWNED;
    record->parent = csm_hold(parent, &view) ? parent : 0;
    if (kept_by(record).is_child)
        csm_context_add_owned(record->context);
    else
        csm_context_get(record->context);
    for (const struct other_contexts *each = csm_other_contexts(record); each; each = each->next)
        csm_context_add_owned(each->context);
    return csm_ref_of(POOL_OBJECTS, &record->slot);
}

void csm_record_move_and_unlock(struct cushim_record *record, struct context *context)
{
    struct kept before = kept_by(record);
    csm_record_set_context(record, context);
    if (record->ownership != UNOWNED)
        csm_context_add_owned(context);
    csm_record_unlock(record);
    let_go((struct kept){.context = before.context, .is_child = before.is_child});
}

static bool can_own_closure(const struct cushim_record *record)
{
    return record->kind->role == CUSHIM_ROLE_HANDLE;
}

static void retire(struct cushim_record *record)
{
    cushim_ref closure = can_own_closure(record) ? record->closure : 0;
    if (record->ownership != UNOWNED)
        let_go(kept_by(record));
    csm_slot_free(csm_thread()->caches, POOL_OBJECTS, &record->slot);
    if (closure)
        csm_closure_kill(closure);
}

void csm_record_finish(struct cushim_record *record, bool destroyed)
{
    bool is_reachable = record->shard;
    if (is_reachable)
        csm_record_lock_claimed(record);
    cushim_ref holder = record->has_holder ? csm_ref_of(POOL_OBJECTS, &record->slot) : 0;
    record->taken = false;
    if (!is_reachable || csm_record_unlock_last(record))
        retire(record);
    if (holder)
        csm_hooks.holder_retired(holder, destroyed);
}

CSM_COLD void csm_records_finish(struct cushim_record *chain)
{
    for (struct cushim_record *record; (record = csm_unchain(&chain));) {
        csm_record_left(record);
        csm_record_finish(record, false);
    }
}

CSM_COLD static struct cushim_record *settle_contest(struct cushim_record *record,
                                                     struct contest contest)
{
    struct context *context = csm_context_get(record->context); /* it may be only borrowed */
    struct cushim_record *dead = NULL;
    while (contest.rival) {
        bool lost = csm_context_yields(context, contest.context);
        csm_context_put(contest.context);
        contest = (struct contest){.beaten = contest.rival, .lost = lost};
        dead = csm_registry_add(record, &contest);
    }
    csm_context_put(context);
    return dead;
}

CSM_APART void csm_record_publish(struct cushim_record *record)
{
    if (csm_checking())
        csm_hooks.object_lives(record->kind, record->value);
    struct contest contest = {0};
    struct cushim_record *dead = csm_registry_add(record, &contest);
    if (contest.rival)
        dead = settle_contest(record, contest);
    if (dead)
        csm_records_finish(dead);
}

void csm_record_restore(struct cushim_record *record)
{
    if (csm_checking())
        csm_hooks.object_lives(record->kind, record->value);
    csm_records_finish(csm_registry_put_back(record));
}

void csm_records_sweep(struct context *context)
{
    for (size_t shard = 0; shard < OBJECT_SHARDS; shard++) {
        struct cushim_record *dead = csm_registry_sweep(context, shard);
        for (struct cushim_record *each = dead; each && csm_checking();
             each = csm_record_of(each->by_value.next))
            csm_hooks.object_dies(each, CSM_CONTEXT_END, csm_this_thread.teardown_call);
        csm_records_finish(dead);
    }
}

void csm_record_end(cushim_ref ref, const char *cause)
{
    struct cushim_record *dead = csm_registry_take_ref(ref);
    if (dead && cause && csm_checking())
        csm_hooks.object_dies(dead, cause, NULL);
    csm_records_finish(dead);
}

void csm_record_give_up_release(struct cushim_record *record)
{
    csm_record_lock_claimed(record);
    record->due = false;
    /* A plain destroy that had it may have failed and restored it meanwhile. */
    bool due_again = csm_record_falls_due(record);
    if (csm_record_unlock_last(record))
        retire(record);
    else if (due_again)
        csm_put_off(&record->task);
}

/* With its shard locked. A dead context's sweep may not have begun, or come this far. */
static bool is_live(const struct cushim_record *record)
{
    return record->listed && !(record->kind->fate == CUSHIM_CONTEXT_DIES && record->context &&
                               csm_context_is_gone(record->context));
}

cushim_status csm_consume(cushim_ref ref, struct cushim_record **due)
{
    *due = NULL;
    struct cushim_record *record = csm_record_lock(ref);
    if (!record)
        return CUSHIM_GONE;
    bool live = record->ownership == OWNED && is_live(record);
    if (record->ownership == OWNED)
        record->ownership = RELEASED; /* even if detached: that destroy may fail */
    if (live && csm_record_falls_due(record))
        *due = record;
    csm_record_unlock(record);
    return live ? CUSHIM_OK : CUSHIM_GONE;
}

static bool holds_anything(const struct cushim_record *record)
{
    return record->has_holder || (can_own_closure(record) && record->closure);
}

/* Once nobody owns it. What it holds must go on until it is destroyed. */
static bool is_worth_keeping(const struct cushim_record *record)
{
    return !record->inert &&
           (record->kind->always_recorded || csm_checking() || holds_anything(record));
}

cushim_status csm_disown(cushim_ref ref)
{
    bool is_shared;
    struct cushim_record *record = csm_record_lock_unless_shared(ref, &is_shared);
    if (is_shared)
        return csm_fail(0, "cushim_disown: other code is still using the object, which was shared "
                           "with it");
    if (!record)
        return csm_explain_gone(ref);
    if (record->ownership != OWNED || !is_live(record)) {
        csm_record_unlock(record);
        return csm_explain_gone(ref);
    }

    if (!is_worth_keeping(record) || (!holds_anything(record) && csm_record_merge_count(record))) {
        cushim_ref own_data = record->inert && can_own_closure(record) ? record->closure : 0;
        csm_record_unlist(record);
        record->ownership = RELEASED;
        csm_record_unlock(record);
        /* Its client may have closed, and dropped the data. */
        bool is_gone = own_data && !csm_closure_abandon(own_data);
        csm_record_left(record);
        csm_record_finish(record, false);
        return is_gone ? csm_explain_gone(ref) : CUSHIM_OK;
    }
    uint64_t stream = record->kind->role == CUSHIM_ROLE_STREAM ? record->value : 0;
    struct kept kept = kept_by(record);
    csm_record_set_unowned(record);
    if (kept.others)
        record->others = NULL;
    if (!record->sibling.place)
        record->context = NULL;
    csm_record_unlock(record);
    if (stream)
        csm_streams_remove(NULL, stream);
    let_go(kept);
    return CUSHIM_OK;
}

/* No sweep finds a record through those, so it stays until it is released. */
static bool has_lost_other_context(const struct cushim_record *record)
{
    const struct other_contexts *each = csm_other_contexts(record);
    while (each && !csm_context_is_gone(each->context))
        each = each->next;
    return each != NULL;
}

/* `accepted` has a bit for each ownership. */
static bool hold(cushim_ref ref, unsigned accepted, bool until_swept, struct view *view)
{
    struct cushim_record *record = csm_record_lock(ref);
    if (!record)
        return false;
    bool held = (until_swept ? record->listed : is_live(record)) &&
                !has_lost_other_context(record) && (accepted >> record->ownership & 1) &&
                !record->due && record->holds < UINT32_MAX;
    if (held) {
        record->holds++;
        csm_record_view(record, view);
    }
    csm_record_unlock(record);
    return held;
}

bool csm_hold(cushim_ref ref, struct view *view)
{
    return hold(ref, 1 << UNOWNED | 1 << OWNED | 1 << RELEASED, false, view);
}

bool csm_hold_if_owned(cushim_ref ref, struct view *view)
{
    return hold(ref, 1 << OWNED | 1 << RELEASED, false, view);
}

bool csm_hold_owned(cushim_ref ref, struct view *view)
{
    return hold(ref, 1 << OWNED, false, view);
}

bool csm_hold_until_swept(cushim_ref ref, struct view *view)
{
    return hold(ref, 1 << OWNED, true, view);
}

void csm_unhold(cushim_ref ref)
{
    struct cushim_record *record = csm_record_lock(ref);
    if (!record)
        return;
    record->holds -= record->holds > 0;
    bool due = csm_record_falls_due(record);
    csm_record_unlock(record);
    if (due)
        csm_put_off(&record->task);
}

bool csm_is_released(cushim_ref ref, bool only_memory)
{
    struct cushim_record *record = csm_record_lock(ref);
    if (!record)
        return false;
    bool released =
        record->ownership == RELEASED && (!only_memory || record->kind->role == CUSHIM_ROLE_MEMORY);
    csm_record_unlock(record);
    return released;
}

cushim_ref csm_give_closure(const cushim_kind *kind, uint64_t owner, cushim_ref closure)
{
    struct view view;
    struct cushim_record *record =
        csm_registry_look_up(kind, owner, &view) ? csm_record_lock(view.ref) : NULL;
    if (!record)
        return 0;
    cushim_ref replaced = 0;
    if (can_own_closure(record)) {
        replaced = record->closure;
        record->closure = closure;
    }
    csm_record_unlock(record);
    return replaced;
}

/* ---- runtime/objects/placement.c ---- */

/* ---- runtime/objects/placement.h ---- */
/* Which context an object belongs to, where that is not the one current at its creation. */
#ifndef CUSHIM_PLACEMENT_H
#define CUSHIM_PLACEMENT_H


CSM_PRIVATE_BEGIN

/* Each returns the id of a context, or 0. */

/* The primary context of the current device. */
CSM_COLD uint64_t csm_context_primary_here(cushim_driver *driver);

/* Where a library on top of the driver has worked if its call leaves no context current. */
CSM_COLD uint64_t csm_context_by_default(cushim_driver *driver);

/* The first of the contexts that a graph's nodes run in, if they run in any. The rest go
 * to `*others`, unless that is NULL. `current_id` is 0 if no context is current. */
CSM_COLD uint64_t csm_context_of_nodes(cushim_driver *driver, const cushim_kind *graph_kind,
                                       uint64_t graph, uint64_t current_id,
                                       struct other_contexts **others);

CSM_PRIVATE_END

#endif


#include <stdlib.h>

/* The library may not have retained it yet, if it starts on a thread of its own. Then cushim keeps
 * its count for good, as the library will, since the last release would end the context. */
uint64_t csm_context_primary_here(cushim_driver *driver)
{
    uint64_t current = csm_current_context(driver), primary;
    int device = 0;
    if ((current && csm_device_of_context(driver, current, &device)) ||
        csm_retain_primary(driver, device, &primary))
        return 0;
    if (primary == current)
        csm_release_primary(driver, device);
    const struct context *context = csm_context_at(driver, primary);
    return context ? context->id : 0;
}

uint64_t csm_context_by_default(cushim_driver *driver)
{
    bool active;
    uint64_t primary;
    if (csm_current_context(driver) || csm_primary_state(driver, 0, &active) || !active ||
        csm_primary_context(driver, 0, &primary))
        return 0;
    const struct context *context = csm_context_at(driver, primary);
    return context ? context->id : 0;
}

struct node_survey {
    cushim_driver *driver;
    struct context *first;          /* counted */
    struct other_contexts **others; /* may be NULL */
    uint64_t latest_handle;
    bool has_host_node, has_unplaced_node;
};

static void note_context(struct node_survey *survey, struct context *context)
{
    struct context *owner = csm_owning_context(context);
    if (!survey->first)
        survey->first = csm_context_get(context);
    if (!owner || owner == csm_owning_context(survey->first) || !survey->others)
        return;
    for (const struct other_contexts *each = *survey->others; each; each = each->next)
        if (each->context == owner)
            return;
    struct other_contexts *other = malloc(sizeof *other);
    if (other) {
        *other = (struct other_contexts){*survey->others, csm_context_get(owner)};
        *survey->others = other;
    }
}

static void survey_graph(struct node_survey *survey, uint64_t graph);

static void survey_node(struct node_survey *survey, uint64_t node)
{
    cushim_driver *driver = survey->driver;
    uint64_t handle;
    int type;
    bool known = csm_node_type(driver, node, &type) == 0;
    if (known && type == driver->values.host_node) {
        survey->has_host_node = true;
    } else if (known && type == driver->values.child_node &&
               csm_child_graph(driver, node, &handle) == 0) {
        survey_graph(survey, handle);
    } else if (known && type == driver->values.kernel_node &&
               (handle = csm_context_of_kernel_node(driver, node))) {
        if (handle != survey->latest_handle)
            note_context(survey, csm_context_at(driver, handle));
        survey->latest_handle = handle;
    } else if (!known || type != driver->values.empty_node) {
        survey->has_unplaced_node = true;
    }
}

static void survey_graph(struct node_survey *survey, uint64_t graph)
{
    void *few[32], **nodes = few;
    size_t count = 0;
    bool listed = csm_graph_nodes(survey->driver, graph, NULL, &count) == 0;
    if (listed && count > sizeof few / sizeof *few)
        listed = (nodes = calloc(count, sizeof *nodes)) != NULL;
    if (listed && count)
        listed = csm_graph_nodes(survey->driver, graph, nodes, &count) == 0;
    for (size_t i = 0; listed && i < count; i++)
        survey_node(survey, (uintptr_t)nodes[i]);
    survey->has_unplaced_node |= !listed;
    if (nodes != few)
        free(nodes);
}

static struct cushim_record *lock_by_value(const cushim_kind *kind, uint64_t value)
{
    struct view view;
    return csm_registry_look_up(kind, value, &view) ? csm_record_lock(view.ref) : NULL;
}

static uint64_t context_of_capture(const cushim_kind *graph_kind, uint64_t graph)
{
    struct cushim_record *record = lock_by_value(graph_kind, graph);
    if (!record)
        return 0;
    uint64_t id = csm_has_spare_word(record->kind) ? record->captured_in : 0;
    csm_record_unlock(record);
    return id;
}

/* The driver tells only where a kernel runs. A copy, a fill or an event runs where it was captured;
 * if that is not known, the kernels' context is the best guess, and then the current one. */
uint64_t csm_context_of_nodes(cushim_driver *driver, const cushim_kind *graph_kind, uint64_t graph,
                              uint64_t current_id, struct other_contexts **others)
{
    struct node_survey survey = {.driver = driver, .others = others};
    survey_graph(&survey, graph);
    uint64_t captured_in = survey.has_unplaced_node ? context_of_capture(graph_kind, graph) : 0;
    if (captured_in)
        note_context(&survey, csm_context_with_id(captured_in));
    if (current_id && (survey.has_host_node || (survey.has_unplaced_node && !survey.first)))
        note_context(&survey, csm_context_with_id(current_id));
    uint64_t id = survey.first ? survey.first->id : 0;
    csm_context_put(survey.first);
    return id;
}

static bool awaits_binding(const struct cushim_record *record)
{
    return record->listed && !record->bound && !record->due &&
           record->kind->fate != CUSHIM_CONTEXT_NONE;
}

void cushim_object_bind(const cushim_kind *kind, uint64_t value)
{
    csm_set_up();
    struct cushim_record *record = lock_by_value(kind, value);
    if (!record)
        return;
    cushim_ref ref = awaits_binding(record) ? csm_ref_of(POOL_OBJECTS, &record->slot) : 0;
    csm_record_unlock(record);

    cushim_driver *driver = ref ? csm_driver_of(kind->library) : NULL;
    if (!driver)
        return;
    uint64_t id = csm_context_by_default(driver);
    struct context *context =
        id ? csm_context_with_id(id) : csm_owning_context(csm_context_here(driver, 0));
    if (!context || !(record = csm_record_lock(ref)))
        return;
    if (!awaits_binding(record) || context->dead) {
        csm_record_unlock(record);
        return;
    }
    record->bound = true;
    csm_record_move_and_unlock(record, context);
}

/* ---- runtime/objects/pool.c ---- */
/* Such memory may go once the work on every other stream is done. Its own stream is dealt with in
 * the first way that is open:
 * 1. cushim knows that stream, or an allocation on it is lending a hand: the free goes on it.
 * 2. cushim made it, and it is gone or capturing: its last mark is passed.
 * 3. It is a default stream: the legacy stream is seen idle, which covers the per-thread ones.
 * 4. All the context's work is awaited. Other code may have queued work there since the last mark.
 *
 * A flush does not wait for the GPU where it need not: a stream of cushim's own then waits for the
 * marks, and the free goes on that. */


enum { SMALLEST_BATCH = 64, BATCH_PER_STREAM = 64, LARGEST_BATCH = 1024 };
enum { HOPE_FOR_A_HAND_NS = 50000000, HOPE_FOR_IDLE_NS = 1000000000 };

#define DEFAULT_STREAM (UINT64_C(1) << (TAG_SHIFT - 1))

struct lent_stream {
    uint64_t handle, name;
};

uint64_t csm_pool_name_stream(cushim_driver *driver, uint64_t stream, uint64_t id)
{
    if (id == NO_STREAM_ID && (!csm_can_mark(driver) || csm_stream_id(driver, stream, &id)))
        return 0;
    return (id & (DEFAULT_STREAM - 1)) |
           (csm_is_default_stream(driver, stream) ? DEFAULT_STREAM : 0);
}

static struct cushim_record *record_of_task(const struct task *task)
{
    return CSM_CONTAINER(task, struct cushim_record, task);
}

static bool is_behind_the_fence(const struct fence *fence, uint64_t stream_id)
{
    for (size_t i = 0; i < fence->pending.count; i++)
        if (fence->pending.at[i]->stream_id != stream_id)
            return false;
    return true;
}

/* Frees the tasks at the head of the queue whose stream has that name, as far as it can. */
static void free_on(uint64_t stream, uint64_t name, struct queue *tasks, const struct round *round,
                    const struct turn *turn)
{
    while (tasks->first && record_of_task(tasks->first)->stream == name &&
           csm_turn_goes_on(turn, round->generation)) {
        struct task *task = csm_queue_pop(tasks);
        if (csm_release_on_stream(task, stream))
            continue;
        struct queue rest = *tasks;
        *tasks = (struct queue){0};
        csm_queue_push(tasks, task);
        csm_queue_move(tasks, &rest);
        return;
    }
}

static void free_on_recorded(const struct visit *visit, cushim_ref ref, struct queue *tasks,
                             const struct round *round, const struct turn *turn)
{
    struct view stream;
    if (!csm_hold(ref, &stream))
        return;
    struct access access = {.keys = {{GATE_STREAM, stream.value}}};
    if (csm_access_try(&access)) {
        /* A plain destroy ignores holds. It detaches first, and then waits for accesses. */
        if (csm_hold(ref, &stream)) {
            struct made_stream made = {0}; /* to ask for its id would ruin a capture on it */
            bool capturing;
            csm_streams_look_up(stream.value, &made);
            if (is_behind_the_fence(&round->fence, made.id) &&
                csm_is_capturing(visit->driver, stream.value, &capturing) == 0 && !capturing)
                free_on(stream.value, ref, tasks, round, turn);
            csm_unhold(ref);
        }
        csm_access_end(&access);
    }
    csm_unhold(ref);
}

/* For an allocation that has to wait for them. A drain before the mark has missed them. */
static void announce_frees(const struct visit *visit, uint64_t stream)
{
    csm_mark_frees(visit->driver, stream);
    csm_note_frees(visit->context);
}

static void free_on_lent(const struct visit *visit, struct queue *tasks, const struct round *round,
                         const struct turn *turn)
{
    const struct lent_stream *lent = turn->guest;
    free_on(lent->handle, lent->name, tasks, round, turn);
    announce_frees(visit, lent->handle);
}

/* 0 if it cannot be had. */
static uint64_t stream_behind(const struct visit *visit, const struct fence *fence)
{
    uint64_t stream;
    if (csm_create_stream(visit->driver, &stream))
        return 0;
    for (size_t i = 0; i < fence->pending.count; i++) {
        if (!csm_mark_delays(visit, fence->pending.at[i], stream)) {
            csm_destroy_stream(visit->driver, stream);
            return 0;
        }
    }
    return stream;
}

/* The first way, and a flush's. Returns whether any is left whose stream cushim has no record of.
 */
static bool free_in_order(const struct visit *visit, struct round *round, const struct turn *turn)
{
    const struct lent_stream *lent = turn->guest;
    const struct fence *fence = &round->fence;
    bool hurries = round->generation <= turn->hurried && fence->pending.count && !turn->pressed;
    bool any_unknown = false;
    uint64_t own_stream = 0;
    struct queue tasks = round->tasks;
    round->tasks.first = NULL;
    while (tasks.first) {
        uint64_t name = record_of_task(tasks.first)->stream;
        bool has_record = csm_ref_in(POOL_OBJECTS, name);
        bool can_go = is_behind_the_fence(fence, name & ~DEFAULT_STREAM);
        if (has_record)
            free_on_recorded(visit, name, &tasks, round, turn);
        else if (name && can_go && lent && lent->name == name)
            free_on_lent(visit, &tasks, round, turn);
        else if (name && can_go)
            visit->context->wanted_stream = name;

        bool is_left = tasks.first && record_of_task(tasks.first)->stream == name;
        if (is_left && has_record && hurries &&
            (own_stream || (own_stream = stream_behind(visit, fence)))) {
            csm_this_thread.own_stream = own_stream;
            free_on(own_stream, name, &tasks, round, turn);
        }
        for (; tasks.first && record_of_task(tasks.first)->stream == name;
             any_unknown |= !has_record)
            csm_queue_push(&round->tasks, csm_queue_pop(&tasks));
    }
    if (own_stream) {
        announce_frees(visit, own_stream);
        csm_this_thread.own_stream = 0;
        csm_destroy_stream(visit->driver, own_stream);
    }
    return any_unknown;
}

static bool all_are_of_default_streams(const struct round *round)
{
    for (const struct task *task = round->tasks.first; task; task = task->next) {
        uint64_t name = record_of_task(task)->stream;
        if (!csm_ref_in(POOL_OBJECTS, name) && !(name & DEFAULT_STREAM))
            return false;
    }
    return true;
}

static enum round_state await_all(const struct visit *visit, struct round *round,
                                  const struct turn *turn)
{
    if (round->fence.pending.count || turn->guest || !csm_round_finds_calm(visit, round, turn))
        return ROUND_WAITS;
    return csm_await_all_work(visit, &round->fence) ? ROUND_READY : ROUND_HELD_BACK;
}

/* The last two ways. Asking the legacy stream would ruin a capture that begins on a blocking one
 * just then, so it is given up in a context where other code has been seen to begin one. */
static enum round_state await_unknown_streams(const struct visit *visit, struct round *round,
                                              const struct turn *turn)
{
    struct context *context = visit->context;
    struct access access = {.keys = {csm_captures_key(context)}};
    if (!context->has_hidden_captures && all_are_of_default_streams(round) &&
        csm_access_try(&access)) {
        bool idle;
        int status = csm_query_legacy_stream(visit->driver, &idle);
        csm_access_end(&access);
        if (status)
            context->has_hidden_captures = true;
        else if (idle || csm_now() - round->since < HOPE_FOR_IDLE_NS)
            return idle ? ROUND_READY : ROUND_WAITS;
    }
    return await_all(visit, round, turn);
}

static enum round_state judge_pool(const struct visit *visit, struct round *round,
                                   const struct turn *turn)
{
    const struct fence *fence = &round->fence;
    bool hurries = round->generation <= turn->flushed;
    if (fence->capturing && !turn->pressed)
        return ROUND_HELD_BACK;
    if (fence->capturing || csm_has_unmarked_work(visit->context))
        return await_all(visit, round, turn);
    if (fence->pending.count > 2 && !hurries) /* a stream has at most two */
        return ROUND_WAITS;

    bool any_unknown = free_in_order(visit, round, turn);
    if (fence->pending.count)
        return ROUND_WAITS;
    if (any_unknown && (turn->guest || (!hurries && csm_now() - round->since < HOPE_FOR_A_HAND_NS)))
        return ROUND_WAITS;
    return any_unknown ? await_unknown_streams(visit, round, turn) : ROUND_READY;
}

void csm_advance_pool(struct lane *lane, struct turn *turn)
{
    struct context *context = lane->owner;
    context->pool_backlog = 0;
    context->wanted_stream = 0;
    csm_rounds_advance(lane, turn, judge_pool);
}

CSM_APART static void take_pool_turn(cushim_driver *driver, struct context *context,
                                     uint64_t stream, uint64_t wanted)
{
    csm_context_get(context);
    struct lent_stream lent = {stream, csm_pool_name_stream(driver, stream, NO_STREAM_ID)};
    if (!wanted || lent.name == wanted)
        csm_lane_borrow(&context->lanes[LANE_POOL], &lent);
    csm_context_put(context);
}

void csm_pool_lend_a_hand(cushim_driver *driver, struct context *context, uint64_t stream)
{
    size_t batch = SMALLEST_BATCH + BATCH_PER_STREAM * context->stream_count;
    bool is_full = context->pool_backlog >= (batch < LARGEST_BATCH ? batch : LARGEST_BATCH);
    uint64_t wanted = context->wanted_stream;
    if (is_full || wanted)
        take_pool_turn(driver, context, stream, is_full ? 0 : wanted);
}

/* ---- runtime/objects/ranges.c ---- */
/* A range that holds an address starts in that address's cell or one of the LEVEL_SPAN before it.
 * Ranges of one level are wider than its cells, so few share a cell. The index reads only a
 * record's immutable fields, and the registry has the last word on whether it is live. */

struct range_shard {
    _Alignas(CSM_CACHE_LINE) csm_spinlock lock; /* guards the rest */
    struct table table;
    struct link *only_bucket;
};

static struct range_shard range_shards[OBJECT_SHARDS];

/* A bit for each level that has ever been used. Set before the first insertion there. */
static _Atomic uint32_t levels_used;

void csm_ranges_start(void)
{
    for (struct range_shard *shard = range_shards; shard < range_shards + OBJECT_SHARDS; shard++) {
        shard->lock = false;
        csm_table_init(&shard->table, &shard->only_bucket);
    }
}

static unsigned level_of(uint64_t size)
{
    unsigned bits = csm_bit_width(size - 1);
    return (bits - CELL_BITS - 1) / LEVEL_BITS;
}

static uint64_t hash_of_cell(uint64_t cell, unsigned level)
{
    return csm_hash(cell ^ (uint64_t)level << 56);
}

static struct cushim_record *record_of(const struct link *link)
{
    return CSM_CONTAINER(link, struct cushim_record, by_range);
}

static uint64_t hash_of_range(const struct link *link)
{
    const struct cushim_record *record = record_of(link);
    unsigned level = level_of(record->size);
    return hash_of_cell(csm_cell_of(record->value, level), level);
}

static struct range_shard *lock_range_shard(uint64_t hash)
{
    struct range_shard *shard = &range_shards[hash >> (64 - OBJECT_SHARD_BITS)];
    csm_spin_lock(&shard->lock);
    return shard;
}

void csm_ranges_add_large(struct cushim_record *record)
{
    uint32_t level_bit = UINT32_C(1) << level_of(record->size);
    if (!(levels_used & level_bit))
        levels_used |= level_bit;
    uint64_t hash = hash_of_range(&record->by_range);
    struct range_shard *shard = lock_range_shard(hash);
    csm_table_insert(&shard->table, &record->by_range, hash, hash_of_range);
    csm_spin_unlock(&shard->lock);
}

void csm_ranges_remove_large(struct cushim_record *record)
{
    uint64_t hash = hash_of_range(&record->by_range);
    struct range_shard *shard = lock_range_shard(hash);
    csm_table_remove(&shard->table, &record->by_range, hash, hash_of_range);
    csm_spin_unlock(&shard->lock);
}

uint32_t csm_range_levels(void)
{
    return levels_used;
}

size_t csm_ranges_in_cell(const char *space, uint64_t cell, unsigned level, uint64_t address,
                          cushim_ref refs[RANGE_CANDIDATES])
{
    size_t count = 0;
    uint64_t hash = hash_of_cell(cell, level);
    struct range_shard *shard = lock_range_shard(hash);
    for (struct link *link = *csm_table_chain(&shard->table, hash);
         link && count < RANGE_CANDIDATES; link = link->next)
        if (csm_record_holds(record_of(link), space, address))
            refs[count++] = csm_ref_of(POOL_OBJECTS, &record_of(link)->slot);
    csm_spin_unlock(&shard->lock);
    return count;
}

/* ---- runtime/objects/registry.c ---- */
/* Invariants, each kept under the lock of the shard concerned:
 * - A listed record is in its shard's table, in its totals and, if its context lives, in that
 *   context's list for this shard.
 * - Only counts of counted kinds share a key. counts.c files those, in the range index too.
 * - Any other large range enters the range index before it is listed, and leaves it after it is
 * unlisted but before it is restored or retired. */


struct shard {
    _Alignas(CSM_CACHE_LINE) csm_spinlock lock; /* guards the rest */
    struct table table;
    uint64_t bytes;
    uint32_t allocations, inert;
    struct link *only_bucket;
};

static struct shard shards[OBJECT_SHARDS];

atomic_bool csm_has_per_context_objects;

void csm_registry_start(void)
{
    for (struct shard *shard = shards; shard < shards + OBJECT_SHARDS; shard++) {
        *shard = (struct shard){0};
        csm_table_init(&shard->table, &shard->only_bucket);
    }
    csm_ranges_start();
}

static struct shard *shard_of(uint64_t hash)
{
    return &shards[hash >> (64 - OBJECT_SHARD_BITS)];
}

static struct shard *lock_shard(uint64_t hash)
{
    struct shard *shard = shard_of(hash);
    csm_spin_lock(&shard->lock);
    return shard;
}

/* Relaxed: it changes only under the lock of the shard that it names or comes to name, and
 * csm_record_lock reads it again under that lock. */
static unsigned shard_number(struct cushim_record *record)
{
    return atomic_load_explicit(&record->shard, memory_order_relaxed);
}

static void set_shard(struct cushim_record *record, const struct shard *shard)
{
    atomic_store_explicit(&record->shard, shard ? shard - shards + 1 : 0, memory_order_relaxed);
}

static bool is_count(const struct cushim_record *record)
{
    return record->kind->counted && !record->inert;
}

/* One with this ownership, or else any. */
static struct cushim_record *best_match(struct shard *shard, uint64_t hash, const struct key *key,
                                        enum ownership wanted)
{
    struct cushim_record *first = csm_first_with_key(&shard->table, hash, key);
    return first && first->kind->counted ? csm_counts_pick(&shard->table, first, wanted) : first;
}

static void tally(struct shard *shard, const struct cushim_record *record, int sign)
{
    if (record->inert) {
        shard->inert += sign;
    } else if (record->kind->role == CUSHIM_ROLE_MEMORY) {
        shard->allocations += sign;
        shard->bytes += sign * record->size;
    }
}

static void unlist(struct shard *shard, uint64_t hash, struct cushim_record *record)
{
    if (is_count(record))
        csm_counts_remove(&shard->table, record);
    else
        csm_table_remove(&shard->table, &record->by_value, hash, csm_hash_listed);
    tally(shard, record, -1);
    csm_list_remove(&record->sibling);
    record->listed = false;
    record->taken = true;
    record->had_context = record->context != NULL;
    record->context_id = record->context ? record->context->id : 0;
    if (record->ownership == UNOWNED) {
        /* No ref to it is out, so its detacher can finish it without the lock. */
        record->context = NULL;
        set_shard(record, NULL);
    }
}

void csm_record_unlist(struct cushim_record *record)
{
    uint64_t hash = csm_hash_first(record);
    unlist(shard_of(hash), hash, record);
}

void csm_record_left(struct cushim_record *record)
{
    if (!is_count(record))
        csm_ranges_remove(record);
}

bool csm_record_merge_count(struct cushim_record *record)
{
    const struct key key = csm_key_of(record);
    uint64_t hash = csm_hash_key(&key);
    return is_count(record) &&
           csm_counts_merge(csm_first_with_key(&shard_of(hash)->table, hash, &key), record);
}

void csm_record_set_unowned(struct cushim_record *record)
{
    record->ownership = UNOWNED;
    if (!is_count(record))
        return;
    struct table *table = &shard_of(csm_hash_first(record))->table;
    if (record->follows) {
        csm_counts_remove(table, record);
        csm_counts_add(table, record);
    }
}

/* Memory of another context, or of another known size, has only been given the same address. */
static bool are_counts_of_one(const struct cushim_record *a, const struct cushim_record *b)
{
    bool differ = a->context != b->context || (a->size && b->size && a->size != b->size);
    return a->kind->counted && b->kind->counted && !(a->kind->role == CUSHIM_ROLE_MEMORY && differ);
}

/* With the shard locked. Returns false if the record has no place there after all. */
static bool make_room(struct shard *shard, uint64_t hash, struct cushim_record *record, bool is_new,
                      struct cushim_record **dead)
{
    const struct key key = csm_key_of(record);
    for (struct cushim_record *old; (old = csm_first_with_key(&shard->table, hash, &key));) {
        if (are_counts_of_one(old, record))
            return record->ownership != UNOWNED || !csm_counts_merge(old, record);
        if (!is_new)
            return false;
        unlist(shard, hash, old);
        csm_chain(dead, old);
    }
    return true;
}

static void list_record(struct shard *shard, uint64_t hash, struct cushim_record *record)
{
    if (record->ownership != UNOWNED && !record->inert)
        csm_shortcuts_add(record);
    record->follows = false;
    if (is_count(record))
        csm_counts_add(&shard->table, record);
    else
        csm_table_insert(&shard->table, &record->by_value, hash, csm_hash_listed);
    tally(shard, record, +1);
}

/* With the shard locked: whether a new record would displace an unbeaten one of another context. */
static bool meets_rival(struct shard *shard, uint64_t hash, const struct cushim_record *record,
                        struct contest *contest)
{
    if (!record->context || record->kind->fate != CUSHIM_CONTEXT_DIES)
        return false;
    const struct key key = csm_key_of(record);
    struct cushim_record *old = csm_first_with_key(&shard->table, hash, &key);
    if (!old || old->context == record->context || are_counts_of_one(old, record) ||
        csm_ref_of(POOL_OBJECTS, &old->slot) == contest->beaten)
        return false;
    contest->rival = csm_ref_of(POOL_OBJECTS, &old->slot);
    contest->context = csm_context_get(csm_fatal_context(old));
    return true;
}

/* `contest` is NULL unless the record is new. */
CSM_APART static struct cushim_record *insert(struct cushim_record *record, struct contest *contest,
                                              bool context_died)
{
    uint64_t hash = csm_hash_first(record);
    struct cushim_record *dead = NULL;
    if (!is_count(record))
        csm_ranges_add(record);

    struct shard *shard = lock_shard(hash);
    if (contest && !context_died && meets_rival(shard, hash, record, contest)) {
        csm_spin_unlock(&shard->lock);
        csm_record_left(record);
        return NULL;
    }
    struct context *context = record->context;
    context_died |= context && context->dead;
    bool lives = !(context_died && record->kind->fate == CUSHIM_CONTEXT_DIES) &&
                 (record->inert || make_room(shard, hash, record, contest != NULL, &dead));
    record->listed = lives;
    record->taken = !lives;
    record->sibling.place = NULL;
    if (lives && context && !context_died)
        csm_list_add(&context->objects[shard - shards], &record->sibling);
    else if (record->ownership == UNOWNED)
        record->context = NULL;
    if (lives)
        list_record(shard, hash, record);
    else
        csm_chain(&dead, record);
    set_shard(record, lives || record->ownership != UNOWNED ? shard : NULL);
    bool due = lives && csm_record_falls_due(record);
    csm_spin_unlock(&shard->lock);

    if (due)
        csm_put_off(&record->task);
    return dead;
}

struct cushim_record *csm_registry_add(struct cushim_record *record, struct contest *contest)
{
    return insert(record, contest, contest->lost);
}

/* With the shard locked: any record of this value, whatever its space. */
static struct cushim_record *first_at(const struct shard *shard, uint64_t hash, uint64_t value)
{
    struct cushim_record *record = csm_record_of(*csm_table_chain(&shard->table, hash));
    while (record && record->value != value)
        record = csm_record_of(record->by_value.next);
    return record;
}

bool csm_registry_add_allocation(struct cushim_record *record)
{
    uint64_t hash = csm_hash_address(record->value);
    struct context *context = record->context;
    csm_ranges_add(record);
    struct shard *shard = lock_shard(hash);
    if ((context && context->dead) || first_at(shard, hash, record->value)) {
        csm_spin_unlock(&shard->lock);
        csm_ranges_remove(record);
        return false;
    }
    if (record->ownership != UNOWNED)
        csm_shortcuts_add(record);
    record->listed = true;
    record->taken = record->follows = false;
    record->sibling.place = NULL;
    if (context)
        csm_list_add(&context->objects[shard - shards], &record->sibling);
    shard->allocations++;
    shard->bytes += record->size;
    csm_table_insert(&shard->table, &record->by_value, hash, csm_hash_listed);
    set_shard(record, shard);
    csm_spin_unlock(&shard->lock);
    return true;
}

struct cushim_record *csm_registry_take_allocation(const cushim_kind *kind, uint64_t address)
{
    uint64_t hash = csm_hash_address(address);
    struct shard *shard = lock_shard(hash);
    struct cushim_record *record = first_at(shard, hash, address);
    if (record && (record->inert || record->kind->counted || record->counts != 1 ||
                   !csm_same_text(record->kind->space, kind->space)))
        record = NULL;
    if (record)
        unlist(shard, hash, record);
    csm_spin_unlock(&shard->lock);
    if (record) {
        record->by_value.next = NULL;
        csm_ranges_remove(record);
    }
    return record;
}

struct cushim_record *csm_registry_put_back(struct cushim_record *record)
{
    bool context_died = false;
    if (record->ownership == UNOWNED && record->had_context) {
        record->context = csm_context_with_id(record->context_id);
        context_died = !record->context;
    }
    return insert(record, NULL, context_died);
}

static bool has_died(const struct cushim_record *record)
{
    return record->kind->fate == CUSHIM_CONTEXT_DIES && record->context && record->context->dead;
}

struct cushim_record *csm_registry_fill(cushim_ref ref, uint64_t value)
{
    struct cushim_record *record = csm_record_lock(ref), *dead = NULL;
    if (!record)
        return NULL;
    uint64_t hash = csm_hash_key(&(struct key){record->kind, value, 0});
    struct shard *from = &shards[shard_number(record) - 1], *to = shard_of(hash);
    if (to != from)
        csm_spin_lock(&to->lock);
    /* A sweep may have passed the new shard, but then the context is marked. */
    if (record->listed && !has_died(record)) {
        csm_table_remove(&from->table, &record->by_value, csm_hash_first(record), csm_hash_listed);
        tally(from, record, -1);
        csm_list_remove(&record->sibling);
        record->value = value;
        record->inert = false;
        make_room(to, hash, record, true, &dead);
        list_record(to, hash, record);
        set_shard(record, to);
        if (record->context && !record->context->dead)
            csm_list_add(&record->context->objects[to - shards], &record->sibling);
    }
    if (to != from)
        csm_spin_unlock(&to->lock);
    csm_spin_unlock(&from->lock);
    return dead;
}

void csm_record_set_context(struct cushim_record *record, struct context *context)
{
    csm_list_remove(&record->sibling);
    record->context = context;
    csm_list_add(&context->objects[shard_number(record) - 1], &record->sibling);
}

struct cushim_record *csm_registry_take_ref(cushim_ref ref)
{
    struct cushim_record *record = csm_record_lock(ref), *chain = NULL;
    if (!record)
        return NULL;
    struct shard *shard = &shards[shard_number(record) - 1];
    if (record->listed) {
        csm_record_unlist(record);
        csm_chain(&chain, record);
    }
    csm_spin_unlock(&shard->lock);
    return chain;
}

CSM_APART uint64_t csm_registry_take(const cushim_kind *kind, uint64_t value, uint64_t context_id,
                                     uint64_t counts, struct cushim_record **chain)
{
    const struct key key = {kind, value, context_id};
    uint64_t hash = csm_hash_key(&key), partial = 0;
    struct cushim_record *earlier = *chain;

    struct shard *shard = lock_shard(hash);
    for (struct cushim_record *record;
         counts && (record = best_match(shard, hash, &key, UNOWNED));) {
        if (record->counts > counts) {
            partial = record->ownership == UNOWNED ? counts : 0;
            record->counts -= partial;
            break;
        }
        counts -= record->counts;
        unlist(shard, hash, record);
        csm_chain(chain, record);
    }
    csm_spin_unlock(&shard->lock);

    for (struct cushim_record *each = *chain; each != earlier;
         each = csm_record_of(each->by_value.next))
        csm_record_left(each);
    return partial;
}

void csm_registry_return_counts(const cushim_kind *kind, uint64_t value, uint64_t counts)
{
    const struct key key = {kind, value, 0};
    uint64_t hash = csm_hash_key(&key);
    struct shard *shard = lock_shard(hash);
    struct cushim_record *record = best_match(shard, hash, &key, UNOWNED);
    if (record && record->ownership == UNOWNED)
        record->counts += counts;
    csm_spin_unlock(&shard->lock);
}

bool csm_registry_detach(struct cushim_record *record)
{
    struct shard *shard = &shards[shard_number(record) - 1];
    csm_spin_lock(&shard->lock);
    bool listed = record->listed;
    if (listed) {
        csm_record_unlist(record);
        set_shard(record, NULL); /* nothing has a use for its ref any more */
    }
    csm_spin_unlock(&shard->lock);
    if (listed)
        csm_record_left(record);
    return listed;
}

struct cushim_record *csm_registry_sweep(struct context *context, size_t shard)
{
    struct cushim_record *dead = NULL;
    csm_spin_lock(&shards[shard].lock);
    while (context->objects[shard]) {
        struct cushim_record *record =
            CSM_CONTAINER(context->objects[shard], struct cushim_record, sibling);
        if (record->kind->fate == CUSHIM_CONTEXT_DIES) {
            csm_record_unlist(record);
            csm_chain(&dead, record);
            continue;
        }
        csm_list_remove(&record->sibling);
        if (record->ownership == UNOWNED)
            record->context = NULL;
    }
    csm_spin_unlock(&shards[shard].lock);
    return dead;
}

struct cushim_record *csm_registry_take_children(struct context *context,
                                                 bool (*test)(const struct cushim_record *))
{
    struct cushim_record *chain = NULL;
    for (size_t shard = 0; shard < OBJECT_SHARDS; shard++) {
        csm_spin_lock(&shards[shard].lock);
        for (struct member *each = context->objects[shard], *next; each; each = next) {
            next = each->next;
            struct cushim_record *record = CSM_CONTAINER(each, struct cushim_record, sibling);
            if (test(record)) {
                csm_record_unlist(record);
                csm_chain(&chain, record);
            }
        }
        csm_spin_unlock(&shards[shard].lock);
    }
    return chain;
}

struct cushim_record *csm_record_lock(cushim_ref ref)
{
    struct cushim_record *record = (struct cushim_record *)csm_slot_find(POOL_OBJECTS, ref);
    /* A late result moves its record to another shard. */
    for (unsigned number; record && (number = shard_number(record));) {
        csm_spin_lock(&shards[number - 1].lock);
        bool moved = shard_number(record) != number;
        if (!moved && csm_ref_of(POOL_OBJECTS, &record->slot) == ref)
            return record;
        csm_spin_unlock(&shards[number - 1].lock);
        if (!moved)
            break;
    }
    return NULL;
}

void csm_record_lock_claimed(struct cushim_record *record)
{
    csm_spin_lock(&shards[shard_number(record) - 1].lock);
}

void csm_record_unlock(struct cushim_record *record)
{
    csm_spin_unlock(&shards[shard_number(record) - 1].lock);
}

bool csm_record_unlock_last(struct cushim_record *record)
{
    struct shard *shard = &shards[shard_number(record) - 1];
    bool last = !record->listed && !record->taken && !record->due;
    if (last)
        set_shard(record, NULL);
    csm_spin_unlock(&shard->lock);
    return last;
}

void csm_record_view(struct cushim_record *record, struct view *view)
{
    const struct context *context = record->context;
    bool lives = context && !context->dead;
    *view = (struct view){
        .ref = csm_ref_of(POOL_OBJECTS, &record->slot),
        .ownership = record->ownership,
        .kind = record->kind,
        .value = record->value,
        .size = record->size,
        .driver = lives ? context->driver : NULL,
        .context_handle = lives ? context->handle : 0,
        .context_id = lives ? context->id : 0,
        .creator = record->creator,
        .creator_thread = record->creator_thread,
    };
    if (record->kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT)
        view->context_handle = record->context_handle;
}

bool csm_registry_has(const cushim_kind *kind, uint64_t value)
{
    const struct key key = {kind, value, 0};
    uint64_t hash = csm_hash_key(&key);
    struct shard *shard = lock_shard(hash);
    bool has = csm_first_with_key(&shard->table, hash, &key) != NULL;
    csm_spin_unlock(&shard->lock);
    return has;
}

bool csm_registry_look_up(const cushim_kind *kind, uint64_t value, struct view *view)
{
    const struct key key = {kind, value, 0};
    uint64_t hash = csm_hash_key(&key);
    struct shard *shard = lock_shard(hash);
    struct cushim_record *record = best_match(shard, hash, &key, OWNED);
    if (record)
        csm_record_view(record, view);
    csm_spin_unlock(&shard->lock);
    return record != NULL;
}

static bool is_handle(const struct cushim_record *record, uint64_t value, uint64_t context_id)
{
    const cushim_kind *kind = record->kind;
    return record->value == value && kind->role == CUSHIM_ROLE_HANDLE && !record->inert &&
           !record->follows &&
           (kind->per_context ? csm_key_of(record).context_id : 0) == context_id;
}

bool csm_registry_find_handle(uint64_t value, uint64_t context_id, struct view *view)
{
    if (!value)
        return false;
    uint64_t hash = context_id ? csm_hash_aside(csm_hash(value), context_id) : csm_hash(value);
    struct shard *shard = lock_shard(hash);
    struct cushim_record *record = csm_record_of(*csm_table_chain(&shard->table, hash));
    while (record && !is_handle(record, value, context_id))
        record = csm_record_of(record->by_value.next);
    if (record && record->kind->counted)
        record = csm_counts_pick(&shard->table, record, OWNED);
    if (record)
        csm_record_view(record, view);
    csm_spin_unlock(&shard->lock);
    return record != NULL;
}

bool csm_record_offer(struct cushim_record *record, record_taker *take, void *state)
{
    return take(record, state) ||
           (is_count(record) &&
            csm_counts_offer(&shards[shard_number(record) - 1].table, record, take, state));
}

bool csm_registry_look_in_cell(const char *space, uint64_t cell, uint64_t address,
                               record_taker *take, void *state)
{
    uint64_t hash = csm_hash(cell);
    struct shard *shard = lock_shard(hash);
    struct cushim_record *record = csm_record_of(*csm_table_chain(&shard->table, hash));
    while (record && (record->inert || !csm_record_holds(record, space, address) ||
                      !csm_record_offer(record, take, state)))
        record = csm_record_of(record->by_value.next);
    csm_spin_unlock(&shard->lock);
    return record != NULL;
}

void csm_registry_visit(void (*visit)(struct cushim_record *, void *), void *state)
{
    for (struct shard *shard = shards; shard < shards + OBJECT_SHARDS; shard++) {
        csm_spin_lock(&shard->lock);
        for (size_t i = 0; i <= shard->table.mask; i++)
            for (const struct link *link = shard->table.buckets[i]; link; link = link->next)
                visit(csm_record_of(link), state);
        csm_spin_unlock(&shard->lock);
    }
}

void cushim_count(cushim_counts *counts)
{
    if (!counts)
        return;
    csm_set_up();
    *counts = (cushim_counts){0};
    for (struct shard *shard = shards; shard < shards + OBJECT_SHARDS; shard++) {
        csm_spin_lock(&shard->lock);
        counts->objects += shard->table.count - shard->inert;
        counts->allocations += shard->allocations;
        counts->bytes += shard->bytes;
        csm_spin_unlock(&shard->lock);
    }
    csm_closures_count(counts);
}

/* ---- runtime/objects/release.c ---- */
/* A release runs on any thread, with any context current and any capture in progress. So it
 * - stays inside an access, which keeps the object's context from ending under it;
 * - compares the context's id first, which exposes a reset by code that bypasses cushim;
 * - relaxes this thread's capture mode, and pushes and pops where it needs a context. */


#include <inttypes.h>

enum { LONGEST_INSISTENCE_MS = 1000 };

enum outcome {
    GO_ON,
    DONE,
    FAILED,       /* explained, and not to be retried */
    DEAD,         /* it died with its context */
    TAKEN,        /* by a plain destroy, which restores it if it fails, or by a sweep */
    CONTEXT_DEAD, /* and nobody had noticed */
    /* The rest are tried again. */
    WRONG_THREAD,
    BARRED,            /* by another thread's call */
    BARRED_BY_CAPTURE, /* which will announce its end */
    KEPT_FOR_CAPTURE,  /* a stream, whose own capture may yet be ended */
    IN_PROGRESS,       /* its library is still busy with it */
    CAPTURING          /* its stream is, perhaps in a capture that cushim does not know */
};

struct release {
    struct cushim_record *record;
    const cushim_kind *kind;
    cushim_driver *driver;   /* may be NULL */
    struct context *context; /* NULL if it has none that lives */
    bool is_behind_work, detached;
    struct context *ended; /* to be buried */
};

static enum outcome judge(const struct release *release, const cushim_library *library,
                          int64_t status, const char *doing)
{
    const cushim_codes *codes = &library->codes;
    if (status == codes->ok || status == codes->deinitialized)
        return DONE;
    if (status == codes->not_permitted && !csm_this_thread.is_worker)
        return WRONG_THREAD;
    csm_fail(status, "cannot release %s 0x%" PRIx64 " from %s: %s gave %s", release->kind->name,
             release->record->value, release->record->creator, doing,
             csm_code_text(library, status).text);
    return FAILED;
}

/* For a step on the way to the destroy. */
static enum outcome judge_step(const struct release *release, int status, const char *doing)
{
    return status ? judge(release, release->driver->library, status, doing) : GO_ON;
}

static bool detach(struct release *release)
{
    if (!release->detached)
        release->detached = csm_registry_detach(release->record);
    return release->detached;
}

static void note_death(const struct release *release, const char *destroyer)
{
    if (csm_checking())
        csm_hooks.object_dies(release->record, "cushim_release", destroyer);
}

static bool is_listed(struct cushim_record *record)
{
    csm_record_lock_claimed(record);
    bool listed = record->listed;
    csm_record_unlock(record);
    return listed;
}

static enum outcome call_destroyer(const struct release *release)
{
    const struct cushim_record *record = release->record;
    const cushim_kind *kind = release->kind;
    const cushim_traits *traits = kind->traits;
    if (traits && traits->needs_its_thread && record->creator_thread != csm_this_thread_id()) {
        csm_fail(kind->library->codes.invalid,
                 "cannot release %s 0x%" PRIx64 " from %s: the thread that made it has ended",
                 kind->name, record->value, record->creator);
        return FAILED;
    }
    bool is_broken = false;
    if (traits && traits->progress) {
        int64_t state = traits->progress(record->value);
        if (state == traits->in_progress)
            return IN_PROGRESS;
        is_broken = state != kind->library->codes.ok;
    }
    const char *destroyer = is_broken ? traits->aborter : kind->destroyer;
    note_death(release, destroyer);
    int64_t status =
        (is_broken ? traits->abort : kind->destroy)(record->value, record->size, record->counts);
    return judge(release, kind->library, status, destroyer);
}

/* A library on top of the driver may select a device as it destroys, and so replace the current
 * context. One that has been destroyed cannot be made current again. */
static enum outcome call_destroyer_keeping_context(const struct release *release)
{
    cushim_driver *driver = release->driver;
    uint64_t before = csm_current_context(driver), id;
    bool can_return = before && (release->context || csm_context_id(driver, 0, &id) == 0);
    enum outcome outcome = call_destroyer(release);
    uint64_t after = csm_worker_must_stop() ? before : csm_current_context(driver);
    if (after && after != before)
        csm_pop_context(driver);
    if (can_return && after != before)
        csm_push_context(driver, before);
    return outcome;
}

static enum outcome destroy(struct release *release)
{
    const cushim_kind *kind = release->kind;
    if (!detach(release))
        return TAKEN;
    if (csm_worker_must_stop())
        return DONE;
    if (kind->role == CUSHIM_ROLE_STREAM)
        csm_streams_remove(csm_marking_driver(), release->record->value);
    bool may_switch = release->driver && release->driver->library != kind->library &&
                      kind->fate != CUSHIM_CONTEXT_NONE && !csm_is_context(kind);
    return may_switch ? call_destroyer_keeping_context(release) : call_destroyer(release);
}

static enum outcome verify_context(const struct release *release)
{
    const struct context *context = release->context;
    int status;
    if (csm_context_has_ended(release->driver, context->handle, context->id, &status))
        return CONTEXT_DEAD;
    return judge_step(release, status, "its context");
}

static enum outcome unless_capturing(const struct release *release, uint64_t stream)
{
    bool capturing;
    int status = csm_is_capturing(release->driver, stream, &capturing);
    return capturing ? CAPTURING : judge_step(release, status, "its stream");
}

static enum outcome queue_free(struct release *release, uint64_t stream)
{
    if (!detach(release))
        return TAKEN;
    note_death(release, release->kind->destroyer);
    int64_t status = release->kind->destroy_on_stream(release->record->value, stream);
    /* Waiting for an event is enough to draw a stream into a capture, which then refuses the free.
     * That capture may be over already, so a refusal sends the memory the slow way in any case. */
    const cushim_codes *codes = &release->kind->library->codes;
    if (status != codes->ok && unless_capturing(release, stream) == CAPTURING)
        return CAPTURING;
    if (status != codes->ok && status == codes->invalid)
        return GO_ON;
    return judge(release, release->kind->library, status, "freeing it on its stream");
}

static enum outcome free_in_stream_order(struct release *release, uint64_t stream)
{
    enum outcome outcome = unless_capturing(release, stream);
    if (outcome != GO_ON)
        return outcome == CAPTURING ? CAPTURING : GO_ON;
    return queue_free(release, stream);
}

/* GO_ON if its stream is of no use. */
static enum outcome free_on_stream(struct release *release)
{
    cushim_ref ref = release->record->stream;
    struct view stream;
    if (!csm_hold(ref, &stream))
        return GO_ON;
    enum outcome outcome = BARRED;
    struct access access = {.keys = {{GATE_STREAM, stream.value}}};
    if (csm_access_try(&access)) {
        /* A plain destroy ignores holds. It detaches first, and then waits for accesses. */
        outcome = GO_ON;
        if (csm_hold(ref, &stream)) {
            outcome = free_in_stream_order(release, stream.value);
            csm_unhold(ref);
        }
        csm_access_end(&access);
    }
    csm_unhold(ref);
    return outcome;
}

/* Only the marking can harm a capture, so one may begin during the wait. */
static enum outcome await_context(const struct release *release)
{
    struct access access = {.keys = {csm_captures_key(release->context)}};
    if (!csm_access_try(&access))
        return BARRED_BY_CAPTURE;
    uint64_t mark;
    int status = csm_mark_work(release->driver, release->context->handle, &mark);
    csm_access_end(&access);
    if (!status)
        status = csm_await_mark(release->driver, mark);
    return judge_step(release, status, "waiting for its context");
}

/* The driver destroys the capture's graph too, which may have clones and execs. */
static enum outcome destroy_with_capture(struct release *release)
{
    struct access access = {.keys = {csm_linked_key()}};
    if (!csm_access_try(&access))
        return BARRED;
    struct cushim_capture *capture =
        csm_capture_take(release->driver, (cushim_stream){.handle = release->record->value});
    enum outcome outcome = capture ? destroy(release) : CAPTURING; /* somebody is ending it */
    csm_access_end(&access);
    if (capture)
        csm_capture_settle(capture, outcome == DONE);
    return outcome;
}

static enum outcome destroy_stream(struct release *release)
{
    /* Even a question is fatal to ask of a destroyed stream. A plain destroy detaches it first, and
     * then waits for this access. */
    uint64_t stream = release->record->value;
    enum outcome outcome = is_listed(release->record) ? unless_capturing(release, stream) : TAKEN;
    if (outcome != CAPTURING)
        return outcome == GO_ON ? destroy(release) : outcome;

    enum capture_verdict verdict = csm_capture_judge(release->driver, stream, release->context);
    if (verdict != CAPTURE_ABANDONED)
        return verdict == CAPTURE_KEPT ? KEPT_FOR_CAPTURE : CAPTURING;
    return destroy_with_capture(release);
}

static enum outcome destroy_in_context(struct release *release)
{
    if (release->kind->role == CUSHIM_ROLE_STREAM)
        return destroy_stream(release);
    enum outcome outcome = GO_ON;
    if (release->kind->destroy_on_stream && !release->is_behind_work) {
        outcome = free_on_stream(release);
        if (outcome == GO_ON)
            outcome = await_context(release);
    }
    return outcome == GO_ON ? destroy(release) : outcome;
}

static enum outcome release_child(struct release *release)
{
    if (!release->context)
        return destroy(release);
    if (csm_context_is_current(release->driver, release->context->handle, release->context->id))
        return destroy_in_context(release);

    enum outcome outcome = verify_context(release);
    if (outcome != GO_ON)
        return outcome;
    int status = csm_push_context(release->driver, release->context->handle);
    if (status)
        return judge_step(release, status, "making its context current");
    outcome = destroy_in_context(release);
    if (!csm_worker_must_stop())
        csm_pop_context(release->driver);
    return outcome;
}

/* Keeps each of its further contexts from ending, as the caller does the first. */
static enum outcome release_in_others(struct release *release, const struct other_contexts *other)
{
    if (!other)
        return release_child(release);
    const struct context *context = other->context;
    struct access access = {0};
    csm_context_keys(context, access.keys);
    if (!csm_access_try(&access))
        return BARRED;
    int status;
    bool dead = context->dead ||
                csm_context_has_ended(release->driver, context->handle, context->id, &status);
    enum outcome outcome = dead ? DEAD : release_in_others(release, other->next);
    csm_access_end(&access);
    return outcome;
}

static enum outcome release_context(struct release *release)
{
    if (!detach(release))
        return TAKEN;
    /* A faulted context will not give its id, and can still be destroyed. */
    if (release->context && verify_context(release) == CONTEXT_DEAD)
        return CONTEXT_DEAD;
    struct cushim_ending teardown;
    csm_teardown_begin(&teardown, release->driver,
                       (struct teardown_call){release->kind, CUSHIM_EFFECT_DESTROY,
                                              release->record->value, release->record, true});
    enum outcome outcome = destroy(release);
    csm_teardown_finish(&teardown, outcome == DONE);
    release->ended = teardown.marked;
    return outcome;
}

CSM_APART static enum outcome release_in_access(struct release *release)
{
    const cushim_kind *kind = release->kind;
    struct context *context = release->record->context;
    struct access access = {.ends_context = csm_is_context(kind)};
    if (context && !context->dead)
        csm_context_keys(context, access.keys);
    if (kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT)
        access.keys[2] = csm_device_captures_key(release->record->value);
    else if (kind->outside_captures || access.ends_context)
        access.keys[2] = csm_captures_key(context && !context->dead ? context : NULL);
    if (kind->role == CUSHIM_ROLE_STREAM)
        access.keys[3] = (struct gate_key){GATE_STREAM, release->record->value};
    else if (csm_is_linked(kind))
        access.keys[3] = csm_linked_key();
    if (!csm_access_try(&access))
        return access.met_capture ? BARRED_BY_CAPTURE : BARRED;

    enum outcome outcome = DEAD;
    release->context = context && !context->dead ? context : NULL;
    if (release->context || !context || kind->fate != CUSHIM_CONTEXT_DIES) {
        int mode = release->driver->values.relaxed_capture;
        bool relaxed = csm_exchange_capture_mode(release->driver, &mode);
        /* An exec's destroy may end closures, and a drop that blocked would bar every graph. */
        bool defers_drops = csm_this_thread.defers_drops;
        csm_this_thread.defers_drops |= csm_is_linked(kind);
        outcome = access.ends_context
                      ? release_context(release)
                      : release_in_others(release, csm_other_contexts(release->record));
        csm_this_thread.defers_drops = defers_drops;
        if (relaxed && !csm_worker_must_stop())
            csm_exchange_capture_mode(release->driver, &mode);
    }
    csm_access_end(&access);
    return outcome;
}

/* The usual case for pool memory: this thread has lately used its stream, and has its context
 * current. One access then does for both. GO_ON if that is not so. */
static enum outcome free_on_known_stream(struct release *release)
{
    const struct known_stream *cached = csm_known_stream_of(release->record->stream);
    struct context *context = release->record->context;
    if (!cached || !context || cached->context_id != context->id)
        return GO_ON;
    const struct known_stream stream = *cached;
    struct access access = {.keys[2] = {GATE_STREAM, stream.handle}};
    csm_context_keys(context, access.keys);
    if (!csm_access_try(&access))
        return GO_ON;

    enum outcome outcome = GO_ON;
    if (csm_is_still_known(&stream) && !context->dead &&
        csm_context_is_current(release->driver, context->handle, context->id)) {
        int mode = release->driver->values.relaxed_capture;
        bool relaxed = csm_exchange_capture_mode(release->driver, &mode);
        release->context = context;
        outcome = free_in_stream_order(release, stream.handle);
        if (relaxed)
            csm_exchange_capture_mode(release->driver, &mode);
    }
    csm_access_end(&access);
    return outcome;
}

static enum outcome attempt(struct release *release)
{
    if (!release->driver)
        return destroy(release);
    enum outcome outcome = release->kind->destroy_on_stream && !release->is_behind_work
                               ? free_on_known_stream(release)
                               : GO_ON;
    if (outcome == GO_ON)
        outcome = release_in_access(release);
    if (outcome != CONTEXT_DEAD)
        return outcome;
    csm_context_end(release->record->context->id);
    return release->kind->fate == CUSHIM_CONTEXT_DIES ? DEAD : release_in_access(release);
}

/* If this returns true, the record is no longer the caller's. */
static bool waits_for_children(struct cushim_record *record)
{
    if (!csm_is_context(record->kind))
        return false;
    struct context *context = record->kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT
                                  ? csm_context_with_handle(record->context_handle)
                                  : csm_context_get(record->context);
    bool waits = context && csm_context_await_children(context, &record->task);
    csm_context_put(context);
    if (waits)
        csm_captures_judge_again();
    return waits;
}

bool csm_is_ordered(const struct cushim_record *record)
{
    const cushim_kind *kind = record->kind;
    return record->context && !record->inert && !csm_is_context(kind) &&
           kind->role != CUSHIM_ROLE_STREAM && !(kind->traits && kind->traits->ignores_work) &&
           csm_can_mark(csm_driver_of(kind->library));
}

CSM_COLD static void try_again(const struct release *release, enum outcome outcome, uint64_t epoch)
{
    if (release->detached)
        csm_record_restore(release->record);
    bool met_capture = outcome == BARRED_BY_CAPTURE || outcome == CAPTURING;
    bool lane_can_do_it = met_capture && release->kind->destroy_on_stream &&
                          !release->is_behind_work && csm_is_ordered(release->record);
    if (met_capture && !lane_can_do_it)
        csm_captures_note_waiting();
    struct task *task = &release->record->task;
    if (outcome == WRONG_THREAD || lane_can_do_it)
        csm_put_off(task);
    else if (outcome == BARRED)
        csm_park(task, epoch, OBSTACLE_PASSING);
    else
        csm_park(task, epoch,
                 outcome == BARRED_BY_CAPTURE ? OBSTACLE_LASTING : OBSTACLE_UNANNOUNCED);
}

static cushim_status conclude(struct release *release, enum outcome outcome)
{
    csm_note_progress();
    if (release->kind->destroy_on_stream && release->context)
        csm_note_frees(release->context);

    if (outcome == FAILED && release->kind->traits && release->kind->traits->callers_memory)
        csm_abandon_data_of(csm_ref_of(POOL_OBJECTS, &release->record->slot));
    if (outcome != TAKEN && detach(release))
        csm_record_finish(release->record, outcome == DONE);
    else
        csm_record_give_up_release(release->record);
    if (release->ended)
        csm_contexts_bury(release->ended);
    if (outcome == DEAD || outcome == TAKEN)
        return CUSHIM_GONE;
    return outcome == FAILED ? CUSHIM_FAILED : CUSHIM_OK;
}

static struct release release_of(struct task *task, bool is_behind_work)
{
    struct cushim_record *record = CSM_CONTAINER(task, struct cushim_record, task);
    return (struct release){record, record->kind, csm_driver_of(record->kind->library),
                            .is_behind_work = is_behind_work};
}

/* A graph that allocates can have only one exec at a time, and the caller may be about to make the
 * next. So that release outwaits other threads' calls, unless one of them seems to be stuck. */
CSM_COLD static enum outcome insist(struct release *release)
{
    csm_holders_lock();
    const struct holder *holder = csm_holder_find(csm_ref_of(POOL_OBJECTS, &release->record->slot));
    bool is_only_exec = holder && holder->is_exec && holder->allocates;
    csm_holders_unlock();
    enum outcome outcome = BARRED;
    if (!is_only_exec || csm_is_in_callback())
        return outcome;
    csm_deadline since = csm_now(), deadline = csm_deadline_after(LONGEST_INSISTENCE_MS);
    for (; outcome == BARRED && !csm_has_passed(deadline); outcome = attempt(release))
        csm_pause_until(csm_next_look(since, true));
    return outcome;
}

static cushim_status run_release(struct task *task, bool is_behind_work)
{
    struct release release = release_of(task, is_behind_work);
    struct cushim_record *record = release.record;
    if (!record->inert && waits_for_children(record))
        return CUSHIM_OK;
    if (record->kind->thread_bound && csm_inbox_send(record->creator_thread, task))
        return CUSHIM_OK;

    uint64_t epoch = csm_retry_epoch();
    enum outcome outcome = record->inert ? DONE : attempt(&release);
    if (outcome == BARRED && csm_is_linked(record->kind))
        outcome = insist(&release);
    if (outcome < WRONG_THREAD)
        return conclude(&release, outcome);
    try_again(&release, outcome, epoch);
    return CUSHIM_OK;
}

CSM_HOT cushim_status csm_release_task(struct task *task)
{
    return run_release(task, false);
}

cushim_status csm_release_ordered(struct task *task)
{
    return run_release(task, true);
}

CSM_HOT bool csm_release_on_stream(struct task *task, uint64_t stream)
{
    struct release release = release_of(task, true);
    if (!release.driver)
        return false;
    release.context = release.record->context;
    enum outcome outcome = queue_free(&release, stream);
    if (outcome == GO_ON || outcome >= WRONG_THREAD) {
        csm_record_restore(release.record);
        return false;
    }
    if (conclude(&release, outcome) == CUSHIM_FAILED)
        csm_keep_failure();
    return true;
}

/* CUSHIM_GONE comes with no explanation. It is a finalizer's usual result after a close, and the
 * finalizer may have interrupted code that is about to read an explanation of its own. */
static cushim_status release_ref(cushim_ref ref, bool later)
{
    if (csm_is_last_thread())
        return CUSHIM_OK; /* the process takes everything with it */
    if (csm_ref_in(POOL_CLOSURES, ref))
        return csm_closure_release(ref, later);
    struct cushim_record *due;
    cushim_status status = csm_consume(ref, &due);
    if (!due)
        return status;
    if (!later && !csm_must_put_off())
        return csm_release_task(&due->task);
    csm_put_off(&due->task);
    return CUSHIM_OK;
}

cushim_status cushim_release(cushim_ref ref)
{
    return release_ref(ref, false);
}

cushim_status cushim_release_later(cushim_ref ref)
{
    return release_ref(ref, true);
}

cushim_status cushim_disown(cushim_ref ref)
{
    if (csm_ref_in(POOL_CLOSURES, ref))
        return csm_closure_disown(ref);
    return csm_disown(ref);
}

/* ---- runtime/objects/rounds.c ---- */
/* No thread blocks for the GPU here: a lane asks about its fences, less often as time goes by. Each
 * round stands by itself, but a later one seldom passes first. So only the oldest that still waits,
 * and the new one, are asked about. */


#include <stdlib.h>

enum { MOST_ROUNDS = 64, MOST_FURTHER_FENCES = 3 };

/* The new tasks' round, at the end of the list. Beyond the limit they join the last, which then
 * needs a new fence. NULL if out of memory. */
static struct round *add_round(struct lane *lane, struct turn *turn)
{
    struct round *last = lane->state;
    size_t count = last != NULL;
    for (; last && last->next; last = last->next)
        count++;
    struct round *round = count < MOST_ROUNDS ? malloc(sizeof *round) : NULL;
    if (round) {
        *round = (struct round){.generation = NO_GENERATION, .since = csm_now()};
        if (last)
            last->next = round;
        else
            lane->state = round;
    } else if (!(round = last)) {
        return NULL;
    }
    round->fence.is_set = false;
    round->generation = csm_older(round->generation, turn->generation);
    csm_queue_move(&round->tasks, &turn->tasks);
    return round;
}

static cushim_status run_ordered(struct task *task)
{
    return task->run == csm_release_task ? csm_release_ordered(task) : task->run(task);
}

static void run_tasks(const struct turn *turn, struct queue *tasks, csm_generation generation)
{
    for (struct task *task; (task = csm_queue_pop(tasks));)
        if (!csm_turn_run(turn, generation, task, run_ordered))
            return;
}

static void keep_waiting(const struct round *round, enum round_state state, struct turn *turn)
{
    bool is_urgent = state == ROUND_WAITS && (turn->awaited || turn->pressed);
    csm_deadline look = csm_next_look(round->since, is_urgent);
    if (look < turn->next)
        turn->next = look;
    if (state == ROUND_WAITS)
        turn->unfinished = csm_older(turn->unfinished, round->generation);
}

bool csm_round_finds_calm(const struct visit *visit, struct round *round, const struct turn *turn)
{
    if (round->needs_no_calm || round->further_fences == MOST_FURTHER_FENCES ||
        (turn->awaited && round->generation <= turn->flushed))
        return true;
    round->further_fences++;
    round->fence.is_set = false;
    csm_fence_update(visit, &round->fence);
    return round->fence.is_set && !round->fence.pending.count;
}

/* Returns whether it is stuck in a way that will hold up the later rounds of its state too. */
static bool judge_round(const struct visit *visit, struct round *round, const struct turn *turn,
                        round_judge *judge)
{
    struct fence *fence = &round->fence;
    size_t capturing = fence->capturing;
    csm_fence_update(visit, fence);
    round->state = fence->is_set ? judge(visit, round, turn) : ROUND_WAITS;
    if ((fence->is_set && fence->capturing) || round->state == ROUND_HELD_BACK)
        csm_captures_note_waiting();
    return round->state == ROUND_WAITS ? fence->pending.count > 0 : fence->capturing == capturing;
}

/* Takes out the rounds that are ready, and returns them. */
static struct round *judge_rounds(const struct visit *visit, struct lane *lane, struct turn *turn,
                                  round_judge *judge)
{
    struct round *ready = NULL, **ready_end = &ready, *first = lane->state, **place = &first;
    bool asks_all = turn->asked != NO_GENERATION || turn->guest;
    bool one_is_stuck[ROUND_HELD_BACK + 1] = {false};
    for (struct round *round; (round = *place);) {
        round->needs_no_calm = ready || !round->fence.is_set;
        if (!visit)
            round->state = ROUND_READY;
        else if ((asks_all || !round->fence.is_set || !one_is_stuck[round->state]) &&
                 judge_round(visit, round, turn, judge))
            one_is_stuck[round->state] = true;
        if (round->state != ROUND_READY && round->tasks.first) {
            keep_waiting(round, round->state, turn);
            place = &round->next;
            continue;
        }
        csm_fence_clear(visit, &round->fence);
        *place = round->next;
        round->next = NULL;
        *ready_end = round;
        ready_end = &round->next;
    }
    lane->state = first;
    return ready;
}

/* With no memory for a round. */
CSM_COLD static void do_without_round(struct context *context, struct turn *turn)
{
    struct visit visit;
    enum admission admission;
    while ((admission = csm_visit_begin(&visit, csm_marking_driver(), context)) == VISIT_BARRED)
        csm_pause_until(csm_deadline_after(1));
    if (admission == VISIT_BEGUN) {
        while (!csm_await_all_work(&visit, &(struct fence){0}))
            csm_pause_until(csm_deadline_after(1));
        csm_visit_end(&visit);
    }
    run_tasks(turn, &turn->tasks, turn->generation);
}

void csm_rounds_advance(struct lane *lane, struct turn *turn, round_judge *judge)
{
    struct context *context = lane->owner;
    if (turn->tasks.first && !add_round(lane, turn))
        do_without_round(context, turn);
    if (!lane->state)
        return;

    struct visit visit;
    enum admission admission = csm_visit_begin(&visit, csm_marking_driver(), context);
    if (admission == VISIT_BARRED) {
        for (const struct round *round = lane->state; round; round = round->next)
            keep_waiting(round, ROUND_WAITS, turn);
        return;
    }
    struct round *ready = judge_rounds(admission == VISIT_BEGUN ? &visit : NULL, lane, turn, judge);
    if (admission == VISIT_BEGUN)
        csm_visit_end(&visit);
    for (struct round *next; ready; ready = next) {
        next = ready->next;
        run_tasks(turn, &ready->tasks, ready->generation);
        free(ready);
    }
}

/* Their destroy would ruin the capture. They come back in a new round. */
static void park_those_outside_captures(struct round *round)
{
    struct queue all = round->tasks;
    round->tasks.first = NULL;
    for (struct task *task; (task = csm_queue_pop(&all));) {
        if (task->run == csm_release_task &&
            CSM_CONTAINER(task, struct cushim_record, task)->kind->outside_captures)
            csm_park(task, csm_retry_epoch(), OBSTACLE_UNANNOUNCED);
        else
            csm_queue_push(&round->tasks, task);
    }
}

static enum round_state judge_objects(const struct visit *visit, struct round *round,
                                      const struct turn *turn)
{
    const struct fence *fence = &round->fence;
    if (fence->pending.count || (!fence->capturing && !csm_round_finds_calm(visit, round, turn)))
        return ROUND_WAITS;
    if (fence->capturing && round->generation > turn->flushed)
        return ROUND_HELD_BACK;
    if (fence->capturing)
        park_those_outside_captures(round);
    bool is_covered = !fence->capturing && !csm_has_unmarked_work(visit->context);
    return is_covered || !round->tasks.first || csm_await_all_work(visit, fence) ? ROUND_READY
                                                                                 : ROUND_HELD_BACK;
}

void csm_advance_objects(struct lane *lane, struct turn *turn)
{
    struct queue all = turn->tasks, at_once = {0};
    turn->tasks.first = NULL;
    for (struct task *task; (task = csm_queue_pop(&all));) {
        bool waits = task->run == csm_release_task
                         ? csm_is_ordered(CSM_CONTAINER(task, struct cushim_record, task))
                         : csm_marking_driver() != NULL;
        csm_queue_push(waits ? &turn->tasks : &at_once, task);
    }
    for (struct task *task; (task = csm_queue_pop(&at_once));)
        if (!csm_turn_run(turn, turn->generation, task, task->run))
            return;
    csm_rounds_advance(lane, turn, judge_objects);
}

/* ---- runtime/objects/scopes.c ---- */
/* A scope never hands a saved handle to the driver: a context that died while it was current on
 * this thread can be pushed over and popped back to, but not set again. */

#include <inttypes.h>

enum { HELD_REF, PUSHED_CONTEXT, DRIVER }; /* a scope's opaque words */
enum { SHARED = 1 }; /* in place of a pushed context; the last word is then the share's */

static cushim_status fail_to_enter(const struct view *object, const cushim_driver *driver,
                                   int status)
{
    if (object->kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT && csm_means_destroyed(driver, status))
        return csm_fail(status,
                        "cushim_enter: the primary context of device %" PRIu64
                        " has been reset; retain it again to revive it",
                        object->value);
    return csm_fail(status, "cushim_enter: cannot make the context of %s 0x%" PRIx64 " current: %s",
                    object->kind->name, object->value, csm_code_text(driver->library, status).text);
}

/* CUSHIM_GONE if the object's context has ended. A primary context's count outlives a reset. */
static cushim_status verify(const struct view *object, cushim_driver *driver, uint64_t handle)
{
    int status;
    if (csm_context_has_ended(driver, handle, object->context_id, &status) &&
        object->kind->role != CUSHIM_ROLE_PRIMARY_CONTEXT)
        return CUSHIM_GONE;
    return status ? fail_to_enter(object, driver, status) : CUSHIM_OK;
}

static cushim_status make_current(const struct view *object, cushim_driver *driver,
                                  cushim_scope *scope)
{
    /* The id alone would settle it, but asking with no context current is an error that log
     * callbacks hear. */
    if (csm_current_context(driver) == object->context_handle) {
        /* What is current may be an earlier, dead context at the same address. */
        cushim_status status = verify(object, driver, 0);
        if (status != CUSHIM_GONE)
            return status;
    }

    /* A primary context's address stays valid whatever happens to it. */
    bool is_primary = object->kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT;
    struct access access = {
        .keys = {{is_primary ? GATE_NOTHING : GATE_CONTEXT, object->context_id}}};
    if (!csm_access_try(&access))
        return CUSHIM_TIMEOUT;
    cushim_status status = verify(object, driver, object->context_handle);
    int refusal = status == CUSHIM_OK ? csm_push_context(driver, object->context_handle) : 0;
    csm_access_end(&access);
    if (refusal)
        return !is_primary && csm_means_destroyed(driver, refusal)
                   ? CUSHIM_GONE
                   : fail_to_enter(object, driver, refusal);
    if (status == CUSHIM_OK) {
        scope->opaque[PUSHED_CONTEXT] = object->context_handle;
        scope->opaque[DRIVER] = (uintptr_t)driver;
    }
    return status;
}

static cushim_status enter_context(const struct view *object, cushim_scope *scope)
{
    cushim_driver *driver = object->driver ? object->driver : csm_driver_of(object->kind->library);
    cushim_status status = driver ? make_current(object, driver, scope) : CUSHIM_OK;
    if (status == CUSHIM_GONE)
        csm_context_end(object->context_id);
    /* CUSHIM_TIMEOUT: another thread is destroying the context just now. */
    if (status == CUSHIM_GONE || status == CUSHIM_TIMEOUT)
        return object->kind->fate == CUSHIM_CONTEXT_DIES ? csm_explain_gone(object->ref)
                                                         : CUSHIM_OK;
    return status;
}

CSM_HOT cushim_status cushim_enter(cushim_ref ref, unsigned flags, cushim_scope *scope)
{
    if (!scope)
        return csm_fail(0, "cushim_enter: the scope is NULL");
    *scope = (cushim_scope){0};
    if (flags & ~(unsigned)CUSHIM_HOLD_ONLY)
        return csm_fail(0, "cushim_enter: unknown flags 0x%x", flags);
    if (csm_ref_in(POOL_CLOSURES, ref))
        return csm_fail(0, "cushim_enter: the ref is a closure's, not an object's");

    struct view object;
    if (!csm_hold_owned(ref, &object))
        return csm_explain_gone(ref);
    if (!(flags & CUSHIM_HOLD_ONLY) && object.context_handle) {
        cushim_status status = enter_context(&object, scope);
        if (status != CUSHIM_OK) {
            csm_unhold(ref);
            return status;
        }
    }
    bool is_primary = object.kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT;
    scope->handle = is_primary ? object.context_handle : object.value;
    scope->opaque[HELD_REF] = ref;
    return CUSHIM_OK;
}

cushim_status cushim_share(cushim_ref ref, cushim_scope *scope)
{
    cushim_status status = cushim_enter(ref, CUSHIM_HOLD_ONLY, scope);
    struct context *context = NULL;
    if (status != CUSHIM_OK)
        return status;
    if ((status = csm_share_begin(ref, &context)) != CUSHIM_OK) {
        cushim_leave(scope);
        if (status == CUSHIM_TIMEOUT)
            return csm_explain(status, "cushim_share: a call that may end the object's context is "
                                       "in progress");
        return status == CUSHIM_GONE ? csm_explain_gone(ref)
                                     : csm_fail(0, "cushim_share: cushim is out of host memory");
    }
    scope->opaque[PUSHED_CONTEXT] = SHARED;
    scope->opaque[DRIVER] = (uintptr_t)context;
    return CUSHIM_OK;
}

CSM_HOT void cushim_leave(cushim_scope *scope)
{
    if (!scope)
        return;
    cushim_ref ref = scope->opaque[HELD_REF];
    uint64_t pushed = scope->opaque[PUSHED_CONTEXT];
    void *last = (void *)(uintptr_t)scope->opaque[DRIVER];
    *scope = (cushim_scope){.handle = scope->handle};

    if (csm_is_last_thread())
        return; /* the process takes everything with it */
    /* A destroy inside the scope has popped already, and a child of fork finds no slot. */
    if (pushed == SHARED)
        csm_share_end(ref, last);
    else if (pushed && csm_slot_find(POOL_OBJECTS, ref) && csm_current_context(last) == pushed)
        csm_pop_context(last);
    csm_unhold(ref);
}

/* ---- runtime/objects/shares.c ---- */
/* A share is a hold that a plain destroy respects too. It is counted in the record's holder, and in
 * its context, so that neither a destroy nor a reset has to search. */


/* With the holders' lock, which csm_ends_a_share takes too: so either that sees the share, or this
 * sees that the record has been taken, or its context is ending. */
static cushim_status may_share(const struct cushim_record *record, const struct holder *holder)
{
    if (!record->listed || record->ownership != OWNED)
        return CUSHIM_GONE;
    if (!holder) /* without the mark, a destroy had taken the record, and has failed since */
        return record->has_holder ? CUSHIM_FAILED : CUSHIM_GONE;
    const struct context *context = record->context;
    if (!context || record->kind->fate != CUSHIM_CONTEXT_DIES)
        return CUSHIM_OK;
    bool is_ending = csm_context_threat(context) > THREAT_REMOTE;
    return csm_context_is_gone(context) ? CUSHIM_GONE : is_ending ? CUSHIM_TIMEOUT : CUSHIM_OK;
}

cushim_status csm_share_begin(cushim_ref ref, struct context **context)
{
    csm_holders_lock();
    struct holder *holder = csm_holder_get(ref);
    struct cushim_record *record = csm_record_lock(ref);
    cushim_status status = record ? may_share(record, holder) : CUSHIM_GONE;
    if (status == CUSHIM_OK) {
        holder->shares++;
        if ((*context = csm_context_get(record->context)))
            (*context)->shares++;
        /* The order of its own stream no longer covers all the work that uses it. */
        if (record->kind->destroy_on_stream)
            record->stream = 0;
    }
    if (record)
        csm_record_unlock(record);
    csm_holders_unlock();
    return status;
}

/* The free of other memory waits for the whole context by itself, and so does that of pool memory
 * without a stream. */
static bool outruns_work(cushim_ref ref)
{
    struct cushim_record *record = csm_record_lock(ref);
    if (!record)
        return false;
    const cushim_kind *kind = record->kind;
    csm_record_unlock(record);
    return kind->role == CUSHIM_ROLE_MEMORY && kind->fate == CUSHIM_CONTEXT_SURVIVES &&
           !kind->destroy_on_stream;
}

void csm_share_end(cushim_ref ref, struct context *context)
{
    csm_notice_fork();
    csm_holders_lock();
    struct holder *holder = csm_holder_find(ref);
    if (holder)
        holder->shares--;
    csm_holders_unlock();
    if (!context)
        return;
    if (outruns_work(ref))
        context->unmarked++;
    context->shares--;
    csm_context_put(context);
}

/* With the holders' lock. */
static bool has_shares(cushim_ref ref)
{
    const struct holder *holder = csm_holder_find(ref);
    return holder && holder->shares;
}

struct cushim_record *csm_record_lock_unless_shared(cushim_ref ref, bool *is_shared)
{
    *is_shared = false;
    if (!csm_slot_find(POOL_OBJECTS, ref))
        return NULL;
    csm_holders_lock();
    *is_shared = has_shares(ref);
    struct cushim_record *record = *is_shared ? NULL : csm_record_lock(ref);
    csm_holders_unlock();
    return record;
}

static bool is_shared_record(struct cushim_record *record)
{
    if (!record->has_holder)
        return false;
    csm_holders_lock();
    bool is_shared = has_shares(csm_ref_of(POOL_OBJECTS, &record->slot));
    csm_holders_unlock();
    return is_shared;
}

/* A green context's primary one usually outlives it. */
static struct context *context_at_risk(const cushim_destroy *destroy)
{
    if (!destroy->ending)
        return NULL;
    return destroy->kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT ? destroy->ending->primary
                                                              : destroy->ending->context;
}

bool csm_ends_a_share(const cushim_destroy *destroy)
{
    for (struct cushim_record *each = destroy->records; each;
         each = csm_record_of(each->by_value.next))
        if (is_shared_record(each))
            return true;
    struct context *context = context_at_risk(destroy);
    if (!context)
        return false;
    csm_holders_lock();
    bool is_shared = context->shares != 0;
    csm_holders_unlock();
    return is_shared;
}

bool csm_share_refuse(const cushim_library *library, const char *call)
{
    const cushim_codes *codes = &library->codes;
    csm_fail(codes->not_permitted != codes->ok ? codes->not_permitted : codes->invalid,
             "%s: it would destroy an object that is shared with other code, which may still use "
             "it; end those exports first",
             call);
    return false;
}

/* ---- runtime/objects/shortcuts.c ---- */

enum { FINE_BITS = 21, COARSE_BITS = 27, MAP_WORDS = 1024, MAP_ZONES = 64 * MAP_WORDS };

/* A bit for each zone of addresses that owned memory has touched, which is never cleared. Distant
 * zones share one. Large allocations go by coarse zones, so that each sets only a few. */
static _Atomic uint64_t fine_zones[MAP_WORDS], coarse_zones[MAP_WORDS];

/* Odd while somebody relies on it, so that most creates only read it. */
static _Atomic uint64_t edition;

static bool has_zone(const _Atomic uint64_t *map, uint64_t zone)
{
    return map[zone / 64 % MAP_WORDS] >> zone % 64 & 1;
}

static void add_zones(_Atomic uint64_t *map, unsigned bits, uint64_t address, uint64_t size)
{
    uint64_t first = address >> bits, last = (address + size - (size > 0)) >> bits;
    for (uint64_t zone = first; zone <= last && zone - first < MAP_ZONES; zone++)
        if (!has_zone(map, zone))
            map[zone / 64 % MAP_WORDS] |= UINT64_C(1) << zone % 64;
}

void csm_shortcuts_add(const struct cushim_record *record)
{
    if (record->kind->role == CUSHIM_ROLE_MEMORY && record->size >> COARSE_BITS)
        add_zones(coarse_zones, COARSE_BITS, record->value, record->size);
    else if (record->kind->role == CUSHIM_ROLE_MEMORY)
        add_zones(fine_zones, FINE_BITS, record->value, record->size);
    csm_next_edition();
}

bool csm_may_be_owned_memory(uint64_t address)
{
    return has_zone(fine_zones, address >> FINE_BITS) ||
           has_zone(coarse_zones, address >> COARSE_BITS);
}

uint64_t csm_edition(void)
{
    uint64_t present = edition;
    return present & 1 ? present : atomic_fetch_or(&edition, 1) | 1;
}

void csm_next_edition(void)
{
    uint64_t present = edition;
    if (present & 1)
        atomic_compare_exchange_strong(&edition, &present, present + 1);
}

/* ---- runtime/objects/teardown.c ---- */


/* Counted, or NULL. The record comes first: after a fault the driver will not say. */
static struct context *named_context(cushim_driver *driver, struct teardown_call call)
{
    uint64_t handle = call.value;
    if (call.kind->role == CUSHIM_ROLE_GREEN_CONTEXT) {
        if (call.record && call.record->had_context)
            return csm_context_get(csm_context_with_id(call.record->context_id));
        if (csm_context_of_green(driver, call.value, &handle))
            return NULL;
    }
    return csm_context_with_handle(handle);
}

/* Whoever takes the remaining count raises a barrier, and so waits for this access. */
static bool leaves_a_count(struct cushim_ending *teardown, struct teardown_call call)
{
    teardown->access.keys[0] = (struct gate_key){GATE_DEVICE, call.value};
    if (call.effect != CUSHIM_EFFECT_DESTROY || !csm_access_try(&teardown->access))
        return false;
    if (csm_registry_has(call.kind, call.value))
        return true;
    csm_access_end(&teardown->access);
    return false;
}

/* The device that a call without one means: the current context's, or else the first. */
static int device_meant(cushim_driver *driver, uint64_t device)
{
    int current = 0;
    if (device != CUSHIM_ANY_DEVICE)
        return (int)device;
    uint64_t handle = csm_current_context(driver);
    return handle && csm_device_of_context(driver, handle, &current) ? 0 : current;
}

/* Counted, or NULL. Knowing it beforehand spares asking a dead context for its id, which is an
 * error that log callbacks hear. */
static struct context *primary_context(const struct cushim_ending *teardown, cushim_driver *driver,
                                       struct teardown_call call)
{
    if (call.kind->role != CUSHIM_ROLE_PRIMARY_CONTEXT)
        return teardown->context ? csm_context_get(teardown->context->primary) : NULL;
    if (call.record)
        return csm_context_with_handle(call.record->context_handle);
    struct view count;
    if (csm_registry_look_up(call.kind, call.value, &count))
        return csm_context_with_handle(count.context_handle);

    int device = device_meant(driver, call.value);
    bool active;
    uint64_t handle;
    if (csm_primary_state(driver, device, &active) || !active ||
        csm_primary_context(driver, device, &handle))
        return NULL;
    return csm_context_with_handle(handle);
}

static bool primary_has_ended(const struct cushim_ending *teardown, bool succeeded)
{
    const struct context *primary = teardown->primary;
    if (succeeded && csm_effect_resets(teardown->effect) && teardown->device != CUSHIM_ANY_DEVICE)
        return true;
    bool active;
    return primary->device != CUSHIM_ANY_DEVICE &&
           csm_primary_state(primary->driver, (int)primary->device, &active) == 0 && !active;
}

bool csm_teardown_begin(struct cushim_ending *teardown, cushim_driver *driver,
                        struct teardown_call call)
{
    /* A green context holds a count of its device's primary one, perhaps the last. */
    *teardown = (struct cushim_ending){.concerns_device = call.kind->role != CUSHIM_ROLE_CONTEXT,
                                       .effect = call.effect,
                                       .device = CUSHIM_ANY_DEVICE,
                                       .context_barrier.threat = THREAT_NAMED,
                                       .context_barrier.in_access = call.in_access,
                                       .device_barrier.threat = THREAT_REMOTE,
                                       .device_barrier.in_access = call.in_access};
    if (call.effect == CUSHIM_EFFECT_DETACH)
        teardown->context_barrier.threat = THREAT_SLIGHT;
    if (call.kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT) {
        teardown->device_barrier.threat = THREAT_SLIGHT;
        teardown->device = call.value;
        teardown->is_harmless = leaves_a_count(teardown, call);
    } else if ((teardown->context = named_context(driver, call))) {
        teardown->device = teardown->context->device;
        teardown->context_barrier.key = (struct gate_key){GATE_CONTEXT, teardown->context->id};
    }
    csm_ends_in_progress += !teardown->is_harmless;
    if (!csm_barrier_raise(&teardown->context_barrier, driver))
        return false;
    if (teardown->concerns_device && !teardown->is_harmless)
        teardown->device_barrier.key = (struct gate_key){GATE_DEVICE, teardown->device};
    if (!csm_barrier_raise(&teardown->device_barrier, driver))
        return false;
    if (teardown->concerns_device && !teardown->is_harmless)
        teardown->primary = primary_context(teardown, driver, call);
    if (teardown->primary && call.kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT)
        teardown->device_barrier.primary = teardown->primary->id + 1;
    return true;
}

void csm_teardown_finish(struct cushim_ending *teardown, bool succeeded)
{
    teardown->context_barrier.call_is_over = true;
    teardown->device_barrier.call_is_over = true;
    if (teardown->context && succeeded && teardown->effect == CUSHIM_EFFECT_DESTROY)
        csm_context_mark_dead(teardown->context, &teardown->marked);
    else if (teardown->context)
        csm_context_check(teardown->context, &teardown->marked);
    if (teardown->primary && primary_has_ended(teardown, succeeded))
        csm_context_found_dead(teardown->primary, &teardown->marked);
    if (teardown->concerns_device)
        csm_contexts_check_device(teardown->device, &teardown->marked);

    csm_ends_in_progress -= !teardown->is_harmless;
    if (teardown->is_harmless)
        csm_access_end(&teardown->access);
    csm_barrier_lift(&teardown->device_barrier);
    csm_barrier_lift(&teardown->context_barrier);
    csm_context_put(teardown->primary);
    csm_context_put(teardown->context);
}

/* ---- runtime/tracking/create.c ---- */
/* Bookkeeping around a call that creates something. */

#include <stdlib.h>

static bool is_child(const cushim_kind *kind)
{
    return kind->fate != CUSHIM_CONTEXT_NONE && !csm_is_context(kind);
}

/* What survives its context needs one only to be released. */
static bool needs_context(const cushim_create *create)
{
    cushim_fate fate = create->kind->fate;
    return fate == CUSHIM_CONTEXT_DIES || (fate == CUSHIM_CONTEXT_SURVIVES && create->ref);
}

static bool note_context_of_call(cushim_create *create, const struct context *context)
{
    create->knows_context = context != NULL;
    create->context_id = context ? context->id : 0;
    return create->knows_context;
}

/* The context is learnt before the call where possible. If a reset comes in between, the object
 * then counts as dead and at worst leaks; learnt afterwards, a dead object could count as live. */
static bool learn_context(cushim_create *create, cushim_driver *driver)
{
    if (!create->stream.given)
        return note_context_of_call(create, csm_context_here(driver, 0));
    const struct known_stream *known = csm_known_stream(csm_stream_handle(driver, create->stream));
    return note_context_of_call(create, csm_stream_context(driver, known));
}

/* What a record has for its stream. `id` may be NO_STREAM_ID. A record from before an unseen reset
 * may have the address of another stream. */
CSM_APART static uint64_t stream_of(const cushim_create *create, cushim_driver *driver, uint64_t id)
{
    uint64_t handle = csm_stream_handle(driver, create->stream);
    bool is_default = csm_is_default_stream(driver, handle);
    struct view view;
    if (!is_default && create->stream_kind &&
        csm_registry_look_up(create->stream_kind, handle, &view) && view.driver &&
        view.context_id == create->context_id &&
        (view.ownership != UNOWNED || !csm_streams_are_shared))
        return view.ref;
    /* Frees run in the primary context, whose default streams are others than a green one's. */
    const struct context *context = is_default ? csm_context_with_id(create->context_id) : NULL;
    return context && context->primary ? 0 : csm_pool_name_stream(driver, handle, id);
}

static void lend_a_hand(const cushim_create *create, cushim_driver *driver, uint64_t stream)
{
    struct context *context = csm_context_with_id(create->context_id);
    /* The turn has the primary context current, where a default stream is another one. */
    bool would_change = context && context->primary && csm_is_default_stream(driver, stream);
    if (context && !would_change && !csm_this_thread.callback_depth)
        csm_pool_lend_a_hand(driver, csm_owning_context(context), stream);
}

/* For owned pool memory, in place of learn_context. Returns its record's stream, or 0 if that is
 * to be found after the call. */
static uint64_t learn_stream(cushim_create *create, cushim_driver *driver)
{
    uint64_t handle = csm_stream_handle(driver, create->stream), id = NO_STREAM_ID;
    const struct known_stream *known = csm_known_stream(handle);
    uint64_t stream = known->ref, context_id = known->context_id;
    if (!note_context_of_call(create, stream ? csm_stream_context(driver, known)
                                             : csm_identify_stream(driver, handle, &id)))
        return 0;
    if (!stream || context_id != create->context_id)
        stream = stream_of(create, driver, id);
    lend_a_hand(create, driver, handle);
    return stream;
}

static void settle_stream(const cushim_create *create)
{
    if (!create->ref || create->record->stream || !create->stream.given)
        return;
    cushim_driver *driver = csm_driver_of(create->kind->library);
    if (driver)
        create->record->stream = stream_of(create, driver, NO_STREAM_ID);
}

static bool is_recorded(const cushim_kind *kind)
{
    return kind->always_recorded || csm_checking();
}

/* Only a handle that is not null afterwards shows that the library stored one. */
CSM_COLD static bool prepare_output(cushim_create *create)
{
    cushim_extras *extras = create->extras;
    if (!extras->output)
        return true;
    *extras->output = NULL;
    if (!extras->late || !create->ref || csm_late_begin(extras))
        return true;
    csm_slot_free(csm_thread()->caches, POOL_OBJECTS, &create->record->slot);
    return csm_out_of_memory(create->kind->library, create->call);
}

CSM_HOT bool cushim_create_begin(cushim_create *create)
{
    const cushim_kind *kind = create->kind;
    struct thread *thread = csm_thread();
    if (csm_precedence_is_claimed() && create->ref && kind->role == CUSHIM_ROLE_MEMORY)
        csm_give_way();
    create->progress = csm_worker_progress();
    if (kind->thread_bound)
        csm_inbox_open();
    if (create->ref)
        *create->ref = 0;
    else if (!is_recorded(kind) && !create->ends_capture)
        return true;

    cushim_driver *driver = csm_driver_of(kind->library);
    if (driver && create->stream.given && kind->role == CUSHIM_ROLE_MEMORY)
        csm_is_capturing(driver, csm_stream_handle(driver, create->stream), &create->captured);
    bool needs_spare = driver && needs_context(create);
    uint64_t stream = 0;
    if (needs_spare && is_child(kind)) {
        if (create->ref && kind->destroy_on_stream && create->stream.given && !create->captured &&
            csm_can_mark(driver))
            stream = learn_stream(create, driver);
        else
            learn_context(create, driver);
        needs_spare = !create->knows_context;
    }
    if (needs_spare && create->ref && !driver->found[CUSHIM_OP_CONTEXT_ID] &&
        csm_refuse_old_driver(driver, csm_library_handle(driver->library), create->call))
        return false;
    bool is_green = kind->role == CUSHIM_ROLE_GREEN_CONTEXT;
    if (needs_spare && !(is_green ? csm_green_context_reserve() : csm_context_reserve()))
        return csm_out_of_memory(kind->library, create->call);
    create->record = (struct cushim_record *)csm_slot_take(thread->caches, POOL_OBJECTS);
    if (!create->record)
        return csm_out_of_memory(kind->library, create->call);
    create->record->stream = stream;
    if (create->extras && !prepare_output(create))
        return false;
    if (create->ends_capture && driver &&
        !(create->capture = csm_capture_take(driver, create->stream)))
        csm_foreign_capture_ends(driver, create->stream);
    if (csm_is_linked(kind))
        cushim_linked_begin(kind->library);
    return true;
}

/* The id of a child's context, or 0. */
static uint64_t home_of(const cushim_create *create, cushim_driver *driver)
{
    const cushim_kind *kind = create->kind;
    const cushim_extras *extras = create->extras;
    if (kind->traits && kind->traits->in_primary)
        return csm_context_primary_here(driver);
    if (extras && extras->graph_kind)
        return csm_context_of_nodes(driver, extras->graph_kind, extras->graph, create->context_id,
                                    create->ref ? &create->record->others : NULL);
    if (!create->knows_context && kind->fate == CUSHIM_CONTEXT_DIES &&
        kind->library != driver->library)
        return csm_context_by_default(driver);
    return create->context_id;
}

/* Borrowed. Sets `*died` if the context that the call began in has ended since. */
static struct context *context_of(cushim_create *create, cushim_driver *driver, bool *died)
{
    const cushim_kind *kind = create->kind;
    if (!driver || !needs_context(create))
        return NULL;
    if (kind->role == CUSHIM_ROLE_CONTEXT)
        return csm_context_created(driver, create->value);
    if (kind->role == CUSHIM_ROLE_GREEN_CONTEXT)
        return csm_green_context_created(driver, create->value);
    if (kind->role == CUSHIM_ROLE_STREAM && create->parent_kind)
        return csm_context_here(driver, create->value); /* its parent's, not the current one */
    /* A library may make its context in its first call. */
    if (!create->knows_context)
        learn_context(create, driver);
    *died = create->knows_context && !csm_context_with_id(create->context_id);
    if (*died)
        return NULL;
    uint64_t id = home_of(create, driver);
    struct context *context = id ? csm_context_with_id(id) : NULL;
    *died = id && !context;
    return context;
}

static cushim_ref parent_of(const cushim_create *create)
{
    const cushim_kind *kind = create->parent_kind;
    struct view view;
    if (!kind || (!create->parent && !(kind->traits && kind->traits->null_is_valid)))
        return 0;
    bool found = csm_is_ranged(kind) ? csm_find_holder(kind->space, create->parent, &view)
                                     : csm_registry_look_up(kind, create->parent, &view);
    return found ? view.ref : 0;
}

static void describe(struct cushim_record *record, const cushim_create *create, bool inert)
{
    record->kind = create->kind;
    record->value = create->value;
    record->size = inert ? 0 : create->size;
    record->context = NULL;
    record->creator = csm_sign(create->call);
    record->creator_thread =
        csm_checking() || create->kind->thread_bound ? csm_this_thread_id() : 0;
    record->holds = 0;
    record->has_holder = false;
    record->counts = create->count ? (uint32_t)create->count : 1;
    record->ownership = UNOWNED;
    record->due = false;
    record->bound = false;
    record->others = NULL;
    record->inert = inert;
}

/* Borrows the context afresh, since a log callback may have borrowed another meanwhile. */
static struct context *list_stream(struct cushim_record *record, cushim_driver *driver,
                                   struct context *context)
{
    uint64_t id = context->id;
    csm_streams_add(driver, context, record->value, csm_ref_of(POOL_OBJECTS, &record->slot));
    return csm_context_with_id(id);
}

/* Returns false if there turns out to be nothing to record. */
static bool place(struct cushim_record *record, cushim_create *create, cushim_ref *parent)
{
    const cushim_kind *kind = create->kind;
    cushim_driver *driver = csm_driver_of(kind->library);
    if (kind->role == CUSHIM_ROLE_MEMORY && !record->size && driver)
        record->size = csm_allocation_size(driver, record->value);
    if (kind->role == CUSHIM_ROLE_MEMORY)
        settle_stream(create);

    bool died = false;
    struct context *context = context_of(create, driver, &died);
    if (kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT)
        record->context_handle = create->context;
    else if (kind->role == CUSHIM_ROLE_STREAM && context && csm_can_mark(driver) &&
             (create->ref || !csm_streams_are_shared))
        died = !(context = list_stream(record, driver, context));
    if (create->ref)
        *parent = parent_of(create);

    bool belongs_to_primary = is_child(kind) && kind->role != CUSHIM_ROLE_STREAM;
    record->context = belongs_to_primary ? csm_owning_context(context) : context;
    if (context && kind->role == CUSHIM_ROLE_GREEN_CONTEXT)
        context->green = csm_ref_of(POOL_OBJECTS, &record->slot);
    else if (context && !*parent && record->context != context)
        *parent = context->green; /* which may hold the primary context's last count */
    return !died || kind->fate != CUSHIM_CONTEXT_DIES;
}

static void forget_others(struct cushim_record *record)
{
    for (struct other_contexts *other; (other = csm_other_contexts(record)); free(other)) {
        record->others = other->next;
        csm_context_put(other->context);
    }
}

static bool is_null(const cushim_create *create)
{
    const cushim_kind *kind = create->kind;
    return !create->value && kind->role != CUSHIM_ROLE_PRIMARY_CONTEXT &&
           !(kind->traits && kind->traits->null_is_valid);
}

/* It has no record until the graph is launched. */
CSM_COLD static void note_captured_allocation(const cushim_create *create)
{
    cushim_driver *driver = csm_driver_of(create->kind->library);
    cushim_work work;
    uint64_t user_object;
    if (!csm_can_mark(driver) ||
        !csm_work_in_capture(&work, driver, csm_stream_handle(driver, create->stream)))
        return;
    csm_work_note_memory(&work, create->kind, create->value, create->size);
    csm_work_finish(&work, &user_object);
}

static void prepare_to_own(struct cushim_record *record, bool is_late)
{
    record->task.run = csm_release_task;
    record->holds = is_late;
    csm_watch_work();
    if (record->kind->per_context && !csm_has_per_context_objects)
        csm_has_per_context_objects = true;
}

static struct captured_graph end_capture(const cushim_create *create, bool succeeded)
{
    if (create->capture && succeeded)
        return csm_capture_complete(create->capture);
    if (create->capture)
        csm_capture_settle(create->capture, false);
    bool is_foreign = create->ends_capture && succeeded;
    return (struct captured_graph){.capture_id = is_foreign ? csm_foreign_capture_id() : 0};
}

CSM_APART static void end_any(cushim_create *create, int64_t status)
{
    struct cushim_record *record = create->record;
    const cushim_kind *kind = create->kind;
    bool succeeded = status == kind->library->codes.ok;
    if (csm_is_linked(kind))
        cushim_linked_end();
    struct captured_graph graph = end_capture(create, succeeded);
    bool is_late = create->extras && create->extras->pending;
    bool inert = is_late || is_null(create) || graph.was_supplied || create->captured;

    if (csm_checking() && !succeeded)
        csm_check_failed_create(create, status);
    else if (csm_checking() && create->captured)
        csm_dead_yield_to_graph(kind, create->value, create->size);
    if (succeeded && create->captured)
        note_captured_allocation(create);
    if (graph.was_supplied)
        csm_graph_captured(create->value, graph.capture_id);

    cushim_ref parent = 0;
    /* An exec that is made from a captured graph will need to know the capture's context. */
    bool wanted = succeeded && (create->ref || ((is_recorded(kind) || graph.context_id) && !inert));
    if (wanted)
        describe(record, create, inert);
    if (wanted && graph.context_id && csm_has_spare_word(kind))
        record->captured_in = graph.context_id;
    if (!wanted || ((!inert || is_late) && !place(record, create, &parent))) {
        if (wanted)
            forget_others(record);
        if (wanted && create->ref)
            *create->ref = csm_ref_of(POOL_OBJECTS, &record->slot); /* gone from the start */
        csm_slot_free(csm_thread()->caches, POOL_OBJECTS, &record->slot);
        return;
    }
    if (create->ref) {
        prepare_to_own(record, is_late);
        *create->ref = csm_record_own(record, parent);
    }
    csm_record_publish(record);
    if (graph.capture_id && !graph.was_supplied)
        csm_graph_captured(create->value, graph.capture_id);
    if (create->ref)
        csm_guard_exit(kind->library);
}

/* The usual case, an allocation, has few of those questions to ask. */
static bool ends_simply(cushim_create *create)
{
    const cushim_kind *kind = create->kind;
    if (kind->role != CUSHIM_ROLE_MEMORY || create->captured || !create->value || !create->size ||
        kind->traits || kind->counted || csm_checking())
        return false;
    settle_stream(create);
    struct context *context =
        create->knows_context ? csm_context_with_id(create->context_id) : NULL;
    if (context ? context->primary && create->ref : needs_context(create))
        return false;

    struct cushim_record *record = create->record;
    describe(record, create, false);
    record->context = csm_owning_context(context);
    if (create->ref) {
        prepare_to_own(record, false);
        *create->ref = csm_record_own(record, parent_of(create));
        csm_guard_exit(kind->library);
    }
    if (!csm_registry_add_allocation(record))
        csm_record_publish(record);
    return true;
}

CSM_COLD static void end_with_extras(cushim_create *create, int64_t status)
{
    cushim_extras *extras = create->extras;
    const cushim_library *library = create->kind->library;
    if (extras->output)
        create->value = csm_read_output(extras->output);
    if (extras->even_on_failure && create->value)
        status = library->codes.ok;
    bool succeeded = status == library->codes.ok;

    cushim_driver *driver = csm_driver_of(library);
    if (extras->kind_in_context && succeeded && create->value && driver &&
        csm_is_in_context(driver, create->value))
        create->kind = extras->kind_in_context;

    struct cushim_late *late = extras->pending;
    if (late && (create->value || !succeeded))
        extras->pending = NULL;
    end_any(create, status);
    if (extras->pending)
        csm_late_await(late, create->kind, *create->ref);
    else if (late)
        csm_late_end(late, create->value);
}

CSM_HOT void cushim_create_end(cushim_create *create, int64_t status)
{
    if (csm_precedence_is_claimed())
        csm_precedence_drop();
    if (create->record && create->extras)
        end_with_extras(create, status);
    else if (create->record && (status != create->kind->library->codes.ok || !ends_simply(create)))
        end_any(create, status);
}

/* ---- runtime/tracking/destroy.c ---- */
/* Bookkeeping around a plain call that destroys something. */

#include <stdlib.h>

/* Returns the id of the context that they were sought in, or 0. */
static uint64_t take_records(cushim_destroy *destroy)
{
    const cushim_kind *kind = destroy->kind;
    uint64_t context_id = 0;
    cushim_driver *driver = kind->per_context ? csm_driver_of(kind->library) : NULL;
    if (driver) {
        const struct context *context = csm_owning_context(csm_context_here(driver, 0));
        context_id = context ? context->id : 0;
    }

    /* One call can unmap several mappings that lie end to end. */
    uint64_t offset = 0;
    do {
        const struct cushim_record *before = destroy->records;
        destroy->counts_taken = csm_registry_take(kind, destroy->value + offset, context_id,
                                                  destroy->count, &destroy->records);
        if (destroy->records == before || destroy->records->size == 0)
            break;
        offset += destroy->records->size;
    } while (offset < destroy->size);
    return context_id;
}

static void note_deaths(const cushim_destroy *destroy, uint64_t context_id)
{
    const cushim_kind *kind = destroy->kind;
    for (const struct cushim_record *each = destroy->records; each;
         each = csm_record_of(each->by_value.next))
        csm_dead_add_record(each, destroy->call, NULL);
    if (!destroy->records && !kind->counted)
        csm_dead_add((struct dead){.kind = kind,
                                   .value = destroy->value,
                                   .context_id = context_id,
                                   .destroyer = destroy->call});
}

/* No release can pick the stream any more, but one may be using it. */
CSM_COLD static bool clear_stream(cushim_destroy *destroy)
{
    cushim_driver *driver = csm_driver_of(destroy->kind->library);
    if (!driver || !destroy->value || csm_is_default_stream(driver, destroy->value))
        return true;
    struct barrier barrier = {
        .key = {destroy->records ? GATE_STREAM : GATE_NOTHING, destroy->value}};
    bool clear = csm_barrier_raise(&barrier, driver);
    csm_barrier_lift(&barrier);
    if (clear)
        destroy->capture = csm_capture_take(driver, (cushim_stream){.handle = destroy->value});
    if (destroy->capture) /* whose graph goes with the stream */
        cushim_linked_begin(destroy->kind->library);
    return clear;
}

/* Only a reset and the destroy of a created context are sure to end one. */
CSM_COLD static void end_first(const cushim_destroy *destroy)
{
    if (csm_effect_resets(destroy->effect) && destroy->ending->primary)
        csm_end_first(destroy->ending->primary, destroy->call);
    else if (destroy->effect == CUSHIM_EFFECT_DESTROY &&
             destroy->kind->role == CUSHIM_ROLE_CONTEXT && destroy->ending->context)
        csm_end_first(destroy->ending->context, destroy->call);
}

CSM_COLD static bool clear_context(cushim_destroy *destroy, cushim_driver *driver)
{
    struct teardown_call call = {destroy->kind, destroy->effect, destroy->value, destroy->records,
                                 false};
    return csm_teardown_begin(destroy->ending, driver, call);
}

/* Puts everything back, as after any failure. Returns false. */
CSM_COLD static bool give_up(cushim_destroy *destroy,
                             bool (*explain)(const cushim_library *, const char *))
{
    cushim_destroy_end(destroy, ~destroy->kind->library->codes.ok);
    return explain(destroy->kind->library, destroy->call);
}

CSM_APART static bool begin_any(cushim_destroy *destroy)
{
    const cushim_kind *kind = destroy->kind;
    if (csm_checking() && csm_check_refuses_destroy(destroy))
        return false;
    cushim_driver *driver = csm_is_context(kind) ? csm_driver_of(kind->library) : NULL;
    if (driver && !(destroy->ending = malloc(sizeof *destroy->ending)))
        return csm_out_of_memory(kind->library, destroy->call);
    if (kind->role == CUSHIM_ROLE_STREAM &&
        !csm_streams_remove(csm_marking_driver(), destroy->value))
        return csm_barrier_refuse(kind->library, destroy->call);
    if (csm_is_linked(kind))
        cushim_linked_begin(kind->library);
    bool takes = destroy->effect != CUSHIM_EFFECT_DETACH && destroy->effect != CUSHIM_EFFECT_RESET;
    uint64_t context_id = takes ? take_records(destroy) : 0;

    if (driver && !clear_context(destroy, driver))
        return give_up(destroy, csm_barrier_refuse);
    if (csm_ends_a_share(destroy))
        return give_up(destroy, csm_share_refuse);
    if (driver)
        end_first(destroy);
    if (kind->role == CUSHIM_ROLE_STREAM && !clear_stream(destroy))
        return give_up(destroy, csm_barrier_refuse);
    /* Only now, or check mode would refuse the calls of a release that was still using it. */
    if (csm_checking() && destroy->effect == CUSHIM_EFFECT_DESTROY)
        note_deaths(destroy, context_id);
    return true;
}

CSM_HOT bool cushim_destroy_begin(cushim_destroy *destroy)
{
    const cushim_kind *kind = destroy->kind;
    if (!kind->library->outcome)
        csm_set_up();
    csm_notice_fork();
    destroy->may_be_captured = csm_any_graph_memory;
    /* The usual case, the free of one allocation, needs only its record. */
    if (kind->role != CUSHIM_ROLE_MEMORY || kind->counted || kind->per_context || destroy->size ||
        destroy->effect != CUSHIM_EFFECT_DESTROY || csm_checking())
        return begin_any(destroy);
    if (!(destroy->records = csm_registry_take_allocation(kind, destroy->value)))
        destroy->counts_taken = csm_registry_take(kind, destroy->value, 0, 1, &destroy->records);
    return !destroy->records || !destroy->records->has_holder || !csm_ends_a_share(destroy) ||
           give_up(destroy, csm_share_refuse);
}

CSM_APART static void end_any_destroy(cushim_destroy *destroy, int64_t status)
{
    const cushim_kind *kind = destroy->kind;
    bool succeeded = status == kind->library->codes.ok;
    if (csm_is_linked(kind) || destroy->capture)
        cushim_linked_end();
    if (!succeeded && csm_checking())
        csm_dead_forget(kind, destroy->value, 0);
    if (destroy->capture)
        csm_capture_settle(destroy->capture, succeeded);
    if (destroy->counts_taken && !succeeded)
        csm_registry_return_counts(kind, destroy->value, destroy->counts_taken);

    struct context *dead = NULL;
    if (destroy->ending) {
        csm_teardown_finish(destroy->ending, succeeded);
        dead = destroy->ending->marked;
        free(destroy->ending);
    }
    bool has_ended = succeeded && !(csm_any_graph_memory && csm_free_was_captured());
    for (struct cushim_record *record; (record = csm_unchain(&destroy->records));) {
        if (has_ended && csm_checking())
            csm_dead_confirm(record);
        if (has_ended)
            csm_record_finish(record, true);
        else
            csm_record_restore(record);
    }
    if (dead) {
        csm_this_thread.teardown_call = destroy->call;
        csm_contexts_bury(dead);
        csm_this_thread.teardown_call = NULL;
    }
}

CSM_HOT void cushim_destroy_end(cushim_destroy *destroy, int64_t status)
{
    /* The usual case has one record to finish, and nothing else. */
    struct cushim_record *record = destroy->records;
    if (!record || record->by_value.next || destroy->kind->role != CUSHIM_ROLE_MEMORY ||
        status != destroy->kind->library->codes.ok || csm_any_graph_memory)
        end_any_destroy(destroy, status);
    else
        csm_record_finish(record, true);
}

/* ---- runtime/tracking/drain.c ---- */

/* ---- runtime/tracking/drain.h ---- */
/* Getting freed pool memory back to the device, for a create that has run out. */
#ifndef CUSHIM_DRAIN_H
#define CUSHIM_DRAIN_H


CSM_PRIVATE_BEGIN

/* In each context of the create's device where cushim has freed pool memory: waits for the frees
 * until the deadline, and has the pools give back what they can. False if there was none. */
CSM_COLD bool csm_drain_pools(const cushim_create *create, csm_deadline deadline);

CSM_PRIVATE_END

#endif


/* For frees on streams that have gone, any synchronize will do. */
static void trim_pools(cushim_driver *driver)
{
    uint64_t stream;
    if (csm_create_stream(driver, &stream))
        return;
    csm_synchronize_stream(driver, stream);
    csm_destroy_stream(driver, stream);
}

static bool may_be_on_device(const struct visit *visit, int wanted)
{
    int device;
    return wanted < 0 || csm_device_of_context(visit->driver, visit->context->handle, &device) ||
           device == wanted;
}

/* Waits for the frees that are queued on the context's streams, and trims the pools, at the
 * deadline if not before. False if that could not help. */
static bool drain_context(cushim_driver *driver, struct context *context, int device,
                          csm_deadline deadline)
{
    struct fence fence = {0};
    for (csm_deadline since = csm_now();; csm_pause_until(csm_next_look(since, true))) {
        struct visit visit;
        enum admission admission = csm_visit_begin(&visit, driver, context);
        if (admission == VISIT_BARRED && !csm_has_passed(deadline))
            continue;
        if (admission != VISIT_BEGUN) {
            csm_fence_abandon(context, &fence);
            return false;
        }
        bool helps = may_be_on_device(&visit, device);
        visit.drains_pools = true;
        if (helps)
            csm_fence_update(&visit, &fence);
        bool is_over = !helps || (fence.is_set && !fence.pending.count) || csm_has_passed(deadline);
        if (is_over)
            csm_fence_clear(&visit, &fence);
        if (is_over && helps)
            trim_pools(driver);
        csm_visit_end(&visit);
        if (is_over)
            return helps;
    }
}

/* Another thread that has run out must not conclude that there is nothing to wait for: it finds the
 * frees undrained, or else the progress. */
static bool drain_if_needed(cushim_driver *driver, struct context *context, int device,
                            csm_deadline deadline)
{
    if (!csm_has_undrained_frees(context))
        return false;
    uint64_t noted = context->frees_noted;
    if (noted & 1)
        atomic_compare_exchange_strong(&context->frees_noted, &(uint64_t){noted}, noted + 1);
    noted += noted & 1;
    bool helps = drain_context(driver, context, device, deadline);
    if (helps && !csm_has_passed(deadline) && context->frees_drained < noted) {
        csm_worker_add_progress();
        context->frees_drained = noted; /* a racing, lower value only costs another drain */
    }
    return helps;
}

/* -1 if it is not known. A graph's launch, whose kind has no name, may allocate on any device. */
static int device_of_create(const cushim_create *create, cushim_driver *driver)
{
    if (!create->kind->name)
        return -1;
    int device;
    uint64_t stream = create->stream.given ? csm_stream_handle(driver, create->stream) : 0;
    const struct context *context = csm_context_here(driver, stream);
    return context && csm_device_of_context(driver, context->handle, &device) == 0 ? device : -1;
}

bool csm_drain_pools(const cushim_create *create, csm_deadline deadline)
{
    cushim_driver *driver = csm_marking_driver();
    if (!driver || !csm_driver_of(create->kind->library))
        return false;
    int device = device_of_create(create, driver);
    bool any = false;
    for (struct context *each = csm_living_with_pools(NULL), *next; each; each = next) {
        any |= drain_if_needed(driver, each, device, deadline);
        next = csm_living_with_pools(each);
        csm_context_put(each);
    }
    return any;
}

/* ---- runtime/tracking/graph_memory.c ---- */
/* Memory that a graph allocates exists from a launch until something frees it, which may be the
 * same graph, another one, or a plain call. It is recorded for that long, and nobody owns it. */

#include <stdlib.h>

struct change {
    const cushim_kind *kind;
    uint64_t address, size, order;
};

void cushim_work_allocates(cushim_work *work, const cushim_kind *kind, uint64_t address,
                           uint64_t size)
{
    if (csm_checking())
        csm_dead_yield_to_graph(kind, address, size);
    csm_work_note_memory(work, kind, address, size);
}

void cushim_work_frees(cushim_work *work, const cushim_kind *kind, uint64_t address)
{
    csm_work_note_memory(work, kind, address, 0);
}

/* Adds to the `count` that there are, and returns the sum. Only counts if `changes` is NULL. */
static size_t list_changes_of(const struct bundle *bundle, struct change *changes, size_t count)
{
    if (!bundle || !bundle->changes_memory)
        return count;
    CSM_EACH_ENTRY (each, &bundle->memory) {
        if (changes)
            changes[count] =
                (struct change){bundle->memory_kind, each->key, each->value, bundle->memory_order};
        count++;
    }
    CSM_EACH_ENTRY (each, &bundle->contents)
        count = list_changes_of(csm_bundle_find(each->key), changes, count);
    return count;
}

/* With the lock. */
static size_t list_changes(const struct holder *exec, struct change *changes)
{
    size_t count = 0;
    CSM_EACH_ENTRY (carried, &exec->bundles)
        count = list_changes_of(csm_bundle_find(carried->value), changes, count);
    return count;
}

static int compare_changes(const void *first, const void *second)
{
    const struct change *a = first, *b = second;
    return (a->order > b->order) - (a->order < b->order);
}

static void apply_change(const struct change *change)
{
    const int64_t ok = change->kind->library->codes.ok;
    if (change->size) {
        cushim_create create = {.kind = change->kind, .call = CSM_GRAPH_LAUNCH};
        if (!cushim_create_begin(&create))
            return;
        create.value = change->address;
        create.size = change->size;
        cushim_create_end(&create, ok);
    } else if (csm_registry_has(change->kind, change->address)) {
        cushim_destroy destroy = {
            .kind = change->kind, .call = CSM_GRAPH_LAUNCH, .value = change->address, .count = 1};
        if (cushim_destroy_begin(&destroy))
            cushim_destroy_end(&destroy, ok);
    }
}

void cushim_graph_launched(cushim_library *library, uint64_t exec)
{
    (void)library;
    if (!csm_any_graph_memory)
        return;
    csm_holders_lock();
    const struct holder *holder = csm_holder_find(csm_whole_of(exec));
    size_t count = holder && holder->allocates ? list_changes(holder, NULL) : 0;
    struct change *changes = count ? malloc(count * sizeof *changes) : NULL;
    count = changes ? list_changes(holder, changes) : 0;
    csm_holders_unlock();

    /* One address may be allocated, freed and allocated again. */
    if (count)
        qsort(changes, count, sizeof *changes, compare_changes);
    for (size_t i = 0; i < count; i++)
        apply_change(&changes[i]);
    free(changes);
}

/* ---- runtime/tracking/own.c ---- */
/* A ref for a binding's own data. It is an object with nothing to destroy, which owns a closure
 * that is never called. So it can be held like any object, and its drop runs like any other. */

static cushim_library no_library = {
    .interface = CUSHIM_INTERFACE, .name = "cushim", .codes = {.invalid = -1, .out_of_memory = -1}};

static const cushim_kind own_kind = {
    .name = "own data", .space = "own data", .family = "own data", .library = &no_library};

static cushim_site own_site = {.library = &no_library,
                               .call = "cushim_own",
                               .callback = &(const cushim_callback){0},
                               .lifetime = CUSHIM_LIFETIME_MANUAL};

static void never_called(void)
{
}

/* A failure leaves the data to the caller, so the closure gets its drop last. */
cushim_ref cushim_own(cushim_client *client, cushim_drop_fn drop, void *user_data)
{
    cushim_ref ref, token;
    cushim_create create = {.kind = &own_kind, .call = own_site.call, .ref = &ref};
    cushim_closure closure = {.site = &own_site,
                              .function = never_called,
                              .data = user_data,
                              .client = client,
                              .ref = &token};
    if (!cushim_create_begin(&create))
        return 0;
    if (!cushim_closure_begin(&closure)) {
        cushim_create_end(&create, no_library.codes.invalid);
        return 0;
    }
    cushim_create_end(&create, no_library.codes.ok);
    struct cushim_record *record = csm_record_lock(ref);
    record->closure = token;
    csm_record_unlock(record);

    struct closure *registering = csm_closure_lock(token);
    registering->drop = drop;
    csm_closure_unlock(registering);
    cushim_closure_end(&closure, no_library.codes.ok);
    return ref;
}

/* ---- runtime/tracking/precedence.c ---- */
/* Invariants:
 * - The count is the number of threads that have a claim, and a claim ends with its create.
 * - Only a create that has yet to begin gives way. So each of those that have begun can take freed
 *   memory only once more, and holders of claims never wait for each other.
 * - A claim lapses halfway to its holder's deadline. The holder may be waiting for the GPU, and
 *   that for a thread which is giving way. */


#include <stdlib.h>

#define LONGEST_CLAIM_NS INT64_C(2500000000)

struct claims csm_claims;

/* On the heap, since a language that is shutting down may end a thread inside its collector. */
struct collection {
    struct member member;
    uint64_t number;
};

static struct {
    csm_spinlock lock;      /* guards the rest */
    struct member *running; /* the latest first */
    uint64_t begun;
} collections;

CSM_PER_THREAD(bool, has_claim)

void csm_precedence_start(void)
{
    csm_claims.count = 0;
    collections.lock = false;
    collections.running = NULL;
    *has_claim() = false;
}

void csm_precedence_claim(csm_deadline deadline)
{
    csm_deadline now = csm_now();
    int64_t half = (deadline - now) / 2;
    csm_claims.lapse = now + (half < LONGEST_CLAIM_NS ? half : LONGEST_CLAIM_NS);
    if (!*has_claim())
        csm_claims.count++;
    *has_claim() = true;
}

void csm_precedence_drop(void)
{
    if (*has_claim())
        csm_claims.count--;
    *has_claim() = false;
}

bool csm_has_precedence(void)
{
    return *has_claim();
}

void csm_give_way(void)
{
    if (csm_is_in_callback())
        return;
    csm_deadline since = csm_now(), lapse = csm_claims.lapse;
    while (csm_claims.count && !csm_has_passed(lapse))
        csm_pause_until(csm_next_look(since, true));
}

struct collection *csm_collection_begin(void)
{
    struct collection *collection = malloc(sizeof *collection);
    if (!collection)
        return NULL;
    csm_spin_lock(&collections.lock);
    collection->number = ++collections.begun;
    csm_list_add(&collections.running, &collection->member);
    csm_spin_unlock(&collections.lock);
    return collection;
}

/* The highest number up to `last`, or 0. */
static uint64_t running_collection(uint64_t last)
{
    uint64_t found = 0;
    csm_spin_lock(&collections.lock);
    for (struct member *each = collections.running; each && !found; each = each->next) {
        uint64_t number = CSM_CONTAINER(each, struct collection, member)->number;
        found = number <= last ? number : 0;
    }
    csm_spin_unlock(&collections.lock);
    return found;
}

uint64_t csm_collection_end(struct collection *collection)
{
    if (collection) {
        csm_spin_lock(&collections.lock);
        csm_list_remove(&collection->member);
        csm_spin_unlock(&collections.lock);
        free(collection);
    }
    return running_collection(UINT64_MAX);
}

bool csm_await_collections(uint64_t last, csm_deadline deadline)
{
    for (csm_deadline since = csm_now(); running_collection(last) && !csm_has_passed(deadline);)
        csm_pause_until(csm_next_look(since, true));
    return !running_collection(last);
}

/* ---- runtime/tracking/pressure.c ---- */
/* What a create does before it reports that it is out of memory: it waits for the put-off releases,
 * has the bindings collect their garbage, and waits again. Other threads may take what a collection
 * has freed and make garbage of it at once, so only a collection during which nothing happened
 * proves the shortage.
 *
 * The GPU may itself be waiting for this thread, through a lock that a host function wants or a
 * value that is yet to be written. So a wait ends when nothing that it waits for has been freed
 * for a while. */

#include <inttypes.h>
#include <stdlib.h>

enum { PATIENCE_MS = 5000, MOST_COLLECTIONS = 16 };

/* A wait is repeated if its releases were done and the create still fails. After a claim, the
 * creates that had begun can cost two more. Later repeats share one deadline, so that other
 * threads' releases do not prolong a true shortage. */
enum { REPEATS_BEFORE_CLAIM = 2, PATIENT_REPEATS = REPEATS_BEFORE_CLAIM + 3, MOST_REPEATS = 32 };

/* While one of its releases is stalled a wait is never repeated, but rivals can still win. */
enum { LOSSES_BEFORE_CLAIM = 8 };

/* Nothing announces that a stream has reached a free, and a wait for all of them may never end. So
 * it is cut into spells, after each of which the pools give what they can. Spells grow, so that a
 * stream that is never idle can reach its mark within one. */
enum { FIRST_SPELL_NS = 4000000, SPELL_GROWTH = 4 };

/* Never removed: a client is never freed either, and a closed one's are passed over. */
struct pressure_handler {
    struct pressure_handler *next;
    cushim_client *client;
    void (*collect)(void *);
    void *data;
};

static _Atomic(struct pressure_handler *) pressure_handlers;

enum stage { NOT_BEGUN, BEFORE_COLLECTION, COLLECTION, AFTER_COLLECTION, EXHAUSTED };

/* Of the create that this thread is retrying. */
struct pressure {
    struct press press;
    csm_deadline deadline;
    int64_t spell_ns;
    unsigned repeats, collections;
    unsigned losses;   /* attempts that failed although something had been freed */
    uint64_t edition;  /* as the latest collection began */
    uint32_t progress; /* likewise */
    bool has_trimmed, timed_out, collecting;
    bool met_stuck_collection; /* which may want a lock that this thread holds */
    uint64_t
        overlapped; /* the last of other threads' collections that outlasted the latest, or 0 */
};

CSM_PER_THREAD(struct pressure, pressure)

cushim_status cushim_on_pressure(cushim_client *client, void (*collect)(void *), void *user_data)
{
    csm_set_up();
    if (!collect || csm_client_is_closed(client))
        return csm_fail(0, "cushim_on_pressure: %s",
                        collect ? "its client is closed" : "the function is NULL");
    struct pressure_handler *handler = malloc(sizeof *handler);
    if (!handler)
        return csm_fail(0, "cushim_on_pressure: out of memory");
    *handler = (struct pressure_handler){pressure_handlers, client, collect, user_data};
    while (!atomic_compare_exchange_weak(&pressure_handlers, &handler->next, handler))
        continue;
    return CUSHIM_OK;
}

/* A close waits for a handler as it does for a closure. Returns whether any ran. */
static bool collect_garbage(void)
{
    struct thread *thread = csm_thread();
    bool ran = false;
    unsigned fork_depth = csm_fork_depth();
    struct collection *collection = csm_collection_begin();
    pressure()->collecting = true;
    pressure()->collections++;
    pressure()->edition = csm_edition();
    pressure()->progress = csm_worker_progress();
    for (const struct pressure_handler *each = pressure_handlers; each; each = each->next) {
        if (each->client && !csm_client_add_closure(each->client))
            continue;
        struct frame frame = {thread->frames, each->client};
        thread->frames = &frame;
        if (!csm_client_is_closed(each->client)) {
            each->collect(each->data);
            ran = true;
        }
        thread->frames = frame.outer;
        if (each->client)
            csm_client_remove_closure(each->client);
    }
    pressure()->collecting = false;
    pressure()->overlapped = fork_depth == csm_fork_depth() ? csm_collection_end(collection) : 0;
    return ran;
}

/* Whether an owned object has been made, or a put-off release done, since the latest began. */
static bool may_collect_more(void)
{
    return pressure()->collections && pressure()->collections < MOST_COLLECTIONS &&
           !pressure()->timed_out &&
           (csm_edition() != pressure()->edition || csm_worker_progress() != pressure()->progress);
}

static void next_stage(cushim_create *create)
{
    create->stage++;
    csm_precedence_drop(); /* a collector may have to stop the threads that are giving way */
    pressure()->press.generation = 0;
    pressure()->repeats = pressure()->losses = 0;
    pressure()->spell_ns = FIRST_SPELL_NS;
    pressure()->has_trimmed = false;
}

static csm_deadline end_of_patience(void)
{
    const char *text = csm_environment("CUSHIM_PRESSURE_WAIT_MS");
    char *end = NULL;
    long milliseconds = text ? strtol(text, &end, 10) : 0;
    bool is_given = text && !*end && milliseconds >= -1 && milliseconds <= INT32_MAX;
    /* Once the GPU has proved stuck, only what needs no more of it is worth a moment. */
    int patience = is_given ? (int)milliseconds : PATIENCE_MS;
    return csm_deadline_after(pressure()->timed_out ? patience / 10 : patience);
}

/* Returns whether anything has been freed since the last attempt. Moves on once none is left. */
static bool await_releases(cushim_create *create)
{
    /* An earlier wait's generation lacks what was released before the latest attempt. */
    bool is_outdated = pressure()->press.generation != 0;
    bool starts_afresh =
        pressure()->repeats < PATIENT_REPEATS && (!is_outdated || pressure()->press.was_helped);
    if (starts_afresh)
        pressure()->deadline = end_of_patience();
    bool keeps_losing =
        pressure()->repeats >= REPEATS_BEFORE_CLAIM || pressure()->losses >= LOSSES_BEFORE_CLAIM;
    if (keeps_losing && (starts_afresh || !csm_has_precedence()))
        csm_precedence_claim(pressure()->deadline);
    /* What the pools can give at once comes before any wait. */
    bool is_first = !pressure()->has_trimmed;
    pressure()->has_trimmed = true;
    if (is_first && csm_drain_pools(create, 0))
        return true;

    csm_deadline until = csm_now() + pressure()->spell_ns;
    if (until > pressure()->deadline)
        until = pressure()->deadline;
    cushim_status status = csm_worker_press(&pressure()->press, create->progress, until);
    bool drained = csm_drain_pools(create, status == CUSHIM_OK ? until : 0);
    if (csm_has_passed(until)) {
        status = CUSHIM_GONE; /* cut short, as by progress */
        pressure()->spell_ns *= SPELL_GROWTH;
    }
    bool is_late = csm_has_passed(pressure()->deadline);
    pressure()->timed_out |= is_late;
    uint32_t seen = create->progress;
    create->progress = csm_worker_progress();
    bool has_freed = drained || create->progress != seen;
    pressure()->losses += create->progress != seen;

    /* Other threads may take what was freed, and release it in their turn. */
    if (status == CUSHIM_OK && (has_freed || is_outdated) && !is_late &&
        pressure()->repeats++ < MOST_REPEATS)
        pressure()->press.generation = 0;
    else if (status != CUSHIM_GONE || is_late)
        next_stage(create);
    return has_freed;
}

struct shortage {
    struct map in_graphs;
    uint64_t live, pending, kept;
};

static void note_bundle(const struct bundle *bundle, void *shortage)
{
    CSM_EACH_ENTRY (entry, &bundle->contents)
        csm_map_add(&((struct shortage *)shortage)->in_graphs, entry->key);
}

static void note_record(struct cushim_record *record, void *state)
{
    struct shortage *shortage = state;
    uint64_t size = record->kind->role == CUSHIM_ROLE_MEMORY ? record->size : 0;
    if (record->ownership != RELEASED)
        shortage->live += size;
    else if (csm_map_find(&shortage->in_graphs, csm_ref_of(POOL_OBJECTS, &record->slot)))
        shortage->kept += size;
    else
        shortage->pending += size;
}

static void explain_shortage(const cushim_create *create, int64_t status, const char *remark)
{
    struct shortage shortage = {0};
    csm_holders_lock();
    csm_bundles_visit(note_bundle, &shortage);
    csm_holders_unlock();
    csm_registry_visit(note_record, &shortage);
    csm_map_free(&shortage.in_graphs);
    csm_fail(status,
             "%s: out of memory, with %" PRIu64 " bytes live, %" PRIu64
             " bytes pending release and %" PRIu64 " bytes kept by graphs%s",
             create->call, shortage.live, shortage.pending, shortage.kept, remark);
}

static const char *what_was_given_up(void)
{
    if (pressure()->timed_out)
        return "; cushim gave up waiting for the GPU";
    return pressure()->met_stuck_collection
               ? "; cushim gave up waiting for another thread's collection"
               : "";
}

static bool find_room(cushim_create *create, int64_t status)
{
    if (pressure()->collecting || csm_is_in_callback()) {
        explain_shortage(create, status, "; a callback cannot wait for releases");
        return false;
    }
    if (create->stage == NOT_BEGUN) {
        pressure()->timed_out = pressure()->met_stuck_collection = false;
        pressure()->overlapped = 0;
        pressure()->collections = 0;
        next_stage(create);
    }

    bool has_collected = false;
    while (create->stage != EXHAUSTED || pressure()->overlapped || may_collect_more()) {
        if (create->stage == EXHAUSTED && pressure()->overlapped) {
            csm_deadline deadline = pressure()->met_stuck_collection ? 0 : end_of_patience();
            pressure()->met_stuck_collection |=
                !csm_await_collections(pressure()->overlapped, deadline);
            pressure()->overlapped = 0;
            has_collected = true;
            create->stage = AFTER_COLLECTION;
        } else if (create->stage == COLLECTION || create->stage == EXHAUSTED) {
            if (!(has_collected = collect_garbage()))
                break;
            create->stage = AFTER_COLLECTION;
        } else if (await_releases(create) || has_collected) {
            return true;
        }
    }
    explain_shortage(create, status, what_was_given_up());
    return false;
}

bool cushim_create_retry(cushim_create *create, int64_t status)
{
    cushim_library *library = create->kind->library;
    if (status != library->codes.out_of_memory || status == library->codes.ok)
        return false;
    /* The releases that it waits for may be of such kinds too. */
    bool bars_releases = create->record && csm_is_linked(create->kind);
    if (bars_releases)
        cushim_linked_end();
    bool may_fit = find_room(create, status);
    if (bars_releases)
        cushim_linked_begin(library);
    return may_fit;
}

/* ---- runtime/tracking/register.c ---- */
/* Bookkeeping around a call that takes a callback. */

#include <stdlib.h>

/* How a closure's end will be known. */
struct plan {
    bool once;
    uint64_t uncaptured_stream; /* if cushim made it */
    struct context *context;    /* whose end skips it; borrowed */
    uint64_t graph;             /* that is to own it */
    cushim_ref graph_ref;       /* if that graph is recorded */
};

static void plan_for_stream(const cushim_closure *call, cushim_driver *driver, struct plan *plan)
{
    uint64_t stream = csm_stream_handle(driver, call->stream);
    if (call->site->lifetime == CUSHIM_LIFETIME_STREAM) {
        struct capture_state capture;
        int status = csm_capture_state(driver, stream, &capture);
        plan->graph = capture.graph;
        /* In doubt it may be called many times: better a late drop than a lost call. */
        plan->once = !status && !capture.is_open;
    }
    if (plan->graph)
        return;
    bool may_be_another = csm_ends_in_progress;
    const struct known_stream *known = csm_known_stream(stream);
    if (call->site->lifetime == CUSHIM_LIFETIME_STREAM && plan->once && known->ref &&
        !may_be_another)
        plan->uncaptured_stream = stream;
    plan->context = csm_owning_context(csm_stream_context(driver, known));
}

/* The driver will not name a node's graph, but the node's present closure may remember it. A clone
 * of the node has the same token and another handle. */
CSM_COLD static void plan_for_node(const cushim_closure *call, cushim_driver *driver,
                                   struct plan *plan)
{
    cushim_fn function;
    void *token;
    if (csm_host_node(driver, call->node, &function, &token))
        return;
    struct closure *present = csm_closure_lock((uintptr_t)token);
    if (!present)
        return;
    cushim_lifetime lifetime = present->site->lifetime;
    if ((lifetime == CUSHIM_LIFETIME_GRAPH || lifetime == CUSHIM_LIFETIME_NODE) &&
        present->node == call->node)
        plan->graph_ref = present->graph;
    csm_closure_unlock(present);

    struct view graph;
    if (csm_hold(plan->graph_ref, &graph)) {
        plan->graph = graph.value;
        csm_unhold(plan->graph_ref);
    }
}

static struct plan make_plan(const cushim_closure *call, cushim_driver *driver)
{
    cushim_lifetime lifetime = call->site->lifetime;
    struct plan plan = {.once = lifetime == CUSHIM_LIFETIME_ONCE};
    struct view graph;
    if (driver && call->stream.given) {
        plan_for_stream(call, driver, &plan);
    } else if (driver && lifetime == CUSHIM_LIFETIME_NODE) {
        plan_for_node(call, driver, &plan);
    } else if (driver && lifetime == CUSHIM_LIFETIME_GRAPH) {
        plan.graph = call->graph;
        if (call->graph_kind && csm_registry_look_up(call->graph_kind, call->graph, &graph))
            plan.graph_ref = graph.ref;
    }
    return plan;
}

/* For data that never became a closure's. The drop may call cushim, so what the caller is about to
 * report is set aside. */
CSM_COLD static void drop_unused(const cushim_closure *call)
{
    struct saved_error saved;
    csm_save_error(&saved);
    if (call->drop)
        call->drop(call->data);
    csm_restore_error(&saved);
}

CSM_COLD static void fail_registration(const cushim_closure *call)
{
    struct saved_error saved;
    csm_save_error(&saved);
    struct closure *closure = csm_closure_lock((uintptr_t)call->token);
    if (closure && closure->registering) {
        if (call->ref)
            *call->ref = 0;
        closure->registering = false;
        csm_closure_stop(closure);
        csm_closure_settle(closure, ALL_DROPS);
    } else if (closure) {
        csm_closure_unlock(closure);
    }
    csm_restore_error(&saved);
}

static const char client_is_closed[] = "its client is closed, as when a binding shuts down";

static bool refuse(const cushim_closure *call, const char *why)
{
    csm_fail(call->site->library->codes.invalid, "%s: %s", call->site->call, why);
    return false;
}

static bool fill(struct closure *closure, const cushim_closure *call, const struct plan *plan)
{
    closure->site = call->site;
    closure->function = call->function;
    closure->data = call->data;
    closure->drop = call->drop;
    closure->client = call->client;
    closure->task.run = csm_closure_task;
    closure->graph = plan->graph_ref;
    closure->once = plan->once;
    closure->last = NULL;
    if (!csm_client_is_queued(call->client))
        return true;
    cushim_ref token = csm_ref_of(POOL_CLOSURES, &closure->slot);
    closure->last = csm_delivery_reserve(token, call->site->callback);
    return closure->last != NULL;
}

static bool publish_closure(cushim_closure *call, const struct plan *plan, struct thread *thread)
{
    struct closure *closure = (struct closure *)csm_slot_take(thread->caches, POOL_CLOSURES);
    if (!closure)
        return csm_out_of_memory(call->site->library, call->site->call);
    closure->registrar = thread;
    bool filled = fill(closure, call, plan);
    if (filled)
        call->token = (void *)(uintptr_t)csm_closure_publish(closure, plan->context);
    if (call->token)
        return true;

    free(closure->last);
    csm_slot_free(thread->caches, POOL_CLOSURES, &closure->slot);
    return filled ? refuse(call, client_is_closed)
                  : csm_out_of_memory(call->site->library, call->site->call);
}

CSM_COLD static bool attach(cushim_closure *call, cushim_driver *driver, uint64_t graph)
{
    cushim_work work;
    if (!call->stream.given ||
        !csm_work_in_capture(&work, driver, csm_stream_handle(driver, call->stream)))
        csm_work_in_node(&work, driver, INTO_GRAPH, graph, 0);
    csm_holders_lock();
    struct bundle *bundle = csm_work_bundle(&work);
    bool is_noted = bundle && csm_map_add(&bundle->contents, (uintptr_t)call->token);
    csm_holders_unlock();
    int status = csm_work_finish(&work, &call->user_object);
    call->graph = graph;

    const cushim_library *library = call->site->library;
    if (!status)
        return is_noted || csm_out_of_memory(library, call->site->call);
    csm_fail(library == driver->library && status > 0 ? status : library->codes.invalid,
             "%s: cannot tie the callback to its graph: %s", call->site->call,
             csm_code_text(driver->library, status).text);
    return false;
}

static bool is_acceptable(const cushim_closure *call, const cushim_driver *driver)
{
    if (csm_client_is_closed(call->client))
        return refuse(call, client_is_closed);
    if (call->site->callback->returns_value && csm_client_is_queued(call->client))
        return refuse(call, "a callback that returns a value needs a direct client");
    if (csm_checking() && csm_check_refuses_graph(call->site->call, call->graph_kind, call->graph))
        return false;
    if (driver && call->stream.given && !csm_context_reserve())
        return csm_out_of_memory(call->site->library, call->site->call);
    return true;
}

CSM_HOT bool cushim_closure_begin(cushim_closure *call)
{
    struct thread *thread = csm_thread();
    if (call->ref)
        *call->ref = 0;
    if (!call->function || call->passes_through)
        return true;

    cushim_driver *driver = csm_driver_of(call->site->library);
    bool acceptable = is_acceptable(call, driver);
    const struct plan plan = acceptable ? make_plan(call, driver) : (struct plan){0};
    if (!acceptable || !publish_closure(call, &plan, thread)) {
        drop_unused(call);
        return false;
    }
    csm_guard_exit_for_drops(driver);
    /* Now, since `ref` may lie in the data, which a one-shot can drop before its call returns. */
    if (call->ref)
        *call->ref = (uintptr_t)call->token;
    if (plan.graph && !attach(call, driver, plan.graph)) {
        fail_registration(call);
        return false;
    }
    thread->uncaptured_stream = plan.uncaptured_stream;
    return true;
}

static void replace(const cushim_closure *call)
{
    cushim_ref token = (uintptr_t)call->token;
    csm_closure_kill(call->owner_kind ? csm_give_closure(call->owner_kind, call->owner, token)
                                      : atomic_exchange(&call->site->current, token));
}

static void commit(const cushim_closure *call)
{
    struct closure *closure = csm_closure_lock((uintptr_t)call->token);
    if (!closure)
        return;
    closure->registering = false;
    closure->registered = call->site->lifetime == CUSHIM_LIFETIME_REGISTERED;
    if (closure->registered) {
        closure->handle = call->handle;
        closure->key = call->key;
    } else {
        closure->node = call->node;
    }
    csm_closure_settle(closure, DIRECT_DROPS);
}

CSM_HOT void cushim_closure_end(cushim_closure *call, int64_t status)
{
    cushim_site *site = call->site;
    csm_this_thread.uncaptured_stream = 0;
    bool succeeded = status == site->library->codes.ok;
    if (succeeded && site->lifetime == CUSHIM_LIFETIME_OWNER)
        replace(call);
    /* The driver takes log callbacks before it has started and registered its exit handlers. */
    bool is_driver = site->library->driver && site->library->driver->library == site->library;
    if (succeeded && site->lifetime == CUSHIM_LIFETIME_REGISTERED && !is_driver)
        csm_guard_exit(site->library);
    if (succeeded && site->lifetime == CUSHIM_LIFETIME_CAPTURE && call->token &&
        !csm_capture_adopt(site->library->driver, call->stream, (uintptr_t)call->token))
        csm_closure_kill((uintptr_t)call->token);
    /* A capture that failed may have lost its graph, which releases the user object by itself. */
    if (!succeeded && call->user_object && !call->stream.given)
        csm_detach_from_graph(site->library->driver, call->graph, call->user_object);

    if (!call->token)
        drop_unused(call);
    else if (succeeded)
        commit(call);
    else
        fail_registration(call);
}

bool cushim_closure_reveal(cushim_fn *function, void **data)
{
    struct closure *closure = csm_closure_lock((uintptr_t)*data);
    if (!closure)
        return false;
    bool ours = closure->live && closure->site->callback->trampoline == *function;
    if (ours) {
        *function = closure->function;
        *data = closure->data;
    }
    csm_closure_unlock(closure);
    return ours;
}

/* ---- runtime/tracking/work.c ---- */
/* What a shim does after a call that has put work on a stream or in a graph. */

/* Between cushim_use_begin and cushim_use_end. */
struct further_use {
    cushim_ref ref;
    bool is_in_graph;
};

CSM_PER_THREAD(struct further_use, also_used)

void cushim_use_begin(cushim_ref ref)
{
    also_used()->ref = csm_ref_in(POOL_OBJECTS, ref) ? ref : 0;
    also_used()->is_in_graph = false;
}

int cushim_use_end(void)
{
    bool is_in_graph = also_used()->is_in_graph;
    cushim_use_begin(0);
    return is_in_graph;
}

static cushim_driver *driver_for_work(const cushim_library *library)
{
    cushim_driver *driver = csm_driver_of(library);
    return csm_can_mark(driver) ? driver : NULL;
}

/* A texture's handle is a small number, which means something only within a context. */
CSM_COLD static bool prepare_work(cushim_work *work)
{
    const struct context *context =
        csm_has_per_context_objects ? csm_context_here(work->driver, work->stream) : NULL;
    work->context_id = context ? csm_owning_context((struct context *)context)->id : 0;
    return true;
}

CSM_APART static void mark_unless_made(cushim_driver *driver, uint64_t stream)
{
    if (csm_ends_in_progress || csm_is_default_stream(driver, stream) ||
        !csm_stream_is_made(stream))
        csm_mark_latest(driver, stream);
}

CSM_HOT bool cushim_work_on_stream(cushim_work *work, cushim_library *library, cushim_stream stream)
{
    cushim_driver *driver = csm_work_matters ? driver_for_work(library) : NULL;
    if (!driver)
        return false;
    uint64_t handle = csm_stream_handle(driver, stream);
    const struct thread *thread = &csm_this_thread;
    if (thread->uncaptured_stream == handle)
        return false;
    struct capture_state capture;
    csm_capture_state(driver, handle, &capture);
    if (thread->joining_stream)
        csm_capture_after_join(driver, handle, capture.id);
    if (capture.graph) {
        csm_work_begin_captured(work, driver, handle, &capture);
        return !csm_has_per_context_objects || prepare_work(work);
    }
    if (!capture.is_open && (csm_ends_in_progress || !csm_is_known_as_made(thread, handle)))
        mark_unless_made(driver, handle);
    return false;
}

void cushim_stream_may_join(cushim_library *library, cushim_stream stream)
{
    cushim_driver *driver = csm_work_matters ? driver_for_work(library) : NULL;
    if (driver)
        csm_capture_before_join(driver, csm_stream_handle(driver, stream));
}

static bool begin_in_node(cushim_work *work, const cushim_library *library, enum work_target target,
                          uint64_t graph, uint64_t node)
{
    csm_set_up();
    cushim_driver *driver = driver_for_work(library);
    if (!driver)
        return false;
    csm_work_in_node(work, driver, target, graph, node);
    return prepare_work(work);
}

bool cushim_work_in_graph(cushim_work *work, cushim_library *library, uint64_t graph, uint64_t node)
{
    return begin_in_node(work, library, graph ? INTO_GRAPH : INTO_NODE, graph, node);
}

bool cushim_work_in_exec(cushim_work *work, cushim_library *library, uint64_t exec, uint64_t node)
{
    if (csm_checking())
        csm_exec_node_changes(exec, node);
    return begin_in_node(work, library, INTO_EXEC, exec, node);
}

void cushim_work_uses(cushim_work *work, uint64_t value)
{
    csm_work_use(work, &value, sizeof value, false);
}

void cushim_work_uses_words(cushim_work *work, const void *data, size_t size)
{
    csm_work_use(work, data, size, true);
}

CSM_APART static void keep_code(cushim_work *work, uint64_t kernel, bool is_function)
{
    csm_holders_lock();
    cushim_ref whole = csm_whole_of(kernel);
    if (!whole && is_function) {
        csm_holders_unlock();
        uint64_t module = csm_module_of_function(work->driver, kernel);
        csm_holders_lock();
        whole = module ? csm_whole_of(module) : 0;
    }
    csm_work_hold(work, whole);
    csm_holders_unlock();
}

CSM_HOT void cushim_work_launches(cushim_work *work, uint64_t kernel, const void *parameters,
                                  const void *extra, uint64_t (*function_of)(uint64_t))
{
    if (work->target == INTO_EXEC && csm_checking())
        csm_exec_node_launches(work, kernel, parameters, extra, function_of);
    if (!kernel || !csm_work_matters)
        return;
    struct known_kernel known = csm_know_kernel_in(work->bundle, work->driver, kernel, function_of);
    if (known.handle && !known.is_in_bundle)
        keep_code(work, known.handle, known.is_function);

    if (!parameters) {
        size_t size;
        const char *buffer = csm_argument_buffer(work->driver, extra, &size);
        cushim_work_uses_words(work, buffer, size);
    } else if (known.signature) {
        csm_work_use_arguments(work, known.signature, parameters);
    }
}

void cushim_work_end(cushim_work *work)
{
    if (also_used()->ref) {
        csm_holders_lock();
        csm_work_hold(work, also_used()->ref);
        csm_holders_unlock();
        also_used()->is_in_graph = true;
    }
    if (work->is_first || work->target != INTO_CAPTURE)
        csm_work_finish(work, &(uint64_t){0});
}

/* Like a create, the handing out of a part proves an earlier object with its handle dead. */
CSM_COLD static void end_namesake(uint64_t part)
{
    struct view view;
    if (!csm_registry_find_handle(part, 0, &view) || view.kind->fate != CUSHIM_CONTEXT_DIES)
        return;
    const struct context *context = view.driver ? csm_context_with_id(view.context_id) : NULL;
    if (!context || csm_context_threat(context) != THREAT_NONE || csm_context_is_gone(context))
        csm_record_end(view.ref, NULL);
}

void cushim_part_of(cushim_library *library, uint64_t part, uint64_t size, uint64_t whole)
{
    (void)library;
    csm_set_up();
    if (!size && csm_may_list_the_dead())
        end_namesake(part);
    csm_holders_lock();
    cushim_ref ref = csm_whole_of(whole);
    /* Libraries ask for a kernel again before each launch, which must not outdate what is known. */
    if (size || !ref || csm_whole_of(part) != ref) {
        csm_part_add(part, size, ref);
        csm_next_edition();
        csm_kernel_handed_out(part, ref); /* before another thread can find that it is no news */
    }
    csm_holders_unlock();
}
