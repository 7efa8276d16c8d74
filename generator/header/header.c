#include "header/libclang.h"
#include "header/reader.h"

#include <stdlib.h>

static void add_file(CXFile file, CXSourceLocation *stack, unsigned depth, CXClientData data)
{
    (void)stack;
    struct reader *reader = data;
    const char *path = take_string(reader, clang_getFileName(file));
    if (depth > 0 && !strings_contain(&reader->header->files, path))
        strings_add(reader->arena, &reader->header->files, path);
}

static bool read_units(struct reader *reader)
{
    struct text source = parse_preamble(reader);
    reader->unit = parse_finish(reader, parse_start(reader, text_string(&source), false));
    if (!reader->unit || !parse_check(reader, reader->unit, NULL, NULL))
        return false;
    scan_unit(reader);

    struct probing *probing = probe_start(reader);
    reach_library_entities(reader);
    start_functions(reader);
    finish_records(reader);
    if (!probe_finish(probing))
        return false;

    name_functions(reader);
    read_functions(reader);
    read_constants(reader);
    list_entities(reader);

    clang_getInclusions(reader->unit, add_file, reader);
    if (reader->probe_unit)
        clang_getInclusions(reader->probe_unit, add_file, reader);
    return true;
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
                            .index = clang_createIndex(0, 0),
                            .builtin_folder = libclang_builtin_folder(arena)};
    bool read = read_units(&reader);
    clang_disposeTranslationUnit(reader.probe_unit);
    clang_disposeTranslationUnit(reader.unit);
    clang_disposeIndex(reader.index);
    return read;
}
