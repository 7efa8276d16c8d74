/* What the callback scenarios share. Each test runs in a process of its own, with the primary
 * context current, and must leave no closure behind. */
#ifndef CALLBACKS_HARNESS_H
#define CALLBACKS_HARNESS_H

#include "support.h"

#include <cushim_cuda.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* Only a broken build waits this long. */
enum { PATIENCE_MS = 20000 };

extern const cushim_sim_api *sim; /* NULL on a GPU */
extern CUdevice device;
extern CUstream stream; /* non-blocking */

/* Each scenario defines list_tests, which calls the others. */
void list_tests(void);
void add_test(const TTest *test);
void add_simulator_test(const TTest *test);
void add_test_that_aborts_simulator(const TTest *test);
/* If the header or the driver lacks the function, says that its tests are skipped. */
bool driver_has(const char *function, int since_version);

/* Unlike Check's assertions and the latches, these take no lock, which would hide races. */
#define EXPECT_EQ(actual, expected) \
    expect_equal((long long)(actual), (long long)(expected), #actual, __FILE__, __LINE__)
#define EXPECT(condition) expect_equal((condition) ? 1 : 0, 1, #condition, __FILE__, __LINE__)
#define OK(call) expect_equal(call, 0, #call, __FILE__, __LINE__)
#define AWAIT(counter, least) await_least(&(counter), least, #counter, __FILE__, __LINE__)

void expect_equal(long long actual, long long expected, const char *text, const char *file,
                  int line);
void await_least(const atomic_int *counter, int least, const char *text, const char *file,
                 int line);
/* Named in failures, by tests that loop. */
extern _Atomic(const char *) subject;

/* The data of a closure under test. It fails the test on a second drop, a call after the drop, or
 * a drop during a call. */
struct probe {
    cushim_client *client;
    void (*on_call)(struct probe *), (*on_drop)(struct probe *);
    void *extra;

    cushim_ref ref;
    void *handle; /* of a callback that lasts until it is unregistered */
    atomic_int calls, drops, running;
    atomic_int gate; /* see wait_at_gate */
    _Atomic(pthread_t) caller, dropper;
};

void probe_call(void *data);
void probe_drop(void *data);
/* For on_call or on_drop: returns once the test has set `gate`. */
void wait_at_gate(struct probe *probe);
bool is_this_thread(pthread_t thread);
/* Dispatches meanwhile, if the probe's client is queued. */
void await_drop(struct probe *probe);

CUresult launch(CUstream on, struct probe *probe);
CUresult add_host_node(CUgraph graph, struct probe *probe, CUgraphNode *node);
CUgraph capture(struct probe *probe);
/* Returns the graph, and destroys it after the test. */
CUgraph keep(CUgraph graph);
CUgraphExec instantiate(CUgraph graph);
void run_graph(CUgraphExec exec);

/* cuGraphAddNode gained a parameter in 13.0. */
#if CUDA_VERSION >= 13000
#define ADD_NODE(node, graph, ...) \
    cushim_cuGraphAddNode_closure(node, graph, NULL, NULL, 0, __VA_ARGS__)
#elif CUDA_VERSION >= 12020
#define ADD_NODE(node, graph, ...) cushim_cuGraphAddNode_closure(node, graph, NULL, 0, __VA_ARGS__)
#endif

/* Later work in the stream waits until it is unblocked. One stream at a time. */
void block_stream(CUstream blocked);
void unblock_stream(void);
/* First gives a drop that is wrongly due its chance to run. */
void expect_alive(const struct probe *probe, int calls);

cushim_client *open_client(unsigned flags);
void *dispatch_until_closed(void *client);
bool is_queued(cushim_client *client);
cushim_counts counts_now(void);
uint64_t live_in_simulator(int kind);
pthread_t start_thread(void *(*run)(void *), void *argument);
void join_thread(pthread_t thread);
/* Starts a thread, and returns once the simulator holds it in that function. */
pthread_t start_held(const char *function, int when, void *(*run)(void *), void *argument);
void finish_held(pthread_t thread);

#endif
