/* What the callback scenarios share. Each test runs in a process of its own, with the primary
 * context current, and must leave no closure behind. */
#ifndef CALLBACKS_FIXTURE_H
#define CALLBACKS_FIXTURE_H

#include "listener.h"
#include "testing_versions.h"

#include <cushim_cuda.h>

extern CUdevice device;
extern CUstream stream; /* non-blocking */

/* If the header or the driver lacks the function, says that its tests are skipped. */
bool can_test(const char *function, int since_version);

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

#endif
