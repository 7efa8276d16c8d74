#include "header/ahead.h"
#include "header/libclang.h"
#include "header/reader.h"

#include <stdlib.h>
#include <string.h>

struct listing {
    struct reader *reader;
    const char *pipe_path;
};

static void add_file(CXFile file, CXSourceLocation *stack, unsigned depth, CXClientData data)
{
    (void)stack;
    const struct listing *listing = data;
    struct strings *files = &listing->reader->header->files;
    const char *path = take_string(listing->reader, clang_getFileName(file));
    const struct companion *companion = companion_of(listing->reader, path);
    path = companion ? companion->path : path;
    bool is_ours = depth == 0 || (listing->pipe_path && strcmp(path, listing->pipe_path) == 0);
    if (!is_ours && !strings_contain(files, path))
        strings_add(listing->reader->arena, files, path);
}

/* Does all that needs only the first parse. NULL if that has errors. */
static struct probing *read_first(struct reader *reader, struct parse *first, struct ahead *second)
{
    parse_run(first);
    reader->unit = first->unit;
    if (!parse_check(reader, first, NULL, NULL)) {
        ahead_give_end(reader->arena, second, "");
        return NULL;
    }
    scan_unit(reader);
    struct probing *probing = probe_choose(reader);
    ahead_give_end(reader->arena, second, probe_source(probing));
    reach_library_entities(reader);
    start_functions(reader);
    appendix_read(reader);
    finish_records(reader);
    return probing;
}

static void read_rest(struct reader *reader, const struct ahead *second)
{
    name_functions(reader);
    read_functions(reader);
    read_constants(reader);
    if (reader->request->standalone)
        reach_guarded_entities(reader);
    list_entities(reader);
    if (reader->request->standalone || reader->request->companion_count)
        read_origins(reader);

    struct listing listing = {reader, second->pipe_path};
    clang_getInclusions(reader->unit, add_file, &listing);
    clang_getInclusions(second->parse.unit, add_file, &listing);
}

static void dispose(const struct parse *parse)
{
    clang_disposeTranslationUnit(parse->unit);
    clang_disposeIndex(parse->index);
}

bool header_read(struct arena *arena, struct diag *diag, const struct header_request *request,
                 struct header *header)
{
    /* libclang would search these too, and could mix in another toolkit's files. */
    unsetenv("CPATH");
    unsetenv("C_INCLUDE_PATH");

    *header = (struct header){.functions = json_array(),
                              .skipped = json_array(),
                              .enums = json_array(),
                              .typedefs = json_array(),
                              .constants = json_array(),
                              .records = json_array()};
    struct reader reader = {.arena = arena,
                            .diag = diag,
                            .request = request,
                            .header = header,
                            .builtin_folder = libclang_builtin_folder(arena)};
    if (!companions_load(&reader))
        return false;
    struct parse first = parse_prepare(&reader, false);
    struct ahead second;
    ahead_start(arena, &second, parse_prepare(&reader, true));
    struct probing *probing = read_first(&reader, &first, &second);
    ahead_finish(&second);
    bool read = probing && probe_read(probing, &second.parse);
    if (read)
        read_rest(&reader, &second);
    dispose(&second.parse);
    dispose(&first);
    return read;
}
