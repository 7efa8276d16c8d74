/* Runs libclang on the headers and passes its errors on. */
#include "header/libclang.h"
#include "header/reader.h"

#include <string.h>

enum { MOST_ERRORS = 20 };

#define MAIN_FILE "cushim-headers.c"

static void add_option(struct arena *arena, struct strings *arguments, const char *option,
                       const char *value)
{
    strings_add(arena, arguments, option);
    strings_add(arena, arguments, value);
}

static struct strings compiler_arguments(const struct reader *reader, bool probing)
{
    /* Before C11, headers leave out their _Alignas. The sign of char is fixed so that x86-64 and
     * aarch64 give the same model. */
    static const char *const always[] = {"-xc", "-std=gnu11",      "-fsigned-char",
                                         "-w",  "-ferror-limit=0", "-fno-builtin"};
    const struct header_request *request = reader->request;
    struct strings arguments = {0};
    for (size_t i = 0; i < sizeof always / sizeof *always; i++)
        strings_add(reader->arena, &arguments, always[i]);
    for (size_t i = 0; i < request->folders.count; i++)
        add_option(reader->arena, &arguments, "-I", request->folders.items[i]);
    if (reader->builtin_folder) {
        strings_add(reader->arena, &arguments, "-nobuiltininc");
        add_option(reader->arena, &arguments, "-isystem", reader->builtin_folder);
    }
    for (size_t i = 0; i < request->defines.count; i++)
        add_option(reader->arena, &arguments, "-D", request->defines.items[i]);
    /* Both modes are read, whichever of them the defines ask for. */
    if (request->per_thread_macro)
        add_option(reader->arena, &arguments, probing ? "-D" : "-U", request->per_thread_macro);
    return arguments;
}

struct parse parse_prepare(const struct reader *reader, bool probing)
{
    struct text source = {.arena = reader->arena};
    for (size_t i = 0; i < reader->request->headers.count; i++)
        text_printf(&source, "#include <%s>\n", reader->request->headers.items[i]);
    companions_write(reader, &source);
    if (!probing)
        appendix_write(reader, &source);
    size_t count = reader->request->companion_count;
    struct CXUnsavedFile *files = arena_alloc(reader->arena, (count + 1) * sizeof *files);
    memcpy(files, reader->copies, count * sizeof *files);
    /* An index caches paths without a lock, so each parse has its own. */
    return (struct parse){.index = clang_createIndex(0, 0),
                          .arguments = compiler_arguments(reader, probing),
                          .source = text_string(&source),
                          .files = files,
                          .file_count = count + 1,
                          .options = probing ? 0 : CXTranslationUnit_DetailedPreprocessingRecord};
}

void parse_run(struct parse *parse)
{
    parse->files[parse->file_count - 1] =
        (struct CXUnsavedFile){MAIN_FILE, parse->source, strlen(parse->source)};
    parse->code = clang_parseTranslationUnit2(
        parse->index, MAIN_FILE, parse->arguments.items, (int)parse->arguments.count, parse->files,
        (unsigned)parse->file_count, parse->options, &parse->unit);
}

static bool lacks_builtin_header(const char *message)
{
    static const char *const names[] = {"'stddef.h'",   "'stdarg.h'", "'stdbool.h'",
                                        "'stdalign.h'", "'float.h'",  "'limits.h'"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (text_starts_with(message, names[i]))
            return true;
    return false;
}

static void report(struct reader *reader, struct location at, const char *message, bool probing)
{
    diag_error(reader->diag, at, "%s", message);
    if (strstr(message, "file not found"))
        diag_mend(reader->diag, "%s",
                  lacks_builtin_header(message) ? libclang_builtin_remedy(reader->arena)
                                                : "name the folder that holds it with -I");
    else if (probing && reader->request->per_thread_macro)
        diag_mend(reader->diag, "this happens only when %s is defined",
                  reader->request->per_thread_macro);
    else if (strstr(message, "name 'namespace'") || strstr(message, "name 'template'") ||
             strstr(message, "name 'class'"))
        diag_mend(reader->diag, "this is C++, and cushim reads only C");
    else if (text_starts_with(message, "unknown type name"))
        diag_mend(reader->diag, "if another header declares it, list that first in \"headers\"; "
                                "if it is a macro, define it with -D");
}

static struct location locate(struct reader *reader, CXDiagnostic diagnostic)
{
    CXString name;
    unsigned line = 0;
    unsigned column = 0;
    clang_getPresumedLocation(clang_getDiagnosticLocation(diagnostic), &name, &line, &column);
    const char *file = take_string(reader, name);
    if (strcmp(file, MAIN_FILE) == 0) /* as when a header ends within a declaration */
        return (struct location){.file = reader->request->headers.items[0]};
    return line ? (struct location){file, (int)line, (int)column} : NOWHERE;
}

bool parse_check(struct reader *reader, const struct parse *parse,
                 void (*on_line)(void *context, unsigned line), void *context)
{
    if (!parse->unit) {
        diag_error(reader->diag, NOWHERE, "libclang could not parse %s (error %d)",
                   reader->request->headers.items[0], (int)parse->code);
        return false;
    }
    unsigned errors = 0;
    unsigned count = clang_getNumDiagnostics(parse->unit);
    for (unsigned i = 0; i < count; i++) {
        CXDiagnostic diagnostic = clang_getDiagnostic(parse->unit, i);
        if (clang_getDiagnosticSeverity(diagnostic) >= CXDiagnostic_Error) {
            struct location at = locate(reader, diagnostic);
            if (on_line && at.file && strcmp(at.file, PROBE_FILE) == 0)
                on_line(context, (unsigned)at.line);
            else if (!(at.file && strcmp(at.file, APPENDIX_FILE) == 0) && ++errors <= MOST_ERRORS)
                report(reader, at, take_string(reader, clang_getDiagnosticSpelling(diagnostic)),
                       on_line != NULL);
        }
        clang_disposeDiagnostic(diagnostic);
    }
    if (errors > MOST_ERRORS)
        diag_error(reader->diag, NOWHERE, "%u more errors in the headers", errors - MOST_ERRORS);
    return errors == 0;
}
