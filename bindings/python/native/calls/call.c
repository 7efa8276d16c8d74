/* One call, start to end: convert the arguments, detach, call a shim, attach, convert the outputs.
 */
#include "calls/call.h"

#include "base/interpreter.h"
#include "calls/callback.h"
#include "calls/frame.h"
#include "calls/shim.h"
#include "calls/steps.h"
#include "owned/loan.h"
#include "values/scratch.h"
#include "values/signature.h"

/* For check mode's stacks. The strings belong to code that is running, so they outlast the call. */
static void tell_frame(void)
{
    PyFrameObject *frame = PyEval_GetFrame();
    PyCodeObject *code = frame ? PyFrame_GetCode(frame) : NULL;
    if (!code)
        return;
    const char *file = PyUnicode_AsUTF8(code->co_filename);
    const char *name = file ? PyUnicode_AsUTF8(code->co_name) : NULL;
    if (name)
        cushim_set_frame(file, PyFrame_GetLineNumber(frame), name);
    else
        PyErr_Clear();
    Py_DECREF(code);
}

static bool tells_frames(void)
{
    static atomic_int answer; /* plus 1 */
    int known = atomic_load(&answer);
    if (!known)
        atomic_store(&answer, known = cushim_wants_frames() + 1);
    return known > 1;
}

static int64_t call_detached(struct binding *binding, const struct form *form, union slot *slots)
{
    any_function shim = call_shim(binding->library, form);
    bool has_frame = tells_frames();
    if (has_frame)
        tell_frame();
    PyThreadState *thread = PyEval_SaveThread();
    int64_t status = form->call(shim, slots);
    if (has_frame)
        cushim_set_frame(NULL, 0, NULL);
    PyEval_RestoreThread(thread);
    return status;
}

int64_t call_plain_detached(struct binding *binding, union slot *slots)
{
    const struct form *form = &binding->function->plain;
    int64_t status = call_detached(binding, form, slots);
    if (binding->function->never_blocks && status == binding->library->ok &&
        !atomic_load(&binding->warm_shim))
        atomic_store(&binding->warm_shim, call_shim(binding->library, form));
    return status;
}

/* For a callback that has no user data, and so can only run on this thread, during the call. */
static bool call_lending(struct binding *binding, struct frame *frame, int64_t *status)
{
    struct closure *closure = closure_new(frame->callable, frame->data, false, false);
    if (!closure)
        return false;
    struct closure *previous = closure_lend(closure);
    seats_add_callback(CALLBACK_OPAQUE);
    *status = call_detached(binding, &frame->function->plain, frame->slots);
    seats_remove_callback(CALLBACK_OPAQUE);
    closure_lend(previous);
    closure_drop(closure);
    return true;
}

static bool call_registering(struct binding *binding, struct frame *frame, bool queued,
                             int64_t *status)
{
    union slot *extra = &frame->slots[frame->function->count];
    if (!(extra[0].pointer = interpreter_client(queued)))
        return false;
    extra[1].function = frame->callable ? (any_function)closure_drop : NULL;
    extra[2].pointer = binding->owned ? &frame->ref : NULL;
    if (frame->callable &&
        !(*frame->data_at = closure_new(frame->callable, frame->data, queued, frame->listens)))
        return false;
    *status = call_detached(binding, &frame->function->closure, frame->slots);
    return true;
}

/* Only a ref can tie buffers to the object that a call makes, so the plain form borrows one. */
static bool needs_ref(const struct frame *frame)
{
    return frame->loan && frame->function->effect == EFFECT_NONE && frame->function->owned.call;
}

static bool call_library(struct binding *binding, struct frame *frame, bool queued, int64_t *status)
{
    const struct function *function = frame->function;
    if (function->closure.call && (frame->callable || binding->owned || queued))
        return call_registering(binding, frame, queued, status);
    if (frame->callable)
        return call_lending(binding, frame, status);
    if (binding->owned || needs_ref(frame)) {
        frame->slots[function->count].pointer = &frame->ref;
        *status = call_detached(binding, &function->owned, frame->slots);
    } else {
        *status = call_plain(binding, frame->slots);
    }
    return true;
}

/* For a call that has been given buffers which the library may go on using. */
static bool call_with_loan(struct binding *binding, struct frame *frame, bool queued,
                           int64_t *status)
{
    struct loan *loan = loan_new(frame->scratch.lent, &frame->loan);
    if (!loan)
        return false;
    frame->views = frame->scratch.lent;
    Py_CLEAR(frame->scratch.lent);
    cushim_use_begin(frame->loan);
    bool called = call_library(binding, frame, queued, status);
    bool is_in_graph = cushim_use_end();
    if (!called || *status != binding->library->ok) {
        loan_release(frame->loan);
        frame->loan = 0;
    } else if (!is_in_graph) {
        effect_keep_loan(binding, frame, loan);
    }
    if (!binding->owned && frame->ref) {
        cushim_disown(frame->ref);
        frame->ref = 0;
    }
    return called;
}

static bool call_awaiting(struct binding *binding, struct frame *frame, bool queued,
                          int64_t *status)
{
    uint64_t so_far = loans_so_far();
    bool called = call_library(binding, frame, queued, status);
    if (called && *status == binding->library->ok && atomic_load(&queued_loans))
        effect_end_loans(binding, frame, so_far);
    return called;
}

static bool call_converted(struct binding *binding, struct frame *frame, bool queued,
                           int64_t *status)
{
    if (frame->scratch.lent)
        return call_with_loan(binding, frame, queued, status);
    if (awaits_work(frame->function))
        return call_awaiting(binding, frame, queued, status);
    return call_library(binding, frame, queued, status);
}

static PyObject *finish_call(struct binding *binding, struct frame *frame, bool queued)
{
    /* The object may outlive its Owned, and so the handle that keeps these. */
    if (frame->kept && binding->owned && !scratch_lend(&frame->scratch, frame->kept))
        return NULL;
    if (binding->reads_closures)
        closures_begin_reading();
    int64_t status;
    PyObject *result = call_converted(binding, frame, queued, &status)
                           ? outputs_convert(binding, frame, status)
                           : NULL;
    if (binding->reads_closures)
        closures_end_reading();
    if (frame->function->loads_code)
        signatures_forget();
    return result;
}

PyObject *call(PyObject *self, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords)
{
    struct binding *binding = (struct binding *)self;
    PyObject *sorted[MAX_PARAMETERS];
    bool queued = false;
    if (keywords || count != binding->arguments) {
        if (!keywords_sort(binding, arguments, count, keywords, sorted, &queued))
            return NULL;
        arguments = sorted;
    }

    struct frame frame; /* large, so only what is read before it is written is set */
    frame.function = binding->function;
    frame.kept = frame.callable = frame.views = NULL;
    frame.ref = frame.loan = 0;
    scratch_open(&frame.scratch, false);
    frame.scratch.lends = binding->lends;
    frame.scratch.library = binding->library;

    PyObject *result =
        inputs_convert(&frame, arguments) ? finish_call(binding, &frame, queued) : NULL;
    if (frame.ref) /* no object could be made to own it */
        cushim_release_later(frame.ref);
    if (frame.loan)
        cushim_release_later(frame.loan);
    scratch_close(&frame.scratch);
    return result;
}
