/* Which DLL the shims load, and what they say when there is none. */
#include "fixture.h"

#include <cushim_cuda.h>
#include <cushim_nvrtc.h>
#include <stdio.h>

BEFORE_EACH
{
    static const char *const variables[] = {"CUSHIM_CUDA_LIBRARY", "CUSHIM_NVRTC_LIBRARY",
                                            "VIRTUAL_ENV",         "CONDA_PREFIX",
                                            "CUDA_PATH",           "CUDA_HOME"};
    for (size_t i = 0; i < LENGTH(variables); i++)
        set_variable(variables[i], NULL);
}

static void expect_fake_driver(void)
{
    int count = 0;
    OK(cushim_cuDeviceGetCount(&count));
    EXPECT_EQ(count, 7);
}

static void expect_no_driver(const char *why)
{
    int count;
    EXPECT_EQ(cushim_cuDeviceGetCount(&count), CUDA_ERROR_SHARED_OBJECT_INIT_FAILED);
    EXPECT_CONTAINS(cushim_last_error(), why);
}

static void need_no_real_driver(void)
{
    if (LoadLibraryExW(L"nvcuda.dll", NULL, LOAD_LIBRARY_SEARCH_SYSTEM32))
        skip("this system has a driver");
}

TEST(a_function_that_the_dll_lacks_fails_alone)
{
    OK(cushim_cuda_load(plant("FAKE", "nvcuda.dll")));
    EXPECT_EQ(cushim_cuInit(0), CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND);
    EXPECT_CONTAINS(cushim_last_error(), "Größe-图形\\nvcuda.dll does not export cuInit");
    EXPECT(!cushim_cuda_has("cuInit"));
    expect_fake_driver();
}

TEST(a_variable_may_name_a_path_with_any_letters)
{
    set_variable("CUSHIM_CUDA_LIBRARY", plant("FAKE", "Ünter/驱动.dll"));
    expect_fake_driver();
}

TEST(a_missing_dll_is_named)
{
    set_variable("CUSHIM_CUDA_LIBRARY", scratch("fehlt-ä.dll"));
    expect_no_driver("Größe-图形/fehlt-ä.dll: no such file");
}

TEST(a_dll_whose_import_is_missing_is_told_from_a_missing_one)
{
    const char *path = plant("NEEDY", "needy/nvcuda.dll");
    EXPECT_EQ(cushim_cuda_load(path), CUSHIM_FAILED);
    EXPECT_CONTAINS(cushim_last_error(), "a DLL that it needs is missing");

    plant("FAKE", "needy/working/fake_library.dll");
    EXPECT(SetCurrentDirectoryW(wide(scratch("needy/working"))));
    EXPECT_EQ(cushim_cuda_load(path), CUSHIM_FAILED);

    plant("FAKE", "needy/fake_library.dll");
    OK(cushim_cuda_load(path));
}

TEST(a_bad_path_is_explained_and_changes_nothing)
{
    EXPECT_EQ(cushim_cuda_load("C:\\Gr\xf6\xdf\\nvcuda.dll"), CUSHIM_FAILED);
    EXPECT_CONTAINS(cushim_last_error(), "not UTF-8");
    EXPECT_EQ(cushim_cuda_load(plant("NOT_A_DLL", "text.dll")), CUSHIM_FAILED);
    EXPECT_CONTAINS(cushim_last_error(), "not a DLL");
    EXPECT_EQ(cushim_cuda_load("C:\\windows"), CUSHIM_FAILED);
    EXPECT_CONTAINS(cushim_last_error(), "a folder, not a DLL");
    static char endless[40000] = "C:\\";
    memset(endless + 3, 'x', sizeof endless - 4);
    EXPECT_EQ(cushim_cuda_load(endless), CUSHIM_FAILED);

    OK(cushim_cuda_load(plant("FAKE", "nvcuda.dll")));
    expect_fake_driver();
}

TEST(the_driver_comes_from_the_system_folder_only)
{
    need_no_real_driver();
    EXPECT(LoadLibraryW(wide(plant("FAKE", "bin/nvcuda.dll"))));
    EXPECT(SetCurrentDirectoryW(wide(scratch("bin"))));
    set_variable("PATH", scratch("bin"));
    set_variable("CUDA_PATH", scratch(""));
    expect_no_driver("32\\nvcuda.dll: no such file");
}

TEST(a_bare_name_means_the_system_folder)
{
    plant("FAKE", "version.dll");
    EXPECT(SetCurrentDirectoryW(wide(scratch(""))));
    set_variable("CUSHIM_CUDA_LIBRARY", "version.dll");
    expect_no_driver("version.dll exports none of its functions");
}

static const struct {
    const char *variable, *folder;
} layouts[] = {
    {"VIRTUAL_ENV", "Lib/site-packages/nvidia/cu13/bin/x86_64"},
    {"VIRTUAL_ENV", "Lib/site-packages/nvidia/cuda_nvrtc/bin"},
    {"CONDA_PREFIX", "Library/bin"},
    {"CONDA_PREFIX", "Library/bin/x64"},
    {"CUDA_PATH", "bin"},
    {"CUDA_PATH", "bin/x64"},
};

static const char *plant_in_layout(int layout, const char *name)
{
    char path[256];
    snprintf(path, sizeof path, "layout%d/%s/%s", layout, layouts[layout].folder, name);
    return plant("FAKE", path);
}

TEST(a_toolkit_dll_and_its_helpers_are_found_in_each_layout, .repeat = LENGTH(layouts))
{
    char prefix[32];
    snprintf(prefix, sizeof prefix, "layout%d", _i);
    set_variable(layouts[_i].variable, scratch(prefix));
    plant_in_layout(_i, _i % 2 ? "nvrtc64_120_0.dll" : "nvrtc64_130_0.dll");
    plant_in_layout(_i, "nvrtc-builtins64_990.dll");
    int major = 0, has_built_ins = 0;
    OK(cushim_nvrtcVersion(&major, &has_built_ins));
    EXPECT_EQ(major, 99);
    EXPECT(has_built_ins);
}

TEST(a_prefix_may_be_an_extended_path)
{
    plant("FAKE", "extended/bin/nvrtc64_130_0.dll");
    char prefix[1024];
    snprintf(prefix, sizeof prefix, "//?/%s", scratch("extended"));
    for (char *at = prefix; (at = strchr(at, '/'));)
        *at = '\\';
    set_variable("CUDA_PATH", prefix);
    OK(cushim_nvrtc_load(NULL));
}

TEST(shims_in_a_python_package_find_a_dll_beside_them_or_in_its_wheel, .repeat = 2)
{
    plant("FAKE", _i ? "a/site-packages/binding/nvrtc64_130_0.dll"
                     : "b/site-packages/nvidia/cu13/bin/x86_64/nvrtc64_130_0.dll");
    HMODULE shims = LoadLibraryW(wide(plant("SHIMS", _i ? "a/site-packages/binding/shims.pyd"
                                                        : "b/site-packages/binding/shims.pyd")));
    int (*version)(int *, int *) =
        (int (*)(int *, int *))(void (*)(void))GetProcAddress(shims, "cushim_nvrtcVersion");
    int major = 0, minor;
    OK(version(&major, &minor));
    EXPECT_EQ(major, 99);

    EXPECT(FreeLibrary(shims));
    OK(version(&major, &minor)); /* they are pinned */
}

TEST(a_toolkit_dll_never_comes_from_the_working_folder)
{
    plant("FAKE", "working/nvrtc64_130_0.dll");
    plant("FAKE", "working/bin/nvrtc64_130_0.dll");
    EXPECT(SetCurrentDirectoryW(wide(scratch("working"))));
    set_variable("PATH", ".");
    set_variable("CUDA_PATH", ".");
    EXPECT_EQ(cushim_nvrtc_load(NULL), CUSHIM_FAILED);
    EXPECT_CONTAINS(cushim_last_error(), "set CUSHIM_NVRTC_LIBRARY to its path");
}

TEST(a_toolkit_dll_that_is_loaded_already_is_shared)
{
    const char *loaded = plant("FAKE", "loaded/nvrtc64_130_0.dll");
    EXPECT(LoadLibraryW(wide(loaded)));
    plant("FAKE", "other/bin/nvrtc64_130_0.dll");
    set_variable("CUDA_PATH", scratch("other"));
    OK(cushim_nvrtc_load(NULL));
    OK(cushim_nvrtc_load(loaded)); /* another file would be refused */
}
