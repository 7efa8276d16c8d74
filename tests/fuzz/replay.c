/* Stands in for libFuzzer under any compiler: gives a target each file of the folder CASES, and
 * then as many seeded mutations of each as MUTANTS says. */
#include "target.h"

#include "random.h"
#include "support/file.h"

enum { LARGEST_INPUT = 1 << 16, LONGEST_RUN = 12 };

static uint64_t sequence;

/* Replaces a short run of bytes with another run of the same input, or with any byte. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room)
{
    uint8_t run[LONGEST_RUN] = {(uint8_t)random_below(&sequence, 256)};
    size_t from = random_below(&sequence, size + 1), length = random_below(&sequence, sizeof run);
    if (random_below(&sequence, 4) == 0 || from + length > size)
        length = 1;
    else
        memcpy(run, data + from, length);

    size_t cut = random_below(&sequence, size + 1), resume = cut + random_below(&sequence, 4);
    size_t rest = resume < size ? size - resume : 0;
    if (cut + length + rest > room)
        return size;
    memmove(data + cut + length, data + size - rest, rest);
    memcpy(data + cut, run, length);
    return cut + length + rest;
}

static void replay(const char *path, unsigned long mutants)
{
    /* Not file_read, which a target may have replaced. */
    static uint8_t original[LARGEST_INPUT], input[LARGEST_INPUT];
    FILE *file = fopen(path, "rb");
    EXPECT(file);
    size_t original_size = fread(original, 1, sizeof original, file);
    EXPECT(feof(file));
    fclose(file);

    fprintf(stderr, "%s\n", path);
    for (uint64_t seed = 0; seed <= mutants; seed++) {
        size_t size = original_size;
        memcpy(input, original, size);
        sequence = seed;
        for (uint64_t changes = seed ? 1 + seed % 3 : 0; changes > 0; changes--)
            size = LLVMFuzzerCustomMutator(input, size, sizeof input,
                                           (unsigned)next_random(&sequence));
        LLVMFuzzerTestOneInput(input, size);
    }
}

TEST(the_target_takes_each_case_and_its_mutants)
{
    const char *folder = test_variable("CASES");
    struct arena arena = {0};
    struct strings names = folder_list(&arena, folder);
    EXPECT_GT(names.count, 0);
    for (size_t i = 0; i < names.count; i++)
        replay(path_join(&arena, folder, names.items[i]),
               strtoul(test_variable("MUTANTS"), NULL, 10));
    arena_free(&arena);
}
