/* The driver lies where the dynamic loader does not look. Each test changes to a root folder of its
 * own, which also hides this machine's driver. */
#include "fakes/fake.h"
#include "fixture.h"

#include <cushim_cuda.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const folders[] = {"/usr/local/nvidia/lib64", "/usr/local/nvidia/lib",
                                      "/.singularity.d/libs", "/usr/lib/wsl/lib",
                                      "/run/opengl-driver/lib"};
enum { FOLDERS = sizeof folders / sizeof *folders };

static char root[] = "/tmp/cushim-root-XXXXXX";
static int real_root, driver, other_driver, stub, text_file;

static int open_input(const char *path)
{
    int file = open(path, O_RDONLY);
    EXPECT_GE(file, 0);
    return file;
}

BEFORE_EACH
{
    unsetenv("CUSHIM_CUDA_LIBRARY");
    if (chroot("/") != 0)
        skip("changing the root folder needs root");
    real_root = open_input("/");
    driver = open_input(test_variable("FAKE_DRIVER"));
    other_driver = open_input(test_variable("OTHER_FAKE_DRIVER"));
    stub = open_input(test_variable("STUB"));
    text_file = open_input(test_variable("TEXT_FILE"));
    EXPECT(mkdtemp(root));
    OK(chroot(root));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

AFTER_EACH
{
    OK(fchdir(real_root));
    OK(chroot("."));
    OK(nftw(root, remove_entry, 64, FTW_DEPTH | FTW_PHYS));
}

static void install(int file, const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/libcuda.so.1", folder);
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        EXPECT(mkdir(path, 0700) == 0 || errno == EEXIST);
        *slash = '/';
    }
    struct stat status;
    OK(fstat(file, &status));
    int copy = creat(path, 0700);
    EXPECT_EQ(sendfile(copy, file, &(off_t){0}, (size_t)status.st_size), status.st_size);
    OK(close(copy));
}

static void expect_devices(int expected)
{
    int count = 0;
    OK(cushim_cuDeviceGetCount(&count));
    EXPECT_EQ(count, expected);
}

TEST(the_first_folder_with_a_driver_wins, .repeat = FOLDERS)
{
    install(driver, folders[_i]);
    for (int later = _i + 1; later < FOLDERS; later++)
        install(other_driver, folders[later]);
    expect_devices(FAKE_DEVICES);
}

TEST(the_loaders_own_path_comes_first)
{
    install(driver, test_variable("LD_LIBRARY_PATH"));
    install(other_driver, folders[0]);
    expect_devices(FAKE_DEVICES);
}

TEST(a_stub_and_a_broken_file_are_passed_over)
{
    install(stub, test_variable("LD_LIBRARY_PATH"));
    install(text_file, folders[0]);
    install(driver, folders[1]);
    expect_devices(FAKE_DEVICES);
}

TEST(a_failure_lists_what_was_tried)
{
    install(stub, test_variable("LD_LIBRARY_PATH"));
    install(text_file, "/usr/lib/wsl/lib");
    EXPECT_EQ(cushim_cuInit(0), CUDA_ERROR_STUB_LIBRARY);
    EXPECT_CONTAINS(cushim_last_error(), "/loading/libcuda.so.1 is a stub");
    EXPECT_CONTAINS(cushim_last_error(), "/usr/lib/wsl/lib/libcuda.so.1: ");
    for (int i = 0; i < FOLDERS; i++)
        EXPECT_CONTAINS(cushim_last_error(), folders[i]);
}

TEST(a_bad_override_does_not_fall_back)
{
    install(driver, folders[0]);
    override_library("/nonexistent/libcuda.so.1");
    EXPECT_EQ(cushim_cuInit(0), CUDA_ERROR_SHARED_OBJECT_INIT_FAILED);
}
