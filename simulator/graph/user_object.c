/* User objects. A destructor runs later, on a thread of the driver, and after a fault too. Only
 * an exec that was never launched runs them as it is destroyed. */
#include "graph/graph.h"

#include <limits.h>
#include <stdlib.h>

struct user_object {
    struct object object;
    CUhostFn destroy;
    void *data;
    uint64_t own, held; /* references of the caller, and of graphs */
};

struct holding {
    struct user_object *object;
    uint64_t count;
};

static struct type user_object_type = {.name = "user object",
                                       .size = sizeof(struct user_object),
                                       .bad_handle = CUDA_ERROR_INVALID_VALUE,
                                       .crashes = true};

static struct list *due_here; /* of struct work, during end_with_destructors */

static void destroy_if_unused(struct user_object *object)
{
    static struct queue *destructors;
    if (object->own > 0 || object->held > 0)
        return;
    if (!destructors)
        destructors = queue_open(NULL, ORDER_ALONE);
    struct work work = {WORK_HOST_FUNCTION, .host = {object->destroy, object->data}};
    if (due_here)
        list_add(due_here, duplicate(&work, sizeof work));
    else
        queue_submit(destructors, &work);
    object_end(object, END_FREED);
}

void end_with_destructors(void *object)
{
    struct list due = {0};
    due_here = &due;
    object_end(object, END_FREED);
    due_here = NULL;
    for (size_t i = 0; i < due.count; i++) {
        work_run(due.items[i], NULL);
        free(due.items[i]);
    }
    list_clear(&due);
}

static struct holding *find_holding(const struct graph *graph, const struct user_object *object)
{
    for (size_t i = 0; i < graph->user_objects.count; i++)
        if (((struct holding *)graph->user_objects.items[i])->object == object)
            return graph->user_objects.items[i];
    return NULL;
}

static struct holding *add_holding(struct graph *graph, struct user_object *object)
{
    struct holding *holding = allocate(sizeof *holding);
    holding->object = object;
    list_add(&graph->user_objects, holding);
    return holding;
}

static void hold(struct holding *holding, uint64_t count)
{
    holding->count += count;
    holding->object->held += count;
}

static void let_go(struct graph *graph, struct holding *holding, uint64_t count)
{
    struct user_object *object = holding->object;
    object->held -= count;
    holding->count -= count;
    if (holding->count == 0) {
        list_remove(&graph->user_objects, holding);
        free(holding);
    }
    destroy_if_unused(object);
}

void user_objects_share(struct graph *to, const struct graph *from)
{
    for (size_t i = 0; i < from->user_objects.count; i++) {
        const struct holding *holding = from->user_objects.items[i];
        hold(add_holding(to, holding->object), holding->count);
    }
}

void user_objects_release(struct graph *graph)
{
    for (size_t i = graph->user_objects.count; i-- > 0;) {
        struct holding *holding = graph->user_objects.items[i];
        let_go(graph, holding, holding->count);
    }
    list_clear(&graph->user_objects);
}

void user_objects_strand(const struct graph *graph)
{
    for (size_t i = 0; i < graph->user_objects.count; i++)
        ((struct holding *)graph->user_objects.items[i])->object->held++;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct action *action = &((struct node *)graph->nodes.items[i])->action;
        if (action->child)
            user_objects_strand(action->child);
        for (size_t j = 0; j < action->bodies.count; j++)
            user_objects_strand(action->bodies.items[j]);
    }
}

static CUresult check(CUuserObject object, unsigned count)
{
    REQUIRE(count > 0 && count <= INT_MAX);
    return object_check(&user_object_type, object);
}

CUresult sim_cuUserObjectCreate(CUuserObject *handle, void *data, CUhostFn destroy,
                                unsigned int count, unsigned int flags)
{
    REQUIRE(handle && destroy && count > 0 && count <= INT_MAX);
    REQUIRE(flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    struct user_object *object = object_create(&user_object_type, CUSHIM_SIM_USER_OBJECT, NULL);
    object->destroy = destroy;
    object->data = data;
    object->own = count;
    *handle = (CUuserObject)object;
    return CUDA_SUCCESS;
}

CUresult sim_cuUserObjectRetain(CUuserObject object, unsigned int count)
{
    TRY(check(object, count));
    ((struct user_object *)object)->own += count;
    return CUDA_SUCCESS;
}

CUresult sim_cuUserObjectRelease(CUuserObject handle, unsigned int count)
{
    struct user_object *object = (struct user_object *)handle;
    TRY(check(handle, count));
    if (count > object->own)
        return invalid_free(CUSHIM_SIM_USER_OBJECT, CUDA_ERROR_INVALID_VALUE);
    object->own -= count;
    destroy_if_unused(object);
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphRetainUserObject(CUgraph graph_handle, CUuserObject handle, unsigned int count,
                                     unsigned int flags)
{
    struct graph *graph = (struct graph *)graph_handle;
    struct user_object *object = (struct user_object *)handle;
    TRY(object_check(&graph_type, graph));
    TRY(check(handle, count));
    REQUIRE(flags == 0 || (flags == CU_GRAPH_USER_OBJECT_MOVE && count <= object->own));
    struct holding *holding = object->held ? find_holding(graph, object) : NULL;
    hold(holding ? holding : add_holding(graph, object), count);
    if (flags == CU_GRAPH_USER_OBJECT_MOVE)
        object->own -= count;
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphReleaseUserObject(CUgraph graph, CUuserObject object, unsigned int count)
{
    TRY(object_check(&graph_type, graph));
    TRY(check(object, count));
    struct holding *holding = find_holding((struct graph *)graph, (struct user_object *)object);
    REQUIRE(holding && count <= holding->count);
    let_go((struct graph *)graph, holding, count);
    return CUDA_SUCCESS;
}
