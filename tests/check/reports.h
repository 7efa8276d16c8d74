/* Collects check mode's reports for a test. Each test runs in a process of its own. */
#ifndef REPORTS_H
#define REPORTS_H

#include "testing_versions.h"

#include <cushim_cuda.h>

/* Sets CUSHIM_CHECK and installs a handler. The second also makes the primary context current. */
void collect_reports(const char *mode);
CUcontext start_checking(const char *mode);

int report_count(void);
int error_count(void); /* those that are no notes */
/* Stays valid until the next report. */
const char *latest_report(void);

/* Asserts that the latest report has this text. */
__attribute__((format(printf, 1, 2))) void expect_text(const char *format, ...);
void expect_no_text(const char *text);

/* Returns the id of the thread that ran it, with this thread's context current. */
unsigned run_on_another_thread(void (*function)(void));
unsigned this_thread(void);

#endif
