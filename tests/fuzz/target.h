/* A fuzz target, and two ways to read its input: as up to MAX_PARTS files, parted by form feeds, or
 * as words, one to a line. */
#ifndef CUSHIM_TESTS_FUZZ_TARGET_H
#define CUSHIM_TESTS_FUZZ_TARGET_H

#include "support/file.h"
#include "testing.h"

#include <stdio.h>

enum { MAX_PARTS = 4 };

struct part {
    char *data;
    size_t size;
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

/* Each part is a copy of its exact size, so that reading past its end is seen. */
static inline void split_input(struct arena *arena, const uint8_t *data, size_t size,
                               struct part parts[MAX_PARTS])
{
    size_t start = 0;
    for (size_t i = 0; i < MAX_PARTS; i++) {
        size_t end = start;
        while (end < size && data[end] != '\f')
            end++;
        parts[i] = (struct part){arena_alloc(arena, end - start), end - start};
        if (end > start)
            memcpy(parts[i].data, data + start, end - start);
        start = end < size ? end + 1 : size;
    }
}

/* The part that a name ending in its number stands for, or NULL. */
static inline const struct part *part_named(const struct part parts[MAX_PARTS], const char *name)
{
    int number = *name ? name[strlen(name) - 1] - '0' : -1;
    return number >= 0 && number < MAX_PARTS ? &parts[number] : NULL;
}

/* The input up to its first zero byte. */
static inline char *input_text(struct arena *arena, const uint8_t *data, size_t size)
{
    return arena_strndup(arena, size ? (const char *)data : "", size);
}

/* NULL follows the last item. */
static inline struct strings input_words(struct arena *arena, const uint8_t *data, size_t size)
{
    struct strings words = {0};
    for (char *rest = input_text(arena, data, size); rest && *rest;)
        strings_add(arena, &words, strsep(&rest, "\n"));
    strings_add(arena, &words, NULL);
    words.count--;
    return words;
}

#endif
