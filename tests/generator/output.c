/* How files are written, checked and listed in a depfile. */
#include "scratch.h"

#include <sys/stat.h>

#define OPTIONS DEMO " -I include -o out"
#define GENERATE "cushim generate " OPTIONS

static ino_t inode(const char *path)
{
    struct stat status;
    ck_assert_int_eq(stat(path, &status), 0);
    return status.st_ino;
}

START_TEST(only_changed_files_are_replaced)
{
    write_demo();
    write_file("templates/list/fixed.mustache", "fixed\n");
    run(0, GENERATE " && ln out/demo.txt held");
    ino_t fixed = inode("out/fixed");
    write_file("include/demo.h", "int demoSecond(void);\n");
    run(0, GENERATE);
    ck_assert_uint_eq(inode("out/fixed"), fixed);
    ck_assert_str_eq(read_file("out/demo.txt"), "demoSecond\n");
    /* A reader of the old file goes on seeing all of it. */
    ck_assert_str_eq(read_file("held"), "demoFirst\n");
}
END_TEST

START_TEST(files_follow_the_umask)
{
    write_demo();
    assert_contains(run(0, "umask 027 && " GENERATE " && ls -l out/demo.txt"), "-rw-r-----");
}
END_TEST

/* Each makes the second file fail, when the first would have changed. */
static const struct {
    const char *setup, *cause;
} failures[] = {
    {"echo '{{functions}}' >templates/list/z.mustache", "z.mustache:1:1: error"},
    {"echo z >templates/list/z.mustache && mkdir out/z", "out/z: it exists, and is not a regular"},
    {"seq 999999 >templates/list/z.mustache && ulimit -f 4096", "out/z: File too large"},
    {"echo z >templates/list/demo.txt.mustache", "two templates would write out/demo.txt"},
};

START_TEST(failed_run_leaves_the_old_files_whole)
{
    write_demo();
    run(0, GENERATE);
    write_file("include/demo.h", "int demoSecond(void);\n");
    assert_contains(run(2, arena_printf(&scratch_arena, "%s && " GENERATE, failures[_i].setup)),
                    failures[_i].cause);
    ck_assert_str_eq(read_file("out/demo.txt"), "demoFirst\n");
    ck_assert_str_eq(run(0, "find out -type f"), "out/demo.txt\n");
}
END_TEST

START_TEST(failed_run_leaves_no_folder)
{
    write_demo();
    assert_contains(run(2, GENERATE "/a/b --depfile spec.json/d"), "Not a directory");
    run(1, "test -e out");
}
END_TEST

START_TEST(link_in_the_output_folder_is_replaced_not_followed)
{
    write_demo();
    write_file("precious", "kept\n");
    run(0, "mkdir out && ln -s ../precious out/demo.txt && " GENERATE);
    ck_assert_str_eq(read_file("precious"), "kept\n");
    ck_assert_str_eq(read_file("out/demo.txt"), "demoFirst\n");
}
END_TEST

START_TEST(check_prints_the_drift_and_a_command_that_mends_it)
{
#define CHECK "cushim check " DEMO " -I include -o \"it's out\""
    write_demo();
    assert_contains(run(1, CHECK), "it's out/demo.txt: missing");
    run(1, "test -e \"it's out\"");
    write_file("it's out/demo.txt", "demoFirst\nedited\n");
    const char *output = run(1, CHECK);
    assert_contains(output, "demo.txt:2: differs");
    assert_contains(output, "  - edited\n  + (end of file)\n");
    run(0, strstr(output, "cushim generate"));
    run(0, CHECK);
}
END_TEST

START_TEST(users_templates_override_and_add)
{
    write_demo();
    write_file("templates/c/cushim_NAME.h.mustache", "{{>mine}}");
    write_file("templates/c/parts/mine.mustache", "mine {{upper_name}}\n");
    write_file("templates/NAME.extra.mustache", "extra\n");
    run(0, "cushim generate spec.json -I include --templates templates -o out");
    ck_assert_str_eq(read_file("out/cushim_demo.h"), "mine DEMO\n");
    ck_assert_str_eq(read_file("out/demo.extra"), "extra\n");
    assert_contains(read_file("out/cushim_demo.json"), "\"shim\":\"cushim_demoFirst\"");
}
END_TEST

START_TEST(templates_for_another_target_are_pointed_out)
{
    write_demo();
    assert_contains(run(0, "cushim generate spec.json -I include --templates templates -o out"),
                    "templates has no template for target c");
}
END_TEST

START_TEST(depfile_lists_every_input_escaped)
{
    write_demo();
    write_file("in $x #1/demo.h", "#include \"part.h\"\nint f(void);\n");
    write_file("in $x #1/part.h", "\n");
    write_file("child.json", "{\"extends\": \"./spec.json\"}");
    run(0, "cushim generate child.json --templates templates --target list -I 'in $x #1'"
           " -o 'my out' --depfile deps/d");
    const char *rule = read_file("deps/d");
    static const char *const parts[] = {"/work/my\\ out/demo.txt: \\\n",
                                        "/work/child.json",
                                        "spec.json",
                                        "/work/templates/list/NAME.txt.mustache",
                                        "/work/in\\ $$x\\ \\#1/demo.h",
                                        "/work/in\\ $$x\\ \\#1/part.h"};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        assert_contains(rule, parts[i]);
    ck_assert_ptr_null(strstr(rule, "/dev/fd"));
}
END_TEST

START_TEST(depfile_refuses_a_path_that_would_start_a_new_rule)
{
    write_demo();
    assert_contains(run(2, GENERATE "'\nx' --depfile d"), "a depfile cannot name \"");
    run(1, "test -e d");
}
END_TEST

START_TEST(full_standard_output_is_an_error)
{
    write_demo();
    assert_contains(run(2, "cushim model spec.json -I include >/dev/full"),
                    "cannot write to standard output");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, only_changed_files_are_replaced);
    tcase_add_test(tests, files_follow_the_umask);
    tcase_add_loop_test(tests, failed_run_leaves_the_old_files_whole, 0,
                        sizeof failures / sizeof *failures);
    tcase_add_test(tests, failed_run_leaves_no_folder);
    tcase_add_test(tests, link_in_the_output_folder_is_replaced_not_followed);
    tcase_add_test(tests, check_prints_the_drift_and_a_command_that_mends_it);
    tcase_add_test(tests, users_templates_override_and_add);
    tcase_add_test(tests, templates_for_another_target_are_pointed_out);
    tcase_add_test(tests, depfile_lists_every_input_escaped);
    tcase_add_test(tests, depfile_refuses_a_path_that_would_start_a_new_rule);
    tcase_add_test(tests, full_standard_output_is_an_error);
}
