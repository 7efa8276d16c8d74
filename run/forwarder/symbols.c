/* The dynamic symbol tables of the forwarder and of the driver, for 64-bit ELF.
 *
 * Programs ask dlsym whether a function exists, and fall back on an older one if not. So a symbol
 * that this driver lacks must be missing here too. The loader passes over a symbol whose value is
 * 0, and then reports it missing in the usual way. An indirect function that resolves to NULL would
 * leave dlerror without text, which crashes some callers. */
#include "forwarder.h"

#include "base/platform.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

struct image {
    uintptr_t base;
    const Elf64_Dyn *dynamic;
};

static uint64_t number_at(struct image image, int64_t tag)
{
    for (const Elf64_Dyn *entry = image.dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* glibc has added the base already, and musl has not. */
static void *table_at(struct image image, int64_t tag)
{
    uintptr_t address = number_at(image, tag);
    return (void *)(address && address < image.base ? image.base + address : address);
}

struct segment {
    uintptr_t address; /* the one that is looked for */
    int protection;
    struct image image;
};

static int find_segment(struct dl_phdr_info *file, size_t size, void *state)
{
    (void)size;
    struct segment *segment = state;
    bool found = false;
    segment->image.base = file->dlpi_addr;
    for (const Elf64_Phdr *at = file->dlpi_phdr; at < file->dlpi_phdr + file->dlpi_phnum; at++) {
        uintptr_t start = file->dlpi_addr + at->p_vaddr;
        if (at->p_type == PT_DYNAMIC)
            segment->image.dynamic = (const Elf64_Dyn *)start;
        if (at->p_type != PT_LOAD || segment->address - start >= at->p_memsz)
            continue;
        found = true;
        segment->protection = PROT_READ | (at->p_flags & PF_W ? PROT_WRITE : 0) |
                              (at->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return found;
}

static struct segment segment_of(const void *address)
{
    struct segment segment = {.address = (uintptr_t)address};
    dl_iterate_phdr(find_segment, &segment);
    return segment;
}

static bool is_exported_function(const Elf64_Sym *symbol)
{
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
           ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL;
}

/* Where the system forbids the change, the symbols stay, and calling one says that it is not found.
 */
void run_withdraw_symbols(void *driver)
{
    struct image image = segment_of(&run_is_plain).image;
    const uint32_t *hash = table_at(image, DT_HASH); /* its second word counts the symbols */
    Elf64_Sym *symbols = table_at(image, DT_SYMTAB);
    const char *names = table_at(image, DT_STRTAB);
    if (!hash)
        return;
    uintptr_t page = (uintptr_t)symbols & -(uintptr_t)sysconf(_SC_PAGESIZE);
    size_t size = (uintptr_t)(symbols + hash[1]) - page;
    int protection = segment_of(symbols).protection;
    if (mprotect((void *)page, size, protection | PROT_WRITE) != 0)
        return;
    for (Elf64_Sym *symbol = symbols; symbol < symbols + hash[1]; symbol++)
        if (is_exported_function(symbol) && !csm_library_symbol(driver, names + symbol->st_name))
            symbol->st_value = 0;
    mprotect((void *)page, size, protection);
}

static bool refers_to_entry(struct image image, int64_t table_tag, int64_t size_tag)
{
    const Elf64_Rela *relocations = table_at(image, table_tag);
    const Elf64_Sym *symbols = table_at(image, DT_SYMTAB);
    const char *names = table_at(image, DT_STRTAB);
    size_t count = relocations ? number_at(image, size_tag) / sizeof *relocations : 0;
    for (size_t i = 0; i < count; i++) {
        size_t index = ELF64_R_SYM(relocations[i].r_info);
        if (!index || symbols[index].st_shndx == SHN_UNDEF)
            continue;
        for (size_t function = 0; function < run_library.function_count; function++)
            if (strcmp(run_functions[function].symbol, names + symbols[index].st_name) == 0)
                return true;
    }
    return false;
}

bool run_binds_itself(void *driver)
{
    struct link_map *map;
    if (dlinfo(driver, RTLD_DI_LINKMAP, (void *)&map) != 0)
        return true;
    struct image image = {map->l_addr, map->l_ld};
    return refers_to_entry(image, DT_JMPREL, DT_PLTRELSZ) ||
           refers_to_entry(image, DT_RELA, DT_RELASZ);
}
