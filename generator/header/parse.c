/* Runs libclang on the headers and passes its errors on. */
#include "header/libclang.h"
#include "header/reader.h"

#include <string.h>

enum { MOST_ERRORS = 20 };

struct text parse_preamble(const struct reader *reader)
{
    struct text source = {.arena = reader->arena};
    for (size_t i = 0; i < reader->request->headers.count; i++)
        text_printf(&source, "#include <%s>\n", reader->request->headers.items[i]);
    return source;
}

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

static void *run_parser(void *data)
{
    struct parse *parse = data;
    struct CXUnsavedFile file = {MAIN_FILE, parse->source, strlen(parse->source)};
    unsigned options = parse->probing ? 0 : CXTranslationUnit_DetailedPreprocessingRecord;
    parse->code =
        clang_parseTranslationUnit2(parse->index, MAIN_FILE, parse->arguments.items,
                                    (int)parse->arguments.count, &file, 1, options, &parse->unit);
    return NULL;
}

struct parse *parse_start(struct reader *reader, const char *source, bool probing)
{
    struct parse *parse = arena_alloc(reader->arena, sizeof *parse);
    *parse = (struct parse){.index = reader->index,
                            .arguments = compiler_arguments(reader, probing),
                            .source = source,
                            .probing = probing};
    parse->in_background = probing && pthread_create(&parse->thread, NULL, run_parser, parse) == 0;
    return parse;
}

CXTranslationUnit parse_finish(struct reader *reader, struct parse *parse)
{
    if (parse->in_background)
        pthread_join(parse->thread, NULL);
    else
        run_parser(parse);
    if (parse->code != CXError_Success)
        diag_error(reader->diag, NOWHERE, "libclang could not parse %s (error %d)",
                   reader->request->headers.items[0], (int)parse->code);
    return parse->unit;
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
    else if (text_starts_with(message, "unknown type name"))
        diag_mend(reader->diag, "if another header declares it, list that first in \"headers\"; "
                                "if it is a macro, define it with -D");
}

static struct location locate(struct reader *reader, CXDiagnostic diagnostic)
{
    CXFile file = NULL;
    unsigned line = 0;
    unsigned column = 0;
    clang_getExpansionLocation(clang_getDiagnosticLocation(diagnostic), &file, &line, &column,
                               NULL);
    if (!file)
        return NOWHERE;
    return (struct location){take_string(reader, clang_getFileName(file)), (int)line, (int)column};
}

bool parse_check(struct reader *reader, CXTranslationUnit unit,
                 void (*on_line)(void *context, unsigned line), void *context)
{
    unsigned errors = 0;
    unsigned count = clang_getNumDiagnostics(unit);
    for (unsigned i = 0; i < count; i++) {
        CXDiagnostic diagnostic = clang_getDiagnostic(unit, i);
        if (clang_getDiagnosticSeverity(diagnostic) >= CXDiagnostic_Error) {
            struct location at = locate(reader, diagnostic);
            bool in_main = at.file && strcmp(at.file, MAIN_FILE) == 0;
            if (in_main && on_line)
                on_line(context, (unsigned)at.line);
            else if (++errors <= MOST_ERRORS)
                report(reader,
                       in_main ? (struct location){.file = reader->request->headers.items[0]} : at,
                       take_string(reader, clang_getDiagnosticSpelling(diagnostic)),
                       on_line != NULL);
        }
        clang_disposeDiagnostic(diagnostic);
    }
    if (errors > MOST_ERRORS)
        diag_error(reader->diag, NOWHERE, "%u more errors in the headers", errors - MOST_ERRORS);
    return errors == 0;
}
