/* A library on top of the driver. Like the runtime API, each call makes the primary context
 * current if none is. Its status is a struct, whose codes are not the driver's. */
#ifndef LAYER_H
#define LAYER_H

#include <stddef.h>

typedef enum { LAYER_OK = 10, LAYER_BUSY, LAYER_MISSING, LAYER_INVALID, LAYER_FAILED } layer_code;

typedef struct {
    layer_code code;
    int from_driver;
} layer_status;

typedef struct CUstream_st *layer_stream;
typedef struct CUfunc_st *layer_function;
typedef struct CUgraph_st *layer_graph;
typedef struct layer_link_st *layer_link;
typedef struct layer_handle_st *layer_handle;

layer_status layer_wake(int *ignored);
layer_status layer_lookup(const char *name, void **function);
layer_status layer_alloc(void **memory, size_t size);
layer_status layer_free(void *memory);
layer_status layer_clear(void *memory, size_t size, layer_stream stream);
layer_status layer_call(layer_stream stream, void (*function)(void *), void *data);
/* A kernel is an address in the program: here that of a variable which holds its function. */
layer_status layer_function_of(layer_function *function, const void *kernel);
layer_status layer_launch(const void *kernel, void **arguments, layer_stream stream);
layer_status layer_graph_create(layer_graph *graph);
layer_status layer_graph_destroy(layer_graph graph);

/* The destroy synchronizes the current context, as those of the maths libraries do. */
layer_status layer_handle_create(layer_handle *handle);
layer_status layer_handle_destroy(layer_handle handle);

/* These two always give LAYER_BUSY. */
layer_status layer_link_create(layer_link *link);
layer_status layer_link_destroy(layer_link link);
int layer_links(void);

#endif
