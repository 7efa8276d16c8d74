/* Finding the program, and reading its DT_RPATH if it is 64-bit ELF. */
#include "command.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_SEGMENTS = 64, MOST_ENTRIES = 1024 };

static bool is_runnable(const char *path)
{
    struct stat facts;
    if (stat(path, &facts) != 0)
        return false;
    errno = EACCES;
    return S_ISREG(facts.st_mode) && faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) == 0;
}

const char *find_program(const char *name)
{
    if (strchr(name, '/'))
        return is_runnable(name) ? name : NULL;
    int error = ENOENT;
    const char *folders = getenv("PATH");
    for (char *rest = text_of("%s", folders ? folders : "/bin:/usr/bin:/usr/local/bin");
         *name && rest;) {
        const char *folder = strsep(&rest, ":");
        const char *path = text_of("%s/%s", *folder ? folder : ".", name);
        if (is_runnable(path))
            return path;
        error = errno == EACCES ? EACCES : error;
    }
    errno = error;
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
    const char *found = find_program(program);
    char *path = found ? realpath(found, NULL) : NULL;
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
