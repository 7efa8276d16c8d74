/* The calls about graphs and their nodes. */
#include "operations.h"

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
