/* Lazy loading.
 *
 * Threads that make a first call at once each open the library, with no lock held: the dynamic
 * loader has a lock of its own, which a plugin's constructor holds while it makes a first call.
 * Each thread then offers an immutable outcome. The first is published; a failure may later give
 * way to a success, and nothing else ever changes. */
#include "loader.h"

#include "../base/thread.h"
#include "missing.h"

#include <stdlib.h>
#include <string.h>

struct cushim_outcome {
    void *handle;                   /* NULL for a failure */
    int64_t code;                   /* of a failure */
    struct cushim_outcome *earlier; /* a replaced failure, which a thread may still be reading */
    char text[];                    /* the path, or why there is none */
};

struct attempt {
    const cushim_library *library;
    void *handle;
    int64_t code;
    struct message why;
    char path[1024]; /* of the latest file that was opened */
};

/* The first shims of the driver itself to have loaded it. Their file is pinned by then. */
static _Atomic(cushim_library *) driver_shims;

cushim_library *csm_driver_shims(void)
{
    return driver_shims;
}

static bool is_stub(const cushim_library *library, void *handle)
{
    cushim_fn probe = library->probe ? csm_library_symbol(handle, library->probe) : NULL;
    int ignored;
    return probe && ((int (*)(int *))probe)(&ignored) == library->codes.stub;
}

/* A library once loaded stands for good, so a mistaken path must not count as a success. */
static bool is_another_library(const cushim_library *library, void *handle)
{
    for (size_t i = 0; i < library->function_count; i++)
        if (csm_library_symbol(handle, library->functions[i].symbol))
            return false;
    return library->probe ? !csm_library_symbol(handle, library->probe) : library->function_count;
}

/* Shims that are exported under the library's own symbols would call themselves for ever. */
static bool is_own_file(const cushim_library *library, void *handle)
{
    cushim_fn function = NULL;
    for (size_t i = 0; i < library->function_count && !function; i++)
        function = csm_library_symbol(handle, library->functions[i].symbol);
    const char *own = csm_file_of(library);
    const char *other = own && function ? csm_file_of((const void *)(uintptr_t)function) : NULL;
    return other && strcmp(own, other) == 0;
}

static bool try_path(const char *path, void *state)
{
    struct attempt *attempt = state;
    void *handle = csm_library_open(path);
    if (!handle) {
        const char *error = csm_library_error();
        if (strstr(error, path))
            csm_say(&attempt->why, "%s; ", error);
        else
            csm_say(&attempt->why, "%s: %s; ", path, error);
        return false;
    }
    csm_library_path(handle, path, attempt->path, sizeof attempt->path);
    if (is_own_file(attempt->library, handle)) {
        csm_say(&attempt->why, "%s holds these very shims, not the real library; ", attempt->path);
        csm_library_close(handle);
        return false;
    }
    if (is_stub(attempt->library, handle)) {
        csm_say(&attempt->why, "%s is a stub for linking, not the real library; ", attempt->path);
        attempt->code = attempt->library->codes.stub;
        csm_library_close(handle);
        return false;
    }
    if (is_another_library(attempt->library, handle)) {
        csm_say(&attempt->why, "%s exports none of its functions; ", path);
        csm_library_close(handle);
        return false;
    }
    csm_library_preload(handle, attempt->library->preload);
    attempt->handle = handle;
    return true;
}

static void find_library(struct attempt *attempt, const char *path)
{
    const cushim_library *library = attempt->library;
    if (path) {
        if (!*path) /* to the dynamic loader, that is the program itself */
            csm_say(&attempt->why, "an empty path was given to the load function");
        else if (!try_path(path, attempt))
            csm_say(&attempt->why, "that path was given to the load function");
        return;
    }
    path = csm_environment(library->variable);
    if (path) {
        if (!try_path(path, attempt))
            csm_say(&attempt->why, "that path is the value of %s", library->variable);
        return;
    }
    for (const char *const *soname = library->sonames; *soname; soname++)
        if (try_path(*soname, attempt) || csm_search(library, *soname, try_path, attempt))
            return;
    csm_say_driver_folders(library, &attempt->why);
    csm_say(&attempt->why, "%s set %s to its path",
            *library->sonames ? "install it, or" : "its spec names no file for this system;",
            library->variable);
}

/* NULL if out of memory. */
static struct cushim_outcome *open_library(const cushim_library *library, const char *path)
{
    csm_set_up();
    /* From here on the library, a thread or a record may point into either file. */
    csm_pin_file_of(library);
    csm_pin_file_of(__func__);

    struct attempt attempt = {.library = library, .code = library->codes.no_library};
    if (library->interface < CUSHIM_INTERFACE_OLDEST || library->interface > CUSHIM_INTERFACE)
        csm_say(&attempt.why, "its shims need runtime interface %u, and this runtime has %d",
                library->interface, CUSHIM_INTERFACE);
    else
        find_library(&attempt, path);

    const char *text = attempt.handle ? attempt.path : attempt.why.text;
    size_t size = strlen(text) + 1;
    struct cushim_outcome *outcome = malloc(sizeof *outcome + size);
    if (outcome) {
        *outcome = (struct cushim_outcome){.handle = attempt.handle, .code = attempt.code};
        memcpy(outcome->text, text, size);
    } else if (attempt.handle) {
        csm_library_close(attempt.handle);
    }
    return outcome;
}

/* Returns the outcome that stands. If that is another, `offer` is still the caller's. */
static struct cushim_outcome *publish(cushim_library *library, struct cushim_outcome *offer)
{
    struct cushim_outcome *standing = library->outcome;
    while (!standing || (!standing->handle && offer->handle)) {
        offer->earlier = standing;
        if (!atomic_compare_exchange_weak(&library->outcome, &standing, offer))
            continue;
        if (offer->handle && library->driver && library->driver->library == library)
            atomic_compare_exchange_strong(&driver_shims, &(cushim_library *){NULL}, library);
        return offer;
    }
    return standing;
}

static void withdraw(struct cushim_outcome *offer)
{
    if (offer->handle)
        csm_library_close(offer->handle);
    free(offer);
}

/* NULL if out of memory. */
static const struct cushim_outcome *first_outcome(cushim_library *library)
{
    struct cushim_outcome *standing = library->outcome;
    if (standing)
        return standing;
    struct cushim_outcome *offer = open_library(library, NULL);
    if (!offer)
        return library->outcome;
    standing = publish(library, offer);
    if (standing != offer)
        withdraw(offer);
    return standing;
}

static cushim_status explain_failure(const cushim_library *library, const char *call,
                                     const struct cushim_outcome *outcome)
{
    if (!outcome) {
        csm_out_of_memory(library, call);
        return CUSHIM_FAILED;
    }
    return csm_fail(outcome->code, "%s: cannot load the %s library: %s", call, library->name,
                    outcome->text);
}

cushim_status cushim_library_load(cushim_library *library, const char *path)
{
    const struct cushim_outcome *standing = library->outcome;
    if (!path && standing && standing->handle)
        return CUSHIM_OK;

    struct cushim_outcome *offer = open_library(library, path);
    if (!offer || !offer->handle) {
        /* A path that fails says nothing about what a first call would find. */
        cushim_status status = explain_failure(library, "load", offer);
        free(offer);
        return status;
    }
    standing = publish(library, offer);
    if (standing == offer)
        return CUSHIM_OK;

    cushim_status status = CUSHIM_OK;
    if (path && standing->handle != offer->handle)
        status = csm_fail(library->codes.invalid, "load: cannot switch to %s: %s is already loaded",
                          path, standing->text);
    withdraw(offer);
    return status;
}

void *csm_library_handle(cushim_library *library)
{
    const struct cushim_outcome *outcome = first_outcome(library);
    return outcome ? outcome->handle : NULL;
}

const char *csm_loaded_file(const cushim_library *library)
{
    const struct cushim_outcome *outcome = library->outcome;
    return outcome->text;
}

static cushim_fn address_of(cushim_library *library, void *handle, size_t function)
{
    cushim_fn address = library->addresses[function];
    if (!address) {
        address = csm_library_symbol(handle, library->functions[function].symbol);
        library->addresses[function] = address;
    }
    return address;
}

static cushim_fn resolve_function(cushim_library *library, size_t function, bool may_fall_back)
{
    const cushim_function *entry = &library->functions[function];
    const struct cushim_outcome *outcome = first_outcome(library);
    if (!outcome || !outcome->handle) {
        explain_failure(library, entry->name, outcome);
        return NULL;
    }
    cushim_fn address = address_of(library, outcome->handle, function);
    const cushim_succession *all = library->versions ? library->versions->functions : NULL;
    for (size_t at = function; !address && may_fall_back && all && all[at].falls_back;) {
        at = all[at].older;
        address = address_of(library, outcome->handle, at);
    }
    if (!address)
        csm_explain_missing(library, function, outcome->handle, outcome->text);
    return address;
}

cushim_fn cushim_library_resolve(cushim_library *library, size_t function)
{
    return resolve_function(library, function, true);
}

int cushim_library_has(cushim_library *library, const char *symbol_or_name)
{
    if (!symbol_or_name)
        return 0;
    /* A public name comes first: as a symbol, it may be that of an older version. */
    for (size_t i = 0; i < library->function_count; i++)
        if (strcmp(library->functions[i].name, symbol_or_name) == 0)
            return cushim_library_resolve(library, i) != NULL;
    for (size_t i = 0; i < library->function_count; i++)
        if (strcmp(library->functions[i].symbol, symbol_or_name) == 0)
            return resolve_function(library, i, false) != NULL;
    csm_explain(CUSHIM_OK, "%s has no shim in this build of %s", symbol_or_name, library->name);
    return 0;
}

static void *shim_or_address(cushim_library *library, void *address)
{
    void *handle = csm_library_handle(library);
    if (!handle || !address)
        return address;
    for (size_t i = 0; i < library->function_count; i++) {
        const cushim_function *entry = &library->functions[i];
        if (entry->keeps_books && (uintptr_t)address_of(library, handle, i) == (uintptr_t)address)
            return (void *)(uintptr_t)entry->shim;
    }
    return address;
}

void *cushim_library_redirect(cushim_library *library, void *address)
{
    void *own = shim_or_address(library, address);
    bool on_driver = library->driver && library->driver->library != library;
    cushim_library *driver = on_driver ? driver_shims : NULL;
    return own == address && driver ? shim_or_address(driver, address) : own;
}
