/* The templates, specs and runtime sources that are built into the program. */
#ifndef CUSHIM_SUPPORT_EMBEDDED_H
#define CUSHIM_SUPPORT_EMBEDDED_H

#include <stddef.h>

struct embedded_file {
    const char *path; /* from the project's root, such as "specs/cuda.json" */
    const char *data; /* terminated */
    size_t size;
};

/* Sorted by path, and ended by a NULL path. */
extern const struct embedded_file embedded_files[], embedded_runtime[];

/* Among the templates and specs. NULL if there is none. */
const struct embedded_file *embedded_find(const char *path);

#endif
