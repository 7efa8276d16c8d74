#include "harness.h"

#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct arena arena;
struct diag diag;

static const char *cases_folder;
static struct strings case_names;
static const char *current_case;
static char *scratch;

int case_count(void)
{
    return (int)case_names.count;
}

const char *enter_case(int index)
{
    current_case = case_names.items[index];
    ck_assert_int_eq(chdir(path_join(&arena, cases_folder, current_case)), 0);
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
    ck_assert_msg(strcmp(expected ? expected : "", actual) == 0, "%s/%s should not be:\n%.3000s",
                  current_case, name, actual);
}

void enter_scratch(void)
{
    const char *parent = getenv("TMPDIR");
    scratch = arena_printf(&arena, "%s/cushim-test-XXXXXX", parent ? parent : "/tmp");
    ck_assert_ptr_nonnull(mkdtemp(scratch));
    ck_assert_int_eq(chdir(scratch), 0);
}

void write_bytes(const char *path, const char *data, size_t size)
{
    FILE *file = fopen(path, "wb");
    ck_assert_ptr_nonnull(file);
    ck_assert_uint_eq(fwrite(data, 1, size, file), size);
    ck_assert_int_eq(fclose(file), 0);
}

void write_file(const char *path, const char *text)
{
    write_bytes(path, text, strlen(text));
}

void expect_one_error(const char *text)
{
    ck_assert_msg(diag.errors == 1 && strstr(diag_string(&diag), text),
                  "expected only \"%s\", got:\n%.3000s", text, diag_string(&diag));
}

static void set_up(void)
{
    arena_hold_json(&arena);
    diag = (struct diag){.arena = &arena};
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void tear_down(void)
{
    if (scratch)
        ck_assert_int_eq(nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
    scratch = NULL;
    arena_free(&arena);
}

int main(int argc, char **argv)
{
    struct arena lasting = {0};
    if (argc > 1) {
        cases_folder = path_real(&lasting, argv[1]);
        case_names = folder_list(&lasting, cases_folder);
    }
    if (case_names.count == 0) {
        fprintf(stderr, "usage: %s FOLDER-OF-CASES\n", argv[0]);
        return 2;
    }
    TCase *tests = tcase_create("all");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_set_timeout(tests, 120);
    add_tests(tests);
    Suite *suite = suite_create(path_name(argv[0]));
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    arena_free(&lasting);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
