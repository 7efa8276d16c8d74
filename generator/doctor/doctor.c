#include "doctor/exam.h"

#include "spec/spec.h"

#include <string.h>

/* Paths and the loader's messages are foreign text: no control character reaches the terminal. */
static void print_row(struct exam *exam, const char *subject, const char *verdict, char *text)
{
    for (char *line; (line = strsep(&text, "\n")); subject = verdict = "") {
        for (char *at = line; *at; at++)
            if ((unsigned char)*at < ' ' || *at == '\x7f')
                *at = '?';
        if (*line)
            fprintf(exam->out, "%-9s %-8s %s\n", subject, verdict, line + strspn(line, " "));
    }
    /* A broken driver may crash or hang in the next step. */
    fflush(exam->out);
}

void exam_report(struct exam *exam, const char *subject, enum verdict verdict, const char *format,
                 ...)
{
    static const char *const words[] = {"ok", "warning", "problem"};
    va_list arguments;
    va_start(arguments, format);
    print_row(exam, subject, words[verdict], arena_vprintf(exam->arena, format, arguments));
    va_end(arguments);
    exam->problems += verdict == VERDICT_PROBLEM;
}

void exam_detail(struct exam *exam, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_row(exam, "", "", arena_vprintf(exam->arena, format, arguments));
    va_end(arguments);
}

const char *exam_version(struct exam *exam, long version)
{
    return arena_printf(exam->arena, "%ld.%ld", version / 1000, version % 1000 / 10);
}

size_t doctor_run(struct arena *arena, struct diag *diag, const struct strings *folders, FILE *out)
{
    const struct spec *spec = spec_load(arena, diag, "parts/doctor");
    if (!spec)
        return 0;
    struct exam exam = {.arena = arena, .out = out, .spec = spec->root, .folders = folders};
    examine_libclang(&exam);
    examine_headers(&exam);
    examine_driver(&exam);
    return exam.problems;
}
