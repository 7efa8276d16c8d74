/* Reading the DT_RPATH of a 64-bit ELF program. */
#include "command.h"

#include <elf.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_SEGMENTS = 64, MOST_ENTRIES = 1024 };

static char *find_program(const char *name)
{
    if (strchr(name, '/'))
        return realpath(name, NULL);
    for (char *rest = variable("PATH") ? text_of("%s", variable("PATH")) : NULL; rest;) {
        const char *folder = strsep(&rest, ":");
        const char *path = text_of("%s/%s", *folder ? folder : ".", name);
        if (access(path, X_OK) == 0)
            return realpath(path, NULL);
    }
    return NULL;
}

/* Returns how many whole items there were. */
static size_t read_items(int file, void *items, size_t size, size_t most, uint64_t offset)
{
    ssize_t length = pread(file, items, size * most, (off_t)offset);
    return length > 0 ? (size_t)length / size : 0;
}

/* NULL if it has none, or has a DT_RUNPATH, which overrules it. */
static char *read_run_path(int file)
{
    static Elf64_Phdr segments[MOST_SEGMENTS];
    static Elf64_Dyn entries[MOST_ENTRIES];
    static char text[PATH_MAX * 4];
    Elf64_Ehdr header;
    if (!read_items(file, &header, sizeof header, 1, 0) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return NULL;
    size_t count = header.e_phnum < MOST_SEGMENTS ? header.e_phnum : MOST_SEGMENTS, entry_count = 0;
    count = read_items(file, segments, sizeof *segments, count, header.e_phoff);
    for (size_t i = 0; i < count; i++)
        if (segments[i].p_type == PT_DYNAMIC)
            entry_count =
                read_items(file, entries, sizeof *entries, MOST_ENTRIES, segments[i].p_offset);

    const Elf64_Dyn *by_tag[DT_RUNPATH + 1] = {0};
    for (size_t i = 0; i < entry_count && entries[i].d_tag != DT_NULL; i++)
        if (entries[i].d_tag > 0 && entries[i].d_tag <= DT_RUNPATH)
            by_tag[entries[i].d_tag] = &entries[i];
    if (!by_tag[DT_RPATH] || !by_tag[DT_STRTAB] || by_tag[DT_RUNPATH])
        return NULL;
    uint64_t address = by_tag[DT_STRTAB]->d_un.d_ptr + by_tag[DT_RPATH]->d_un.d_val;
    for (const Elf64_Phdr *at = segments; at < segments + count; at++)
        if (at->p_type == PT_LOAD && address - at->p_vaddr < at->p_filesz &&
            read_items(file, text, 1, sizeof text - 1, at->p_offset + address - at->p_vaddr))
            return text;
    return NULL;
}

static const char *with_origin(const char *folder, const char *origin)
{
    static const char *const spellings[] = {"$ORIGIN", "${ORIGIN}"};
    for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++)
        if (strncmp(folder, spellings[i], strlen(spellings[i])) == 0)
            return text_of("%s%s", origin, folder + strlen(spellings[i]));
    return *folder ? folder : ".";
}

const char *run_path_driver(const char *program)
{
    char *path = find_program(program);
    int file = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (file < 0)
        return NULL;
    char *rest = read_run_path(file);
    close(file);
    const char *origin = dirname(path);
    while (rest) {
        const char *folder = with_origin(strsep(&rest, ":"), origin);
        const char *driver = realpath(text_of("%s/%s", folder, run_library.soname), NULL);
        if (driver)
            return driver;
    }
    return NULL;
}
