/* A companion is a further header that the output does not include, so that it builds where the
 * companion, or what that includes, is not installed. The parser gets a copy without the #include
 * lines, after the listed headers. If one of those has included the real file, its guard empties
 * the copy, and it is a header like any other. */
#include "header/reader.h"

#include <errno.h>
#include <string.h>

#define COPIES "/cushim-companions/"

enum { LARGEST_HEADER = 64 << 20 };

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t");
}

/* A comment behind it stays, since it may go on in the next line. */
static void blank_directive(char *at)
{
    for (; *at && *at != '\n' && !text_starts_with(at, "/*"); at++)
        *at = ' ';
}

static void blank_includes(char *text)
{
    for (char *line = text; *line;) {
        size_t length = strcspn(line, "\n");
        const char *start = skip_blanks(line);
        if (*start == '#' && text_starts_with(skip_blanks(start + 1), "include"))
            blank_directive(line);
        line += length + (line[length] == '\n');
    }
}

bool companions_load(struct reader *reader)
{
    struct arena *arena = reader->arena;
    size_t count = reader->request->companion_count;
    reader->copies = arena_alloc(arena, (count + 1) * sizeof *reader->copies);
    for (size_t i = 0; i < count; i++) {
        const struct companion *companion = &reader->request->companions[i];
        char *text = file_read(arena, companion->path, LARGEST_HEADER, NULL);
        if (!text) {
            diag_error(reader->diag, NOWHERE, "cannot read %s: %s", companion->path,
                       strerror(errno));
            return false;
        }
        blank_includes(text);
        text = arena_printf(arena, "#line 1 %s\n%s", text_c_literal(arena, companion->path), text);
        reader->copies[i] = (struct CXUnsavedFile){
            arena_printf(arena, COPIES "%s", companion->name), text, strlen(text)};
    }
    return true;
}

void companions_write(const struct reader *reader, struct text *source)
{
    for (size_t i = 0; i < reader->request->companion_count; i++) {
        const struct strings *defines = &reader->request->companions[i].defines;
        for (size_t j = 0; j < defines->count; j++) {
            const char *define = defines->items[j];
            int length = (int)strcspn(define, "=");
            text_printf(source, "#ifndef %.*s\n#define %.*s %s\n#endif\n", length, define, length,
                        define, define[length] ? define + length + 1 : "1");
        }
        text_printf(source, "#include \"%s\"\n", reader->copies[i].Filename);
    }
}

const struct companion *companion_of(const struct reader *reader, const char *path)
{
    for (size_t i = 0; text_starts_with(path, COPIES) && i < reader->request->companion_count; i++)
        if (strcmp(path, reader->copies[i].Filename) == 0)
            return &reader->request->companions[i];
    return NULL;
}
