/* Reads the input as a program, for its DT_RPATH. */
#include "run_command.h"

#include "command/run_path.c" /* NOLINT */

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int file = memfd_create("program", MFD_CLOEXEC);
    EXPECT_EQ(write(file, data, size), size);
    /* The reader is made for one call, and counts on its buffer being zero beyond the file's end.
     */
    EXPECT_EQ(write(file, "", 1), 1);
    char *rest = read_run_path(file);
    close(file);

    /* Nothing is made up. */
    EXPECT(!rest || memmem(data, size, rest, strlen(rest)));
    while (rest)
        EXPECT(*with_origin(strsep(&rest, ":"), "/origin"));
    arena_free(&command_arena);
    return 0;
}
