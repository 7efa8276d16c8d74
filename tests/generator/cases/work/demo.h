#include <stddef.h>

typedef enum { DEMO_OK, DEMO_BAD, DEMO_FULL } demo_status;
typedef enum { DEMO_RUN, DEMO_CHILD, DEMO_ALLOCATE } demo_node_type;
typedef struct stream *demo_stream;
typedef struct graph *demo_graph;
typedef struct exec *demo_exec;
typedef struct node *demo_node;
typedef struct kernel *demo_kernel;

typedef struct {
    void *to;
    size_t size;
} demo_fill;
typedef struct {
    int priority;
} demo_hints;
typedef struct {
    const void *code;
    void **arguments;
} demo_run;
typedef struct {
    demo_node_type type;
    union {
        demo_run run;
        demo_graph child;
        demo_fill memory;
    };
} demo_node_options;

demo_status demo_forget_error(void);
demo_status demo_alloc(void **address, size_t size);
demo_status demo_free(void *address);
demo_status demo_free_async(void *address, demo_stream stream);
demo_status demo_copy(void *to, const void *from, const demo_hints *hints);
demo_status demo_copy_many(const demo_fill *fills, int work, demo_stream stream);
demo_status demo_wait(demo_stream stream, demo_fill fill);
demo_status demo_launch(demo_exec exec, demo_stream stream);
demo_status demo_find(demo_kernel *kernel, const void *code);
demo_status demo_add(demo_node *node, demo_graph graph, demo_node_options *options);
demo_status demo_set_child(demo_exec exec, demo_node node, demo_graph child);
demo_status demo_clone(demo_graph *clone, demo_graph graph);
demo_status demo_nodes(demo_graph graph, demo_node *nodes, size_t *count);
demo_status demo_priority(demo_stream stream, int *priority);
demo_status demo_undecided(demo_stream stream);
