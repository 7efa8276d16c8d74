/* The hidden files that outputs are written to before they are renamed. A run holds a lock on each
 * of its own, which the system drops however the run ends. So one that is not locked is litter. */
#ifndef CUSHIM_OUTPUT_TEMPORARY_H
#define CUSHIM_OUTPUT_TEMPORARY_H

#include "support/arena.h"

#include <stdbool.h>

struct temporary {
    const char *path;
    int descriptor; /* holds the lock: close it only once the file is renamed or removed */
};

/* Makes an empty one, open for writing. False with errno set. */
bool temporary_create(struct arena *arena, const char *folder, struct temporary *temporary);
/* Removes those that a killed run has left in the folder, as far as it may. */
void temporary_remove_abandoned(struct arena *arena, const char *folder);

#endif
