/* A release that is newer than a bundled spec does not stop a build. */
#include "scratch.h"

static void write_newer_header(const char *declarations)
{
    write_file("new/more.txt", declarations);
    run(0, "cp \"$CUDA_INCLUDE\"/cuda*.h new && chmod u+w new/cuda.h &&"
           " printf '#ifndef MORE\\n#define MORE\\n%s\\n#endif\\n' \"$(cat new/more.txt)\" "
           ">>new/cuda.h");
}

#define COMPILE \
    "\"$CC\" -std=c11 -Wall -Werror -fsyntax-only -I new -I \"$PROJECT/runtime/include\" "

static const struct {
    const char *declaration, *name, *warning;
} inventions[] = {
    {"CUresult cuInventedWatch(CUhostFn fn, void *data);", "cuInventedWatch",
     "warning: cuInventedWatch takes a callback in fn"},
    {"CUresult cuInventedCreate(int *thing);", "cuInventedCreate",
     "warning: cuInventedCreate looks like a create or destroy"},
    /* Patterns of the spec select these, and expect parameters that they lack. */
    {"CUresult cuModuleLoadInvented(int flags);", "cuModuleLoadInvented",
     "warning: the spec does not fit cuModuleLoadInvented"},
    {"CUresult cuMemsetD8Invented(int flags);", "cuMemsetD8Invented",
     "warning: the spec does not fit cuMemsetD8Invented"},
};

TEST(an_invented_function_gets_its_plain_shim_and_a_warning, .repeat = LENGTH(inventions))
{
    write_newer_header(inventions[_i].declaration);
    EXPECT_CONTAINS(run(0, "cushim generate cuda -I new -o out"), inventions[_i].warning);
    const char *header = read_file("out/cushim_cuda.h");
    EXPECT_CONTAINS(header, arena_printf(&scratch_arena, "cushim_%s(", inventions[_i].name));
    EXPECT(!strstr(header, arena_printf(&scratch_arena, "cushim_%s_", inventions[_i].name)));
    EXPECT_CONTAINS(header, "cushim_cuModuleLoadData_owned(");
    run(0, COMPILE "out/cushim_cuda.c");
}

TEST(strict_makes_that_an_error_and_writes_nothing)
{
    write_newer_header(inventions[0].declaration);
    EXPECT_CONTAINS(run(2, "cushim generate cuda -I new -o out --strict"),
                    "error: cuInventedWatch takes a callback");
    run(1, "test -e out");
}

TEST(the_other_targets_go_on_too)
{
    write_newer_header("CUresult cuInventedWatch(CUhostFn fn, void *data);\n"
                       "CUresult cuInventedEdges(CUgraphNode *dependencies);");
    run(0, "cushim generate cuda -I new -o out --target sim");
    EXPECT_CONTAINS(run(0, "cushim generate cuda -I new -o out --target python"),
                    "warning: the spec does not fit cuInventedEdges");
    EXPECT(!strstr(read_file("out/cuda.pyi"), "def cuInvented"));
}

TEST(a_function_that_a_release_drops_is_a_warning)
{
    write_newer_header("");
    run(0, "sed -i 's/cuMemHostAlloc/cuMemHostGone/g' new/cuda.h");
    EXPECT_CONTAINS(run(0, "cushim generate cuda -I new -o out"),
                    "has no function \"cuMemHostAlloc\"");
}

TEST(a_spec_that_extends_a_bundled_one_is_excused_for_that_one_only)
{
    write_newer_header(inventions[0].declaration);
    write_file("mine.json", "{\"extends\": \"cuda\", \"name\": \"mine\"}");
    EXPECT_CONTAINS(run(0, "cushim generate mine.json -I new -o out"), inventions[0].warning);
    write_file("mine.json", "{\"extends\": \"cuda\", \"callbacks\": {\"functions\": {\n"
                            "\"cuInventedWatch\": {\"lifetime\": \"once\", \"data\": \"date\"}}}}");
    EXPECT_CONTAINS(run(2, "cushim generate mine.json -I new -o out"),
                    "error: cuInventedWatch has no parameter \"date\"");
}

TEST(without_the_typedefs_only_the_older_versions_are_lost)
{
    write_newer_header("");
    run(0, "rm -f new/cudaTypedefs.h");
    EXPECT_CONTAINS(run(0, "cushim generate cuda -I new -o out"),
                    "warning: older versions of the functions get no shim without cudaTypedefs.h");
    run(0, COMPILE "out/cushim_cuda.c");
    EXPECT_CONTAINS(run(2, "cushim generate cuda -I new -o out --target sim"), "cudaTypedefs.h");
}
