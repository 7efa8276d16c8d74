/* Every ABI version that has a shim, from the model. */
#ifndef VERSIONS_TABLE_H
#define VERSIONS_TABLE_H

#include <cushim_cuda.h>
#include <stdbool.h>

struct version {
    const char *family, *name, *symbol;
    int since;
    bool per_thread;
    void (*tracking_shim)(void); /* NULL if its shim tracks nothing */
};

/* Ends with a NULL family. */
extern const struct version versions[];

#endif
