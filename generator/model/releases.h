/* Reads which symbols a library has exported, and since which release, from a header of typedefs
 * such as cudaTypedefs.h. */
#ifndef CUSHIM_MODEL_RELEASES_H
#define CUSHIM_MODEL_RELEASES_H

#include "support/arena.h"

#include <stdbool.h>

/* One typedef, named PFN_<family>_v<since><suffix>. */
struct release {
    const char *family; /* "cuMemcpyHtoD" */
    const char *suffix; /* "_ptds" for a per-thread variant, else "" */
    const char *symbol; /* "cuMemcpyHtoD_v2_ptds"; set by releases_name */
    const char *line;   /* the whole typedef */
    long since;
    long until; /* when the family's next version came, or 0; set by releases_name */
};

/* Starts as {0}. */
struct releases {
    struct release *at;
    size_t count;
};

void releases_read(struct arena *arena, struct releases *releases, const char *text);
/* Sorts by family, then release, with a variant after the version that it belongs to. */
void releases_name(struct arena *arena, struct releases *releases);

#endif
