/* The guesses of `cushim init`. Each reads the header, and adds to the spec or to its "review". */
#ifndef CUSHIM_INIT_GUESS_H
#define CUSHIM_INIT_GUESS_H

#include "header/header.h"
#include "support/value.h"
#include "support/words.h"

struct guess {
    struct arena *arena;
    struct header header;
    json_t *spec;
    json_t *review;         /* shaped like a spec, and without effect */
    struct strings remarks; /* what the user should hear at once */
    struct strings notes;   /* for the end of the spec */
};

/* The library's share of the files that guess->header was read from. */
struct scope {
    struct strings parts;     /* its headers that must be listed to count as its own */
    struct strings patterns;  /* of its functions' names */
    struct strings foreign;   /* other libraries' headers that would count as its own */
    size_t exported, defined; /* functions that a library must have, and those with a body */
};

struct scope guess_scope(const struct guess *guess, const char *library);
void guess_status(struct guess *guess);
void guess_objects(struct guess *guess);
void guess_callbacks(struct guess *guess);

/* The object under `key`, which is made if it is missing. */
json_t *guess_section(json_t *parent, const char *key);

/* JSON as people write it: whatever fits a line stays on one. */
const char *json_laid_out(struct arena *arena, json_t *value);

#endif
