/* Files and plugins, for the tests of Windows' loader. Paths are UTF-8. */
#ifndef CUSHIM_TESTS_WINDOWS_FIXTURE_H
#define CUSHIM_TESTS_WINDOWS_FIXTURE_H

#include "testing.h"

#include <cushim.h>
#include <windows.h>

/* The full path of a name within a folder of this process's own, which has non-ASCII letters. */
const char *scratch(const char *name);

/* Copies the DLL that the variable names to scratch(name), making folders. Returns that path. */
const char *plant(const char *variable, const char *name);

/* NULL removes it. */
void set_variable(const char *name, const char *value);

/* The latest two results are valid. */
const wchar_t *wide(const char *text);

HMODULE load_plugin(const char *variable);

/* Loads fakes/plugin.c, which calls the function when it is freed or the process ends. */
HMODULE call_on_detach(void (*function)(void));

#endif
