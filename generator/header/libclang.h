/* Which libclang is loaded, and where the headers are that a compiler brings along (stddef.h). */
#ifndef CUSHIM_HEADER_LIBCLANG_H
#define CUSHIM_HEADER_LIBCLANG_H

#include "support/arena.h"

#define BUILTIN_VARIABLE "CUSHIM_BUILTIN_INCLUDE"

const char *libclang_version(struct arena *arena);
const char *libclang_path(struct arena *arena);
/* The folder that BUILTIN_VARIABLE names, whatever it holds; else the best one installed, or NULL.
 */
const char *libclang_builtin_folder(struct arena *arena);
/* What to do if stddef.h is not there. */
const char *libclang_builtin_remedy(struct arena *arena);

#endif
