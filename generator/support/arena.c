#include "support/arena.h"

#include <jansson.h>
#include <malloc.h>
#include <stdalign.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Under AddressSanitizer each allocation is a block of its own, so that overruns are seen. */
#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define SEPARATE_BLOCKS
#endif
#endif
#if defined(SEPARATE_BLOCKS) || defined(__SANITIZE_ADDRESS__)
enum { BLOCK_SIZE = 0 };
#else
enum { BLOCK_SIZE = 1 << 20 };
#endif

enum { FIRST_CAPACITY = 8 };

struct arena_block {
    struct arena_block *next;
    alignas(max_align_t) char bytes[];
};

static _Thread_local struct arena *json_arena;

static _Noreturn void out_of_memory(void)
{
    fputs("cushim: error: out of memory\n", stderr);
    exit(2);
}

static char *add_block(struct arena *arena, size_t size)
{
    struct arena_block *block = malloc(sizeof *block + size);
    if (!block)
        out_of_memory();
    block->next = arena->blocks;
    arena->blocks = block;
    return block->bytes;
}

void *arena_take(struct arena *arena, size_t size)
{
    if (size > SIZE_MAX / 2)
        out_of_memory();
    size_t padded = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (size == 0 || padded > BLOCK_SIZE / 8)
        return add_block(arena, size);
    if (padded > arena->left) {
        arena->next = add_block(arena, BLOCK_SIZE);
        arena->left = BLOCK_SIZE;
    }
    char *memory = arena->next;
    arena->next += padded;
    arena->left -= padded;
    return memory;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    return memset(arena_take(arena, size), 0, size);
}

char *arena_strndup(struct arena *arena, const char *bytes, size_t length)
{
    char *copy = arena_take(arena, length + 1);
    if (length)
        memcpy(copy, bytes, length);
    copy[length] = '\0';
    return copy;
}

char *arena_strdup(struct arena *arena, const char *string)
{
    return arena_strndup(arena, string, strlen(string));
}

/* Nearly every format only joins strings, which takes vsnprintf several times as long. Returns the
 * length, unterminated, or -1 for any other format and for a result that does not fit. */
static int join_strings(char *buffer, size_t size, const char *format, va_list arguments)
{
    size_t length = 0;
    for (; *format && length < size; format++) {
        if (*format != '%') {
            buffer[length++] = *format;
            continue;
        }
        const char *string = *++format == 's' ? va_arg(arguments, const char *) : NULL;
        size_t added = string ? strlen(string) : 0;
        if (!string || added >= size - length)
            return -1;
        memcpy(buffer + length, string, added + 1);
        length += added;
    }
    return length < size ? (int)length : -1;
}

char *arena_vprintf(struct arena *arena, const char *format, va_list arguments)
{
    char small[256];
    va_list copy;
    va_copy(copy, arguments);
    int length = join_strings(small, sizeof small, format, copy);
    va_end(copy);
    if (length < 0) {
        va_copy(copy, arguments);
        length = vsnprintf(small, sizeof small, format, copy);
        va_end(copy);
    }
    if (length < 0)
        out_of_memory();
    if ((size_t)length < sizeof small)
        return arena_strndup(arena, small, (size_t)length);
    char *string = arena_take(arena, (size_t)length + 1);
    vsnprintf(string, (size_t)length + 1, format, arguments);
    return string;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *string = arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return string;
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t item_size)
{
    if (count == 0)
        return arena_alloc(arena, FIRST_CAPACITY * item_size);
    /* The capacity is the next power of two, so it need not be stored. */
    if (count < FIRST_CAPACITY || (count & (count - 1)))
        return items;
    return memcpy(arena_alloc(arena, 2 * count * item_size), items, count * item_size);
}

static void *allocate_json(size_t size)
{
    return arena_take(json_arena, size);
}

static void keep_json(void *memory)
{
    (void)memory;
}

void arena_hold_json(struct arena *arena)
{
    json_arena = arena;
    json_set_alloc_funcs(allocate_json, keep_json);
}

void arena_hold_thread_json(struct arena *arena)
{
    json_arena = arena;
}

/* A fifth of a run went on page faults, libclang's and ours. So all threads share one heap, which
 * grows in one step and gets huge pages. Each call is a hint, and may fail. */
void heap_prepare(void)
{
#if defined(__GLIBC__) && defined(MADV_HUGEPAGE)
    enum { STEP = 32 << 20, HUGE_PAGE = 2 << 20, SLACK = 64 };
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_TOP_PAD, 2 * STEP);
    mallopt(M_MMAP_THRESHOLD, STEP);
    mallopt(M_TRIM_THRESHOLD, 8 * STEP);
    /* A page that is touched before the advice stays small, and so do its neighbours. So the block
     * that makes the heap grow ends short of the first huge page, and is never used or freed. */
    static void *volatile padding;
    char *end = sbrk(0);
    char *start = end + HUGE_PAGE / 4;
    start += -(uintptr_t)start % HUGE_PAGE;
    if (!padding)
        padding = malloc((size_t)(start - end) - SLACK);
    end = sbrk(0);
    if (start < end)
        madvise(start, (size_t)(end - start), MADV_HUGEPAGE);
#endif
}

void arena_adopt(struct arena *arena, struct arena *other)
{
    while (other->blocks) {
        struct arena_block *block = other->blocks;
        other->blocks = block->next;
        block->next = arena->blocks;
        arena->blocks = block;
    }
    *other = (struct arena){0};
}

void arena_free(struct arena *arena)
{
    if (json_arena == arena) {
        json_arena = NULL;
        json_set_alloc_funcs(malloc, free);
    }
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
    *arena = (struct arena){0};
}
