/* One call in progress, and the function that it calls. */
#ifndef CUSHIM_PYTHON_FRAME_H
#define CUSHIM_PYTHON_FRAME_H

#include "base/number.h"
#include "values/scratch.h"

enum { ANSWER_BITS = 5 };

typedef PyObject *(*fast_call)(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                               PyObject *keywords);

/* The `self` of a function of the module. Constant once made, but for its atomic fields. */
struct binding {
    PyObject ob_base;
    const struct function *function;
    struct library *library;
    PyObject *bare_success; /* (ok,), shared by all calls without outputs */
    PyObject *doc, *module_name;
    PyMethodDef method;
    fast_call entry; /* which the method is too, unless that raises */
    uint8_t arguments, outputs;
    bool owned, raises;
    bool lends;                     /* the library may use buffers after the call */
    bool reads_closures;            /* an output may point to one */
    bool ignores_work;              /* a getter that is known not to wait for a busy driver */
    bool is_bare;                   /* a success has nothing to return or write back */
    const struct type *only_output; /* of a scalar call, or NULL */
    _Atomic any_function warm_shim; /* of a getter, set once a call has succeeded */
    PyObject *latest;               /* of a scalar call; guarded by the GIL, see scalar.c */
    struct answer *_Atomic answers[1 << ANSWER_BITS]; /* see scalar.c */
};

/* One call in progress. The arrays are indexed by parameter. */
struct frame {
    const struct function *function;
    union slot slots[MAX_PARAMETERS + 3]; /* the owned and closure forms take up to three more */
    union slot cells[MAX_PARAMETERS];     /* what the slots of small outputs point to */
    PyObject *objects[MAX_PARAMETERS];    /* borrowed: the arguments, and output records */
    size_t lengths[MAX_PARAMETERS];       /* of buffers, lists and variants */
    PyObject *kept;                       /* borrowed: for the returned handle to keep, or NULL */
    PyObject *callable, *data;            /* borrowed: the Python callback, or NULL */
    bool listens;                         /* it stays registered, as for logs */
    void **data_at;                       /* where its closure goes; NULL if there is no place */
    cushim_ref ref;
    cushim_ref loan; /* of the buffers that `ref` depends on, or 0 */
    PyObject *views; /* borrowed from the loan */
    struct scratch scratch;
};

static inline bool takes_argument(const struct parameter *parameter)
{
    return parameter->role < ROLE_OUT;
}

static inline bool gives_output(const struct parameter *parameter)
{
    return parameter->role >= ROLE_INOUT && parameter->role <= ROLE_RESULT;
}

static inline bool awaits_work(const struct function *function)
{
    return function->effect >= EFFECT_AWAITS_STREAM;
}

/* The value of the integer parameter `index`, whether it is passed by value or by pointer. */
static inline int64_t frame_integer(const struct frame *frame, int index)
{
    const struct parameter *parameter = &frame->function->parameters[index];
    return integer_load(parameter->type, parameter->role == ROLE_VALUE ? &frame->slots[index]
                                                                       : &frame->cells[index]);
}

#endif
