/* From a model to files: templates.c renders them in memory, files.c writes them by way of
 * temporary.c or compares them, and depfile.c says what they were made from. */
#ifndef CUSHIM_OUTPUT_OUTPUT_H
#define CUSHIM_OUTPUT_OUTPUT_H

#include "render/mustache.h"
#include "support/file.h"
#include "support/table.h"

struct output {
    const char *path;
    const char *data;
    size_t size;
};

/* Starts as {0}. */
struct outputs {
    struct output *items;
    size_t count;
};

void outputs_add(struct arena *arena, struct outputs *outputs, const char *path, const char *data,
                 size_t size);

/* The parsed templates of one target. */
struct templates {
    const char *target;
    struct mustache engine;
    struct strings names;   /* of the files to write, with NAME still in them */
    struct table sources;   /* by name; partials by "parts/" and their name */
    struct table parsed;    /* by name */
    struct strings inputs;  /* the user's files and folders that were read */
    const json_t *language; /* the target's table, or NULL */
    size_t users_own;       /* how many of the sources are the user's */
    bool users_files;       /* one of those writes a file */
    bool says_companion;    /* one of those has that word */
};

/* `folder` holds the user's templates, or is NULL. NULL after reporting every error. */
struct templates *templates_load(struct arena *arena, struct diag *diag, const char *target,
                                 const char *folder);
/* Adds the target's files, with paths directly inside `folder`. False after reporting. */
bool templates_render(struct templates *templates, const json_t *model, const char *folder,
                      struct outputs *outputs);

/* Replaces the files that differ, all or none, and makes their folders. Removes what a killed run
 * has left in those. False after reporting. */
bool outputs_write(struct arena *arena, struct diag *diag, const struct outputs *outputs);
/* Describes each file that differs from what is on disk, and returns how many do. */
size_t outputs_compare(struct arena *arena, struct diag *diag, const struct outputs *outputs,
                       struct text *report);

/* One make rule with absolute paths. NULL after reporting a path that make cannot express. */
const char *depfile_rule(struct arena *arena, struct diag *diag, const struct outputs *outputs,
                         const struct strings *inputs);

#endif
