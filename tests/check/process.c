/* What check mode says about the process as a whole: at its start, after a fork, and at exit. */
#include "reports.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static FILE *captured;
static void (*program)(void);
static CUdeviceptr freed_at_exit;

static void run_program(void)
{
    dup2(fileno(captured), STDERR_FILENO);
    program();
}

/* All that a child printed, up to its very end. */
static const char *errors_of(void (*function)(void), const char *mode)
{
    static char text[4096];
    setenv("CUSHIM_CHECK", mode, 1);
    captured = tmpfile();
    ck_assert_ptr_nonnull(captured);
    program = function;
    ck_assert_int_eq(run_in_child(run_program), 0);
    rewind(captured);
    text[fread(text, 1, sizeof text - 1, captured)] = '\0';
    fclose(captured);
    return text;
}

static void free_at_exit(void)
{
    ck_cu(cushim_cuMemFree(freed_at_exit));
}

static void tidy_program(void)
{
    use_primary_context();
    ck_assert_int_eq(atexit(free_at_exit), 0);
    ck_cu(cushim_cuMemAlloc(&freed_at_exit, 1));
}

static void leaky_program(void)
{
    CUdeviceptr memory;
    CUevent event;
    tidy_program();
    for (int i = 0; i < 3; i++)
        ck_cu(cushim_cuMemAlloc(&memory, 1000));
    ck_cu(cushim_cuEventCreate(&event, 0));
}

static void repetitive_program(void)
{
    CUdeviceptr memory;
    use_primary_context();
    ck_cu(cushim_cuMemAlloc(&memory, 1));
    for (int i = 0; i < 4; i++)
        ck_cu_is(cushim_cuMemFree(memory), i ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS);
}

START_TEST(what_is_live_at_exit_is_summarised)
{
    ck_assert_str_eq(errors_of(leaky_program, "1"), "cushim: still live at exit: 4 objects\n"
                                                    "  3 x device from cuMemAlloc, 3000 bytes\n"
                                                    "  1 x event from cuEventCreate\n");
    ck_assert_str_eq(errors_of(tidy_program, "1"), "");
}

START_TEST(reports_go_to_stderr_once)
{
    const char *errors = errors_of(repetitive_program, "1");
    ck_assert_ptr_eq(strstr(errors, "cushim: cuMemFree refused"), errors);
    ck_assert_str_eq(strchr(errors, '\n'), "\ncushim: 2 repeated reports were folded\n");
}

START_TEST(nothing_is_printed_unasked)
{
    ck_assert_str_eq(errors_of(repetitive_program, "0"), "");
    ck_assert_str_eq(errors_of(leaky_program, ""), "");
}

START_TEST(an_unknown_mode_gets_one_warning)
{
    ck_assert_str_eq(
        errors_of(leaky_program, "yes"),
        "cushim: CUSHIM_CHECK=yes is not valid, so check mode is off; use 0, 1 or sync\n");
}

static void use_driver_in_child(void)
{
    CUdeviceptr memory;
    ck_cu_is(cushim_cuMemAlloc(&memory, 16), CUDA_ERROR_NOT_INITIALIZED);
    expect_text("cuMemAlloc: CUDA_ERROR_NOT_INITIALIZED because of fork");
}

START_TEST(a_forked_child_is_told_why)
{
    CUdeviceptr memory;
    start_checking("1");
    ck_cu(cushim_cuMemAlloc(&memory, 16));
    ck_assert_int_eq(run_in_child(use_driver_in_child), 0);
    ck_assert_int_eq(report_count(), 0);
}

static void first_use_in_child(void)
{
    ck_cu_is(cushim_cuInit(0), CUDA_ERROR_NOT_INITIALIZED);
}

START_TEST(so_is_one_whose_parent_bypassed_cushim)
{
    use_primary_context();
    ck_assert_ptr_nonnull(strstr(errors_of(first_use_in_child, "1"), "because of fork"));
}

TCase *process_tests(void)
{
    TCase *tests = tcase_create("process");
    tcase_add_test(tests, what_is_live_at_exit_is_summarised);
    tcase_add_test(tests, reports_go_to_stderr_once);
    tcase_add_test(tests, nothing_is_printed_unasked);
    tcase_add_test(tests, an_unknown_mode_gets_one_warning);
    tcase_add_test(tests, a_forked_child_is_told_why);
    tcase_add_test(tests, so_is_one_whose_parent_bypassed_cushim);
    return tests;
}
