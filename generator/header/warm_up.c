#include "header/warm_up.h"

#include <clang-c/Index.h>

static void *parse_nothing(void *unused)
{
    struct CXUnsavedFile file = {"empty.c", "", 0};
    CXIndex index = clang_createIndex(0, 0);
    static const char *const arguments[] = {"-fno-builtin", "-nostdinc"};
    clang_disposeTranslationUnit(clang_parseTranslationUnit(
        index, file.Filename, arguments, sizeof arguments / sizeof *arguments, &file, 1, 0));
    clang_disposeIndex(index);
    return unused;
}

struct warm_up warm_up_start(void)
{
    struct warm_up warm_up = {0};
    warm_up.started = pthread_create(&warm_up.thread, NULL, parse_nothing, NULL) == 0;
    return warm_up;
}

void warm_up_finish(const struct warm_up *warm_up)
{
    if (warm_up->started)
        pthread_join(warm_up->thread, NULL);
}
