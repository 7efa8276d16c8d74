/* Who keeps whom alive, worked out naively from the documented rules. It shares nothing with the
 * runtime. Each thing depends on a witness, whose drop tells on any driver that the thing has gone.
 * A graph has none, since its copies would inherit that; only the simulator sees it go.
 *
 * The rules leave some room: what a node used before it was set again may go then, or with its
 * graph. So there are two bounds, what must be alive and what may be. */
#ifndef RANDOM_LIFETIMES_THINGS_H
#define RANDOM_LIFETIMES_THINGS_H

#include "../fixture.h"

enum { MOST_THINGS = 400, MEMORY_SIZE = 4096, STREAMS = 5 };
enum kind { MEMORY, POOL_MEMORY, MODULE, DATA, GRAPH, EXEC, KINDS };
enum { ANY_MEMORY = 1 << MEMORY | 1 << POOL_MEMORY, ANY_KIND = (1 << KINDS) - 1 };

struct set {
    bool has[MOST_THINGS];
};

/* Of a graph or an exec. */
struct contents {
    struct set operands, kept; /* by its nodes; by cushim_keep, or its original's cushim_depend */
    struct set ever;           /* all that has been in either */
    unsigned shape;            /* equal if one can update the other */
};

/* A context, and a stream of each sort: see work.c. */
struct place {
    CUcontext context;
    cushim_ref ref;
    struct stream {
        CUstream handle;
        cushim_ref ref; /* if cushim made it */
        bool is_gated;
    } streams[STREAMS];
};

struct thing {
    enum kind kind;
    uint64_t handle, identity;
    cushim_ref ref;
    const struct place *place; /* NULL once its context has ended */
    struct contents contents;
    struct set dependencies;
    CUgraphNode kernel_node; /* a graph's own, if the test knows it */
    struct thing *source;    /* the graph that an exec was made of */
    bool is_owned, has_died;
    bool is_ready;    /* any stream may use it */
    bool is_in_use;   /* by work that may not be done */
    bool is_held_up;  /* by work behind a closed gate */
    atomic_int drops; /* of its witness */
};

/* things.c */
void seed_things(uint64_t seed);
unsigned below(unsigned limit);
bool has_room(void);
int index_of(const struct thing *thing);
/* Either may be NULL. */
struct set set_of(const struct thing *one, const struct thing *other);
void set_merge(struct set *set, const struct set *more);

/* `ref` is 0 for DATA. */
struct thing *add_thing(enum kind kind, const struct place *place, uint64_t handle, cushim_ref ref);
/* An owned one, or NULL. `kinds` is a mask. With a place, one that its streams may use. */
struct thing *pick_thing(unsigned kinds, const struct place *place);
bool must_keep(const struct thing *user, const struct thing *used);
bool may_keep(const struct thing *user, const struct thing *used);

void note_use(const struct set *used, const struct stream *stream);
void note_work_done(void);
void note_context_end(const struct place *place);

/* At any moment. */
void expect_none_freed_early(void);
/* With no work left. */
void expect_the_rest_freed(void);
void release_everything(void);

/* gates.c */
void start_doorman(void);
void stop_doorman(void);
void note_progress(void);
void close_gates(struct place *places, size_t count);
bool gates_are_closed(void);
void open_gates(void);

/* work.c */
void open_streams(struct place *place);
void close_streams(struct place *place);
struct stream *any_stream(struct place *place);
struct stream *capturable_stream(struct place *place);

void start_reads(void);
void stop_reads(void);
void expect_reads_right(void);

/* A launch that writes into the memory. It points into itself. */
struct kernel {
    const struct thing *module, *memory;
    struct set used;
    CUdeviceptr target;
    void *arguments[1];
    CUDA_KERNEL_NODE_PARAMS node;
};

bool pick_kernel(const struct place *place, struct kernel *kernel);
void queue_kernel(struct kernel *kernel, CUstream stream);

/* The steps. Each runs with the place's context current. */
void make_memory(struct place *place);
void make_pool_memory(struct place *place);
void make_module(struct place *place);
void make_data(struct place *place);
void read_memory(struct place *place);
void launch_kernel(struct place *place);
void replace_stream(struct place *place);
void keep(struct place *place);
void depend(struct place *place);
void release(struct place *place);
void flush_briefly(struct place *place);

/* graphs.c */
void capture_graph(struct place *place);
void build_graph(struct place *place);
void clone_graph(struct place *place);
void nest_graph(struct place *place);
void set_node(struct place *place);
void instantiate(struct place *place);
void update_exec(struct place *place);
void set_exec_node(struct place *place);
void launch_exec(struct place *place);

#endif
