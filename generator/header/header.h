/* Reads C headers into JSON, in the shapes that the model has. Nothing outside this folder sees
 * libclang. */
#ifndef CUSHIM_HEADER_HEADER_H
#define CUSHIM_HEADER_HEADER_H

#include "support/diag.h"
#include "support/file.h"

#include <jansson.h>

/* A header that is read after the listed ones, without its #include lines. */
struct companion {
    const char *name, *path;
    struct strings defines; /* NAME or NAME=VALUE: they stand in for what it would include */
};

struct header_request {
    struct strings headers;       /* as written between < and > */
    struct strings folders;       /* where to look for them */
    struct strings defines;       /* NAME or NAME=VALUE */
    struct strings include;       /* patterns of the library's names; none: all it declares */
    struct strings wanted;        /* constants and types to read wherever they are declared */
    struct strings appendix;      /* typedefs to read after the headers, one line each */
    const char *per_thread_macro; /* or NULL */
    bool standalone;              /* all types and constants will be declared again */
    const struct companion *companions;
    size_t companion_count;
    bool survey; /* fill in `sources` */
};

/* The arrays are in the header's order. Functions have no shims yet. */
struct header {
    json_t *functions, *skipped, *enums, *typedefs, *constants, *records;
    json_t *appendix; /* the TYPE of each line of the request's, or null if it is of no use */
    json_t *origins;  /* {includes, guards, type_macros} if any will be declared again, or NULL */
    struct strings files; /* every file that was read */
    /* The same files, whether the library's or not: {name, bracketed, listed, near, system,
     * exported, defined}. The first two describe its first #include; the last two list the names
     * of its functions. */
    json_t *sources;
};

/* False after reporting every error. */
bool header_read(struct arena *arena, struct diag *diag, const struct header_request *request,
                 struct header *header);

#endif
