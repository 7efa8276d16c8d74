/* The driver is asked about a kernel once, and a launch then only looks its handle up.
 *
 * A handle comes back for another kernel once its module has gone, and arguments that are read by
 * the wrong signature may lie anywhere. So an entry is used only with a proof that it still holds:
 * - it has been used for the same bundle, which keeps the module; or
 * - check mode asks, and cushim saw the kernel handed out. The module's ref is looked at again
 *   whenever code has come or gone, and the driver is then asked about a function, which its
 *   library may have outlived. That will not do for a graph, which would lose memory if other code
 *   had unloaded the module; or
 * - the driver gives the same name and last parameter, which it does without failing. */
#include "kernels.h"

#include "../base/process.h"
#include "../loading/driver.h"
#include "holders.h"

#include <stdlib.h>

struct kernel_entry {
    struct link link;
    uint64_t handle;
    const struct signature *signature;
    cushim_ref whole; /* or 0 */
    uint64_t edition; /* in which `whole` was last confirmed */
    uint64_t bundle;  /* that it was last used for, or 0 */
    bool is_function, is_host_code, lacks_parameters;
};

static struct {
    csm_spinlock lock; /* guards the rest, and the entries */
    struct table entries, by_content;
    struct link *only_buckets[2];
} signatures;

_Atomic uint64_t csm_code_edition;

CSM_PER_THREAD(bool, last_learnt_a_kernel) /* and not a function: the guess for the next */

void csm_kernels_start(void)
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
        if (known->total == fresh->total && strcmp(known->name, fresh->name) == 0 &&
            memcmp(known->slots, fresh->slots, fresh->total * sizeof *fresh->slots) == 0)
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

/* Its name is left to the caller. NULL if out of memory. */
static struct signature *read_parameters(cushim_driver *driver, const struct kernel_entry *entry,
                                         size_t most, size_t name_size)
{
    struct signature *fresh = calloc(1, sizeof *fresh + name_size);
    size_t room = 0, offset, size;
    while (fresh && fresh->total < most &&
           csm_kernel_parameter(driver, entry->handle, entry->is_function, fresh->total, &offset,
                                &size)) {
        if (fresh->total == room) {
            room = 2 * room + 4;
            struct signature *larger =
                realloc(fresh, sizeof *fresh + room * sizeof *fresh->slots + name_size);
            if (!larger) {
                free(fresh);
                return NULL;
            }
            fresh = larger;
        }
        if (fresh->count == fresh->total && offset >= fresh->size &&
            offset + size <= ARGUMENT_BYTES) {
            fresh->count++;
            fresh->size = (uint32_t)(offset + size);
        }
        fresh->slots[fresh->total++] = (struct argument_slot){(uint32_t)offset, (uint32_t)size};
    }
    return fresh;
}

/* NULL if the driver will not say, or out of memory. */
static const struct signature *learn_signature(cushim_driver *driver, struct kernel_entry *entry,
                                               bool insist)
{
    entry->is_function = !*last_learnt_a_kernel();
    const char *name = csm_kernel_name(driver, entry->handle, &entry->is_function);
    *last_learnt_a_kernel() = !entry->is_function;
    if (!name)
        return NULL;

    size_t most = csm_kernel_parameter_count(driver, entry->handle, entry->is_function);
    size_t name_size = strlen(name) + 1;
    entry->lacks_parameters = most == SIZE_MAX && !insist;
    struct signature *fresh =
        read_parameters(driver, entry, entry->lacks_parameters ? 0 : most, name_size);
    if (!fresh)
        return NULL;
    fresh->hash = csm_hash_text(name);
    fresh->name = memcpy(fresh->slots + fresh->total, name, name_size);
    return share_signature(fresh);
}

/* A graph that missed a further parameter would not keep its memory, so it has them counted too. */
static bool driver_confirms(cushim_driver *driver, const struct kernel_entry *entry, bool counts)
{
    const struct signature *signature = entry->signature;
    bool is_function = entry->is_function;
    const char *name = csm_kernel_name(driver, entry->handle, &is_function);
    if (!name || is_function != entry->is_function || strcmp(name, signature->name) != 0)
        return false;
    size_t total =
        counts ? csm_kernel_parameter_count(driver, entry->handle, is_function) : SIZE_MAX;
    if (total != SIZE_MAX && total != signature->total)
        return false;
    size_t offset, size, last = (size_t)signature->total - 1;
    return !signature->total ||
           (csm_kernel_parameter(driver, entry->handle, is_function, last, &offset, &size) &&
            offset == signature->slots[last].offset && size == signature->slots[last].size);
}

static bool will_do(const struct kernel_entry *entry, bool insist)
{
    return entry->signature && !(insist && entry->lacks_parameters);
}

CSM_COLD static void renew_kernel_entry(cushim_driver *driver, struct kernel_entry *entry,
                                        bool may_be_host_code, bool insist, uint64_t bundle)
{
    cushim_ref before = bundle ? 0 : entry->whole;
    entry->edition = csm_code_edition;
    csm_holders_lock();
    entry->whole = csm_whole_of(entry->handle);
    csm_holders_unlock();
    if (entry->whole && entry->whole == before && will_do(entry, insist) &&
        (!entry->is_function || driver_confirms(driver, entry, false)))
        return;
    struct code_address code;
    entry->bundle = 0;
    entry->is_host_code =
        may_be_host_code && csm_describe_address((const void *)(uintptr_t)entry->handle, &code);
    entry->signature = entry->is_host_code ? NULL : learn_signature(driver, entry, insist);
}

/* `bundle` is 0 unless the question is a graph's. */
static bool is_proved(const struct kernel_entry *entry, bool insist, uint64_t bundle)
{
    return will_do(entry, insist) &&
           (bundle ? entry->bundle == bundle : entry->whole && entry->edition == csm_code_edition);
}

CSM_APART static struct known_kernel ask_about_kernel(cushim_driver *driver, uint64_t handle,
                                                      uint64_t (*function_of)(uint64_t),
                                                      bool insist, uint64_t bundle)
{
    for (; handle; function_of = NULL) {
        csm_spin_lock(&signatures.lock);
        const struct kernel_entry *stored = find_kernel_entry(handle);
        struct kernel_entry entry = stored ? *stored : (struct kernel_entry){.handle = handle};
        csm_spin_unlock(&signatures.lock);

        bool is_settled = is_proved(&entry, insist, bundle) || (entry.is_host_code && function_of);
        bool holds = is_settled || (will_do(&entry, insist) && (bundle || !entry.whole) &&
                                    driver_confirms(driver, &entry, bundle != 0));
        if (!holds)
            renew_kernel_entry(driver, &entry, function_of != NULL, insist, bundle);
        if (bundle)
            entry.bundle = bundle;
        if (!holds || (bundle && !is_settled))
            store_kernel_entry(&entry);
        if (!entry.is_host_code || !function_of)
            return (struct known_kernel){entry.signature, handle, entry.is_function, is_settled};
        handle = function_of(handle);
    }
    return (struct known_kernel){0};
}

static struct known_kernel know_kernel(cushim_driver *driver, uint64_t handle,
                                       uint64_t (*function_of)(uint64_t), bool insist,
                                       uint64_t bundle)
{
    struct known_kernel known = {.handle = handle, .is_in_bundle = true};
    csm_spin_lock(&signatures.lock);
    const struct kernel_entry *entry = find_kernel_entry(handle);
    if (entry && is_proved(entry, insist, bundle)) {
        known.signature = entry->signature;
        known.is_function = entry->is_function;
    }
    csm_spin_unlock(&signatures.lock);
    return known.signature ? known : ask_about_kernel(driver, handle, function_of, insist, bundle);
}

struct known_kernel csm_know_kernel(cushim_driver *driver, uint64_t handle,
                                    uint64_t (*function_of)(uint64_t), bool insist)
{
    return know_kernel(driver, handle, function_of, insist, 0);
}

struct known_kernel csm_know_kernel_in(uint64_t bundle, cushim_driver *driver, uint64_t handle,
                                       uint64_t (*function_of)(uint64_t))
{
    return know_kernel(driver, handle, function_of, true, bundle);
}

void csm_kernel_handed_out(uint64_t handle, cushim_ref whole)
{
    if (csm_checking())
        csm_code_edition++;
    csm_spin_lock(&signatures.lock);
    struct kernel_entry *entry = find_kernel_entry(handle);
    if (entry && (!whole || entry->whole != whole))
        entry->signature = NULL;
    csm_spin_unlock(&signatures.lock);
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
