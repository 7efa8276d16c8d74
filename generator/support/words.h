/* What the words of a name suggest. */
#ifndef CUSHIM_SUPPORT_WORDS_H
#define CUSHIM_SUPPORT_WORDS_H

#include "support/file.h"

/* The words of a name in any style, in lower case: "XOpenDB2" gives x, open and db2. */
struct strings words_of(struct arena *arena, const char *name);
/* `choices` are words parted by spaces. Returns the word's place among them, or -1. */
int word_rank(const char *word, const char *choices);
/* The best rank of any word of the name, or -1. */
int name_rank(struct arena *arena, const char *name, const char *choices);

#endif
