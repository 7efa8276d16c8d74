/* What the tests of the spec loader and the renderer share. */
#ifndef CUSHIM_TESTS_SPEC_FIXTURE_H
#define CUSHIM_TESTS_SPEC_FIXTURE_H

#include "support/diag.h"
#include "support/file.h"
#include "testing.h"

/* Fresh for each test. */
extern struct arena arena;
extern struct diag diag;

/* The folders in the directory that the variable CASES names. */
int case_count(void);
/* Makes one of them the working directory, and returns its name. */
const char *enter_case(int index);
/* Compares with a file of the current case, which must exist unless `actual` is empty.
 * With CUSHIM_UPDATE_GOLDEN=1 it rewrites the file instead. */
void expect_file(const char *name, const char *actual);

/* Makes an empty folder the working directory, until the end of the test. */
void enter_scratch(void);
void write_file(const char *path, const char *text);

/* Checks that exactly one error was reported, and that it holds `text`. */
void expect_one_error(const char *text);

#endif
