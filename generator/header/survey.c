/* Describes every file that was read, so that `cushim init` can tell which are the library's. */
#include "header/reader.h"

void survey_inclusion(struct reader *reader, const struct item *directive, struct source_file *file,
                      bool quoted)
{
    if (file->survey)
        return;
    file->survey = named_object(directive->name);
    set_flag(file->survey, "bracketed", !quoted);
    size_t count = json_array_size(reader->header->sources);
    reader->surveyed =
        arena_grow(reader->arena, reader->surveyed, count, sizeof(struct source_file *));
    reader->surveyed[count] = file;
    if (!reader->header->sources)
        reader->header->sources = json_array();
    json_array_append(reader->header->sources, file->survey);
}

void survey_finish(struct reader *reader)
{
    for (size_t i = 0; i < json_array_size(reader->header->sources); i++) {
        const struct source_file *file = reader->surveyed[i];
        set_flag(file->survey, "listed", file->listed);
        set_flag(file->survey, "near", file->near);
        set_flag(file->survey, "system", file->system);
    }
    for (size_t i = 0; i < reader->functions.count; i++) {
        const struct item *function = reader->functions.at[i];
        bool inline_too = clang_Cursor_isFunctionInlined(function->cursor);
        bool exported = cursor_is_exported(function->cursor) &&
                        (inline_too || !cursor_is_defined(function->cursor));
        if (function->file->survey)
            append_to(function->file->survey, exported ? "exported" : "defined",
                      json_string(function->name));
    }
}
