/* Refusing a call that names a dead object, before the driver crashes on it. */
#include "check.h"

#include "../base/thread.h"
#include "../loading/driver.h"
#include "../objects/allocations.h"
#include "../objects/teardown.h"

#include <inttypes.h>

/* Where the driver can safely be asked, it knows of what cushim does not: a module's globals, and
 * the objects of code that bypasses it. Pool memory, though, stays mapped after it is freed. */
static bool driver_has_it(const struct dead *dead, uint64_t value)
{
    const cushim_kind *kind = dead->kind;
    cushim_driver *driver = csm_driver_of(kind->library);
    uint64_t id;
    if (driver && csm_is_context(kind))
        return csm_context_id(driver, value, &id) == 0 && id != dead->context_id;
    return driver && kind->role == CUSHIM_ROLE_MEMORY && !kind->destroy_on_stream &&
           csm_allocation_size(driver, value) > 0;
}

/* The addresses of freed memory go back to the system, which may give them to malloc, and a unified
 * copy takes the host's too. Other kinds, such as managed memory, may stay readable when freed. */
static bool host_has_it(const cushim_kind *expected, const struct dead *dead, uint64_t value)
{
    return expected && csm_same_text(dead->kind->name, expected->name) && csm_is_readable(value);
}

static bool is_in_other_context(const struct dead *dead)
{
    cushim_driver *driver = dead->kind->per_context ? csm_driver_of(dead->kind->library) : NULL;
    const struct context *context = driver ? csm_owning_context(csm_context_here(driver, 0)) : NULL;
    return context && context->id != dead->context_id;
}

/* A context's children are buried after the driver has freed them, so a grave can be younger than
 * a live record of the same value. */
bool csm_is_dead(const cushim_kind *kind, uint64_t value, bool interior, struct dead *dead)
{
    struct view live;
    if (!csm_may_be_dead(value, interior) || value == csm_this_thread.own_stream ||
        (interior && csm_find_holder(kind ? kind->space : NULL, value, &live)))
        return false;
    return csm_dead_find(kind, value, interior, dead) &&
           !csm_registry_look_up(dead->kind, value, &live) && !is_in_other_context(dead) &&
           !driver_has_it(dead, value) && !(interior && host_has_it(kind, dead, value));
}

static int64_t refusal_for(const cushim_library *library, const cushim_kind *kind)
{
    const cushim_codes *codes = &library->codes;
    if (csm_is_context(kind) && library->driver && library->driver->library == library)
        return library->driver->values.context_destroyed;
    return csm_is_ranged(kind) || codes->invalid_handle == codes->ok ? codes->invalid
                                                                     : codes->invalid_handle;
}

CSM_COLD static bool refuse_if_dead(const char *call, const cushim_kind *kind, const char *name,
                                    uint64_t value, bool interior)
{
    struct dead dead;
    if (!csm_is_dead(kind, value, interior, &dead))
        return false;
    struct message report = {0};
    csm_say(&report, "%s refused on thread %u: %s 0x%" PRIx64 " is ", call, csm_this_thread_id(),
            name, value);
    csm_say_dead(&report, &dead, value);
    csm_say_places_of_dead(&report, 2, &dead);
    csm_report(refusal_for(kind->library, kind), call, &report);
    return true;
}

CSM_HOT bool cushim_check_refuses(cushim_call *call, const cushim_kind *kind, const char *name,
                                  uint64_t value)
{
    bool interior = csm_is_ranged(kind);
    return csm_may_be_dead(value, interior) &&
           refuse_if_dead(call->name, kind, name, value, interior);
}

bool csm_check_refuses_graph(const char *call, const cushim_kind *kind, uint64_t graph)
{
    return kind && refuse_if_dead(call, kind, "its graph", graph, false);
}

CSM_COLD static bool has_stream_died(uint64_t stream)
{
    struct dead dead;
    return csm_is_dead(NULL, stream, false, &dead);
}

CSM_HOT bool csm_check_is_dead_stream(uint64_t stream)
{
    return csm_may_be_dead(stream, false) && has_stream_died(stream);
}

CSM_PER_THREAD(const char *, latest_destroy)

bool csm_is_destroying(const char *call)
{
    return *latest_destroy() && csm_same_text(*latest_destroy(), call);
}

bool csm_check_refuses_destroy(const cushim_destroy *destroy)
{
    *latest_destroy() = destroy->call;
    const cushim_kind *kind = destroy->kind;
    if (kind->role == CUSHIM_ROLE_PRIMARY_CONTEXT)
        return false;
    struct view live;
    if (kind->per_context || !csm_registry_look_up(kind, destroy->value, &live))
        return refuse_if_dead(destroy->call, kind, "its argument", destroy->value, false);
    if (csm_same_text(live.kind->family, kind->family))
        return false;

    struct message report = {0};
    csm_say(&report, "%s refused on thread %u: 0x%" PRIx64 " is of the kind \"%s\", ",
            destroy->call, csm_this_thread_id(), destroy->value, live.kind->name);
    csm_say_origin(&report, live.creator, live.creator_thread);
    if (live.kind->destroyer)
        csm_say(&report, "; free it with %s", live.kind->destroyer);
    csm_say_place(&report, 2, "created", live.creator);
    csm_report(kind->library->codes.invalid, destroy->call, &report);
    return true;
}
