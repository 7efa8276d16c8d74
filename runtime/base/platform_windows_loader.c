/* Windows: the loader, and where libraries lie.
 *
 * Every DLL is loaded by its full path, and what it imports is sought beside it, beside the program
 * and in the system's folders. So neither the working folder nor PATH has any say. */
#include "platform_windows.h"

#ifdef _WIN32

#include <stdio.h>
#include <string.h>
#include <wchar.h>

enum { TEXT_ROOM = 3 * PATH_ROOM };

const struct system_layout csm_layout = {
    .packages = "Lib/site-packages/",
    .library_folders =
        (const char *const[]){"Library/bin/x64", "Library/bin", "bin/x64", "bin", NULL},
};

/* Of this thread's latest failure to open a library. */
struct refusal {
    char text[1024];
};

CSM_PER_THREAD(struct refusal, own_refusal)

static bool is_absolute(const char *path)
{
    if (path[0] && path[1] == ':')
        return path[2] == '/' || path[2] == '\\';
    return strspn(path, "/\\") >= 2;
}

/* A name without a folder means the system's folder. */
static bool resolve_path(const char *path, wchar_t full[PATH_ROOM])
{
    wchar_t wide[PATH_ROOM];
    if (!csm_widen(path, wide))
        return false;
    size_t length = 0;
    if (strpbrk(path, "/\\:")) {
        length = GetFullPathNameW(wide, PATH_ROOM, full, NULL);
    } else if ((length = GetSystemDirectoryW(full, PATH_ROOM)) != 0) {
        size_t folder = length;
        length += 1 + wcslen(wide);
        if (length < PATH_ROOM) {
            full[folder] = L'\\';
            memcpy(full + folder + 1, wide, (length - folder) * sizeof *wide);
        }
    }
    if (length >= PATH_ROOM)
        SetLastError(ERROR_FILENAME_EXCED_RANGE);
    return length && length < PATH_ROOM;
}

/* The system's own text for the commonest failures names neither the file nor the cause. */
static void explain_refusal(const char *given, const wchar_t *full, DWORD code)
{
    wchar_t words[256] = L"";
    char path[TEXT_ROOM] = "", reason[3 * 256] = "";
    if (full && !is_absolute(given) && csm_narrow(full, path, sizeof path - 2))
        memcpy(path + strlen(path), ": ", sizeof ": ");
    FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS |
                       FORMAT_MESSAGE_MAX_WIDTH_MASK,
                   NULL, code, 0, words, sizeof words / sizeof *words, NULL);
    csm_narrow(words, reason, sizeof reason);
    for (size_t end = strlen(reason); end && strchr(". ", reason[end - 1]);)
        reason[--end] = '\0';

    const char *why = reason;
    DWORD attributes = full ? GetFileAttributesW(full) : INVALID_FILE_ATTRIBUTES;
    bool exists = attributes != INVALID_FILE_ATTRIBUTES;
    if (exists && (attributes & FILE_ATTRIBUTE_DIRECTORY))
        why = "a folder, not a DLL";
    else if (code == ERROR_MOD_NOT_FOUND && full)
        why = exists ? "a DLL that it needs is missing" : "no such file";
    else if (code == ERROR_BAD_EXE_FORMAT)
        why = "not a DLL for this processor";
    else if (code == ERROR_NO_UNICODE_TRANSLATION)
        why = "the path is not UTF-8";
    snprintf(own_refusal()->text, sizeof own_refusal()->text, "%.700s%.300s (error %lu)", path, why,
             code);
}

void *csm_library_open(const char *path)
{
    wchar_t full[PATH_ROOM];
    if (!resolve_path(path, full)) {
        explain_refusal(path, NULL, GetLastError());
        return NULL;
    }
    DWORD mode = 0;
    SetThreadErrorMode(SEM_FAILCRITICALERRORS | SEM_NOOPENFILEERRORBOX, &mode); /* no dialog */
    HMODULE module = LoadLibraryExW(
        full, NULL, LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    DWORD code = GetLastError();
    SetThreadErrorMode(mode, NULL);
    if (!module)
        explain_refusal(path, full, code);
    return module;
}

const char *csm_library_error(void)
{
    return own_refusal()->text;
}

cushim_fn csm_library_symbol(void *library, const char *symbol)
{
    return (cushim_fn)GetProcAddress(library, symbol);
}

void csm_library_close(void *library)
{
    FreeLibrary(library);
}

static bool path_of_module(HMODULE module, wchar_t path[PATH_ROOM])
{
    DWORD length = GetModuleFileNameW(module, path, PATH_ROOM);
    return length && length < PATH_ROOM;
}

void csm_library_path(void *library, const char *opened_as, char *path, size_t size)
{
    wchar_t wide[PATH_ROOM];
    if (!path_of_module(library, wide) || !csm_narrow(wide, path, size))
        snprintf(path, size, "%s", opened_as);
}

HMODULE csm_module_of(const void *address)
{
    HMODULE module = NULL;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS |
                           GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                       address, &module);
    return module;
}

/* With the slashes that the rest of the runtime knows. */
static bool portable_path(HMODULE module, wchar_t path[PATH_ROOM])
{
    if (!path_of_module(module, path))
        return false;
    for (wchar_t *at = path; (at = wcschr(at, L'\\'));)
        *at = L'/';
    return true;
}

const char *csm_file_of(const void *address)
{
    wchar_t path[PATH_ROOM];
    HMODULE module = csm_module_of(address);
    return module && module != GetModuleHandleW(NULL) && portable_path(module, path)
               ? csm_lasting_text(path)
               : NULL;
}

bool csm_program_path(char *path, size_t size)
{
    wchar_t wide[PATH_ROOM];
    return portable_path(NULL, wide) && csm_narrow(wide, path, size);
}

/* Only the pattern's last part may have wildcards. The system would also match a longer
 * extension than the one given. */
bool csm_each_match(const char *root, const char *pattern, bool (*visit)(const char *, void *),
                    void *state)
{
    char path[TEXT_ROOM];
    wchar_t wide[PATH_ROOM];
    if ((size_t)snprintf(path, sizeof path, "%s/%s", root, pattern) >= sizeof path ||
        !is_absolute(path))
        return false;
    char *name = strrchr(path, '/') + 1;
    /* An extended path would be taken literally, slashes and all. */
    if (strncmp(path, "\\\\?\\", 4) == 0)
        for (char *at = path; (at = strchr(at, '\\'));)
            *at = '/';
    if (!csm_widen(path, wide))
        return false;
    const wchar_t *extension = wcsrchr(wide, L'.');

    WIN32_FIND_DATAW found;
    HANDLE search = FindFirstFileExW(wide, FindExInfoBasic, &found, FindExSearchNameMatch, NULL, 0);
    if (search == INVALID_HANDLE_VALUE)
        return false;
    bool done = false;
    do {
        const wchar_t *own = wcsrchr(found.cFileName, L'.');
        if (own && extension && _wcsicmp(own, extension) == 0 &&
            csm_narrow(found.cFileName, name, sizeof path - (name - path)))
            done = visit(path, state);
    } while (!done && FindNextFileW(search, &found));
    FindClose(search);
    return done;
}

static bool look_beside_module(HMODULE module, const char *name,
                               bool (*visit)(const char *, void *), void *state)
{
    char folder[TEXT_ROOM];
    wchar_t wide[PATH_ROOM];
    if (!portable_path(module, wide) || !csm_narrow(wide, folder, sizeof folder) ||
        !strchr(folder, '/'))
        return false;
    *strrchr(folder, '/') = '\0';
    return csm_each_match(folder, name, visit, state);
}

static bool load_and_go_on(const char *path, void *unused)
{
    (void)unused;
    (void)csm_library_open(path); /* the library will say what it lacks, if it ever needs it */
    return false;
}

void csm_library_preload(void *library, const char *const *patterns)
{
    for (; patterns && *patterns; patterns++)
        look_beside_module(library, *patterns, load_and_go_on, NULL);
}

/* One that is loaded comes first: two copies of a library cannot share handles. */
bool csm_each_nearby(const void *address, const char *name, bool (*visit)(const char *, void *),
                     void *state)
{
    wchar_t wide[PATH_ROOM];
    HMODULE loaded = csm_widen(name, wide) ? GetModuleHandleW(wide) : NULL;
    HMODULE own = csm_module_of(address);
    return (loaded && look_beside_module(loaded, name, visit, state)) ||
           (own != GetModuleHandleW(NULL) && look_beside_module(own, name, visit, state)) ||
           look_beside_module(NULL, name, visit, state);
}

#endif
