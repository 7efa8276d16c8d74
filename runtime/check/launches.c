/* Everything about a launch is written down before it starts, because after a fault the driver
 * answers no more questions. A wait that succeeds closes only the launches whose calls had returned
 * when it began: another thread's may have reached the driver too late to be waited for. */
#include "launches.h"

#include "../base/thread.h"
#include "../contexts/streams.h"
#include "../loading/driver.h"

#include <string.h>

static struct {
    csm_spinlock lock; /* guards the rest */
    uint64_t latest;   /* serial */
    uint64_t waits;    /* that have begun */
    bool overflowed;
    /* A ring of the places' numbers, each once. From `first` on come those of the `count` open
     * launches, oldest first, and then the free ones. So only open launches push one out. */
    size_t first, count;
    uint16_t order[REMEMBERED_LAUNCHES];
    struct launch places[REMEMBERED_LAUNCHES];
    /* The odd size keeps their first bytes from competing for a few lines of the cache. */
    _Alignas(CSM_CACHE_LINE) unsigned char arguments[REMEMBERED_LAUNCHES]
                                                    [ARGUMENT_BYTES + CSM_CACHE_LINE];
} launches;

static _Atomic uint64_t graph_launches;

uint64_t csm_graph_launches(void)
{
    return graph_launches;
}

void csm_launches_start(void)
{
    launches.lock = false;
    launches.count = 0;
    launches.overflowed = false;
    for (size_t i = 0; i < REMEMBERED_LAUNCHES; i++)
        launches.order[i] = (uint16_t)i;
}

/* With the lock, like all down to drop_closed. */
static uint16_t *nth_place(size_t n)
{
    return &launches.order[(launches.first + n) % REMEMBERED_LAUNCHES];
}

static struct launch *nth_open(size_t n)
{
    return &launches.places[*nth_place(n)];
}

static unsigned char *arguments_of(const struct launch *launch)
{
    return launches.arguments[launch - launches.places];
}

static struct launch *newest_up_to(uint64_t serial)
{
    size_t n = launches.count;
    while (n && nth_open(n - 1)->serial > serial)
        n--;
    return n ? nth_open(n - 1) : NULL;
}

/* NULL if it is done or forgotten. */
static struct launch *open_launch(uint64_t serial)
{
    struct launch *launch = newest_up_to(serial);
    return launch && launch->serial == serial ? launch : NULL;
}

/* Frees the places of those whose serial has been cleared. */
static void drop_closed(void)
{
    size_t kept = 0;
    for (size_t n = 0; n < launches.count; n++) {
        uint16_t place = *nth_place(n);
        if (!launches.places[place].serial)
            continue;
        *nth_place(n) = *nth_place(kept);
        *nth_place(kept++) = place;
    }
    launches.count = kept;
}

uint64_t csm_latest_launch(void)
{
    csm_spin_lock(&launches.lock);
    uint64_t latest = launches.latest;
    csm_spin_unlock(&launches.lock);
    return latest;
}

bool csm_launches_overflowed(void)
{
    csm_spin_lock(&launches.lock);
    bool overflowed = launches.overflowed;
    csm_spin_unlock(&launches.lock);
    return overflowed;
}

bool csm_launch_up_to(uint64_t serial, struct launch *copy, unsigned char *arguments)
{
    csm_spin_lock(&launches.lock);
    const struct launch *launch = newest_up_to(serial);
    if (launch)
        *copy = *launch;
    if (launch && launch->signature && arguments)
        memcpy(arguments, arguments_of(launch), launch->signature->size);
    csm_spin_unlock(&launches.lock);
    return launch != NULL;
}

bool csm_has_open_launch(cushim_ref exec)
{
    bool found = false;
    csm_spin_lock(&launches.lock);
    for (size_t n = 0; n < launches.count && !found; n++)
        found = nth_open(n)->exec == exec;
    csm_spin_unlock(&launches.lock);
    return found;
}

void csm_launches_lose_stream(uint64_t stream)
{
    csm_spin_lock(&launches.lock);
    for (size_t n = 0; n < launches.count; n++)
        nth_open(n)->stream_destroyed |= nth_open(n)->stream == stream;
    csm_spin_unlock(&launches.lock);
}

static bool is_per_thread(const cushim_driver *driver, uint64_t stream)
{
    return stream == (uint64_t)driver->values.per_thread_stream;
}

/* Takes the lock, and returns a free place or else the oldest launch's, with a new serial. */
static struct launch *lock_next_launch(void)
{
    csm_spin_lock(&launches.lock);
    if (launches.count < REMEMBERED_LAUNCHES) {
        launches.count++;
    } else {
        launches.first++;
        launches.overflowed = true;
    }
    struct launch *launch = nth_open(launches.count - 1);
    launch->serial = ++launches.latest;
    return launch;
}

/* With one question to the driver for a default stream, and none for one that cushim saw made. */
static struct context *context_of_launch(cushim_driver *driver, uint64_t stream, bool is_default)
{
    struct context *context = NULL;
    uint64_t id;
    if (is_default) {
        if (csm_context_id(driver, 0, &id) == 0)
            context = csm_context_with_id(id);
    } else {
        const struct known_stream *known = csm_known_stream(stream);
        if (known->ref)
            context = csm_context_with_id(known->context_id);
    }
    return context ? context : csm_context_here(driver, stream);
}

CSM_PER_THREAD(struct attempted_launch, own_attempt)

const struct attempted_launch *csm_attempted_launch(void)
{
    return own_attempt();
}

CSM_HOT void cushim_check_launch(cushim_call *call, const cushim_launch *given)
{
    cushim_driver *driver = csm_driver_of(call->library);
    if (!driver)
        return;
    uint64_t stream = csm_stream_handle(driver, given->stream);
    bool capturing;
    if (csm_is_capturing(driver, stream, &capturing))
        return;
    struct known_kernel kernel = csm_know_kernel(driver, given->kernel, given->function_of,
                                                 csm_check_options.reads_arguments);
    struct attempted_launch *attempt = own_attempt();
    memcpy(attempt->grid, given->grid, sizeof attempt->grid);
    memcpy(attempt->block, given->block, sizeof attempt->block);
    attempt->shared_bytes = given->shared_bytes;
    attempt->kernel = kernel;
    call->is_launch = true;
    if (capturing)
        return;

    if (!given->kernel && !given->grid[0])
        graph_launches++;
    const char *name = csm_sign(call->name);
    uint32_t thread = csm_this_thread.id ? csm_this_thread.id : csm_this_thread_id();
    bool is_default = csm_is_default_stream(driver, stream);
    struct context *context = context_of_launch(driver, stream, is_default);

    struct launch *launch = lock_next_launch();
    launch->first_wait = 0;
    launch->call = name;
    launch->stream = stream;
    launch->context_id = context ? context->id : 0;
    launch->primary_id = context ? csm_owning_context(context)->id : 0;
    launch->thread = thread;
    launch->stream_thread = is_per_thread(driver, stream) ? thread : 0;
    memcpy(launch->grid, given->grid, sizeof launch->grid);
    memcpy(launch->block, given->block, sizeof launch->block);
    launch->has_context = context != NULL;
    launch->default_stream = is_default;
    launch->stream_destroyed = false;
    launch->signature = kernel.signature;
    launch->exec = call->exec;
    if (kernel.signature)
        csm_pack_arguments(driver, kernel.signature, (const void *)given->parameters,
                           (const void *)given->extra, arguments_of(launch));
    call->launch = launch->serial;
    csm_spin_unlock(&launches.lock);
    call->stream = stream;
}

void csm_launch_close(uint64_t serial)
{
    csm_spin_lock(&launches.lock);
    struct launch *launch = open_launch(serial);
    if (launch)
        launch->serial = 0;
    drop_closed();
    csm_spin_unlock(&launches.lock);
}

void csm_launch_note_queued(uint64_t serial)
{
    csm_spin_lock(&launches.lock);
    struct launch *launch = open_launch(serial);
    if (launch)
        launch->first_wait = launches.waits + 1;
    csm_spin_unlock(&launches.lock);
}

void cushim_check_wait(cushim_call *call, cushim_stream stream, uint64_t context)
{
    cushim_driver *driver = csm_driver_of(call->library);
    if (!driver)
        return;
    call->stream = stream.given ? csm_stream_handle(driver, stream) : 0;
    call->context = context;
    csm_spin_lock(&launches.lock);
    if (launches.count)
        call->wait = ++launches.waits;
    csm_spin_unlock(&launches.lock);
}

void csm_wait_end(const cushim_call *call)
{
    cushim_driver *driver = call->library->driver;
    uint64_t id = 0;
    bool by_context = !call->stream || csm_is_default_stream(driver, call->stream);
    if (by_context && csm_context_id(driver, call->context, &id))
        return;
    uint32_t stream_thread = is_per_thread(driver, call->stream) ? csm_this_thread_id() : 0;

    csm_spin_lock(&launches.lock);
    for (size_t n = 0; n < launches.count; n++) {
        struct launch *launch = nth_open(n);
        if (!launch->first_wait || launch->first_wait > call->wait)
            continue;
        bool in_context = !by_context || launch->context_id == id || launch->primary_id == id;
        bool in_stream = launch->stream == call->stream && launch->stream_thread == stream_thread &&
                         !launch->stream_destroyed;
        if (in_context && (in_stream || !call->stream))
            launch->serial = 0;
    }
    drop_closed();
    csm_spin_unlock(&launches.lock);
}
