/* Joins the embedded copy of runtime/. Its names at file scope are unique, so all that it takes is
 * to put each header in the place of its first #include. */
#include "output/runtime.h"

#include "support/embedded.h"

#include <string.h>

#define PUBLIC_FOLDER "runtime/include/"
#define PUBLIC_HEADER PUBLIC_FOLDER "cushim.h"
#define QUOTED "#include \""
#define BANNER "/* The cushim runtime, joined by cushim generate --standalone. Do not edit. */\n"

struct joining {
    struct text text;
    struct strings taken; /* paths */
};

/* `name` is relative to the file `from`, or else in the public folder. */
static const struct embedded_file *find_included(struct arena *arena, const char *from,
                                                 const char *name)
{
    const char *folder = path_folder(arena, from);
    const char *rest = name;
    for (; text_starts_with(rest, "../"); rest += strlen("../"))
        folder = path_folder(arena, folder);
    const char *paths[] = {path_join(arena, folder, rest),
                           arena_printf(arena, PUBLIC_FOLDER "%s", name)};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        for (const struct embedded_file *file = embedded_runtime; file->path; file++)
            if (strcmp(file->path, paths[i]) == 0)
                return file;
    return NULL;
}

static void add_file(struct joining *joining, const struct embedded_file *file);

static void add_line(struct joining *joining, const char *path, const char *line, size_t length)
{
    struct arena *arena = joining->text.arena;
    const struct embedded_file *included = NULL;
    if (text_starts_with(line, QUOTED)) {
        const char *name = line + strlen(QUOTED);
        included = find_included(arena, path, arena_strndup(arena, name, strcspn(name, "\"")));
    }
    if (included)
        add_file(joining, included);
    else
        text_append(&joining->text, line, length);
}

static void add_file(struct joining *joining, const struct embedded_file *file)
{
    if (strings_contain(&joining->taken, file->path))
        return;
    strings_add(joining->text.arena, &joining->taken, file->path);
    text_printf(&joining->text, "\n/* ---- %s ---- */\n", file->path);
    for (const char *line = file->data; *line;) {
        size_t length = strcspn(line, "\n");
        length += line[length] == '\n';
        add_line(joining, file->path, line, length);
        line += length;
    }
}

static void add_files(struct joining *joining, const char *prefix, const char *suffix)
{
    for (const struct embedded_file *file = embedded_runtime; file->path; file++)
        if (text_starts_with(file->path, prefix) && text_ends_with(file->path, suffix))
            add_file(joining, file);
}

static void finish(struct joining *joining, const char *path, struct outputs *outputs)
{
    struct arena *arena = joining->text.arena;
    outputs_add(arena, outputs, path, text_string(&joining->text), joining->text.length);
    joining->text = (struct text){.arena = arena};
}

void runtime_join(struct arena *arena, const char *folder, struct outputs *outputs)
{
    struct joining joining = {.text = {.arena = arena}};
    text_add(&joining.text, BANNER);
    add_files(&joining, PUBLIC_HEADER, "");
    text_add(&joining.text, "\n#ifdef CUSHIM_BUILDING /* the runtime or a library's shims */\n");
    add_files(&joining, PUBLIC_FOLDER, ".h");
    text_add(&joining.text, "\n#endif\n");
    finish(&joining, path_join(arena, folder, "cushim.h"), outputs);

    text_add(&joining.text, BANNER "#ifndef _GNU_SOURCE\n"
                                   "#define _GNU_SOURCE\n"
                                   "#endif\n"
                                   "#define CUSHIM_BUILDING\n"
                                   "#include \"cushim.h\"\n");
    add_files(&joining, "", ".c");
    finish(&joining, path_join(arena, folder, "cushim.c"), outputs);
}
