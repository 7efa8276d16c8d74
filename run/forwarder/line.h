/* One line of a trace, and the printing of values into it. */
#ifndef CUSHIM_RUN_LINE_H
#define CUSHIM_RUN_LINE_H

#include "../tables.h"

#pragma GCC visibility push(hidden)

/* A write of this size is never mixed with another, even in a pipe. */
enum { LINE_SIZE = 4096 };

struct line {
    size_t length;
    size_t limit; /* what would go beyond it is cut, and ends in "..." */
    char text[LINE_SIZE];
};

void line_add(struct line *line, const char *format, ...) __attribute__((format(printf, 2, 3)));
void line_add_word(struct line *line, const struct run_type *type, uint64_t word);

/* These read the program's memory, at addresses that may be wrong. */
bool read_word(const struct run_type *type, uint64_t address, uint64_t *word);
void line_add_value(struct line *line, const struct run_type *type, uint64_t address);
void line_add_items(struct line *line, const struct run_type *type, uint64_t address,
                    uint64_t count);

#pragma GCC visibility pop

#endif
