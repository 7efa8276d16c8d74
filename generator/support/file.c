#include "support/file.h"

#include "support/text.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

void strings_add(struct arena *arena, struct strings *strings, const char *string)
{
    strings->items = arena_grow(arena, strings->items, strings->count, sizeof *strings->items);
    strings->items[strings->count++] = string;
}

bool strings_contain(const struct strings *strings, const char *string)
{
    for (size_t i = 0; i < strings->count; i++)
        if (strcmp(strings->items[i], string) == 0)
            return true;
    return false;
}

const char *strings_join(struct arena *arena, const struct strings *strings, const char *between)
{
    struct text text = {.arena = arena};
    for (size_t i = 0; i < strings->count; i++) {
        text_add(&text, i ? between : "");
        text_add(&text, strings->items[i]);
    }
    return text_string(&text);
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void strings_sort(struct strings *strings)
{
    if (strings->count)
        qsort(strings->items, strings->count, sizeof *strings->items, compare_strings);
}

char *file_read(struct arena *arena, const char *path, size_t limit, size_t *size)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return NULL;
    /* Read to the end rather than ask for the size: the path may be a pipe. */
    struct text contents = {.arena = arena};
    char chunk[1 << 16];
    while (contents.length <= limit && !feof(file) && !ferror(file))
        text_append(&contents, chunk, fread(chunk, 1, sizeof chunk, file));
    int error = ferror(file) ? errno : 0;
    fclose(file);
    if (error || contents.length > limit) {
        errno = error ? error : EFBIG;
        return NULL;
    }
    if (size)
        *size = contents.length;
    return contents.data ? contents.data : arena_strdup(arena, "");
}

bool file_exists(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
}

bool folder_exists(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

struct strings folder_list(struct arena *arena, const char *path)
{
    struct strings names = {0};
    DIR *folder = opendir(path);
    if (!folder)
        return names;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            strings_add(arena, &names, arena_strdup(arena, entry->d_name));
    closedir(folder);
    strings_sort(&names);
    return names;
}

const char *path_join(struct arena *arena, const char *folder, const char *name)
{
    return arena_printf(arena, "%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", name);
}

const char *path_folder(struct arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return ".";
    return slash == path ? "/" : arena_strndup(arena, path, (size_t)(slash - path));
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_real(struct arena *arena, const char *path)
{
    char real[PATH_MAX];
    return realpath(path, real) ? arena_strdup(arena, real) : path;
}

struct strings path_expand(struct arena *arena, const char *root, const char *pattern)
{
    struct text escaped = {.arena = arena};
    for (const char *at = root; *at; at++)
        text_printf(&escaped, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    struct strings paths = {0};
    glob_t found;
    if (glob(path_join(arena, text_string(&escaped), pattern), GLOB_NOSORT, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            strings_add(arena, &paths, arena_strdup(arena, found.gl_pathv[i]));
    globfree(&found);
    strings_sort(&paths);
    return paths;
}
