/* Ties a call's buffers to the work that it queued, and frees those of the work that it waited for.
 *
 * The runtime would end such a loan by itself, a moment later. But a program that has synchronized
 * expects to resize or close its buffer on the next line. */
#include "calls/shim.h"
#include "calls/steps.h"

/* Detached. A stream's id or context, or 0. An id also tells apart the default streams of different
 * contexts and threads, which share their handles. */
static uint64_t ask(struct library *library, const struct function *query, uint64_t stream)
{
    union slot answer = {0}, slots[] = {{.integer = stream}, {.pointer = &answer}};
    if (!query || query->plain.call(call_shim(library, &query->plain), slots) != library->ok)
        return 0;
    return answer.integer + (query == library->stream_id); /* 0 is an id too */
}

static uint64_t stream_of(struct library *library, const struct frame *frame)
{
    uint64_t stream = frame->slots[frame->function->on].integer;
    bool is_per_thread = frame->function->plain.shims[1] && uses_per_thread_stream(library);
    return !stream && is_per_thread ? library->per_thread_stream : stream;
}

static bool keep_on_stream(struct library *library, const struct frame *frame, struct loan *loan)
{
    struct library *driver = library->driver;
    uint64_t stream = stream_of(library, frame);
    PyThreadState *thread = PyEval_SaveThread();
    bool kept = cushim_keep(frame->loan, (void *)(uintptr_t)stream) == CUSHIM_OK;
    if (kept)
        loan_queue(loan, (struct queue_name){ask(driver, driver->stream_id, stream),
                                             ask(driver, driver->context_of_stream, stream)});
    PyEval_RestoreThread(thread);
    return kept;
}

void effect_keep_loan(const struct binding *binding, struct frame *frame, struct loan *loan)
{
    bool kept = frame->function->effect == EFFECT_QUEUES
                    ? keep_on_stream(binding->library, frame, loan)
                    : frame->function->effect == EFFECT_NONE &&
                          cushim_depend(frame->ref, frame->loan) == CUSHIM_OK;
    /* Otherwise nothing will say when the buffers are free, so they stay for good. */
    if (!kept) {
        cushim_disown(frame->loan);
        frame->loan = 0;
    }
}

void effect_end_loans(const struct binding *binding, const struct frame *frame, uint64_t so_far)
{
    struct library *library = binding->library, *driver = library->driver;
    const struct function *function = frame->function;
    struct queue_name queue = {0};
    PyThreadState *thread = PyEval_SaveThread();
    if (function->effect == EFFECT_AWAITS_STREAM)
        queue.stream_id = ask(driver, driver->stream_id, stream_of(library, frame));
    else if (function->on < 0 || !(queue.context = frame->slots[function->on].integer))
        queue.context = ask(driver, driver->context_of_stream, 0);
    PyEval_RestoreThread(thread);
    loans_awaited(queue, so_far);
}
