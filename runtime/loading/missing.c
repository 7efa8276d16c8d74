#include "missing.h"

/* 0 if the library does not tell. */
static int installed_release(const cushim_library *library, void *handle)
{
    cushim_fn probe = library->probe ? csm_library_symbol(handle, library->probe) : NULL;
    int release = 0;
    return probe && ((int (*)(int *))probe)(&release) == library->codes.ok ? release : 0;
}

static void say_release(struct message *message, const char *before, int release)
{
    csm_say(message, "%sCUDA %d.%d", before, release / 1000, release % 1000 / 10);
}

static void say_too_old(struct message *message, int installed, int needed)
{
    say_release(message, "this driver is too old: it is for ", installed);
    say_release(message, ", and cushim needs one for ", needed);
    csm_say(message, " or later");
}

static void say_releases(struct message *message, const cushim_versions *versions, size_t function,
                         int installed)
{
    int needed = versions->functions[function].since;
    if (installed < versions->oldest) {
        csm_say(message, "; ");
        say_too_old(message, installed, needed > versions->oldest ? needed : versions->oldest);
    } else if (installed < needed) {
        say_release(message, "; that needs a driver for ", needed);
        say_release(message, " or later, and this one is for ", installed);
    } else {
        say_release(message, ", though this driver is for ", installed);
    }
}

static void say_older_shim(struct message *message, const cushim_library *library, size_t function,
                           void *handle)
{
    const cushim_succession *all = library->versions->functions;
    for (size_t at = function; all[at].has_older; at = all[at].older) {
        const cushim_function *older = &library->functions[all[at].older];
        if (csm_library_symbol(handle, older->symbol)) {
            csm_say(message, "; the older %s%s works with it", library->versions->prefix,
                    older->name);
            return;
        }
    }
}

void csm_explain_missing(const cushim_library *library, size_t function, void *handle,
                         const char *path)
{
    const cushim_function *entry = &library->functions[function];
    struct message message = {0};
    csm_say(&message, "%s: %s does not export %s", entry->name, path, entry->symbol);
    int installed = library->versions ? installed_release(library, handle) : 0;
    if (installed > 0)
        say_releases(&message, library->versions, function, installed);
    else
        csm_say(&message, "; it may be older than the header");
    if (library->versions)
        say_older_shim(&message, library, function, handle);
    csm_fail(library->codes.no_function, "%s", message.text);
}

bool csm_refuse_old_driver(cushim_driver *driver, void *handle, const char *call)
{
    const cushim_library *library = driver->library;
    int installed = library->versions ? installed_release(library, handle) : 0;
    if (installed <= 0 || installed >= library->versions->oldest)
        return false;
    struct message message = {0};
    say_too_old(&message, installed, library->versions->oldest);
    csm_fail(library->codes.no_function, "%s: nothing in a context can be owned; %s", call,
             message.text);
    return true;
}
