/* The driver is asked about a kernel once, and a launch then only looks its handle up.
 *
 * A handle comes back for another kernel once its module has gone, and arguments that are read by
 * the wrong signature may lie anywhere. So each entry has a proof that it still holds. If cushim
 * saw the kernel handed out, that is the module's ref, which is looked at again whenever code has
 * come or gone. Otherwise each launch asks the driver for the name and the last parameter. */
#include "signatures.h"

#include "../loading/driver.h"
#include "../objects/kernels.h"

#include <stdlib.h>

struct kernel_entry {
    struct link link;
    uint64_t handle;
    const struct signature *signature;
    cushim_ref whole; /* or 0 */
    uint64_t edition; /* in which `whole` was last confirmed */
    bool is_function, is_host_code, lacks_parameters;
};

static struct {
    csm_spinlock lock; /* guards the rest, and the entries */
    struct table entries, by_content;
    struct link *only_buckets[2];
} signatures;

_Atomic uint64_t csm_code_edition;

void csm_signatures_start(void)
{
    signatures.lock = false;
    csm_table_init(&signatures.entries, &signatures.only_buckets[0]);
    csm_table_init(&signatures.by_content, &signatures.only_buckets[1]);
}

static uint64_t hash_of_kernel_entry(const struct link *link)
{
    return csm_hash(CSM_CONTAINER(link, struct kernel_entry, link)->handle);
}

static uint64_t hash_of_signature(const struct link *link)
{
    return CSM_CONTAINER(link, struct signature, link)->hash;
}

/* With the lock. */
static struct kernel_entry *find_kernel_entry(uint64_t handle)
{
    struct link *link = *csm_table_chain(&signatures.entries, csm_hash(handle));
    while (link && CSM_CONTAINER(link, struct kernel_entry, link)->handle != handle)
        link = link->next;
    return link ? CSM_CONTAINER(link, struct kernel_entry, link) : NULL;
}

static void store_kernel_entry(const struct kernel_entry *entry)
{
    struct kernel_entry *spare = malloc(sizeof *spare);
    csm_spin_lock(&signatures.lock);
    struct kernel_entry *stored = find_kernel_entry(entry->handle);
    if (stored) {
        struct link link = stored->link;
        *stored = *entry;
        stored->link = link;
    } else if (spare) {
        *spare = *entry;
        csm_table_insert(&signatures.entries, &spare->link, csm_hash(entry->handle),
                         hash_of_kernel_entry);
        spare = NULL;
    }
    csm_spin_unlock(&signatures.lock);
    free(spare);
}

/* Takes it over, and returns it or an equal one. */
static const struct signature *share_signature(struct signature *fresh)
{
    const struct signature *shared = NULL;
    csm_spin_lock(&signatures.lock);
    for (struct link *link = *csm_table_chain(&signatures.by_content, fresh->hash); link && !shared;
         link = link->next) {
        const struct signature *known = CSM_CONTAINER(link, struct signature, link);
        if (known->count == fresh->count && strcmp(known->name, fresh->name) == 0 &&
            memcmp(known->slots, fresh->slots, fresh->count * sizeof *fresh->slots) == 0)
            shared = known;
    }
    if (!shared)
        csm_table_insert(&signatures.by_content, &fresh->link, fresh->hash, hash_of_signature);
    csm_spin_unlock(&signatures.lock);
    if (!shared)
        return fresh;
    free(fresh);
    return shared;
}

/* NULL if the driver will not say, or out of memory. */
static const struct signature *learn_signature(cushim_driver *driver, struct kernel_entry *entry,
                                               bool insist)
{
    enum { MOST_SLOTS = 256 };
    static _Thread_local bool is_function = true;
    const char *name = csm_kernel_name(driver, entry->handle, &is_function);
    entry->is_function = is_function;
    if (!name)
        return NULL;

    struct argument_slot slots[MOST_SLOTS];
    uint32_t count = 0, end = 0;
    size_t most = csm_kernel_parameter_count(driver, entry->handle, is_function), offset, size;
    if (most == SIZE_MAX) {
        csm_holders_lock();
        most = csm_known_parameter_count(entry->handle, name);
        csm_holders_unlock();
    }
    entry->lacks_parameters = most == SIZE_MAX && !insist;
    while (!entry->lacks_parameters && count < most && count < MOST_SLOTS &&
           csm_kernel_parameter(driver, entry->handle, is_function, count, &offset, &size) &&
           offset >= end && offset + size <= ARGUMENT_BYTES) {
        slots[count++] = (struct argument_slot){(uint32_t)offset, (uint32_t)size};
        end = (uint32_t)(offset + size);
    }

    size_t name_size = strlen(name) + 1;
    struct signature *fresh = malloc(sizeof *fresh + count * sizeof *slots + name_size);
    if (!fresh)
        return NULL;
    *fresh = (struct signature){.hash = csm_hash_text(name), .count = count, .size = end};
    memcpy(fresh->slots, slots, count * sizeof *slots);
    fresh->name = memcpy(fresh->slots + count, name, name_size);
    return share_signature(fresh);
}

static bool driver_confirms(cushim_driver *driver, const struct kernel_entry *entry)
{
    const struct signature *signature = entry->signature;
    bool is_function = entry->is_function;
    const char *name = csm_kernel_name(driver, entry->handle, &is_function);
    if (!name || is_function != entry->is_function || strcmp(name, signature->name) != 0)
        return false;
    size_t offset, size, last = (size_t)signature->count - 1;
    return !signature->count ||
           (csm_kernel_parameter(driver, entry->handle, is_function, last, &offset, &size) &&
            offset == signature->slots[last].offset && size == signature->slots[last].size);
}

CSM_COLD static void renew_kernel_entry(cushim_driver *driver, struct kernel_entry *entry,
                                        bool may_be_host_code, bool insist)
{
    cushim_ref before = entry->whole;
    entry->edition = csm_code_edition;
    csm_holders_lock();
    entry->whole = csm_whole_of(entry->handle);
    csm_holders_unlock();
    if (!entry->whole || entry->whole != before || !entry->signature ||
        (insist && entry->lacks_parameters)) {
        struct code_address code;
        entry->is_host_code =
            may_be_host_code && csm_describe_address((const void *)(uintptr_t)entry->handle, &code);
        entry->signature = entry->is_host_code ? NULL : learn_signature(driver, entry, insist);
    }
    store_kernel_entry(entry);
}

static bool will_do(const struct kernel_entry *entry, bool insist)
{
    return entry->signature && !(insist && entry->lacks_parameters);
}

static bool is_proved(const struct kernel_entry *entry, bool insist)
{
    return will_do(entry, insist) && entry->whole && entry->edition == csm_code_edition;
}

CSM_NOINLINE static struct known_kernel ask_about_kernel(cushim_driver *driver, uint64_t handle,
                                                         uint64_t (*function_of)(uint64_t),
                                                         bool insist)
{
    for (; handle; function_of = NULL) {
        csm_spin_lock(&signatures.lock);
        const struct kernel_entry *stored = find_kernel_entry(handle);
        struct kernel_entry entry = stored ? *stored : (struct kernel_entry){.handle = handle};
        csm_spin_unlock(&signatures.lock);

        bool holds = is_proved(&entry, insist) ||
                     (will_do(&entry, insist) && !entry.whole && driver_confirms(driver, &entry));
        if (!holds && !(entry.is_host_code && function_of))
            renew_kernel_entry(driver, &entry, function_of != NULL, insist);
        if (!entry.is_host_code || !function_of)
            return (struct known_kernel){entry.signature, handle, entry.is_function};
        handle = function_of(handle);
    }
    return (struct known_kernel){0};
}

struct known_kernel csm_know_kernel(cushim_driver *driver, uint64_t handle,
                                    uint64_t (*function_of)(uint64_t), bool insist)
{
    struct known_kernel known = {.handle = handle};
    csm_spin_lock(&signatures.lock);
    const struct kernel_entry *entry = find_kernel_entry(handle);
    if (entry && is_proved(entry, insist)) {
        known.signature = entry->signature;
        known.is_function = entry->is_function;
    }
    csm_spin_unlock(&signatures.lock);
    return known.signature ? known : ask_about_kernel(driver, handle, function_of, insist);
}

void csm_pack_arguments(const cushim_driver *driver, const struct signature *signature,
                        const void *parameters, const void *extra, unsigned char *bytes)
{
    const void *const *each = parameters;
    if (!each) {
        size_t size;
        const char *buffer = csm_argument_buffer(driver, extra, &size);
        memset(bytes, 0, signature->size);
        if (buffer)
            memcpy(bytes, buffer, size < signature->size ? size : signature->size);
        return;
    }
    for (uint32_t i = 0; i < signature->count; i++) {
        struct argument_slot slot = signature->slots[i];
        if (slot.size < sizeof(uint64_t))
            continue; /* it holds no pointer */
        if (!each[i])
            memset(bytes + slot.offset, 0, slot.size);
        else if (slot.size == sizeof(uint64_t))
            memcpy(bytes + slot.offset, each[i], sizeof(uint64_t));
        else
            memcpy(bytes + slot.offset, each[i], slot.size);
    }
}
