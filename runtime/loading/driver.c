/* Finding the driver's operations, and the calls about contexts, streams, events and memory. */
#include "operations.h"

#include "../base/hooks.h"
#include "../base/process.h"
#include "forwarder.h"
#include "loader.h"

static const char *symbol_of_operation(const cushim_driver *driver, int which)
{
    if (which < CUSHIM_OP_ROOM && driver->symbols[which])
        return driver->symbols[which];
    return has_more(driver) ? driver->more.symbols[which] : NULL;
}

static _Atomic(cushim_driver *) marking_driver;

/* Threads may do this at once: they store the same values. */
cushim_driver *csm_driver_prepare(cushim_driver *driver)
{
    void *handle = csm_library_handle(driver->library);
    if (!handle)
        return NULL;
    const struct csm_forwarder *forwarder = csm_meet_forwarder(handle);
    for (int i = 0; i < CUSHIM_OP_FULL_ROOM; i++) {
        const char *symbol = symbol_of_operation(driver, i);
        if (symbol)
            *slot_of_operation(driver, i) =
                forwarder ? forwarder->operation(i, symbol) : csm_library_symbol(handle, symbol);
    }
    if (csm_can_mark(driver))
        atomic_compare_exchange_strong(&marking_driver, &(cushim_driver *){NULL}, driver);
    driver->ready = true;
    return driver;
}

cushim_driver *csm_marking_driver(void)
{
    return marking_driver;
}

cushim_driver *csm_find_marking_driver(void)
{
    const cushim_library *shims = marking_driver ? NULL : csm_driver_shims();
    if (shims)
        csm_driver_of(shims);
    return marking_driver;
}

uint64_t csm_current_context(cushim_driver *driver)
{
    void *context = NULL;
    int status = CALL(driver, CUSHIM_OP_CURRENT_CONTEXT, (void **), &context);
    return status ? 0 : (uintptr_t)context;
}

int csm_context_id(cushim_driver *driver, uint64_t context, uint64_t *id)
{
    unsigned long long answer = 0;
    int status = CALL(driver, CUSHIM_OP_CONTEXT_ID, (void *, unsigned long long *),
                      pointer(context), &answer);
    *id = answer;
    return status;
}

int csm_push_context(cushim_driver *driver, uint64_t context)
{
    return CALL(driver, CUSHIM_OP_PUSH_CONTEXT, (void *), pointer(context));
}

void csm_pop_context(cushim_driver *driver)
{
    void *context;
    (void)CALL(driver, CUSHIM_OP_POP_CONTEXT, (void **), &context);
}

int csm_device_of_context(cushim_driver *driver, uint64_t context, int *device)
{
    bool push = csm_current_context(driver) != context;
    int status = push ? csm_push_context(driver, context) : 0;
    if (status)
        return status;
    status = CALL(driver, CUSHIM_OP_CURRENT_DEVICE, (int *), device);
    if (push)
        csm_pop_context(driver);
    return status;
}

int csm_context_of_green(cushim_driver *driver, uint64_t green, uint64_t *context)
{
    void *answer = NULL;
    int status =
        CALL(driver, CUSHIM_OP_CONTEXT_OF_GREEN, (void **, void *), &answer, pointer(green));
    *context = (uintptr_t)answer;
    return status;
}

int csm_retain_primary(cushim_driver *driver, int device, uint64_t *context)
{
    void *answer = NULL;
    int status = CALL(driver, CUSHIM_OP_RETAIN_PRIMARY, (void **, int), &answer, device);
    *context = (uintptr_t)answer;
    return status;
}

int csm_release_primary(cushim_driver *driver, int device)
{
    return CALL(driver, CUSHIM_OP_RELEASE_PRIMARY, (int), device);
}

int csm_primary_context(cushim_driver *driver, int device, uint64_t *context)
{
    int status = csm_retain_primary(driver, device, context);
    return status ? status : csm_release_primary(driver, device);
}

int csm_primary_state(cushim_driver *driver, int device, bool *active)
{
    unsigned flags;
    int answer = 0;
    int status =
        CALL(driver, CUSHIM_OP_PRIMARY_STATE, (int, unsigned *, int *), device, &flags, &answer);
    *active = answer != 0;
    return status;
}

bool csm_means_destroyed(const cushim_driver *driver, int status)
{
    return status == driver->values.context_destroyed || status == driver->values.invalid_context;
}

bool csm_context_has_ended(cushim_driver *driver, uint64_t context, uint64_t id, int *status)
{
    uint64_t present;
    *status = csm_context_id(driver, context, &present);
    return *status ? csm_means_destroyed(driver, *status) : present != id;
}

bool csm_context_is_current(cushim_driver *driver, uint64_t context, uint64_t id)
{
    uint64_t present;
    return csm_current_context(driver) == context && csm_context_id(driver, 0, &present) == 0 &&
           present == id;
}

bool csm_driver_refuses_thread(cushim_driver *driver)
{
    void *context;
    return CALL(driver, CUSHIM_OP_CURRENT_CONTEXT, (void **), &context) ==
           driver->library->codes.not_permitted;
}

uint64_t csm_stream_handle(const cushim_driver *driver, cushim_stream stream)
{
    if (stream.handle)
        return stream.handle;
    return stream.per_thread ? driver->values.per_thread_stream : driver->values.legacy_stream;
}

bool csm_is_default_stream(const cushim_driver *driver, uint64_t stream)
{
    return stream == (uint64_t)driver->values.legacy_stream ||
           stream == (uint64_t)driver->values.per_thread_stream;
}

/* The runtime asks about a call's stream before check mode has had its chance to refuse the call.
 */
static bool would_crash(uint64_t stream)
{
    const struct csm_forwarder *forwarder = csm_forwarder;
    if (forwarder)
        return forwarder->is_dead_stream(stream);
    return csm_checking() && csm_hooks.is_dead_stream(stream);
}

int csm_context_of_stream(cushim_driver *driver, uint64_t stream, uint64_t *context)
{
    if (would_crash(stream))
        return DRIVER_NOT_ASKED;
    void *answer = NULL;
    int status =
        CALL(driver, CUSHIM_OP_CONTEXT_OF_STREAM, (void *, void **), pointer(stream), &answer);
    *context = (uintptr_t)answer;
    return status;
}

int csm_synchronize_stream(cushim_driver *driver, uint64_t stream)
{
    return CALL(driver, CUSHIM_OP_SYNCHRONIZE_STREAM, (void *), pointer(stream));
}

int csm_stream_id(cushim_driver *driver, uint64_t stream, uint64_t *id)
{
    unsigned long long answer = 0;
    int status = would_crash(stream)
                     ? DRIVER_NOT_ASKED
                     : CALL(driver, CUSHIM_OP_STREAM_ID, (void *, unsigned long long *),
                            pointer(stream), &answer);
    *id = answer;
    return status;
}

int csm_create_stream(cushim_driver *driver, uint64_t *stream)
{
    void *answer = NULL;
    int status = CALL(driver, CUSHIM_OP_CREATE_STREAM, (void **, unsigned), &answer,
                      driver->values.stream_flags);
    *stream = (uintptr_t)answer;
    return status;
}

void csm_destroy_stream(cushim_driver *driver, uint64_t stream)
{
    (void)CALL(driver, CUSHIM_OP_DESTROY_STREAM, (void *), pointer(stream));
}

int csm_stream_wait(cushim_driver *driver, uint64_t stream, uint64_t event)
{
    return CALL(driver, CUSHIM_OP_STREAM_WAIT, (void *, void *, unsigned), pointer(stream),
                pointer(event), 0);
}

static int judge_query(const cushim_driver *driver, int status, bool *done)
{
    *done = status == 0;
    return status == driver->values.not_ready ? 0 : status;
}

int csm_check_legacy_stream(cushim_driver *driver)
{
    int ignored;
    return CALL(driver, CUSHIM_OP_CAPTURE_STATUS, (void *, int *),
                pointer(driver->values.legacy_stream), &ignored);
}

int csm_query_legacy_stream(cushim_driver *driver, bool *idle)
{
    int status = csm_check_legacy_stream(driver);
    if (!status)
        status =
            CALL(driver, CUSHIM_OP_QUERY_STREAM, (void *), pointer(driver->values.legacy_stream));
    return judge_query(driver, status, idle);
}

int csm_create_event(cushim_driver *driver, uint64_t *event)
{
    void *answer = NULL;
    int status = CALL(driver, CUSHIM_OP_CREATE_EVENT, (void **, unsigned), &answer,
                      driver->values.mark_flags);
    *event = (uintptr_t)answer;
    return status;
}

void csm_destroy_event(cushim_driver *driver, uint64_t event)
{
    (void)CALL(driver, CUSHIM_OP_DESTROY_EVENT, (void *), pointer(event));
}

int csm_record_event(cushim_driver *driver, uint64_t event, uint64_t stream)
{
    return CALL(driver, CUSHIM_OP_RECORD_EVENT, (void *, void *), pointer(event), pointer(stream));
}

int csm_synchronize_event(cushim_driver *driver, uint64_t event)
{
    return CALL(driver, CUSHIM_OP_SYNCHRONIZE_EVENT, (void *), pointer(event));
}

int csm_query_event(cushim_driver *driver, uint64_t event, bool *passed)
{
    return judge_query(driver, CALL(driver, CUSHIM_OP_QUERY_EVENT, (void *), pointer(event)),
                       passed);
}

static int ask_capture_status(cushim_driver *driver, uint64_t stream, int *answer)
{
    *answer = 0;
    /* The legacy stream cannot capture, and asking it is an error while another stream does. */
    if (stream == (uint64_t)driver->values.legacy_stream)
        return 0;
    return would_crash(stream)
               ? DRIVER_NOT_ASKED
               : CALL(driver, CUSHIM_OP_CAPTURE_STATUS, (void *, int *), pointer(stream), answer);
}

int csm_is_capturing(cushim_driver *driver, uint64_t stream, bool *capturing)
{
    int answer, status = ask_capture_status(driver, stream, &answer);
    *capturing = !status && answer != 0;
    return status;
}

bool csm_lacks_valid_capture(cushim_driver *driver, uint64_t stream)
{
    int answer;
    return ask_capture_status(driver, stream, &answer) == 0 &&
           answer != driver->values.capture_active;
}

int csm_capture_state(cushim_driver *driver, uint64_t stream, struct capture_state *state)
{
    *state = (struct capture_state){0};
    if (stream == (uint64_t)driver->values.legacy_stream)
        return 0;
    if (would_crash(stream))
        return DRIVER_NOT_ASKED;
    int answer = 0;
    uint64_t id = 0;
    void *graph = NULL;
    int status = CALL(driver, CUSHIM_OP_CAPTURE_GRAPH_WITH_EDGES,
                      (void *, int *, uint64_t *, void **, const void **, const void **, size_t *),
                      pointer(stream), &answer, &id, &graph, NULL, NULL, NULL);
    if (status == DRIVER_LACKS_IT)
        status = CALL(driver, CUSHIM_OP_CAPTURE_GRAPH,
                      (void *, int *, uint64_t *, void **, const void **, size_t *),
                      pointer(stream), &answer, &id, &graph, NULL, NULL);
    state->is_open = !status && answer != 0;
    if (!status && answer == driver->values.capture_active)
        *state = (struct capture_state){true, id, (uintptr_t)graph};
    return status;
}

bool csm_exchange_capture_mode(cushim_driver *driver, int *mode)
{
    return CALL(driver, CUSHIM_OP_EXCHANGE_CAPTURE_MODE, (int *), mode) == 0;
}

int csm_mark_work(cushim_driver *driver, uint64_t context, uint64_t *mark)
{
    *mark = 0;
    void *event;
    if (operation(driver, CUSHIM_OP_RECORD_CONTEXT) &&
        CALL(driver, CUSHIM_OP_CREATE_EVENT, (void **, unsigned), &event,
             driver->values.event_flags) == 0) {
        if (CALL(driver, CUSHIM_OP_RECORD_CONTEXT, (void *, void *), pointer(context), event) ==
            0) {
            *mark = (uintptr_t)event;
            return 0;
        }
        csm_destroy_event(driver, (uintptr_t)event);
    }
    cushim_fn synchronize = operation(driver, CUSHIM_OP_SYNCHRONIZE_CONTEXT);
    return synchronize ? ((int (*)(void))synchronize)() : DRIVER_LACKS_IT;
}

int csm_await_mark(cushim_driver *driver, uint64_t mark)
{
    if (!mark)
        return 0;
    int status = csm_synchronize_event(driver, mark);
    csm_destroy_event(driver, mark);
    return status;
}

int csm_allocate_and_free(cushim_driver *driver)
{
    void *address;
    int status = CALL(driver, CUSHIM_OP_ALLOCATE, (void **, size_t), &address, 1);
    return status ? status : CALL(driver, CUSHIM_OP_FREE, (void *), address);
}

uint64_t csm_allocation_size(cushim_driver *driver, uint64_t address)
{
    unsigned long long base = 0;
    size_t size = 0;
    int status = CALL(driver, CUSHIM_OP_ADDRESS_RANGE,
                      (unsigned long long *, size_t *, unsigned long long), &base, &size, address);
    return status || base > address ? 0 : base + size - address;
}

bool csm_is_in_context(cushim_driver *driver, uint64_t address)
{
    void *context = NULL;
    return CALL(driver, CUSHIM_OP_POINTER_ATTRIBUTE, (void *, int, unsigned long long), &context,
                driver->values.pointer_context, address) == 0 &&
           context;
}

int csm_device_attribute(cushim_driver *driver, int device, int attribute, int *value)
{
    return CALL(driver, CUSHIM_OP_DEVICE_ATTRIBUTE, (int *, int, int), value, attribute, device);
}

int csm_memory_info(cushim_driver *driver, uint64_t *unused, uint64_t *total)
{
    size_t answers[2] = {0};
    int status = CALL(driver, CUSHIM_OP_MEMORY_INFO, (size_t *, size_t *), answers, answers + 1);
    *unused = answers[0];
    *total = answers[1];
    return status;
}

bool csm_range_around(cushim_driver *driver, uint64_t address, uint64_t *base, uint64_t *size)
{
    enum { RANGE_START = 11, RANGE_SIZE };
    int attributes[] = {RANGE_START, RANGE_SIZE};
    void *answers[] = {base, size};
    *base = *size = 0;
    return CALL(driver, CUSHIM_OP_POINTER_ATTRIBUTES,
                (unsigned, int *, void **, unsigned long long), 2, attributes, answers,
                address) == 0 &&
           address - *base < *size;
}
