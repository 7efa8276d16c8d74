/* The torture program runs in rounds. In each, fresh threads pick operations at random and pass
 * refs to each other through shelves; then they stop, and an audit accounts for everything.
 *
 * Only what the driver itself demands is kept apart: nobody works in a context while it is being
 * ended, or frees a graph's memory while an allocation may fail. Releases, scopes, flushes, closes
 * and forks race with everything. */
#ifndef TORTURE_H
#define TORTURE_H

#include "testing_versions.h"

enum { THREAD_LIMIT = 1024, ARENAS = 3, SHELF_SLOTS = 16 };
enum shelf { MEMORY, STREAMS, EXECS, OTHERS, SHELVES };

/* One context after another. The first arena has the primary context. */
struct arena {
    pthread_rwlock_t lock; /* read to work in the context, write to replace it */
    cushim_ref context;
    _Atomic cushim_ref shelves[SHELVES][SHELF_SLOTS]; /* some are stale, on purpose */
};

/* Written only between rounds. */
struct round {
    bool ends_contexts;
    bool fails_calls;
    bool fails_user_objects; /* a graph then keeps its objects for good, so none is given any */
    bool fails_releases;     /* which leaves objects behind until their context ends */
};

extern struct arena arenas[ARENAS];
extern struct round this_round;
/* Whoever has had to wait looks at it before starting anything slow. */
extern atomic_bool round_is_over;

/* watchdog.c */

void start_watchdog(void);
void feed_watchdog(void);
/* Gives this thread a place, from 0 to THREAD_LIMIT, in which to announce what it is doing. */
void take_post(unsigned number);
void announce(const char *doing);

/* checks.c */

#define INJECTED CUDA_ERROR_UNKNOWN

/* False if the call failed by injection. Any other failure is fatal. */
#define TRY(call) tried(__FILE__, __LINE__, #call, call)
#define INSIST(call) while (!TRY(call))

bool tried(const char *file, int line, const char *call, CUresult status);
/* Verifies that a release or a flush gave what it may in this round. */
void verify_outcome(cushim_status status);

void seed_this_thread(uint64_t seed);
unsigned random_below(unsigned limit);

/* shelves.c */

/* Releases what it displaces. */
void shelve(struct arena *arena, enum shelf shelf, cushim_ref ref);
cushim_ref pick(struct arena *arena, enum shelf shelf);
cushim_ref pick_any(void);
void release_somehow(cushim_ref ref);
void clear_shelves(struct arena *arena);

/* Operations. One that takes an arena runs with its lock held and its context current, and may
 * queue work on `stream`, which is its own. */

struct bench {
    struct arena *arena;
    CUstream stream;
};

/* objects.c */
void make_memory(const struct bench *bench);
void make_pool_memory(const struct bench *bench);
void make_stream(const struct bench *bench);
void make_other(const struct bench *bench);
void make_green_family(const struct bench *bench);
void read_memory(const struct bench *bench);
void copy_from_released_buffer(const struct bench *bench);
void allocate_and_free(const struct bench *bench);
void disown_and_free(const struct bench *bench);
void release_any(void);
void enter_any(void);
void look_around(void);
void flush_briefly(void);

/* closures.c */
void queue_host_function(const struct bench *bench);
void capture_graph(const struct bench *bench);
void build_graph(const struct bench *bench);
void launch_exec(const struct bench *bench);
void register_log_callback(const struct bench *bench);
void register_notification(const struct bench *bench);
void own_for_client(void);
void provoke_callbacks(void);

uint64_t closures_made(void);
uint64_t closures_undropped(void);

/* clients.c */
void dispatch_any(void);
void replace_client(void);

/* Lasts until the end of its round. */
struct tenant {
    struct tenant *next;
    cushim_client *client;
    bool polled;
    atomic_bool closed; /* its close has returned CUSHIM_OK */
};

void open_clients(void);
void dispatch_all(void);
void close_clients(void);
struct tenant *any_tenant(void);
uint64_t clients_opened(void);

/* holds.c */
void read_kept_memory(const struct bench *bench);
void finalize_busy_memory(const struct bench *bench);
void keep_data(const struct bench *bench);
void share_memory(const struct bench *bench);
void share_any(void);
void depend_any(void);

void delay_stream(CUstream stream);
/* Queues a host function that reads the data, whose ref is the caller's to release. */
cushim_ref keep_data_for_work(CUstream stream);
/* Adds such a host function as a node. */
void add_node_with_data(CUgraph graph);
uint64_t data_undropped(void);

/* graphs.c */
void make_graph_of_a_kernel(const struct bench *bench);
void make_graph_that_allocates(const struct bench *bench);

/* versions.c */
void use_older_versions(const struct bench *bench);

/* reports.c */
void report_what_is_live(const struct bench *bench);

void listen_to_reports(void);
bool is_checked(void);

/* pressure.c */
void allocate_under_pressure(const struct bench *bench);

void prepare_pressure(void);
void size_blocks(void);
void collect_garbage(void);
void free_graph_memory(CUdeviceptr memory, CUstream stream);
uint64_t collections_made(void);

/* abandonment.c */
void abandon_capture(const struct bench *bench);
void end_abandoned_captures(void);
void start_and_end_thread(const struct bench *bench);
uint64_t threads_ended(void);

/* upheavals.c */
void open_arenas(void);
void close_arenas(void);
void end_context(void);
void fork_and_check(void);

/* audit.c */
void audit_round(void);
size_t heap_in_use(void);

#endif
