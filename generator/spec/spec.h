/* Loads a spec: parses its files, merges what they extend, and checks the result against the
 * schema. Jansson must be allocating from the arena (arena_hold_json). */
#ifndef CUSHIM_SPEC_SPEC_H
#define CUSHIM_SPEC_SPEC_H

#include "support/diag.h"
#include "support/file.h"

#include <jansson.h>

enum {
    SPEC_FORMAT = 1,
    SPEC_MAX_SIZE = 1 << 20, /* bytes of one file */
    SPEC_MAX_NESTING = 32,   /* objects and lists within each other */
    SPEC_MAX_EXTENDS = 16,   /* length of a chain of "extends" */
    SPEC_MAX_FILES = 64,     /* files of one spec */
    SPEC_MAX_ERRORS = 100    /* reported before the rest of the spec is left unread */
};

struct spec {
    /* Merged and valid, with the keys of every object sorted. It holds no null, and no "extends",
     * "$schema", "note" or "review" key, so a pass can take every key at its word. */
    json_t *root;
    /* The files read from disk, for a depfile; bundled ones are not among them. */
    struct strings files;

    struct places *places; /* private */
};

/* `source` is a bundled name ("cuda") or a path. NULL after reporting every error. */
struct spec *spec_load(struct arena *arena, struct diag *diag, const char *source);
/* The same for text in memory; `file` names it in messages and anchors relative paths. */
struct spec *spec_load_text(struct arena *arena, struct diag *diag, const char *file,
                            const char *data, size_t size);

/* A target's language table, which is read and checked as a spec is. NULL after reporting. */
json_t *spec_load_language(struct arena *arena, struct diag *diag, const char *file,
                           const char *data, size_t size);

/* Where a node of `root` was written, in whichever file. Jansson shares one true and one false, so
 * locate those by their key. An unknown node, or NULL, gives the spec's file alone. */
struct location spec_location(const struct spec *spec, const json_t *node);
/* Where a key of an object of `root` was written; the object's own place if it has no such key. */
struct location spec_key_location(const struct spec *spec, const json_t *object, const char *key);

/* The names that spec_load takes, sorted, without the parts that are only for "extends". */
struct strings spec_bundled_names(struct arena *arena);

#endif
