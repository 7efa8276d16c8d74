/* Memory of every kind, arrays, and the copies between them. */
#ifndef SIM_MEMORY_H
#define SIM_MEMORY_H

#include "stream/stream.h"

/* block.c
 *
 * A block is a range of addresses and the bytes behind it. The host cannot touch a device address;
 * its bytes lie elsewhere, in a store that another process can map. A block whose last reference
 * goes is poisoned, stays mapped, and is the next one of its size to be handed out. */

enum space {
    SPACE_DEVICE,
    SPACE_HOST,
    SPACE_RESERVED, /* not found by address: mappings lie over it */
    SPACE_LENT      /* somebody else's bytes; the block is freed with its last reference */
};

struct block {
    CUdeviceptr address;
    unsigned char *bytes;
    size_t capacity;
    enum space space;
    CUdevice device;
    unsigned references;
    bool touched;
    bool is_unpaid;                /* of a graph, which has yet to be launched */
    struct store store;            /* of device memory */
    struct allocation *allocation; /* the live one, if any */
    uint64_t freed_on;             /* the stream or capture that may reuse it straight away */
    struct pending_free *pending;  /* the free that it waits for, unless it was handed out again */
    struct lifetime *lifetime;
    CUarray array; /* that it is the storage of */
    struct block *next;
    struct block *branches[2]; /* in the index: lower and higher addresses */
};

/* NULL when out of memory. */
struct block *block_take(enum space space, size_t size, CUdevice device);
/* Device memory for a graph: only an address, until the second function has returned true. */
struct block *block_plan(size_t size, CUdevice device);
bool block_pay(struct block *block);
/* NULL if the range overlaps a block. */
struct block *block_lend(CUdeviceptr address, void *bytes, size_t size);
void block_put(struct block *block);

/* That of its allocation or array. */
struct lifetime *block_lifetime(struct block *block);
/* What it takes from the device for this size. */
size_t block_capacity(size_t size);

/* index.c */

/* A block, in use or not, that overlaps the range. */
struct block *block_find(CUdeviceptr address, size_t size);
void index_add(struct block *block);
void index_remove(struct block *block);

/* allocation.c */

struct allocation {
    struct object object;
    struct block *block;
    size_t size;
    struct context *context; /* NULL if it outlives contexts */
    CUdevice device;
    unsigned flags;
    bool planned; /* graph memory that is still being captured */
    bool ends_in_order;
    unsigned opens;
    struct pool *pool;
    uint64_t pool_serial;
    void *source; /* what a mapping maps */
    void (*release)(struct allocation *allocation);
};

/* Takes over one reference to the block. */
struct allocation *allocation_create(int kind, struct block *block, size_t size,
                                     struct context *context);
CUresult allocation_make(int kind, size_t size, struct context *context,
                         struct allocation **allocation);
struct allocation *allocation_at(CUdeviceptr base);
struct allocation *allocation_holding(CUdeviceptr address);
bool allocation_is(const struct allocation *allocation, int kind);
/* Waits for the work of its context first, if it has one. */
CUresult allocation_free(struct allocation *allocation);
/* Ends it for the host. The caller gets a reference to its lifetime, if any, to end later. */
struct lifetime *allocation_end_in_order(struct allocation *allocation);

/* pool.c: a pool is an account. Its blocks lie on the device's shelves like any others. */

struct pool {
    struct object object;
    CUdevice device;
    cuuint64_t release_threshold;
    size_t used;           /* by its allocations */
    size_t kept;           /* freed, and still charged to the device */
    struct list unnoticed; /* those of the frees that no synchronize has covered, by queue */
};

extern struct type pool_type;

struct pool *pool_current(CUdevice device);
/* Like block_take, but what the pool has kept counts as free. */
struct block *pool_take(struct pool *pool, size_t size);
/* For a free that the queue has reached, and that it was given at this ticket. */
void pool_keep(struct pool *pool, size_t bytes, struct queue *queue, uint64_t ticket);
/* After a synchronize: the pools notice the frees behind the fence, and keep to their thresholds.
 */
void pools_trim(CUdevice device, struct fence fence);
void pools_forget_queue(const struct queue *queue);
/* For want of room: they give back all that they have noticed. */
void pools_make_room(CUdevice device);

/* value.c */

CUresult values_work(const CUstreamBatchMemOpParams *operations, unsigned count, unsigned flags,
                     struct work *work);
struct span value_span(const CUstreamBatchMemOpParams *operation);
/* Gives the lock up while it waits. */
void values_run(const struct work *work, const struct device *device);

/* copy.c */

struct side {
    struct rows rows;
    struct span span;
    bool pageable, on_host;
};

/* Checks the range against its allocation. If `any`, it may also be ordinary host memory. */
CUresult side_at(CUdeviceptr address, size_t size, bool any, struct side *side);
/* The same for a box, given its first byte. */
CUresult side_of_box(CUdeviceptr address, size_t row_pitch, size_t layer_rows, struct extent extent,
                     bool any, struct side *side);
struct work copy_between(const struct side *to, const struct side *from, struct extent extent);
CUresult copy_submit(const struct side *to, const struct side *from, struct extent extent,
                     CUstream handle, bool synchronous);
CUresult peers_check(CUcontext to, CUcontext from);
/* For calls that name no stream, yet return before the device is done. */
void submit_soon(struct stream *stream, const struct work *work);

/* box_copy.c, fill.c: for graph nodes */

CUresult copy_work(const CUDA_MEMCPY3D *copy, struct work *work);
CUresult fill_work(const CUDA_MEMSET_NODE_PARAMS *fill, struct work *work);

/* array.c */

CUresult array_check(CUarray handle);
CUresult mipmap_check(CUmipmappedArray handle);
/* `origin` counts bytes, rows and layers. */
CUresult side_of_array(CUarray handle, struct extent origin, struct extent extent,
                       struct side *side);
size_t array_element_size(CUarray handle);

/* For cushim_sim_serial. */
struct object *view_find(uint64_t handle);
struct object *reservation_at(CUdeviceptr base);

#endif
