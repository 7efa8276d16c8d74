#include "fixture.h"

#include <stdio.h>

enum { ROOM = 1024 };

const wchar_t *wide(const char *text)
{
    static wchar_t recent[2][ROOM];
    static unsigned turn;
    wchar_t *result = recent[turn++ % 2];
    EXPECT(MultiByteToWideChar(CP_UTF8, 0, text, -1, result, ROOM));
    return result;
}

const char *scratch(const char *name)
{
    static char paths[32][ROOM];
    static size_t count;
    EXPECT_LT(count, LENGTH(paths));
    char *path = paths[count++];
    snprintf(path, ROOM, "%s/%lu-Größe-图形/%s", test_variable("SCRATCH"), GetCurrentProcessId(),
             name);
    return path;
}

const char *plant(const char *variable, const char *name)
{
    const char *path = scratch(name);
    char folder[ROOM];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        CreateDirectoryW(wide(folder), NULL);
    }
    EXPECT(CopyFileW(wide(test_variable(variable)), wide(path), FALSE));
    return path;
}

void set_variable(const char *name, const char *value)
{
    SetEnvironmentVariableW(wide(name), value ? wide(value) : NULL);
}

HMODULE load_plugin(const char *variable)
{
    HMODULE plugin = LoadLibraryW(wide(test_variable(variable)));
    EXPECT(plugin);
    return plugin;
}

HMODULE call_on_detach(void (*function)(void))
{
    HMODULE plugin = load_plugin("PLUGIN");
    ((void (*)(void (*)(void)))(void (*)(void))GetProcAddress(plugin, "call_on_detach"))(function);
    return plugin;
}
