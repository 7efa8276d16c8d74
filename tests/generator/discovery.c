/* Which headers are read. Each toolkit here has a demo.h that declares a function named for it. */
#include "scratch.h"

#define GENERATE "cushim generate " DEMO " -o out"
#define SITE "lib/python3.12/site-packages/nvidia"

static void write_toolkit(const char *folder, const char *function)
{
    write_file(arena_printf(&scratch_arena, "%s/demo.h", folder),
               arena_printf(&scratch_arena, "int %s(void);\n", function));
}

static void assert_found(const char *variables, const char *function, const char *origin)
{
    EXPECT_CONTAINS(run(0, arena_printf(&scratch_arena, "%s " GENERATE, variables)), origin);
    EXPECT_STR(read_file("out/demo.txt"), arena_printf(&scratch_arena, "%s\n", function));
}

TEST(places_are_tried_in_order)
{
    write_demo();
    write_toolkit("a/include", "from_path");
    write_toolkit("b/include", "from_home");
    write_toolkit("c/include", "from_nvcc");
    write_toolkit("d/include", "from_conda");
    write_toolkit("e/" SITE "/cu13/include", "from_wheel");
    write_toolkit("f/nvidia/cu13/include", "from_target");
    write_toolkit(".deps/12.9/include", "from_older");
    write_toolkit(".deps/12.10/include", "from_fetched");
    run(0, "mkdir c/bin links && touch c/bin/nvcc && chmod +x c/bin/nvcc &&"
           " ln -s ../c/bin/nvcc links");
#define WHEEL "VIRTUAL_ENV=e "
#define CONDA WHEEL "CONDA_PREFIX=d "
#define NVCC CONDA "PATH=links:$PATH "
    assert_found(NVCC "CUDA_HOME=b CUDA_PATH=a", "from_path", "a/include/demo.h (CUDA_PATH)");
    assert_found(NVCC "CUDA_HOME=b CUDA_PATH=", "from_home", "(CUDA_HOME)");
    assert_found(NVCC, "from_nvcc", "(nvcc on PATH)");
    assert_found(CONDA, "from_conda", "(CONDA_PREFIX)");
    assert_found(WHEEL, "from_wheel", "(NVIDIA's wheels)");
    assert_found("PYTHONPATH=:none:f", "from_target", "(NVIDIA's wheels)");
    assert_found("", "from_fetched", "(fetched by scripts/cuda-headers)");
    write_toolkit(".", "from_beside");
    assert_found("CUDA_PATH=a", "from_beside", "(beside the spec)");
}

TEST(conda_keeps_headers_under_targets)
{
    write_demo();
    run(0, "mkdir -p \"conda/targets/$(uname -m)-linux\" &&"
           " mv include \"conda/targets/$(uname -m)-linux\"");
    assert_found("CONDA_PREFIX=conda", "demoFirst", "-linux/include/demo.h (CONDA_PREFIX)");
}

TEST(separate_wheels_make_one_toolkit)
{
    write_demo();
    write_file("v[1]/" SITE "/cuda_runtime/include/demo.h",
               "#include <crt/part.h>\nPART f(void);\n");
    write_file("v[1]/" SITE "/cuda_nvcc/include/crt/part.h", "#define PART int\n");
    assert_found("VIRTUAL_ENV='v[1]'", "f", "cuda_runtime/include/demo.h");
}

TEST(variable_without_the_header_is_mentioned)
{
    write_demo();
    assert_found("CUDA_PATH=nowhere CUDA_HOME=.", "demoFirst", "passing over CUDA_PATH");
}

TEST(missing_header_lists_the_places_and_the_remedy)
{
    write_demo();
    const char *output = run(2, "CUDA_HOME=elsewhere " GENERATE);
    EXPECT_CONTAINS(output, "error: cannot find demo.h");
    EXPECT_CONTAINS(output, "looked in elsewhere/include (CUDA_HOME)");
    EXPECT_CONTAINS(output, "name its folder with -I");
}

TEST(given_folder_is_never_completed_from_the_environment)
{
    write_demo();
    write_file("other/include/part.h", "\n");
    write_toolkit("other/include", "from_other");
    write_file("partial/demo.h", "#include <part.h>\nint f(void);\n");
#define OTHER "CUDA_PATH=other CPATH=other/include C_INCLUDE_PATH=other/include "
    EXPECT_CONTAINS(run(2, OTHER GENERATE " -I partial"), "'part.h' file not found");
    EXPECT_CONTAINS(run(2, OTHER GENERATE " -I templates"), "demo.h is not in templates");
    EXPECT_CONTAINS(run(2, GENERATE " -I other"), "did you mean \"other/include\"?");
    EXPECT_CONTAINS(run(2, GENERATE " -I include -I typo"), "folder typo does not exist");
}

/* Stands in for /usr/include, as a folder that the compiler searches unasked. */
TEST(part_of_a_system_toolkit_is_refused)
{
    write_demo();
    write_file("include/demo.h", "#include <driver_types.h>\nint f(void);\n");
    write_file("system/driver_types.h", "\n");
    EXPECT_CONTAINS(run(2, "CUSHIM_BUILTIN_INCLUDE=system " GENERATE " -I include"),
                    "system/driver_types.h: error: this file belongs to another toolkit");
    run(0, "CUSHIM_BUILTIN_INCLUDE=system " GENERATE " -I include -I system");
}

TEST(linuxs_own_cuda_h_is_no_toolkit)
{
    write_demo();
    write_file("include/demo.h", "#include <linux/cuda.h>\nint f(void);\n");
    write_file("system/linux/cuda.h", "\n");
    run(0, "CUSHIM_BUILTIN_INCLUDE=system " GENERATE " -I include");
}

TEST(builtin_headers_are_found_wherever_the_program_is)
{
    write_demo();
    run(0, "cp \"$CUSHIM\" moved && ./moved generate " DEMO " -o out -I include");
    EXPECT_STR(read_file("out/demo.txt"), "demoFirst\n");
}

TEST(missing_builtin_headers_get_a_remedy)
{
    write_demo();
    const char *output = run(2, "CUSHIM_BUILTIN_INCLUDE=templates " GENERATE " -I include");
    EXPECT_CONTAINS(output, "include/demo.h:1:10: error: 'stddef.h' file not found");
    EXPECT_CONTAINS(output, "libclang-common-");
    run(1, "test -e out");
}
