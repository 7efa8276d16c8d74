/* This reads text, not libclang's tree: the oldest signatures hide behind a macro that is internal
 * to the vendor, and with that macro some releases of the header do not parse. */
#include "sim/releases.h"

#include "support/file.h"
#include "support/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE_LIMIT = 16 << 20 };

static bool is_word(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* The parameters from `start` to `end`, whose last words are their names. */
static void add_signature(struct arena *arena, json_t *release, const char *start, const char *end)
{
    struct text declarations = {.arena = arena}, arguments = {.arena = arena};
    for (const char *at = start; at < end;) {
        at += strspn(at, ", \t\r\n");
        const char *stop = at + strcspn(at, ",)"), *name;
        while (stop > at && isspace((unsigned char)stop[-1]))
            stop--;
        for (name = stop; name > at && is_word(name[-1]);)
            name--;
        const char *comma = declarations.length ? ", " : "";
        text_printf(&declarations, "%s%.*s", comma, (int)(stop - at), at);
        if (name > at)
            text_printf(&arguments, "%s%.*s", comma, (int)(stop - name), name);
        at += strcspn(at, ",)");
    }
    set_string(release, "declarations", declarations.length ? declarations.data : "void");
    set_string(release, "arguments", text_string(&arguments));
}

/* `name` follows "*PFN_". */
static json_t *read_release(struct arena *arena, const char *name, bool internal)
{
    const char *end = name, *version = NULL;
    for (; is_word(*end); end++)
        if (end[0] == '_' && end[1] == 'v' && isdigit((unsigned char)end[2]))
            version = end;
    const char *open = strchr(end, '(');
    if (!version || version == name || !open || !strchr(open, ')'))
        return NULL;
    char *suffix;
    json_t *release = json_object();
    set_string(release, "family", arena_strndup(arena, name, (size_t)(version - name)));
    set_integer(release, "since", strtol(version + 2, &suffix, 10));
    set_string(release, "suffix", arena_strndup(arena, suffix, (size_t)(end - suffix)));
    if (!internal)
        add_signature(arena, release, open + 1, strchr(open, ')'));
    return release;
}

static const char *read_typedefs(struct pass *pass)
{
    const char *header = pass->header_path;
    size_t stem = strlen(header) - (text_ends_with(header, ".h") ? 2 : 0);
    const char *path = arena_printf(pass->arena, "%.*sTypedefs.h", (int)stem, header);
    const char *text = file_read(pass->arena, path, SIZE_LIMIT, NULL);
    if (text)
        strings_add(pass->arena, pass->files, path);
    else
        pass_error(pass, json_object_get(pass->spec, "headers"),
                   "target sim takes the functions' versions from %s: %s", path, strerror(errno));
    return text;
}

json_t *releases_read(struct pass *pass)
{
    const char *text = read_typedefs(pass);
    if (!text)
        return NULL;
    json_t *releases = json_array();
    bool internal = false;
    for (const char *line = text; *line; line += strspn(line, " \t\r\n")) {
        size_t length = strcspn(line, "\n");
        const char *name = memmem(line, length, "*PFN_", strlen("*PFN_"));
        if (text_starts_with(line, "#if") || text_starts_with(line, "#endif"))
            internal = memmem(line, length, "INTERNAL", strlen("INTERNAL")) != NULL;
        else if (name && text_starts_with(line, "typedef"))
            json_array_append(releases,
                              read_release(pass->arena, name + strlen("*PFN_"), internal));
        line += length;
    }
    return releases;
}
