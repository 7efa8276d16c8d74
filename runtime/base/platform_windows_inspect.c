/* Windows: looking into the process, for check mode's reports. */
#include "platform_windows.h"

#ifdef _WIN32

#include <stdio.h>

size_t csm_native_frames(void **frames, size_t room)
{
    return RtlCaptureStackBackTrace(0, (DWORD)room, frames, NULL);
}

/* The nearest export before an address is often another function, so the unwind table says where
 * this one starts. */
static const char *export_around(const char *image, const IMAGE_NT_HEADERS *headers,
                                 const void *address)
{
    DWORD64 base;
    const RUNTIME_FUNCTION *function = RtlLookupFunctionEntry((uintptr_t)address, &base, NULL);
    const IMAGE_DATA_DIRECTORY *place =
        &headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_EXPORT];
    if (!function || !place->Size)
        return NULL;
    const IMAGE_EXPORT_DIRECTORY *exports = (const void *)(image + place->VirtualAddress);
    const DWORD *starts = (const void *)(image + exports->AddressOfFunctions);
    const DWORD *names = (const void *)(image + exports->AddressOfNames);
    const WORD *ordinals = (const void *)(image + exports->AddressOfNameOrdinals);
    for (DWORD i = 0; i < exports->NumberOfNames; i++)
        if (starts[ordinals[i]] == function->BeginAddress)
            return image + names[i];
    return NULL;
}

bool csm_describe_address(const void *address, struct code_address *description)
{
    HMODULE module = csm_module_of(address);
    if (!module)
        return false;
    const char *image = (const char *)module;
    const IMAGE_NT_HEADERS *headers =
        (const void *)(image + ((const IMAGE_DOS_HEADER *)module)->e_lfanew);
    description->is_program = module == GetModuleHandleW(NULL);
    csm_library_path(module, description->is_program ? "the program" : "a DLL", description->file,
                     sizeof description->file);
    description->offset = (const char *)address - image;
    description->symbol = export_around(image, headers, address);
    return true;
}

cushim_fn csm_python_symbol(const char *symbol)
{
    enum { OLDEST = 9, NEWEST = 30 };
    cushim_fn found = NULL;
    for (int i = 2 * OLDEST; !found && i < 2 * (NEWEST + 1); i++) {
        char name[32];
        wchar_t wide[PATH_ROOM];
        snprintf(name, sizeof name, "python3%d%s.dll", i / 2, i % 2 ? "t" : "");
        found = csm_widen(name, wide) ? csm_system_function(wide, symbol) : NULL;
    }
    return found;
}

/* Windows has none, and what a mingw program's returned might belong to another C library's heap.
 */
cushim_fn csm_demangler(void)
{
    return NULL;
}

bool csm_append_to_file(const char *path, const char *text, size_t size)
{
    wchar_t wide[PATH_ROOM];
    HANDLE file = csm_widen(path, wide)
                      ? CreateFileW(wide, FILE_APPEND_DATA, FILE_SHARE_READ | FILE_SHARE_WRITE,
                                    NULL, OPEN_ALWAYS, FILE_ATTRIBUTE_NORMAL, NULL)
                      : INVALID_HANDLE_VALUE;
    if (file == INVALID_HANDLE_VALUE)
        return false;
    DWORD written;
    bool is_whole = WriteFile(file, text, (DWORD)size, &written, NULL) && written == size;
    return CloseHandle(file) && is_whole;
}

bool csm_is_readable(uint64_t address)
{
    MEMORY_BASIC_INFORMATION page;
    return VirtualQuery((void *)(uintptr_t)address, &page, sizeof page) &&
           page.State == MEM_COMMIT && !(page.Protect & (PAGE_NOACCESS | PAGE_GUARD));
}

#endif
