/* The macros that tell whether a part of a real header has been included. */
#ifndef CUSHIM_HEADER_GUARDS_H
#define CUSHIM_HEADER_GUARDS_H

#include "header/reader.h"

struct guard {
    const char *macro;
    unsigned start, end; /* offsets in its file */
    bool is_witness;     /* the file defines it, but does not test it */
    bool whole;          /* all the types within it are in the model */
};

struct guards {
    struct guard *at;
    size_t count;
};

/* The innermost or outermost guard around a place, or NULL. */
struct guard *guard_around(struct reader *reader, struct source_file *file, unsigned offset,
                           bool outermost);

#endif
