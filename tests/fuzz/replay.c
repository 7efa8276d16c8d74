/* Stands in for libFuzzer under any compiler: gives a target each file of a folder, and then seeded
 * mutations of them. */
#include "target.h"

#include "random.h"
#include "support/file.h"
#include "support/text.h"

enum { MUTANTS_PER_FILE = 150, LARGEST_FILE = 1 << 16 };

/* Replaces a short run of bytes with another run of the same text, or with any byte. */
static struct text mutated(struct text text, uint64_t *random)
{
    struct text mutant = {.arena = text.arena};
    size_t cut = random_below(random, text.length + 1);
    size_t resume = cut + random_below(random, 4);
    size_t from = random_below(random, text.length + 1);
    size_t copied = random_below(random, 12);
    char byte = (char)random_below(random, 256);

    const char *data = text_string(&text);
    text_append(&mutant, data, cut);
    if (random_below(random, 4) == 0)
        text_append(&mutant, &byte, 1);
    else if (from + copied <= text.length)
        text_append(&mutant, data + from, copied);
    if (resume < text.length)
        text_append(&mutant, data + resume, text.length - resume);
    return mutant;
}

static void replay(struct arena *arena, const char *path)
{
    /* Not file_read, which a target may have replaced. */
    static char data[LARGEST_FILE];
    FILE *file = fopen(path, "rb");
    EXPECT(file);
    struct text original = {.arena = arena};
    text_append(&original, data, fread(data, 1, sizeof data, file));
    EXPECT(feof(file));
    fclose(file);

    fprintf(stderr, "%s\n", path);
    for (uint64_t seed = 0; seed <= MUTANTS_PER_FILE; seed++) {
        uint64_t random = seed;
        struct text input = original;
        for (uint64_t changes = seed ? 1 + seed % 3 : 0; changes > 0; changes--)
            input = mutated(input, &random);
        LLVMFuzzerTestOneInput((const uint8_t *)text_string(&input), input.length);
    }
}

TEST(the_target_takes_each_case_and_its_mutants)
{
    const char *folder = test_variable("CASES");
    struct arena arena = {0};
    struct strings names = folder_list(&arena, folder);
    EXPECT_GT(names.count, 0);
    for (size_t i = 0; i < names.count; i++)
        replay(&arena, path_join(&arena, folder, names.items[i]));
    arena_free(&arena);
}
