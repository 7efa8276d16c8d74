#include "scratch.h"

#include "output/output.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LARGEST_FILE = 64 << 20, LONGEST_MESSAGE = 3000 };

struct arena scratch_arena;
static const char *scratch; /* holds work/, where commands run, and their transcript */

void write_file(const char *path, const char *text)
{
    struct diag diag = {.arena = &scratch_arena};
    struct outputs outputs = {0};
    outputs_add(&scratch_arena, &outputs, path, text, strlen(text));
    EXPECT_MSG(outputs_write(&scratch_arena, &diag, &outputs), "%s", diag_string(&diag));
}

const char *read_file(const char *path)
{
    const char *text = file_read(&scratch_arena, path, LARGEST_FILE, NULL);
    EXPECT_MSG(text, "cannot read %s", path);
    return text;
}

const char *run(int status, const char *command)
{
    const char *transcript = path_join(&scratch_arena, scratch, "transcript");
    pid_t child = fork();
    EXPECT_GE(child, 0);
    if (child == 0) {
        int file = open(transcript, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        if (file >= 0 && dup2(file, STDOUT_FILENO) >= 0 && dup2(file, STDERR_FILENO) >= 0)
            execl("/bin/sh", "sh", "-c", command, (char *)NULL);
        _exit(127);
    }
    int result = 0;
    EXPECT_EQ(waitpid(child, &result, 0), child);
    const char *output = read_file(transcript);
    EXPECT_MSG(WIFEXITED(result) && WEXITSTATUS(result) == status,
               "`%s` ended with %d, not %d:\n%.*s", command, WEXITSTATUS(result), status,
               LONGEST_MESSAGE, output);
    return output;
}

void write_demo(void)
{
    write_file("spec.json", "{\"format\": 1, \"name\": \"demo\", \"headers\": [\"demo.h\"],"
                            " \"library\": \"libdemo.so.1\"}\n");
    write_file("include/demo.h", "#include <stddef.h>\nint demoFirst(size_t size);\n");
    write_file("templates/list/NAME.txt.mustache", "{{#functions}}\n{{name}}\n{{/functions}}\n");
}

BEFORE_EACH
{
    static const char *const cleared[] = {
        "CUDA_PATH",  "CUDA_HOME",       "CONDA_PREFIX",          "VIRTUAL_ENV",
        "PYTHONPATH", "CUSHIM_DEPS_DIR", "CUSHIM_BUILTIN_INCLUDE"};
    const char *parent = getenv("TMPDIR");
    const char *program = test_variable("CUSHIM");
    arena_hold_json(&scratch_arena);
    scratch =
        mkdtemp(arena_printf(&scratch_arena, "%s/cushim-test-XXXXXX", parent ? parent : "/tmp"));
    EXPECT(scratch);
    EXPECT_EQ(chdir(scratch), 0);
    run(0, "mkdir work home");
    EXPECT_EQ(chdir("work"), 0);

    for (size_t i = 0; i < sizeof cleared / sizeof *cleared; i++)
        unsetenv(cleared[i]);
    setenv("HOME", path_join(&scratch_arena, scratch, "home"), 1);
    setenv("LC_ALL", "C", 1);
    setenv(
        "PATH",
        arena_printf(&scratch_arena, "%s:%s", path_folder(&scratch_arena, program), getenv("PATH")),
        1);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

/* A test that fails ends before this, and leaves its folder to be looked at. */
AFTER_EACH
{
    enum { OPEN_FOLDERS = 16 };
    EXPECT_EQ(chdir("/"), 0);
    EXPECT_EQ(nftw(scratch, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS), 0);
    arena_free(&scratch_arena);
}
