/* Wraps the input as C source, which may change only its spaces and line breaks. */
#include "target.h"

#include "output/wrap.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    struct text source = {.arena = &arena};
    text_add(&source, input_text(&arena, data, size));
    struct text wrapped = wrap_c_source(&source);

    const char *before = text_string(&source), *after = text_string(&wrapped);
    do {
        before += strspn(before, " \n");
        after += strspn(after, " \n");
        EXPECT_EQ(*after++, *before);
    } while (*before++);
    arena_free(&arena);
    return 0;
}
