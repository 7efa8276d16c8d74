/* Depfiles as make, Ninja and CMake read them. The awkward folder is $ODD in every command. */
#include "scratch.h"

#include <unistd.h>

#define GENERATE "cushim generate " DEMO " -I \"$ODD\" -o \"./$ODD/out\" --depfile d"
/* The goal is the depfile's first target, but make never picks one with '%' by itself. */
#define MAKE "case $ODD in *%*) set -- \"$(pwd -P)/$ODD/out/demo.txt\";; esac && make -rs \"$@\""
#define CHANGE_HEADER "touch -d tomorrow \"$ODD/demo.h\""

static const struct {
    const char *name;
    bool ninja_reads_it, cmake_builds_in_it;
} folders[] = {
    {"plain", true, true},   {"a b", true, true},    {"a#b", true, false},
    {"a$b", true, false},    {"a$(b)", true, false}, {"a%b", true, true},
    {"a:b", true, false},    {"a: b", true, false},  {"a=b", true, true},
    {"a += b", true, true},  {"a (b)", true, true},  {"caf\xc3\xa9", true, true},
    {"a\\b", true, false},   {"a\\ b", true, false}, {"a\\#b", false, false},
    {"a\\:b", false, false}, {"a\\%b", true, false}, {"a*b", false, false},
    {"a?b", false, false},   {"a[1]b", false, true}, {"a|b", false, false},
};

static void write_demo_in(const char *folder)
{
    subject = folder;
    setenv("ODD", folder, 1);
    unsetenv("MAKEFLAGS");
    write_demo();
    run(0, "mv include \"$ODD\"");
}

static void need(const char *program)
{
    if (!*run(0, arena_printf(&scratch_arena, "command -v %s || true", program)))
        skip("%s is not installed", program);
}

/* The Makefile prints what it would rebuild. */
static void expect_make_to_follow_the_header(void)
{
    write_file("Makefile", "include d\n%.txt: ; $(info $@)\n");
    EXPECT_STR(run(0, MAKE), "");
    /* What the wildcards would match is none of make's business. */
    run(0,
        "mkdir -p a1b/out && touch -d tomorrow a1b/demo.h && touch -d yesterday a1b/out/demo.txt");
    EXPECT_STR(run(0, MAKE), "");
    EXPECT_STR(run(0, CHANGE_HEADER " && " MAKE " 2>/dev/null"),
               run(0, "printf '%s\\n' \"$(pwd -P)/$ODD/out/demo.txt\""));
}

TEST(make_rebuilds_when_an_input_changes_and_only_then, .repeat = LENGTH(folders))
{
    need("make");
    write_demo_in(folders[_i].name);
    run(0, GENERATE);
    expect_make_to_follow_the_header();
}

TEST(make_sees_no_assignment_when_every_path_has_an_equals_sign)
{
    need("make");
    run(0, "mkdir label=x");
    EXPECT_EQ(chdir("label=x"), 0);
    write_demo_in("plain");
    write_file("plain/demo.h", "int demoFirst(void);\n");
    run(0, GENERATE);
    expect_make_to_follow_the_header();
}

/* Where Ninja cannot read a path it takes the file for missing, which costs only time. */
TEST(ninja_never_misses_a_change, .repeat = LENGTH(folders))
{
    need("ninja");
    write_demo_in(folders[_i].name);
    write_file("build.ninja",
               "rule cushim\n"
               "  command = cushim generate " DEMO " -I \"$$ODD\" -o \"$$ODD/out\" --depfile d"
               " && touch $out\n"
               "  depfile = d\n"
               "  deps = gcc\n"
               "build stamp: cushim\n");
    run(0, "ninja");
    if (folders[_i].ninja_reads_it)
        EXPECT_CONTAINS(run(0, "ninja"), "no work to do");
    EXPECT_CONTAINS(run(0, CHANGE_HEADER " && ninja -n"), "cushim generate");
}

/* One project with a target for each folder, since configuring takes the longest. */
TEST(cmake_rebuilds_when_an_input_changes_and_only_then, .repeat = 2)
{
    need(_i ? "make" : "ninja");
    need("cmake");
    write_file("CMakeLists.txt",
               "cmake_minimum_required(VERSION 3.20)\n"
               "project(demo NONE)\n"
               "include($ENV{PROJECT}/cmake/CushimGenerate.cmake)\n"
               "add_executable(cushim::cushim IMPORTED)\n"
               "set_target_properties(cushim::cushim PROPERTIES IMPORTED_LOCATION $ENV{CUSHIM})\n"
               "file(GLOB headers */demo.h)\n"
               "foreach(header IN LISTS headers)\n"
               "  cmake_path(GET header PARENT_PATH folder)\n"
               "  string(MD5 name \"${folder}\")\n"
               "  cushim_generate_files(${name} SPEC spec.json TEMPLATES templates TARGET list\n"
               "    INCLUDE_DIRS \"${folder}\" OUTPUT_DIR \"${folder}/out\" OUTPUTS demo.txt)\n"
               "  list(APPEND names ${name})\n"
               "endforeach()\n"
               "add_custom_target(everything ALL)\n"
               "add_dependencies(everything ${names})\n");
    int count = 0;
    for (size_t i = 0; i < LENGTH(folders); i++) {
        if (folders[i].cmake_builds_in_it) {
            write_demo_in(folders[i].name);
            count++;
        }
    }
    subject = _i ? "Unix Makefiles" : "Ninja";
    run(0, arena_printf(&scratch_arena, "cmake -S . -B build -G '%s'", subject));
#define COUNT_RUNS "cmake --build build >log 2>&1 && grep -c Generating log || true"
    const char *all = arena_printf(&scratch_arena, "%d\n", count);
    EXPECT_STR(run(0, COUNT_RUNS), all);
    EXPECT_STR(run(0, COUNT_RUNS), "0\n");
    EXPECT_STR(run(0, "touch -d tomorrow */demo.h && " COUNT_RUNS), all);
}

static const struct {
    const char *name, *cause;
} refused[] = {
    {"a\nb", "a line break"}, {"a\rb", "a line break"}, {"a\tb", "a tab"},
    {"a;b", "a semicolon"},   {"a\\b*", "a backslash"}, {"a\\=b", "a backslash"},
    {"a\\", "at its end"},    {"a ", "at its end"},     {"a:", "at its end"},
    {"a&", "at its end"},     {"a(b)", "at its end"},
};

TEST(output_that_make_would_take_for_a_pattern_is_refused)
{
    write_demo_in("a%[b]");
    EXPECT_CONTAINS(run(2, GENERATE), "'%' as well as");
}

TEST(path_that_make_cannot_read_is_refused, .repeat = LENGTH(refused))
{
    write_demo_in(refused[_i].name);
    run(0, "mv \"$ODD\" include && cp spec.json \"$ODD\"");
    const char *as_input = "cushim generate \"./$ODD\" -I include -o out --depfile d";
    EXPECT_CONTAINS(run(2, as_input), refused[_i].cause);
    run(0, "echo text >\"templates/list/$ODD.mustache\"");
    const char *as_output = run(2, "cushim generate " DEMO " -I include -o out --depfile d");
    EXPECT_CONTAINS(as_output, "/work/out/a");
    EXPECT_CONTAINS(as_output, refused[_i].cause);
    run(1, "test -e d || test -e out");
    run(0, "cushim generate " DEMO " -I include -o out");
}
