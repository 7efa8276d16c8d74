/* Every folder of cases/ that holds a file named `command` is a case. That shell script runs in a
 * copy of the folder, with cases/templates/ beside it as ../templates. What it prints, its exit
 * status and what it leaves in out/ must equal expected/. CUSHIM_UPDATE_GOLDEN=1 rewrites that. */
#include "scratch.h"

#include "support/file.h"

#include <stdlib.h>

static struct strings find_cases(struct arena *arena)
{
    const char *folder = getenv("CASES");
    return folder ? path_expand(arena, folder, "*/command") : (struct strings){0};
}

static int case_count(void)
{
    struct arena arena = {0};
    size_t count = find_cases(&arena).count;
    arena_free(&arena);
    return (int)count;
}

TEST(case_gives_its_expected_output, .count = case_count)
{
    struct strings commands = find_cases(&scratch_arena);
    EXPECT(commands.items);
    const char *folder = path_folder(&scratch_arena, commands.items[_i]);
    setenv("CASE", folder, 1);
    run(0, "cp -R \"$CASE\" case && cp -R \"$CASES/templates\" . && mkdir actual");
    run(0, "cd case && { sh ./command; echo \"exit status $?\"; } >../actual/output 2>&1");
    run(0, "if [ -e case/out ]; then mv case/out actual; fi");
    if (getenv("CUSHIM_UPDATE_GOLDEN"))
        run(0, "rm -rf \"$CASE/expected\" && cp -R actual \"$CASE/expected\"");
    run(0, "diff -ru \"$CASE/expected\" actual");
}
