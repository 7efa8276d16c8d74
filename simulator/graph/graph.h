/* Graphs, their executable forms and user objects. */
#ifndef SIM_GRAPH_H
#define SIM_GRAPH_H

#include "stream/stream.h"

/* What a node does. In a node, it owns `child`, `bodies`, its work and a reference to `block`. */
struct action {
    CUgraphNodeType type;
    struct work work;
    CUevent event;
    struct graph *child;
    struct list bodies; /* of a conditional node, */
    size_t chosen;      /* and which of them runs, if it has so many */
    struct block *block;
    size_t size;
    struct context *context; /* that it was given or added in; may be NULL, or have ended */
    uint64_t life;           /* the id of that context's owner then */
    CUfunction function;     /* or a CUkernel */
};

struct node {
    struct object object; /* its parent is its graph */
    struct action action;
    struct list dependencies;
    uint64_t origin; /* the serial of the node that it was cloned from */
    bool disabled;
    struct list arguments; /* as cuGraphKernelNodeGetParams last gave them */
    struct node *clone;    /* scratch for graph_clone */
    uint64_t visit;        /* scratch for graph_order */
};

struct graph {
    struct object object;
    struct list nodes;        /* in the order of their creation */
    struct list user_objects; /* of struct holding */
    bool capturing;
    bool moved;              /* into a node, which now owns it */
    bool abandoned;          /* its node ended while a stream was capturing into it */
    const struct exec *exec; /* the latest that was made from it */
    uint64_t exec_serial;
    unsigned users; /* of an exec's own graph: the exec, and its launches that are under way */
};

struct recapture {
    struct graph *original;
    CUresult (*compare)(const struct capture *capture); /* gives the lock up around the callback */
    void (*callback)(void);
    void *data;
};

extern struct type graph_type, node_type;

/* graph.c */

struct graph *graph_create(int kind);
struct graph *graph_clone(const struct graph *original, int kind);
/* Lists the nodes so that each follows its dependencies. False if there is a cycle. */
bool graph_order(const struct graph *graph, struct list *order);
struct node *graph_find_clone(const struct graph *graph, const struct node *original);
/* Whether any node matches, in child graphs and bodies too. */
bool graph_has(const struct graph *graph, bool (*matches)(const struct action *action));
bool action_is_conditional(const struct action *action);

CUresult nodes_check(const struct graph *graph, const CUgraphNode *nodes, size_t count);
void nodes_merge(struct list *list, const CUgraphNode *nodes, size_t count);

/* These take a reference to the action's block and a clone of its child. */
struct node *node_create(struct graph *graph, const struct action *action);
void node_replace(struct node *node, const struct action *action);
void action_run_in(struct action *action, struct context *context);
CUgraphNodeType node_type_of(const struct work *work);

/* node.c */

CUresult node_add(CUgraphNode *handle, CUgraph graph, const CUgraphNode *after, size_t count,
                  const struct action *action);

/* A module's function runs where that is loaded, and a library's kernel in `context`. */
void action_set_kernel(struct action *action, const CUDA_KERNEL_NODE_PARAMS *kernel,
                       struct context *context);

/* conditional.c */

#if CUDA_VERSION >= 12030
CUresult conditional_add(CUgraphNode *handle, CUgraph graph, const CUgraphNode *after, size_t count,
                         CUDA_CONDITIONAL_NODE_PARAMS *given);
#endif
/* The body that a launch runs, or NULL. */
struct graph *conditional_choose(const struct action *action);

/* edge.c */

#if CUDA_VERSION >= 12030
CUresult edges_check_plain(const CUgraphEdgeData *edges, size_t count);
#endif

/* exec.c: the exec's own copy of a node, to be changed */

CUresult exec_node(CUgraphExec handle, CUgraphNode original, struct node **node);

/* user_object.c */

void user_objects_share(struct graph *to, const struct graph *from);
void user_objects_release(struct graph *graph);
/* Those of the graph and its children are never destroyed from now on. */
void user_objects_strand(const struct graph *graph);
/* Frees the object, then gives the lock up and runs the destructors that this made due. */
void end_with_destructors(void *object);

/* memory.c */

void graph_memory_end_capture(const struct graph *graph);
void graph_memory_launch(const struct action *action, struct stream *stream);
/* Whether it allocates, and what an earlier launch allocated is still there. */
bool action_is_unfreed(const struct action *action);
/* Whether it allocates, and the device has no room. If there is room, this takes it. */
bool action_finds_no_room(const struct action *action);

#endif
