/* Mustache over Jansson values: variables, dotted names, sections, inverted sections, partials,
 * comments and custom delimiters. Nothing is escaped.
 *
 * Missing, null, false, [] and "" are falsy; 0 is not. Inside a list, `first` and `last` tell where
 * the innermost list stands, unless its item has a field of that name. A partial that includes
 * itself does not see the objects of the inclusion around it. */
#ifndef CUSHIM_RENDER_MUSTACHE_H
#define CUSHIM_RENDER_MUSTACHE_H

#include "support/diag.h"
#include "support/table.h"

#include <jansson.h>

enum {
    MUSTACHE_MAX_NESTING = 64,       /* sections within sections, in one file */
    MUSTACHE_MAX_PARTIAL_DEPTH = 64, /* partials within partials */
    MUSTACHE_MAX_OUTPUT = 64 << 20,  /* bytes of one rendering */
    MUSTACHE_MAX_STEPS = 50000000    /* tags, look-ups and list items of one rendering */
};

/* Both strings must live as long as the arena. */
struct mustache_source {
    const char *file; /* for messages */
    const char *data;
    size_t size;
};

/* Starts with the public fields set and the rest zero. */
struct mustache {
    struct arena *arena;
    struct diag *diag;
    /* Finds {{>name}}, or returns false. Asked once for each name; may be NULL. */
    bool (*find_partial)(void *context, const char *name, struct mustache_source *found);
    void *context;

    struct mustache_template *partials; /* private: those asked for so far */
    struct table names;                 /* private: the one copy of each name in a tag */
};

/* Parses a template and the partials that it names. NULL after reporting every error.
 * A byte order mark is dropped, and CRLF is read as LF. */
const struct mustache_template *mustache_parse(struct mustache *engine,
                                               struct mustache_source source);

/* Appends to `out`, and changes nothing else. False after reporting an error. */
bool mustache_render(struct diag *diag, const struct mustache_template *template,
                     const json_t *data, struct text *out);

#endif
