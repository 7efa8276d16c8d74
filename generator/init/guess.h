/* The guesses of `cushim init`. Each reads the header, and adds to the spec or to its "review". */
#ifndef CUSHIM_INIT_GUESS_H
#define CUSHIM_INIT_GUESS_H

#include "header/header.h"
#include "support/value.h"

struct guess {
    struct arena *arena;
    struct header header;
    json_t *spec;
    json_t *review; /* shaped like a spec, and without effect */
};

void guess_status(struct guess *guess);
void guess_objects(struct guess *guess);
void guess_callbacks(struct guess *guess);

/* The object under `key`, which is made if it is missing. */
json_t *guess_section(json_t *parent, const char *key);

/* The words of a name in any style, in lower case: "XOpenDB2" gives x, open and db2. */
struct strings words_of(struct arena *arena, const char *name);
/* `choices` are words parted by spaces. Returns the word's place among them, or -1. */
int word_rank(const char *word, const char *choices);
/* The best rank of any word of the name, or -1. */
int name_rank(struct arena *arena, const char *name, const char *choices);

/* JSON as people write it: whatever fits a line stays on one. */
const char *json_laid_out(struct arena *arena, json_t *value);

#endif
