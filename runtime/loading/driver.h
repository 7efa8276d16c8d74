/* The driver operations that the runtime performs itself. Each returns the driver's status, where
 * 0 is success, and none may be called with a lock held.
 *
 * Every driver call that fails reaches the user's log callbacks, so callers avoid asking questions
 * whose usual answer is an error. */
#ifndef CUSHIM_DRIVER_H
#define CUSHIM_DRIVER_H

#include "../base/platform.h"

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
