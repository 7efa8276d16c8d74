#include "support/diag.h"

/* Messages quote their input, whose control characters must not reach a terminal. */
static void add_line(struct diag *diag, const char *line)
{
    diag->text.arena = diag->arena;
    for (const char *at = line; *at; at++) {
        if ((unsigned char)*at < ' ' || *at == '\x7f')
            text_printf(&diag->text, "\\x%02x", (unsigned)*at);
        else
            text_append(&diag->text, at, 1);
    }
    text_add(&diag->text, "\n");
}

static void report(struct diag *diag, bool is_error, struct location at, const char *message)
{
    struct text line = {.arena = diag->arena};
    text_add(&line, at.file ? at.file : "cushim");
    if (at.line > 0)
        text_printf(&line, ":%d", at.line);
    if (at.line > 0 && at.column > 0)
        text_printf(&line, ":%d", at.column);
    text_printf(&line, ": %s: %s", is_error ? "error" : "warning", message);
    add_line(diag, line.data);
    diag->errors += is_error;
}

void diag_verror(struct diag *diag, struct location at, const char *format, va_list arguments)
{
    report(diag, true, at, arena_vprintf(diag->arena, format, arguments));
}

void diag_warning(struct diag *diag, struct location at, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(diag, diag->strict, at, arena_vprintf(diag->arena, format, arguments));
    va_end(arguments);
}

void diag_error(struct diag *diag, struct location at, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    diag_verror(diag, at, format, arguments);
    va_end(arguments);
}

void diag_mend(struct diag *diag, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *mend = arena_vprintf(diag->arena, format, arguments);
    va_end(arguments);
    add_line(diag, arena_printf(diag->arena, "  %s", mend));
}

void diag_suggest(struct diag *diag, const char *name)
{
    if (name)
        diag_mend(diag, "did you mean \"%s\"?", name);
}

void diag_append(struct diag *diag, const struct diag *other)
{
    diag->text.arena = diag->arena;
    text_add(&diag->text, diag_string(other));
    diag->errors += other->errors;
}

const char *diag_string(const struct diag *diag)
{
    return text_string(&diag->text);
}

void diag_flush(struct diag *diag, FILE *stream)
{
    fputs(diag_string(diag), stream);
    diag->text = (struct text){0};
}
