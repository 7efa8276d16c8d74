/* The latest launches that no wait has yet proved done. Everything about one is written down
 * before it starts, because after a fault the driver answers no more questions. */
#include "check.h"

#include "../driver.h"
#include "../process.h"
#include "../ranges.h"

#include <inttypes.h>

enum { REMEMBERED = 256, SHOWN = 8, NAME_SIZE = 160, POINTERS = 16, NATURAL_ALIGNMENT = 16 };

struct launch {
    uint64_t serial; /* 0 once it is known to be done */
    const char *call;
    uint64_t stream, context_id, primary_id;
    uint32_t thread, stream_thread; /* the second is 0 unless the stream is per-thread */
    uint32_t grid[3], block[3];
    bool has_context, default_stream;
    char name[NAME_SIZE];
    unsigned pointer_count; /* arguments as wide as a pointer; only with "sync" */
    struct {
        size_t index;
        uint64_t value;
    } pointers[POINTERS];
};

static struct {
    csm_lock lock; /* guards the rest */
    uint64_t latest;
    uint64_t oldest_open; /* no earlier one is remembered and open */
    struct launch ring[REMEMBERED];
} launches;

void csm_launches_start(void)
{
    csm_lock_init(&launches.lock);
    launches.oldest_open = launches.latest + 1;
}

/* With the lock held. NULL if it is done or forgotten. */
static struct launch *open_launch(uint64_t serial)
{
    struct launch *launch = &launches.ring[serial % REMEMBERED];
    return launch->serial == serial ? launch : NULL;
}

static const char *argument_buffer(const cushim_driver *driver, void *const *extra)
{
    for (; extra && extra[0]; extra += 2)
        if ((uintptr_t)extra[0] == (uintptr_t)driver->values.launch_buffer)
            return extra[1];
    return NULL;
}

static void note_pointers(struct launch *launch, cushim_driver *driver, const cushim_launch *given,
                          bool is_function)
{
    void *const *parameters = (void *const *)given->parameters;
    const char *buffer = parameters ? NULL : argument_buffer(driver, (void *const *)given->extra);
    size_t offset, size;
    for (size_t i = 0; (parameters || buffer) && launch->pointer_count < POINTERS &&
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
    length = length < NAME_SIZE ? length : NAME_SIZE - 1;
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

    note_kernel(&launch, driver, given);
    struct context *context = csm_context_here(driver, 0);
    launch.has_context = context != NULL;
    launch.context_id = context ? context->id : 0;
    launch.primary_id = context ? csm_owning_context(context)->id : 0;
    launch.call = call->name;
    launch.thread = csm_this_thread_id();
    launch.stream_thread = thread_of_stream(driver, launch.stream);
    launch.default_stream = csm_is_default_stream(driver, launch.stream);
    memcpy(launch.grid, given->grid, sizeof launch.grid);
    memcpy(launch.block, given->block, sizeof launch.block);

    size_t used =
        offsetof(struct launch, pointers) + launch.pointer_count * sizeof *launch.pointers;
    csm_acquire(&launches.lock);
    launch.serial = ++launches.latest;
    memcpy(&launches.ring[launch.serial % REMEMBERED], &launch, used);
    if (launch.serial - launches.oldest_open >= REMEMBERED)
        launches.oldest_open++;
    csm_unlock(&launches.lock);
    call->launch = launch.serial;
    call->stream = launch.stream;
}

static void close_launch(uint64_t serial)
{
    csm_acquire(&launches.lock);
    struct launch *launch = open_launch(serial);
    if (launch)
        launch->serial = 0;
    csm_unlock(&launches.lock);
}

/* Relaxed, so that the wait does not invalidate another thread's capture. */
static int wait_for_stream(cushim_driver *driver, uint64_t stream)
{
    int mode = driver->values.relaxed_capture;
    bool relaxed = csm_exchange_capture_mode(driver, &mode);
    int status = csm_synchronize_stream(driver, stream);
    if (relaxed)
        csm_exchange_capture_mode(driver, &mode);
    return status;
}

int64_t csm_launch_end(cushim_call *call, int64_t status)
{
    if (status != call->library->codes.ok) {
        close_launch(call->launch);
        call->launch = 0;
        return cushim_call_end(call, status);
    }
    if (csm_check_level != CHECK_SYNC)
        return status;
    int outcome = wait_for_stream(call->library->driver, call->stream);
    if (outcome == 0)
        close_launch(call->launch);
    if (!csm_is_fault(call->library, outcome))
        return status;
    csm_report_fault(call, outcome);
    return outcome;
}

void cushim_check_wait(cushim_call *call, cushim_stream stream, uint64_t context)
{
    cushim_driver *driver = csm_driver_of(call->library);
    if (!driver)
        return;
    call->stream = stream.given ? csm_stream_handle(driver, stream) : 0;
    call->context = context;
    csm_acquire(&launches.lock);
    if (launches.oldest_open <= launches.latest)
        call->waits_below = launches.latest + 1;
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

    csm_acquire(&launches.lock);
    for (uint64_t serial = launches.oldest_open; serial < call->waits_below; serial++) {
        struct launch *launch = open_launch(serial);
        if (launch && (!by_context || launch->context_id == id || launch->primary_id == id) &&
            (!call->stream ||
             (launch->stream == call->stream && launch->stream_thread == stream_thread)))
            launch->serial = 0;
    }
    while (launches.oldest_open <= launches.latest && !open_launch(launches.oldest_open))
        launches.oldest_open++;
    csm_unlock(&launches.lock);
}

static void say_pointer(struct message *message, uint64_t value)
{
    struct view live;
    struct dead dead;
    if (csm_ranges_find(NULL, value, &live)) {
        csm_say(message, "at offset %" PRIu64 " in %s memory 0x%" PRIx64 " (%" PRIu64 " bytes), ",
                value - live.value, live.kind->name, live.value, live.size);
        csm_say_origin(message, live.creator, live.creator_thread);
        if (value % NATURAL_ALIGNMENT)
            csm_say(message, "; oddly aligned, to %" PRIu64 " byte%s only", value & -value,
                    value & 1 ? "" : "s");
    } else if (value && csm_dead_find(NULL, value, true, &dead)) {
        csm_say_dead(message, &dead, value);
    } else {
        csm_say(message,
                value ? "unknown: a number, or in no allocation that cushim saw" : "null, or zero");
    }
}

static void say_launch(struct message *message, const struct launch *launch)
{
    csm_say(message, "\n  %s", launch->call);
    if (*launch->name)
        csm_say(message, " of %s", launch->name);
    if (launch->grid[0])
        csm_say(message, ", grid (%u, %u, %u), block (%u, %u, %u)", launch->grid[0],
                launch->grid[1], launch->grid[2], launch->block[0], launch->block[1],
                launch->block[2]);
    if (launch->default_stream)
        csm_say(message, ", %s stream", launch->stream_thread ? "per-thread" : "default");
    else
        csm_say(message, ", stream 0x%" PRIx64, launch->stream);
    csm_say(message, ", thread %u", launch->thread);
    for (unsigned i = 0; i < launch->pointer_count; i++) {
        csm_say(message, "\n    argument %zu = 0x%" PRIx64 ": ", launch->pointers[i].index,
                launch->pointers[i].value);
        say_pointer(message, launch->pointers[i].value);
    }
}

/* The end of a context waits for its work, so what was launched there is done too. */
static bool copy_if_open(uint64_t serial, struct launch *copy)
{
    csm_acquire(&launches.lock);
    const struct launch *launch = open_launch(serial);
    if (launch)
        *copy = *launch;
    csm_unlock(&launches.lock);
    return launch && (!copy->has_context || csm_context_with_id(copy->context_id));
}

void csm_say_launches(struct message *message, uint64_t first)
{
    struct launch launch;
    if (first && copy_if_open(first, &launch))
        say_launch(message, &launch);

    csm_acquire(&launches.lock);
    uint64_t latest = launches.latest, oldest = launches.oldest_open;
    csm_unlock(&launches.lock);
    uint64_t open = 0;
    for (uint64_t serial = latest; serial >= oldest; serial--) {
        if (serial == first || !copy_if_open(serial, &launch) || open++ >= SHOWN)
            continue;
        if (open == 1)
            csm_say(message,
                    first ? "\nOther launches were running too, newest first:"
                          : "\nLaunches since the last successful synchronisation, newest first:");
        say_launch(message, &launch);
    }
    if (open > SHOWN)
        csm_say(message, "\n  and %s%" PRIu64 " earlier",
                latest - oldest + 1 == REMEMBERED ? "at least " : "", open - SHOWN);
    if (!open && !first)
        csm_say(message, "\nNo launch through cushim is outstanding, so other code launched it.");
}
