#include "core/object.h"

#include "memory/memory.h"

#include <string.h>

enum { FIRST_CHUNK = 16 };

static struct type *types;
static cushim_sim_counts tallies[CUSHIM_SIM_KINDS + 1];
static uint64_t last_serial;

uint64_t next_serial(void)
{
    return ++last_serial;
}

static void add_chunk(struct type *type)
{
    size_t index = 0;
    while (type->chunks[index])
        if (++index == MAX_CHUNKS)
            crash("too many objects of type %s", type->name);
    if (index == 0) {
        type->next = types;
        types = type;
    }
    size_t slots = (size_t)FIRST_CHUNK << index;
    unsigned char *chunk = allocate(slots * type->size);
    do {
        struct object *slot = (void *)(chunk + --slots * type->size);
        slot->next = type->free_slots;
        type->free_slots = slot;
    } while (slots > 0);
    type->chunks[index] = chunk;
}

void object_revive(void *self)
{
    struct object *object = self;
    object->serial = next_serial();
    tallies[object->kind].created++;
    tallies[object->kind].live++;
    object->live = true;
}

void *object_create(struct type *type, int kind, void *parent)
{
    if (!type->free_slots)
        add_chunk(type);
    struct object *object = type->free_slots;
    type->free_slots = object->next;
    size_t kept = offsetof(struct object, kind);
    memset((char *)object + kept, 0, type->size - kept);
    object->kind = kind;
    object->type = type;
    object->parent = parent;
    if (parent) {
        object->next = object->parent->children;
        if (object->next)
            object->next->previous = object;
        object->parent->children = object;
    }
    object_revive(object);
    return object;
}

static void leave_parent(struct object *object)
{
    if (object->next)
        object->next->previous = object->previous;
    if (object->previous)
        object->previous->next = object->next;
    else
        object->parent->children = object->next;
}

void object_end(void *self, enum end end)
{
    struct object *object = self;
    object->live = false;
    object->end = end;
    while (object->children)
        object_end(object->children, END_RECLAIMED);
    if (object->parent)
        leave_parent(object);
    cushim_sim_counts *tally = &tallies[object->kind];
    tally->live--;
    ++*(end == END_FREED ? &tally->freed : &tally->reclaimed);
    if (object->type->finish)
        object->type->finish(object);
    if (!object->type->keeps_slot)
        object_recycle(object);
}

void object_recycle(void *self)
{
    struct object *object = self;
    object->next = object->type->free_slots;
    object->type->free_slots = object;
}

void *object_slot(const struct type *type, const void *handle)
{
    for (size_t index = 0; index < MAX_CHUNKS; index++) {
        unsigned char *chunk = type->chunks[index];
        if (!chunk)
            break;
        uintptr_t offset = (uintptr_t)handle - (uintptr_t)chunk;
        if (offset < (type->size * FIRST_CHUNK) << index)
            return offset % type->size == 0 ? chunk + offset : NULL;
    }
    return NULL;
}

void *object_live(const struct type *type, const void *handle)
{
    struct object *object = object_slot(type, handle);
    return object && object->live ? object : NULL;
}

CUresult object_check(const struct type *type, const void *handle)
{
    if (object_live(type, handle))
        return CUDA_SUCCESS;
    if (handle && type->crashes)
        crash("%s %p %s; the real driver crashes here", type->name, handle,
              object_slot(type, handle) ? "was destroyed" : "does not exist");
    return type->bad_handle;
}

void count_invalid_free(int kind)
{
    tallies[kind].invalid_frees++;
}

CUresult object_check_free(const struct type *type, int kind, const void *handle)
{
    CUresult status = object_check(type, handle);
    return status == CUDA_SUCCESS ? status : invalid_free(kind, status);
}

bool object_survives(const void *self, uint64_t serial)
{
    const struct object *object = self;
    return object->live && object->serial == serial;
}

int cushim_sim_count(int kind, cushim_sim_counts *counts)
{
    if (kind < CUSHIM_SIM_ANY_KIND || kind >= CUSHIM_SIM_KINDS || !counts)
        return -1;
    *counts = (cushim_sim_counts){0};
    lock();
    for (int each = 0; each < CUSHIM_SIM_KINDS; each++) {
        if (kind != each && kind != CUSHIM_SIM_ANY_KIND)
            continue;
        counts->created += tallies[each].created;
        counts->live += tallies[each].live;
        counts->freed += tallies[each].freed;
        counts->reclaimed += tallies[each].reclaimed;
        counts->invalid_frees += tallies[each].invalid_frees;
    }
    unlock();
    return 0;
}

static const struct object *find(int kind, uint64_t handle)
{
    if (kind == CUSHIM_SIM_TEXTURE || kind == CUSHIM_SIM_SURFACE)
        return view_find(handle);
    if (kind == CUSHIM_SIM_ADDRESS_RANGE)
        return reservation_at(handle);
    const void *object = allocation_at(handle);
    for (const struct type *type = types; type && !object; type = type->next)
        object = object_live(type, (void *)(uintptr_t)handle);
    return object;
}

uint64_t cushim_sim_serial(int kind, uint64_t handle)
{
    lock();
    const struct object *object = find(kind, handle);
    uint64_t serial = object && object->kind == kind && kind != BORROWED ? object->serial : 0;
    unlock();
    return serial;
}
