#include "header/libclang.h"

#include "support/file.h"

#include <clang-c/Index.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

const char *libclang_version(struct arena *arena)
{
    CXString string = clang_getClangVersion();
    const char *version = arena_strdup(arena, clang_getCString(string));
    clang_disposeString(string);
    return version;
}

static long major_version(struct arena *arena)
{
    const char *number = strstr(libclang_version(arena), "version ");
    return number ? strtol(number + strlen("version "), NULL, 10) : 0;
}

const char *libclang_path(struct arena *arena)
{
    Dl_info info;
    if (!dladdr(dlsym(RTLD_DEFAULT, "clang_getClangVersion"), &info) || !info.dli_fname)
        return "libclang";
    return path_real(arena, info.dli_fname);
}

static const char *first_with_stddef(struct arena *arena, const char *root, const char *pattern)
{
    struct strings found = path_expand(arena, root, arena_printf(arena, "%s/stddef.h", pattern));
    return found.count ? path_folder(arena, found.items[0]) : NULL;
}

const char *libclang_builtin_folder(struct arena *arena)
{
    const char *folder = getenv(BUILTIN_VARIABLE);
    if (folder && *folder)
        return folder;

    /* libclang looks beside the program, which is wrong for any program but clang. */
    long major = major_version(arena);
    const char *roots[] = {path_folder(arena, libclang_path(arena)),
                           arena_printf(arena, "/usr/lib/llvm-%ld/lib", major), "/usr/lib",
                           "/usr/lib64", "/usr/local/lib"};
    /* The few headers that a library's interface needs are alike in every version, and in gcc. */
    const char *patterns[] = {arena_printf(arena, "clang/%ld*/include", major), "clang/*/include",
                              "gcc/*/*/include"};
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        for (size_t j = 0; j < sizeof roots / sizeof *roots; j++)
            if ((folder = first_with_stddef(arena, roots[j], patterns[i])))
                return folder;
    return NULL;
}

const char *libclang_builtin_remedy(struct arena *arena)
{
    return arena_printf(arena,
                        "install clang's builtin headers (Debian and Ubuntu: "
                        "libclang-common-%ld-dev), or set " BUILTIN_VARIABLE
                        " to a compiler's folder that holds stddef.h",
                        major_version(arena));
}
