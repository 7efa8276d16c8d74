/* Drafts a first spec from a library's header. */
#ifndef CUSHIM_INIT_INIT_H
#define CUSHIM_INIT_INIT_H

#include "support/diag.h"
#include "support/file.h"

struct init_request {
    const char *header; /* a path, or a name as in #include <...> */
    const char *library;
    const char *dll;  /* or NULL */
    const char *name; /* NULL to take it from the header */
    struct strings folders, defines;
    FILE *notes; /* told which headers are used; may be NULL */
};

struct draft {
    const char *text; /* JSON */
    const char *name;
    struct strings folders; /* the -I options that generating from it needs */
    struct strings remarks; /* doubts and omissions; the spec notes them too */
    size_t functions, skipped;
};

/* False after reporting every error. */
bool init_draft(struct arena *arena, struct diag *diag, const struct init_request *request,
                struct draft *draft);

#endif
