/* Everything about a launch is written down before it starts, because after a fault the driver
 * answers no more questions. A wait that succeeds closes only the launches whose calls had returned
 * when it began: another thread's may have reached the driver too late to be waited for. */
#include "launches.h"

#include "../base/thread.h"
#include "../loading/driver.h"

#include <string.h>

static struct {
    csm_lock lock; /* guards the rest */
    struct serials serials;
    uint64_t waits; /* that have begun */
    struct launch ring[REMEMBERED_LAUNCHES];
} launches;

static _Atomic uint64_t graph_launches;

uint64_t csm_graph_launches(void)
{
    return graph_launches;
}

void csm_launches_start(void)
{
    csm_lock_init(&launches.lock);
    launches.serials.oldest = launches.serials.latest + 1;
    launches.serials.overflowed = false;
}

/* With the lock held. NULL if it is done or forgotten. */
static struct launch *open_launch(uint64_t serial)
{
    struct launch *launch = &launches.ring[serial % REMEMBERED_LAUNCHES];
    return launch->serial == serial ? launch : NULL;
}

struct serials csm_launch_serials(void)
{
    csm_acquire(&launches.lock);
    struct serials serials = launches.serials;
    csm_unlock(&launches.lock);
    return serials;
}

bool csm_launch_copy(uint64_t serial, struct launch *copy)
{
    csm_acquire(&launches.lock);
    const struct launch *launch = open_launch(serial);
    if (launch)
        *copy = *launch;
    csm_unlock(&launches.lock);
    return launch != NULL;
}

void csm_launches_lose_stream(uint64_t stream)
{
    csm_acquire(&launches.lock);
    for (uint64_t serial = launches.serials.oldest; serial <= launches.serials.latest; serial++) {
        struct launch *launch = open_launch(serial);
        if (launch && launch->stream == stream)
            launch->stream_destroyed = true;
    }
    csm_unlock(&launches.lock);
}

static void note_pointers(struct launch *launch, cushim_driver *driver, const cushim_launch *given,
                          bool is_function)
{
    void *const *parameters = (void *const *)given->parameters;
    size_t offset, size;
    const char *buffer =
        parameters ? NULL : csm_argument_buffer(driver, (const void *)given->extra, &size);
    for (size_t i = 0; (parameters || buffer) && launch->pointer_count < REMEMBERED_POINTERS &&
                       csm_kernel_parameter(driver, given->kernel, is_function, i, &offset, &size);
         i++) {
        const void *source = parameters ? parameters[i] : buffer + offset;
        if (size != sizeof(uint64_t) || !source)
            continue;
        launch->pointers[launch->pointer_count].index = i;
        memcpy(&launch->pointers[launch->pointer_count++].value, source, size);
    }
}

static void note_kernel(struct launch *launch, cushim_driver *driver, const cushim_launch *given)
{
    static _Thread_local bool is_function = true;
    const char *name = given->kernel ? csm_kernel_name(driver, given->kernel, &is_function) : NULL;
    size_t length = name ? strlen(name) : 0;
    length = length < KERNEL_NAME_SIZE ? length : KERNEL_NAME_SIZE - 1;
    memcpy(launch->name, name ? name : "", length);
    launch->name[length] = '\0';
    launch->pointer_count = 0;
    if (name && csm_check_level == CHECK_SYNC)
        note_pointers(launch, driver, given, is_function);
}

static uint32_t thread_of_stream(const cushim_driver *driver, uint64_t stream)
{
    return stream == (uint64_t)driver->values.per_thread_stream ? csm_this_thread_id() : 0;
}

/* Returns its serial. */
static uint64_t remember(struct launch *launch)
{
    size_t used =
        offsetof(struct launch, pointers) + launch->pointer_count * sizeof *launch->pointers;
    struct serials *serials = &launches.serials;
    csm_acquire(&launches.lock);
    launch->serial = ++serials->latest;
    if (launch->serial - serials->oldest >= REMEMBERED_LAUNCHES)
        serials->overflowed |= open_launch(serials->oldest++) != NULL;
    memcpy(&launches.ring[launch->serial % REMEMBERED_LAUNCHES], launch, used);
    csm_unlock(&launches.lock);
    return launch->serial;
}

void cushim_check_launch(cushim_call *call, const cushim_launch *given)
{
    cushim_driver *driver = csm_driver_of(call->library);
    if (!driver)
        return;
    struct launch launch;
    bool capturing;
    launch.stream = csm_stream_handle(driver, given->stream);
    if (csm_is_capturing(driver, launch.stream, &capturing) || capturing)
        return;

    if (!given->kernel && !given->grid[0])
        graph_launches++;
    note_kernel(&launch, driver, given);
    struct context *context = csm_context_here(driver, launch.stream);
    launch.first_wait = 0;
    launch.stream_destroyed = false;
    launch.has_context = context != NULL;
    launch.context_id = context ? context->id : 0;
    launch.primary_id = context ? csm_owning_context(context)->id : 0;
    launch.call = call->name;
    launch.thread = csm_this_thread_id();
    launch.stream_thread = thread_of_stream(driver, launch.stream);
    launch.default_stream = csm_is_default_stream(driver, launch.stream);
    memcpy(launch.grid, given->grid, sizeof launch.grid);
    memcpy(launch.block, given->block, sizeof launch.block);
    call->launch = remember(&launch);
    call->stream = launch.stream;
}

void csm_launch_close(uint64_t serial)
{
    csm_acquire(&launches.lock);
    struct launch *launch = open_launch(serial);
    if (launch)
        launch->serial = 0;
    csm_unlock(&launches.lock);
}

void csm_launch_note_queued(uint64_t serial)
{
    csm_acquire(&launches.lock);
    struct launch *launch = open_launch(serial);
    if (launch)
        launch->first_wait = launches.waits + 1;
    csm_unlock(&launches.lock);
}

void cushim_check_wait(cushim_call *call, cushim_stream stream, uint64_t context)
{
    cushim_driver *driver = csm_driver_of(call->library);
    if (!driver)
        return;
    call->stream = stream.given ? csm_stream_handle(driver, stream) : 0;
    call->context = context;
    csm_acquire(&launches.lock);
    if (launches.serials.oldest <= launches.serials.latest)
        call->wait = ++launches.waits;
    csm_unlock(&launches.lock);
}

void csm_wait_end(const cushim_call *call)
{
    cushim_driver *driver = call->library->driver;
    uint64_t id = 0;
    bool by_context = !call->stream || csm_is_default_stream(driver, call->stream);
    if (by_context && csm_context_id(driver, call->context, &id))
        return;
    uint32_t stream_thread = thread_of_stream(driver, call->stream);

    struct serials *serials = &launches.serials;
    csm_acquire(&launches.lock);
    for (uint64_t serial = serials->oldest; serial <= serials->latest; serial++) {
        struct launch *launch = open_launch(serial);
        if (!launch || !launch->first_wait || launch->first_wait > call->wait)
            continue;
        bool in_context = !by_context || launch->context_id == id || launch->primary_id == id;
        bool in_stream = launch->stream == call->stream && launch->stream_thread == stream_thread &&
                         !launch->stream_destroyed;
        if (in_context && (in_stream || !call->stream))
            launch->serial = 0;
    }
    while (serials->oldest <= serials->latest && !open_launch(serials->oldest))
        serials->oldest++;
    csm_unlock(&launches.lock);
}
