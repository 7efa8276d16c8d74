/* Reading files and handling their paths. */
#ifndef CUSHIM_SUPPORT_FILE_H
#define CUSHIM_SUPPORT_FILE_H

#include "support/arena.h"

#include <stdbool.h>

/* Starts as {0}. */
struct strings {
    const char **items;
    size_t count;
};

void strings_add(struct arena *arena, struct strings *strings, const char *string);
bool strings_contain(const struct strings *strings, const char *string);
const char *strings_join(struct arena *arena, const struct strings *strings, const char *between);
/* By bytes, whatever the locale. */
void strings_sort(struct strings *strings);

/* The terminated contents, or NULL with errno set: EFBIG beyond `limit` bytes. `size` may be NULL.
 */
char *file_read(struct arena *arena, const char *path, size_t limit, size_t *size);
bool file_exists(const char *path);
bool folder_exists(const char *path);
/* The sorted names in a folder, without hidden ones; none if it cannot be read. */
struct strings folder_list(struct arena *arena, const char *path);

const char *path_join(struct arena *arena, const char *folder, const char *name);
/* "." if the path names no folder. */
const char *path_folder(struct arena *arena, const char *path);
const char *path_name(const char *path);
/* Absolute and free of links; the path itself if it does not exist. */
const char *path_real(struct arena *arena, const char *path);
/* The sorted paths that a shell pattern matches below `root`, which is taken literally. */
struct strings path_expand(struct arena *arena, const char *root, const char *pattern);

#endif
