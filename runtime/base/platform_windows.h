/* What the Windows files share. */
#ifndef CUSHIM_PLATFORM_WINDOWS_H
#define CUSHIM_PLATFORM_WINDOWS_H

#include "platform.h"

#ifdef _WIN32

#ifndef WIN32_LEAN_AND_MEAN
#define WIN32_LEAN_AND_MEAN
#endif
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>

enum { PATH_ROOM = 2048 }; /* in UTF-16 units */

/* Between UTF-8 and UTF-16. False if the text is not valid, or does not fit. */
bool csm_widen(const char *text, wchar_t wide[PATH_ROOM]);
bool csm_narrow(const wchar_t *wide, char *text, size_t size);

/* The text in UTF-8, in storage that lasts and that equal texts share; or NULL. */
const char *csm_lasting_text(const wchar_t *wide);

/* The program or DLL that holds an address, or NULL. */
HMODULE csm_module_of(const void *address);

/* A function of a DLL that is loaded already, or NULL. */
cushim_fn csm_system_function(const wchar_t *file, const char *name);

#endif

#endif
