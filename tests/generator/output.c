/* How files are written, checked and listed in a depfile. */
#include "scratch.h"

#include <sys/stat.h>

#define OPTIONS DEMO " -I include -o out"
#define GENERATE "cushim generate " OPTIONS

static ino_t inode(const char *path)
{
    struct stat status;
    EXPECT_EQ(stat(path, &status), 0);
    return status.st_ino;
}

TEST(only_changed_files_are_replaced)
{
    write_demo();
    write_file("templates/list/fixed.mustache", "fixed\n");
    run(0, GENERATE " && ln out/demo.txt held");
    ino_t fixed = inode("out/fixed");
    write_file("include/demo.h", "int demoSecond(void);\n");
    run(0, GENERATE);
    EXPECT_EQ(inode("out/fixed"), fixed);
    EXPECT_STR(read_file("out/demo.txt"), "demoSecond\n");
    /* A reader of the old file goes on seeing all of it. */
    EXPECT_STR(read_file("held"), "demoFirst\n");
}

TEST(files_follow_the_umask)
{
    write_demo();
    EXPECT_CONTAINS(run(0, "umask 027 && " GENERATE " && ls -l out/demo.txt"), "-rw-r-----");
}

/* Each makes the second file fail, when the first would have changed. */
static const struct {
    const char *setup, *cause;
} failures[] = {
    {"echo '{{functions}}' >templates/list/z.mustache", "z.mustache:1:1: error"},
    {"echo z >templates/list/z.mustache && mkdir out/z", "out/z: it exists, and is not a regular"},
    {"seq 999999 >templates/list/z.mustache && ulimit -f 4096", "out/z: File too large"},
    {"echo z >templates/list/demo.txt.mustache", "two templates would write out/demo.txt"},
};

TEST(failed_run_leaves_the_old_files_whole, .repeat = LENGTH(failures))
{
    write_demo();
    run(0, GENERATE);
    write_file("include/demo.h", "int demoSecond(void);\n");
    EXPECT_CONTAINS(run(2, arena_printf(&scratch_arena, "%s && " GENERATE, failures[_i].setup)),
                    failures[_i].cause);
    EXPECT_STR(read_file("out/demo.txt"), "demoFirst\n");
    EXPECT_STR(run(0, "find out -type f"), "out/demo.txt\n");
}

TEST(failed_run_leaves_no_folder)
{
    write_demo();
    EXPECT_CONTAINS(run(2, GENERATE "/a/b --depfile spec.json/d"), "Not a directory");
    run(1, "test -e out");
}

TEST(link_in_the_output_folder_is_replaced_not_followed)
{
    write_demo();
    write_file("precious", "kept\n");
    run(0, "mkdir out && ln -s ../precious out/demo.txt && " GENERATE);
    EXPECT_STR(read_file("precious"), "kept\n");
    EXPECT_STR(read_file("out/demo.txt"), "demoFirst\n");
}

TEST(check_prints_the_drift_and_a_command_that_mends_it)
{
#define CHECK "cushim check " DEMO " -I include -o \"it's out\""
    write_demo();
    EXPECT_CONTAINS(run(1, CHECK), "it's out/demo.txt: missing");
    run(1, "test -e \"it's out\"");
    write_file("it's out/demo.txt", "demoFirst\nedited\n");
    const char *output = run(1, CHECK);
    EXPECT_CONTAINS(output, "demo.txt:2: differs");
    EXPECT_CONTAINS(output, "  - edited\n  + (end of file)\n");
    run(0, strstr(output, "cushim generate"));
    run(0, CHECK);
}

TEST(users_templates_override_and_add)
{
    write_demo();
    write_file("templates/c/cushim_NAME.h.mustache", "{{>mine}}");
    write_file("templates/c/parts/mine.mustache", "mine {{upper_name}}\n");
    write_file("templates/NAME.extra.mustache", "extra\n");
    run(0, "cushim generate spec.json -I include --templates templates -o out");
    EXPECT_STR(read_file("out/cushim_demo.h"), "mine DEMO\n");
    EXPECT_STR(read_file("out/demo.extra"), "extra\n");
    EXPECT_CONTAINS(read_file("out/cushim_demo.json"), "\"shim\":\"cushim_demoFirst\"");
}

TEST(templates_for_another_target_are_pointed_out)
{
    write_demo();
    EXPECT_CONTAINS(run(0, "cushim generate spec.json -I include --templates templates -o out"),
                    "templates has no template for target c");
}

TEST(depfile_lists_every_input_escaped)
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
        EXPECT_CONTAINS(rule, parts[i]);
    EXPECT_EQ(strstr(rule, "/dev/fd"), NULL);
}

TEST(full_standard_output_is_an_error)
{
    write_demo();
    EXPECT_CONTAINS(run(2, "cushim model spec.json -I include >/dev/full"),
                    "cannot write to standard output");
}
