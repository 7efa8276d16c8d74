/* The ABI versions of a library's functions that its header no longer declares. */
#ifndef CUSHIM_MODEL_OLDER_H
#define CUSHIM_MODEL_OLDER_H

#include "header/header.h"
#include "header/toolkit.h"
#include "model/pass.h"
#include "model/releases.h"

/* What the spec's "versions" section leads to. */
struct older_sources {
    struct releases releases; /* from "typedefs" */
    struct strings files;     /* those read */
    json_t *signatures;       /* by symbol: objects with a result and parameters */
};

/* Before the header is read. Adds the typedefs of replaced versions to the request. */
void older_prepare(struct arena *arena, struct diag *diag, const struct spec *spec,
                   const struct toolkit *toolkit, bool needs_typedefs,
                   struct header_request *request, struct older_sources *sources);
/* After it. False after reporting. */
bool older_read(struct arena *arena, struct diag *diag, const struct spec *spec,
                const struct header_request *request, const struct header *header,
                struct older_sources *sources);

/* Why the spec gives this version no shim, or NULL. */
const char *older_reason_to_skip(const json_t *spec, const struct release *release);

#endif
