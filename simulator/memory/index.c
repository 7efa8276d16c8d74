/* Blocks by address, in a treap: a search tree whose nodes also lie in the order of a hash, which
 * keeps it shallow. Not every C library balances the tree of tsearch. */
#include "memory/memory.h"

static struct block *root;

static uint64_t rank_of(const struct block *block)
{
    uint64_t bits = block->address * 0x9e3779b97f4a7c15;
    return (bits ^ bits >> 32) * 0xbf58476d1ce4e5b9;
}

/* Blocks never overlap each other, so any that overlaps the range lies on the way to it. */
struct block *block_find(CUdeviceptr address, size_t size)
{
    struct block *block = root;
    while (block && (address < block->address ? block->address - address >= size
                                              : address - block->address >= block->capacity))
        block = block->branches[address > block->address];
    return block;
}

void index_add(struct block *block)
{
    struct block **place = &root;
    while (*place && rank_of(*place) > rank_of(block))
        place = &(*place)->branches[block->address > (*place)->address];
    /* It takes that place, and what was there is dealt out to its two sides. */
    struct block *rest = *place, **ends[] = {&block->branches[0], &block->branches[1]};
    *place = block;
    while (rest) {
        bool side = rest->address > block->address;
        *ends[side] = rest;
        ends[side] = &rest->branches[!side];
        rest = *ends[side];
    }
    *ends[0] = *ends[1] = NULL;
}

void index_remove(struct block *block)
{
    struct block **place = &root, *sides[] = {block->branches[0], block->branches[1]};
    while (*place != block)
        place = &(*place)->branches[block->address > (*place)->address];
    while (sides[0] && sides[1]) {
        bool side = rank_of(sides[1]) > rank_of(sides[0]);
        *place = sides[side];
        place = &sides[side]->branches[!side];
        sides[side] = *place;
    }
    *place = sides[0] ? sides[0] : sides[1];
}
