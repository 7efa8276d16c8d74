/* Linux: looking into the process, for check mode's reports. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "platform.h"

#ifndef _WIN32

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#ifdef __GLIBC__
#include <execinfo.h>

size_t csm_native_frames(void **frames, size_t room)
{
    return (size_t)backtrace(frames, (int)room);
}
#else
size_t csm_native_frames(void **frames, size_t room)
{
    (void)frames;
    (void)room;
    return 0;
}
#endif

struct address_search {
    uintptr_t address;
    size_t files_seen;
    struct code_address *found;
};

static int look_in_file(struct dl_phdr_info *file, size_t size, void *state)
{
    (void)size;
    struct address_search *search = state;
    uintptr_t offset = search->address - file->dlpi_addr;
    search->files_seen++;
    for (size_t i = 0; i < file->dlpi_phnum; i++) {
        if (file->dlpi_phdr[i].p_type != PT_LOAD ||
            offset - file->dlpi_phdr[i].p_vaddr >= file->dlpi_phdr[i].p_memsz)
            continue;
        snprintf(search->found->file, sizeof search->found->file, "%s", file->dlpi_name);
        search->found->is_program = search->files_seen == 1;
        search->found->offset = offset;
        return 1;
    }
    return 0;
}

/* No file is unloaded while this runs, but the name's own may have gone already. */
static int copy_symbol(struct dl_phdr_info *file, size_t size, void *state)
{
    (void)size;
    struct address_search *search = state;
    struct code_address *found = search->found;
    for (size_t i = 0; i < file->dlpi_phnum; i++) {
        uintptr_t at = search->address - file->dlpi_addr - file->dlpi_phdr[i].p_vaddr;
        if (file->dlpi_phdr[i].p_type != PT_LOAD || at >= file->dlpi_phdr[i].p_memsz)
            continue;
        size_t most = file->dlpi_phdr[i].p_memsz - at;
        snprintf(found->symbol_copy, sizeof found->symbol_copy, "%.*s",
                 (int)(most < sizeof found->symbol_copy ? most : sizeof found->symbol_copy - 1),
                 (const char *)search->address);
        found->symbol = found->symbol_copy;
        return 1;
    }
    return 0;
}

bool csm_describe_address(const void *address, struct code_address *description)
{
    struct address_search search = {.address = (uintptr_t)address, .found = description};
    if (!dl_iterate_phdr(look_in_file, &search))
        return false;
    if (description->is_program && !csm_program_path(description->file, sizeof description->file))
        snprintf(description->file, sizeof description->file, "the program");
    Dl_info nearest;
    description->symbol = NULL;
    search.address = dladdr(address, &nearest) ? (uintptr_t)nearest.dli_sname : 0;
    if (search.address)
        dl_iterate_phdr(copy_symbol, &search);
    return true;
}

/* Python's extension modules need its symbols to be global too. */
cushim_fn csm_python_symbol(const char *symbol)
{
    return csm_library_symbol(RTLD_DEFAULT, symbol);
}

/* Where a plugin brought the C++ library in, its symbols are not global. It then stays loaded. */
cushim_fn csm_demangler(void)
{
    static const char *const libraries[] = {"libstdc++.so.6", "libc++abi.so.1"};
    cushim_fn found = csm_library_symbol(RTLD_DEFAULT, "__cxa_demangle");
    for (size_t i = 0; !found && i < sizeof libraries / sizeof *libraries; i++) {
        void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD);
        if (library)
            found = csm_library_symbol(library, "__cxa_demangle");
        else
            (void)dlerror();
    }
    return found;
}

bool csm_append_to_file(const char *path, const char *text, size_t size)
{
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0)
        return false;
    bool written = write(file, text, size) == (ssize_t)size;
    return close(file) == 0 && written;
}

bool csm_is_readable(uint64_t address)
{
    char byte;
    struct iovec to = {&byte, 1}, from = {(void *)(uintptr_t)address, 1};
    bool is_read = syscall(SYS_process_vm_readv, getpid(), &to, 1UL, &from, 1UL, 0UL) == 1;
    /* Emulators and sandboxes may refuse that call. A write fails on a bad address too. */
    int ends[2];
    if (is_read || errno == EFAULT || pipe2(ends, O_CLOEXEC) != 0)
        return is_read;
    is_read = syscall(SYS_write, ends[1], from.iov_base, 1UL) == 1;
    close(ends[0]);
    close(ends[1]);
    return is_read;
}

#endif
