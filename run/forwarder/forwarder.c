/* The forwarder's start, and the way of a call that is watched. */
#include "forwarder.h"

#include "check/check.h"
#include "loading/forwarder.h"
#include "loading/loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>

bool run_is_plain;

static void *driver;
static bool has_started, has_shims, binds_itself;
static _Thread_local unsigned depth; /* of the entries that this thread is in */

/* A program's own shims may ask for the id of a context in order to learn whether it has ended. */
static cushim_fn operation(int which, const char *symbol)
{
    for (size_t i = 0; i < run_library.function_count; i++)
        if (has_shims && which != CUSHIM_OP_CONTEXT_ID && run_real_functions[i] &&
            strcmp(run_functions[i].symbol, symbol) == 0)
            return run_entries[i].shim;
    return driver ? csm_library_symbol(driver, symbol) : NULL;
}

static bool is_dead_stream(uint64_t stream)
{
    return csm_checking() && csm_check_is_dead_stream(stream);
}

RUN_EXPORT const struct csm_forwarder cushim_forwarder_1 = {
    operation, is_dead_stream, cushim_report_live, cushim_wants_frames, cushim_set_frame};

/* By its real path, which is the one to name in messages. */
static bool load_shims(void)
{
    struct link_map *map;
    char path[PATH_MAX];
    return dlinfo(driver, RTLD_DI_LINKMAP, (void *)&map) == 0 && realpath(map->l_name, path) &&
           run_load_shims(path) == CUSHIM_OK;
}

__attribute__((constructor)) static void start(void)
{
    csm_is_forwarder = true;
    driver = dlopen(RUN_DRIVER_NAME, RTLD_LAZY | RTLD_NOLOAD);
    if (!driver)
        return;
    for (size_t i = 0; i < run_library.function_count; i++)
        run_real_functions[i] = csm_library_symbol(driver, run_functions[i].symbol);
    run_withdraw_symbols(driver);
    binds_itself = run_binds_itself(driver);
    /* The shims refuse the toolkit's stub. It then gets the calls directly, and answers for itself.
     */
    has_shims = load_shims();
    bool traces = run_trace_start(), fails = run_failures_start();
    run_is_plain = has_shims && !binds_itself && !traces && !fails;
    has_started = true;
}

static cushim_fn real_function(size_t function)
{
    /* The driver's constructors run before this library's. */
    return has_started ? run_real_functions[function]
                       : csm_library_symbol(RTLD_NEXT, run_functions[function].symbol);
}

bool run_begin(struct run_call *call, size_t function, const uint64_t *words)
{
    *call = (struct run_call){.target = real_function(function),
                              .status = run_not_found,
                              .function = &run_functions[function],
                              .words = words};
    /* The driver's calls to itself are not the program's: a free within a free is no second one. */
    if (!has_started || (binds_itself && depth))
        return call->target != NULL;
    depth++;
    call->is_counted = true;
    if (has_shims && run_entries[function].shim)
        call->target = run_entries[function].shim;
    int failure = run_failure_of(call->function);
    if (failure) {
        call->status = failure;
        call->is_injected = true;
    }
    run_trace_begin(call);
    return !failure && call->target;
}

int run_end(struct run_call *call)
{
    depth -= call->is_counted;
    if (call->line)
        run_trace_end(call);
    return call->status;
}

int run_explain(cushim_fn shim, int status)
{
    cushim_library *library = csm_driver_shims();
    size_t function = 0;
    while (library->functions[function].shim != shim)
        function++;
    cushim_call call;
    cushim_call_begin(&call, library, function);
    return (int)cushim_call_end(&call, status);
}

/* The address tells the ABI version and the stream variant, whatever the driver's rules for
 * choosing them are. The name only decides between symbols that share an address. */
void *run_redirect(void *address, const char *name)
{
    void *found = address;
    for (size_t i = 0; address && i < run_library.function_count; i++) {
        if ((uintptr_t)run_real_functions[i] != (uintptr_t)address)
            continue;
        bool is_named = name && strcmp(run_functions[i].family, name) == 0;
        if (is_named || found == address)
            found = (void *)(uintptr_t)run_entries[i].entry;
        if (is_named)
            break;
    }
    return found;
}
