/* What work keeps while it waits in a queue or a node, and the check of it when the work runs. */
#include "code/code.h"
#include "memory/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void add(struct operands *operands, struct lifetime *lifetime)
{
    struct list *all = &operands->lifetimes;
    if (all->count == 0 || all->items[all->count - 1] != lifetime)
        list_add(all, lifetime_get(lifetime));
}

/* A span may run through several mappings. */
static void add_span(struct operands *operands, struct span span)
{
    for (size_t done = 0; done < span.size;) {
        struct block *block = block_find(span.address + done, 1);
        add(operands, block_lifetime(block));
        done = block->address + block->capacity - span.address;
    }
}

/* Nothing says which arguments are pointers, and a struct may hold some. */
static void add_arguments(struct operands *operands)
{
    CUdeviceptr word;
    for (size_t at = 0; at + sizeof word <= operands->size; at += sizeof word) {
        memcpy(&word, operands->bytes + at, sizeof word);
        const struct allocation *allocation = word ? allocation_holding(word) : NULL;
        if (allocation)
            add(operands, block_lifetime(allocation->block));
    }
}

static struct operands *gather(const struct work *work)
{
    const struct given *given = &work->given;
    struct operands *operands = allocate(sizeof *operands + given->size);
    operands->call = this_thread->calling;
    operands->size = given->size;
    if (given->size > 0)
        memcpy(operands->bytes, given->bytes, given->size);
    add_span(operands, given->to);
    add_span(operands, given->from);
    if (work->type == WORK_KERNEL) {
        add(operands, function_lifetime(given->function));
        add_arguments(operands);
    } else if (work->type == WORK_VALUES) {
        const CUstreamBatchMemOpParams *operations = given->bytes;
        for (size_t i = 0; i < given->size / sizeof *operations; i++)
            add_span(operands, value_span(&operations[i]));
    }
    return operands;
}

static const char *const nouns[WORK_SETTLE + 1] = {[WORK_COPY] = "a copy",
                                                   [WORK_FILL] = "a fill",
                                                   [WORK_VALUES] = "a memory operation",
                                                   [WORK_KERNEL] = "kernel "};

void work_keep(struct work *work)
{
    if (!nouns[work->type])
        return;
    if (!work->operands)
        work->operands = gather(work);
    work->operands->references++;
}

static void put(struct operands *operands)
{
    if (!operands || --operands->references > 0)
        return;
    for (size_t i = 0; i < operands->lifetimes.count; i++)
        lifetime_put(operands->lifetimes.items[i]);
    list_clear(&operands->lifetimes);
    free(operands);
}

void work_drop(const struct work *work)
{
    put(work->operands);
}

static void check(const struct work *work, const struct operands *operands)
{
    for (size_t i = 0; i < operands->lifetimes.count; i++) {
        struct lifetime *lifetime = operands->lifetimes.items[i];
        lifetime_use(lifetime);
        if (!lifetime->ended_by)
            continue;
        char name[256];
        snprintf(name, sizeof name, "%s%s from %s%s", nouns[work->type],
                 work->type == WORK_KERNEL ? work->kernel.name : "", operands->call->family,
                 work->from_graph ? ", in a graph," : "");
        report_use_after_free(name, lifetime);
        return;
    }
}

/* Work that never waited has lost nothing, but may take pool memory from work that still waits. */
void work_check(const struct work *work)
{
    if (work->operands) {
        check(work, work->operands);
    } else if (any_lifetimes_overlap() && nouns[work->type]) {
        struct operands *operands = gather(work);
        operands->references = 1;
        check(work, operands);
        put(operands);
    }
}
