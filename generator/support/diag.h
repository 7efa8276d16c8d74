/* Collects every error of a run, as "file:line:col: error: cause" and then how to mend it. */
#ifndef CUSHIM_SUPPORT_DIAG_H
#define CUSHIM_SUPPORT_DIAG_H

#include "support/text.h"

#include <stdio.h>

/* A NULL file prints as "cushim"; a line or column of 0 is left out. */
struct location {
    const char *file;
    int line, column;
};

#define NOWHERE ((struct location){0})

/* Starts as {.arena = arena}. */
struct diag {
    struct arena *arena;
    struct text text;
    size_t errors;
    bool strict; /* warnings are errors */
};

void diag_error(struct diag *diag, struct location at, const char *format, ...) PRINTF_LIKE(3, 4);
void diag_verror(struct diag *diag, struct location at, const char *format, va_list arguments)
    PRINTF_LIKE(3, 0);
void diag_warning(struct diag *diag, struct location at, const char *format, ...) PRINTF_LIKE(3, 4);
/* Adds an indented line to the latest message, saying what to do about it. */
void diag_mend(struct diag *diag, const char *format, ...) PRINTF_LIKE(2, 3);
/* Adds "did you mean ...?" to the latest error, unless `name` is NULL. */
void diag_suggest(struct diag *diag, const char *name);

/* Adds all that `other` holds. */
void diag_append(struct diag *diag, const struct diag *other);

/* All that was reported since the last flush. */
const char *diag_string(const struct diag *diag);
/* Prints that and forgets it; the count of errors stays. */
void diag_flush(struct diag *diag, FILE *stream);

#endif
