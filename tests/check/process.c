/* What check mode says about the process as a whole: at its start, after a fork, and at exit. */
#include "reports.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static CUdeviceptr freed_at_exit;

/* All that another process printed, up to its very end. */
static const char *errors_of(void (*function)(void), const char *mode)
{
    static char text[4096];
    setenv("CUSHIM_CHECK", mode, 1);
    FILE *captured = tmpfile();
    EXPECT(captured);
    int original = dup(STDERR_FILENO);
    dup2(fileno(captured), STDERR_FILENO);
    int status = run_apart(function);
    dup2(original, STDERR_FILENO);
    close(original);
    rewind(captured);
    text[fread(text, 1, sizeof text - 1, captured)] = '\0';
    fclose(captured);
    EXPECT_MSG(status == 0, "the process ended with %d:\n%s", status, text);
    return text;
}

static void free_at_exit(void)
{
    OK(cushim_cuMemFree(freed_at_exit));
}

static void tidy_program(void)
{
    use_primary_context();
    EXPECT_EQ(atexit(free_at_exit), 0);
    OK(cushim_cuMemAlloc(&freed_at_exit, 1));
}

static void leaky_program(void)
{
    CUdeviceptr memory;
    CUevent event;
    tidy_program();
    for (int i = 0; i < 3; i++)
        OK(cushim_cuMemAlloc(&memory, 1000));
    OK(cushim_cuEventCreate(&event, 0));
}

static void repetitive_program(void)
{
    CUdeviceptr memory;
    use_primary_context();
    OK(cushim_cuMemAlloc(&memory, 1));
    for (int i = 0; i < 4; i++)
        EXPECT_EQ(cushim_cuMemFree(memory), i ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS);
}

TEST(what_is_live_at_exit_is_summarised)
{
    EXPECT_STR(errors_of(leaky_program, "1"), "cushim: still live at exit: 4 objects\n"
                                              "  3 x device from cuMemAlloc, 3000 bytes\n"
                                              "  1 x event from cuEventCreate\n");
    EXPECT_STR(errors_of(tidy_program, "1"), "");
}

TEST(in_quiet_mode_it_is_not)
{
    setenv("CUSHIM_LEAKS", "0", 1);
    EXPECT_STR(errors_of(leaky_program, "1"), "");
    setenv("CUSHIM_LEAKS", "no", 1);
    EXPECT_CONTAINS(errors_of(leaky_program, "1"), "CUSHIM_LEAKS=no is not valid");
}

TEST(reports_go_to_stderr_once)
{
    const char *errors = errors_of(repetitive_program, "1");
    EXPECT_EQ(strstr(errors, "cushim: cuMemFree refused"), errors);
    EXPECT_STR(strchr(errors, '\n'), "\ncushim: 2 repeated reports were folded\n");
}

TEST(errors_of_every_process_also_go_to_the_report_file)
{
    char path[64], text[1024];
    snprintf(path, sizeof path, "reports-%u.txt", this_thread());
    setenv("CUSHIM_REPORT_FILE", path, 1);
    errors_of(leaky_program, "1");
    EXPECT_EQ(fopen(path, "r"), NULL);
    errors_of(repetitive_program, "1");
    errors_of(repetitive_program, "1");
    FILE *file = fopen(path, "r");
    EXPECT(file);
    for (int i = 0; i < 2; i++)
        EXPECT_CONTAINS(fgets(text, sizeof text, file), "cushim: cuMemFree refused");
    EXPECT_EQ(fgets(text, sizeof text, file), NULL);
    fclose(file);
    OK(remove(path));

    setenv("CUSHIM_REPORT_FILE", "no/such/folder", 1);
    EXPECT_CONTAINS(errors_of(repetitive_program, "1"), "cannot add the next report to no/such/");
}

TEST(nothing_is_printed_unasked)
{
    EXPECT_STR(errors_of(repetitive_program, "0"), "");
    EXPECT_STR(errors_of(leaky_program, ""), "");
}

TEST(an_unknown_mode_gets_one_warning)
{
    EXPECT_STR(errors_of(leaky_program, "yes"),
               "cushim: CUSHIM_CHECK=yes is not valid, so check mode is off; use 0, 1 or sync\n");
}

static void use_driver_in_child(void)
{
    CUdeviceptr memory;
    EXPECT_EQ(cushim_cuMemAlloc(&memory, 16), CUDA_ERROR_NOT_INITIALIZED);
    expect_text("cuMemAlloc: CUDA_ERROR_NOT_INITIALIZED because of fork");
}

TEST(a_forked_child_is_told_why)
{
    CUdeviceptr memory;
    start_checking("1");
    OK(cushim_cuMemAlloc(&memory, 16));
    EXPECT_EQ(run_in_child(use_driver_in_child), 0);
    EXPECT_EQ(report_count(), 0);
}

#ifdef _WIN32
LEFT_OUT(so_is_one_whose_parent_bypassed_cushim, "Windows has no fork")
#else
static void clean_up_in_child(void)
{
    EXPECT_EQ(cushim_cuMemFree(freed_at_exit), CUDA_ERROR_NOT_INITIALIZED);
    EXPECT_CONTAINS(cushim_last_error(), "because of fork");
    EXPECT_EQ(report_count(), 0);
    use_driver_in_child();
}

static void ask_before_init(void)
{
    EXPECT_EQ(cushim_cuCtxGetCurrent(&(CUcontext){NULL}), CUDA_ERROR_NOT_INITIALIZED);
    EXPECT_EQ(report_count(), 0);
}

TEST(quiet_mode_lets_a_child_ask_before_init_and_clean_up)
{
    setenv("CUSHIM_LEAKS", "0", 1);
    collect_reports("1");
    EXPECT_EQ(run_in_child(ask_before_init), 0);
    OK(cushim_cuInit(0));
    use_primary_context();
    OK(cushim_cuMemAlloc(&freed_at_exit, 16));
    EXPECT_EQ(run_in_child(clean_up_in_child), 0);
}

static void first_use_in_child(void)
{
    EXPECT_EQ(cushim_cuInit(0), CUDA_ERROR_NOT_INITIALIZED);
}

TEST(so_is_one_whose_parent_bypassed_cushim)
{
    use_primary_context();
    EXPECT(strstr(errors_of(first_use_in_child, "1"), "because of fork"));
}
#endif
