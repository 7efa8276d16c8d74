/* Memory that is freed all at once. An arena belongs to one thread. */
#ifndef CUSHIM_SUPPORT_ARENA_H
#define CUSHIM_SUPPORT_ARENA_H

#include <stdarg.h>
#include <stddef.h>

#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

/* Starts as {0}. */
struct arena {
    struct arena_block *blocks;
    char *next;
    size_t left;
};

/* Zeroed and never NULL: running out of memory ends the program with status 2. */
void *arena_alloc(struct arena *arena, size_t size);
/* The same, not zeroed. */
void *arena_take(struct arena *arena, size_t size);
char *arena_strdup(struct arena *arena, const char *string);
char *arena_strndup(struct arena *arena, const char *bytes, size_t length);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
char *arena_vprintf(struct arena *arena, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

/* Returns an array with room for item number `count`; only this function may have sized `items`. */
void *arena_grow(struct arena *arena, void *items, size_t count, size_t item_size);

/* Until arena_free, Jansson allocates here: no value needs json_decref, and no string that
 * json_dumps returns may be given to free. */
void arena_hold_json(struct arena *arena);
/* A further thread that uses Jansson names its own arena first. */
void arena_hold_thread_json(struct arena *arena);

/* Asks the C library for a heap that suits one short run. Call it first, if at all. */
void heap_prepare(void);

/* Takes over all of the other's memory, and leaves it empty. */
void arena_adopt(struct arena *arena, struct arena *other);
void arena_free(struct arena *arena);

#endif
