#include "fixture.h"

#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct arena arena;
struct diag diag;

static const char *current_case;
static char *scratch;

int case_count(void)
{
    struct arena names = {0};
    size_t count = folder_list(&names, test_variable("CASES")).count;
    arena_free(&names);
    return (int)count;
}

const char *enter_case(int index)
{
    const char *cases_folder = test_variable("CASES");
    current_case = folder_list(&arena, cases_folder).items[index];
    EXPECT_EQ(chdir(path_join(&arena, cases_folder, current_case)), 0);
    return current_case;
}

void expect_file(const char *name, const char *actual)
{
    if (getenv("CUSHIM_UPDATE_GOLDEN")) {
        remove(name);
        if (*actual)
            write_file(name, actual);
    }
    const char *expected = file_read(&arena, name, 1 << 20, NULL);
    EXPECT_MSG(strcmp(expected ? expected : "", actual) == 0, "%s/%s should not be:\n%.3000s",
               current_case, name, actual);
}

void enter_scratch(void)
{
    const char *parent = getenv("TMPDIR");
    scratch = arena_printf(&arena, "%s/cushim-test-XXXXXX", parent ? parent : "/tmp");
    EXPECT(mkdtemp(scratch));
    EXPECT_EQ(chdir(scratch), 0);
}

static void write_bytes(const char *path, const char *data, size_t size)
{
    FILE *file = fopen(path, "wb");
    EXPECT(file);
    EXPECT_EQ(fwrite(data, 1, size, file), size);
    EXPECT_EQ(fclose(file), 0);
}

void write_file(const char *path, const char *text)
{
    write_bytes(path, text, strlen(text));
}

void expect_one_error(const char *text)
{
    EXPECT_MSG(diag.errors == 1 && strstr(diag_string(&diag), text),
               "expected only \"%s\", got:\n%.3000s", text, diag_string(&diag));
}

BEFORE_EACH
{
    arena_hold_json(&arena);
    diag = (struct diag){.arena = &arena};
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

AFTER_EACH
{
    if (scratch)
        EXPECT_EQ(nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
    scratch = NULL;
    arena_free(&arena);
}
