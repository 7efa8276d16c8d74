/* A ref for a binding's own data. It is an object with nothing to destroy, which owns a closure
 * that is never called. So it can be held like any object, and its drop runs like any other. */
#include "../base/errors.h"
#include "../base/thread.h"
#include "../closures/closures.h"
#include "../objects/ownership.h"

static cushim_library no_library = {
    .interface = CUSHIM_INTERFACE, .name = "cushim", .codes = {.invalid = -1, .out_of_memory = -1}};

static const cushim_kind own_kind = {
    .name = "own data", .space = "own data", .family = "own data", .library = &no_library};

static cushim_site own_site = {.library = &no_library,
                               .call = "cushim_own",
                               .callback = &(const cushim_callback){0},
                               .lifetime = CUSHIM_LIFETIME_MANUAL};

static void never_called(void)
{
}

/* A failure leaves the data to the caller, so the closure gets its drop last. */
cushim_ref cushim_own(cushim_client *client, cushim_drop_fn drop, void *user_data)
{
    cushim_ref ref, token;
    cushim_create create = {.kind = &own_kind, .call = own_site.call, .ref = &ref};
    cushim_closure closure = {.site = &own_site,
                              .function = never_called,
                              .data = user_data,
                              .client = client,
                              .ref = &token};
    if (!cushim_create_begin(&create))
        return 0;
    if (!cushim_closure_begin(&closure)) {
        cushim_create_end(&create, no_library.codes.invalid);
        return 0;
    }
    cushim_create_end(&create, no_library.codes.ok);
    struct cushim_record *record = csm_record_lock(ref);
    record->closure = token;
    csm_record_unlock(record);

    struct closure *registering = csm_closure_lock(token);
    registering->drop = drop;
    csm_closure_unlock(registering);
    cushim_closure_end(&closure, no_library.codes.ok);
    return ref;
}
