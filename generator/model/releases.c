/* This reads text, not libclang's tree: some of the typedefs are behind a macro that is the
 * vendor's own, and with that macro some releases of the header do not parse. */
#include "model/releases.h"

#include "support/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define MARK "*PFN_"

static void read_line(struct arena *arena, struct releases *releases, const char *line,
                      size_t length)
{
    const char *mark = memmem(line, length, MARK, strlen(MARK));
    if (!mark)
        return;
    const char *name = mark + strlen(MARK), *end = name, *version = NULL;
    for (; isalnum((unsigned char)*end) || *end == '_'; end++)
        if (end[0] == '_' && end[1] == 'v' && isdigit((unsigned char)end[2]))
            version = end;
    const char *stop = memchr(end, ';', length - (size_t)(end - line));
    if (!version || version == name || !stop)
        return;
    char *suffix = NULL;
    struct release release = {.family = arena_strndup(arena, name, (size_t)(version - name)),
                              .line = arena_strndup(arena, line, (size_t)(stop + 1 - line)),
                              .since = strtol(version + 2, &suffix, 10)};
    release.suffix = arena_strndup(arena, suffix, (size_t)(end - suffix));
    releases->at = arena_grow(arena, releases->at, releases->count, sizeof release);
    releases->at[releases->count++] = release;
}

void releases_read(struct arena *arena, struct releases *releases, const char *text)
{
    bool for_windows = false;
    for (const char *line = text; *line; line += strspn(line, " \t\r\n")) {
        size_t length = strcspn(line, "\n");
        if (text_starts_with(line, "#ifdef _WIN32") || text_starts_with(line, "#e"))
            for_windows = line[1] == 'i';
        if (!for_windows && text_starts_with(line, "typedef"))
            read_line(arena, releases, line, length);
        line += length;
    }
}

static int compare(const void *left, const void *right)
{
    const struct release *a = left, *b = right;
    int order = strcmp(a->family, b->family);
    if (order == 0)
        order = (a->since > b->since) - (a->since < b->since);
    return order ? order : strcmp(a->suffix, b->suffix);
}

static void sort_without_repeats(struct releases *releases)
{
    if (releases->count)
        qsort(releases->at, releases->count, sizeof *releases->at, compare);
    size_t kept = 0;
    for (size_t i = 0; i < releases->count; i++)
        if (kept == 0 || compare(&releases->at[kept - 1], &releases->at[i]) != 0)
            releases->at[kept++] = releases->at[i];
    releases->count = kept;
}

/* A family's first signature is exported under its bare name, and the next ones as _v2, _v3 and
 * so on. A stream variant adds its suffix to the symbol that was current when it came. */
void releases_name(struct arena *arena, struct releases *releases)
{
    sort_without_repeats(releases);
    int version = 0;
    size_t start = 0; /* of the current version and its variants */
    for (size_t i = 0; i < releases->count; i++) {
        struct release *release = &releases->at[i];
        if (strcmp(release->family, releases->at[start].family) != 0) {
            version = 0;
            start = i;
        }
        if (!*release->suffix) {
            version++;
            for (; start < i; start++)
                releases->at[start].until = release->since;
        }
        if (version > 1)
            release->symbol =
                arena_printf(arena, "%s_v%d%s", release->family, version, release->suffix);
        else if (*release->suffix)
            release->symbol = arena_printf(arena, "%s%s", release->family, release->suffix);
        else
            release->symbol = release->family;
    }
}
