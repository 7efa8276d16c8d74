/* A parsed template: what parse.c hands to render.c. */
#ifndef CUSHIM_RENDER_TEMPLATE_H
#define CUSHIM_RENDER_TEMPLATE_H

#include "render/mustache.h"
#include "support/file.h"

enum node_kind {
    NODE_LINE, /* the start of a line of the source, where a partial's indentation goes */
    NODE_TEXT,
    NODE_VARIABLE,
    NODE_SECTION,
    NODE_INVERTED,
    NODE_PARTIAL
};

struct node {
    enum node_kind kind;
    struct location at;
    const char *text; /* text, or the indentation of a partial; not terminated */
    size_t length;
    const char *name;    /* as written in the tag */
    struct strings path; /* split at its dots; empty for "."; equal parts share one address */
    size_t body;         /* how many of the following nodes are inside this section */
    bool standalone;
    const struct mustache_template *partial;
};

struct mustache_template {
    struct node *nodes;
    size_t count;
    bool broken; /* its errors have been reported */

    /* For a partial: */
    const char *name;
    struct mustache_template *next;
};

#endif
