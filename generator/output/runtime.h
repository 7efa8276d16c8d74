/* The runtime as the two files of a standalone build. */
#ifndef CUSHIM_OUTPUT_RUNTIME_H
#define CUSHIM_OUTPUT_RUNTIME_H

#include "output/output.h"

/* Adds cushim.h and cushim.c, directly inside `folder`. They are the same for every spec. */
void runtime_join(struct arena *arena, const char *folder, struct outputs *outputs);

#endif
