/* Breaks the long lines that templates make of long parameter lists, as a person would. */
#ifndef CUSHIM_OUTPUT_WRAP_H
#define CUSHIM_OUTPUT_WRAP_H

#include "support/text.h"

enum { WRAP_WIDTH = 100 };

/* Changes only white space between tokens. Comments, literals and directives stay as they are. */
struct text wrap_c_source(const struct text *source);

#endif
