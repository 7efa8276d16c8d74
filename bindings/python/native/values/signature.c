/* The library is asked once for each kernel and list of sizes. What passes is remembered as one
 * word, a hash of both, so a launch only loads that word. A refusal always rests on fresh answers:
 * a stale or lost entry can cost a check or a question, and never fails a correct call.
 *
 * Log callbacks hear a question that fails, and two may: one to the wrong type of kernel, and on
 * older drivers the one that finds where the parameters end. Neither is risked while anybody may
 * be listening. All of them are allowed during a capture. */
#include "values/signature.h"

#include "base/interpreter.h"
#include "values/handle.h"

enum { PASSED_BITS = 12 };

static _Atomic uint64_t passed[1 << PASSED_BITS];
static _Atomic uint64_t edition = 1;

struct inquiry {
    const struct library *library;
    uint64_t kernel;
    struct arguments arguments;
    bool may_fail;
    size_t count;       /* of parameters, once it is known to be wrong */
    size_t index, size; /* of the parameter that differs */
};

enum verdict { FITS, UNKNOWN, WRONG_COUNT, WRONG_SIZE };

void signatures_forget(void)
{
    atomic_fetch_add(&edition, 1);
}

static int64_t ask(const struct function *query, union slot *slots)
{
    return query->plain.call(query->plain.shims[0], slots);
}

static bool can_ask(const struct library *library, const struct function *query)
{
    return query && library->has(query->name);
}

static int64_t ask_size(const struct inquiry *inquiry, const struct function *query, size_t index,
                        size_t *size)
{
    size_t offset;
    union slot slots[] = {
        {.integer = inquiry->kernel}, {.integer = index}, {.pointer = &offset}, {.pointer = size}};
    return ask(query, slots);
}

static bool fits(size_t given, size_t wanted)
{
    return given == wanted || given == UNKNOWN_SIZE ||
           (given > OR_WIDER && given - OR_WIDER <= wanted && wanted <= sizeof(int64_t));
}

/* Detached. A buffer may hold more pointers than are needed. */
static enum verdict inquire(struct inquiry *inquiry, const struct function *count_query,
                            const struct function *size_query)
{
    const struct library *library = inquiry->library;
    const struct arguments given = inquiry->arguments;
    if (!can_ask(library, size_query))
        return UNKNOWN;
    size_t most = inquiry->may_fail ? SIZE_MAX : given.sizes ? given.count : 0;
    if (can_ask(library, count_query)) {
        union slot slots[] = {{.integer = inquiry->kernel}, {.pointer = &inquiry->count}};
        if (ask(count_query, slots) != library->ok)
            return UNKNOWN;
        if (given.sizes ? given.count != inquiry->count : given.count < inquiry->count)
            return WRONG_COUNT;
        most = inquiry->count;
    }

    size_t count = 0, size = 0;
    enum verdict verdict = FITS;
    for (; count < most; count++) {
        int64_t status = ask_size(inquiry, size_query, count, &size);
        if (status == library->invalid)
            break;
        if (status != library->ok)
            return UNKNOWN;
        if (verdict == FITS && given.sizes && count < given.count &&
            !fits(given.sizes[count], size)) {
            verdict = WRONG_SIZE;
            inquiry->index = count;
            inquiry->size = size;
        }
    }
    inquiry->count = count;
    return (given.sizes ? given.count != count : given.count < count) ? WRONG_COUNT : verdict;
}

/* Detached. `type` is that of the kernel's handle, or NULL if it had none. */
static enum verdict judge(struct inquiry *inquiry, const struct type *type)
{
    const struct library *library = inquiry->library;
    const struct function *counts[] = {library->function_parameter_count,
                                       library->kernel_parameter_count};
    const struct function *sizes[] = {library->function_parameter, library->kernel_parameter};
    if (!type && !inquiry->may_fail)
        return UNKNOWN;
    bool first = sizes[1] && sizes[1]->parameters[0].type == type;
    enum verdict verdict = inquire(inquiry, counts[first], sizes[first]);
    /* Programs cast one type to the other. */
    return verdict == UNKNOWN && inquiry->may_fail ? inquire(inquiry, counts[!first], sizes[!first])
                                                   : verdict;
}

static bool is_handle(PyObject *given)
{
    return given && PyObject_TypeCheck(given, &handle_class);
}

__attribute__((cold, noinline)) static bool check_afresh(const struct library *library,
                                                         uint64_t kernel, PyObject *given,
                                                         struct arguments arguments, bool may_fail)
{
    struct inquiry inquiry = {library, kernel, arguments, .may_fail = may_fail};
    const struct type *type =
        is_handle(given) ? handle_family(((struct handle *)given)->type) : NULL;
    PyThreadState *thread = PyEval_SaveThread();
    enum verdict verdict = judge(&inquiry, type);
    PyEval_RestoreThread(thread);
    cushim_clear_error(); /* or a missing query would seem to explain a later failure */

    size_t size = verdict == WRONG_SIZE ? arguments.sizes[inquiry.index] : 0;
    if (verdict == WRONG_COUNT)
        PyErr_Format(PyExc_ValueError, "has %zu %s, and the kernel takes %zu", arguments.count,
                     arguments.sizes ? "values" : "pointers", inquiry.count);
    else if (verdict == WRONG_SIZE)
        PyErr_Format(PyExc_ValueError, "value %zu has %zu bytes, and the kernel takes %zu",
                     inquiry.index, size & ~OR_WIDER, inquiry.size);
    return verdict == FITS || verdict == UNKNOWN;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

bool signature_check(const struct library *library, uint64_t kernel, PyObject *given,
                     struct arguments arguments)
{
    /* To any library but the driver, a bare address may be that of a function of the host. */
    if (!kernel || !arguments.are_known || (library != library->driver && !is_handle(given)))
        return true;
    bool may_fail = !atomic_load(&listeners);
    uint64_t hash = mix(mix(mix(0, 2 * atomic_load(&edition) + may_fail), kernel), arguments.count);
    for (size_t i = 0; arguments.sizes && i < arguments.count; i++)
        hash = mix(hash, arguments.sizes[i]);
    _Atomic uint64_t *place = &passed[hash >> (64 - PASSED_BITS)];
    if (atomic_load(place) == hash)
        return true;
    if (!check_afresh(library->driver, kernel, given, arguments, may_fail))
        return false;
    atomic_store(place, hash);
    return true;
}
