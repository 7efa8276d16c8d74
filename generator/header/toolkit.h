/* Finds the include folders of one CUDA toolkit. */
#ifndef CUSHIM_HEADER_TOOLKIT_H
#define CUSHIM_HEADER_TOOLKIT_H

#include "support/diag.h"
#include "support/file.h"

/* Every toolkit has it. */
#define TOOLKIT_LANDMARK "cuda.h"

struct toolkit {
    const char *origin;     /* how it was found, such as "CUDA_PATH" */
    struct strings folders; /* they need not exist */
    bool chosen;            /* by the user, who would want to know if it is passed over */
};

struct toolkits {
    struct toolkit *items;
    size_t count;
};

/* Every place that is searched without -I, best first. */
struct toolkits toolkit_candidates(struct arena *arena);

/* The path of a header in a toolkit, or NULL. */
const char *toolkit_locate(struct arena *arena, const struct toolkit *toolkit, const char *header);

/* Picks the folders that hold all the headers: `given` (the -I options) alone if there are any;
 * else `beside` (the spec's folder, or NULL), else the first candidate. Says which on `notes`,
 * unless that is NULL. False after reporting where it looked. */
bool toolkit_find(struct arena *arena, struct diag *diag, const struct strings *headers,
                  const struct strings *given, const char *beside, FILE *notes,
                  struct toolkit *toolkit);

/* The compiler always searches /usr/include, which may hold another toolkit. False after reporting
 * that one of `files` came from there. */
bool toolkit_check_unmixed(struct arena *arena, struct diag *diag, const struct toolkit *toolkit,
                           const struct strings *files);

#endif
