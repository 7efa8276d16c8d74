/* What the files of the extension share. Unless a comment says otherwise, a function needs an
 * attached thread, and sets an exception when it returns NULL or false. */
#ifndef CUSHIM_PYTHON_NATIVE_H
#define CUSHIM_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "tables.h"

#include <stdatomic.h>

#define METHOD(function) ((PyCFunction)(any_function)(function))
#define UNKNOWN_LENGTH PY_SSIZE_T_MAX
#define STATIC_CLASS               \
    {                              \
        PyObject_HEAD_INIT(NULL) 0 \
    }

/* errors.c */

extern PyObject *error_class;

/* Puts "place: " before the pending exception's message. Returns false. */
bool error_at(const char *format, ...);
bool error_expected(const char *wanted, PyObject *got);
bool error_too_short(const char *unit, Py_ssize_t has, uint64_t needs);
/* Raises what the runtime has just said. Returns NULL. */
PyObject *error_from_runtime(cushim_status status);

/* lazy.c */

/* A class that knows its C type. Like a static class, it lives for ever. */
struct class
{
    PyTypeObject python;
    struct type *type;
};

void *lazy_publish(struct type *type, void *made);
/* For objects that no other thread has seen yet, and that all threads will use. */
PyObject *lazy_share(PyObject *object);
/* The class of an enum, handle or record: borrowed, and valid for ever. */
PyTypeObject *class_of(struct type *type);
struct type *class_type(PyTypeObject *class);
const char *short_name(const struct type *type);

/* enum.c */

PyTypeObject *enum_class(struct type *type);
PyObject *enum_from_c(struct type *type, int64_t value);
bool enum_to_c(struct type *type, PyObject *value, void *to);

/* scratch.c: what converted values point into, and what they need kept */

struct scratch {
    PyObject *kept;          /* a list, or NULL */
    struct cleanup *cleanup; /* buffers and holds to let go of */
    size_t used;
    bool lasting; /* everything goes to `kept`, which alone keeps the values valid */
    _Alignas(16) char space[768];
};

static inline void scratch_open(struct scratch *scratch, bool lasting)
{
    scratch->kept = NULL;
    scratch->cleanup = NULL;
    scratch->used = 0;
    scratch->lasting = lasting;
}

void scratch_close(struct scratch *scratch);
/* Zeroed memory. */
void *scratch_take(struct scratch *scratch, size_t count, size_t size, size_t align);
bool scratch_keep(struct scratch *scratch, PyObject *object);
const Py_buffer *scratch_view(struct scratch *scratch, PyObject *object);
bool scratch_hold(struct scratch *scratch, PyObject *owned);

/* number.c */

int64_t integer_load(const struct type *type, const void *from);
PyObject *integer_from_c(const struct type *type, const void *from);
/* Whether an object stands for an integer: not a float, a string or an array. Sets no error. */
bool integer_like(PyObject *value);
bool integer_to_c(size_t size, bool is_signed, PyObject *value, void *to);
bool float_to_c(size_t size, PyObject *value, void *to);

/* value.c */

/* `length` receives a buffer's size, or UNKNOWN_LENGTH for a bare address. */
bool address_to_c(PyObject *value, bool writable, void **to, Py_ssize_t *length,
                  struct scratch *scratch);
bool value_to_c(struct type *type, PyObject *value, void *to, struct scratch *scratch);
PyObject *value_from_c(struct type *type, const void *from);
/* A tuple of the items of a list-like value, which no other thread can change. */
PyObject *list_items(const struct type *element, PyObject *value);
bool items_to_c(struct type *element, PyObject *items, void *to, struct scratch *scratch);
PyObject *list_from_c(struct type *element, const void *from, size_t count);

/* kernel.c */

bool kernel_init(void);
bool kernel_arguments_to_c(PyObject *value, void **to, struct scratch *scratch);

/* handle.c */

struct handle {
    PyObject ob_base;
    struct type *type;
    void *where; /* &value, or the memory that `_ptr` named */
    uint64_t value;
    PyObject *kept; /* what the object behind the handle points into, or NULL */
};

extern PyTypeObject handle_class;

PyObject *handle_from_c(struct type *type, const void *from);
bool handle_to_c(struct type *type, PyObject *value, void *to, struct scratch *scratch);

/* record.c */

/* A struct or union, an array of anything, or a view of a part of one. */
struct record {
    PyObject ob_base;
    struct type *type;
    char *data;
    size_t size;
    struct record *root; /* the owner of a view's memory; NULL in the owner */
    void *allocation;    /* NULL in views, and where `_ptr` named the memory */
    PyObject *pins;      /* in the owner: a dict, see pins.c */
};

extern PyTypeObject record_class;

struct record *record_new(struct type *type, size_t count);
PyObject *record_view(struct record *parent, struct type *type, char *data);
struct record *record_cast(struct type *type, PyObject *value);

/* field.c */

PyGetSetDef *field_accessors(const struct type *type);
PyObject *field_get(PyObject *self, void *closure);

/* pins.c */

struct pin {
    const struct field *field; /* NULL for an item of a list */
    uint64_t stored;           /* the pointer or handle that was written */
    Py_ssize_t length;         /* of what it points to */
    bool is_object;            /* the value is a callable or its data, as the user gave it */
};

/* Writes `pin.stored`, and pins `value` unless that is NULL. */
bool pin_store(struct record *record, char *at, struct pin pin, PyObject *value);
/* A new reference, or NULL if nothing is pinned. Either way, `pin->stored` is what `at` holds. */
PyObject *pin_get(struct record *record, const char *at, struct pin *pin);
/* Copies a record's bytes together with their pins. */
bool pins_copy(struct record *to, char *at, struct record *from);
/* Before a call: checks lengths, and holds what the record points to. */
bool pins_check(struct record *record, struct scratch *scratch);

/* owned.c */

struct owned {
    PyObject ob_base;
    cushim_ref ref;    /* constant; 0 if there was nothing to own */
    PyObject *handle;  /* constant: a handle, an address, or None for a callback */
    atomic_bool ended; /* by us; it is all that can be known of a callback's ref */
    PyObject *buffer;  /* registered memory, which must outlive its registration; or NULL */
};

extern PyTypeObject owned_class;

/* Consumes the ref and `handle`, even when `handle` is NULL. */
PyObject *owned_new(cushim_ref ref, PyObject *handle, PyObject *buffer);
bool owned_enter(PyObject *owned, unsigned flags, cushim_scope *scope);

/* scope.c */

extern PyTypeObject scope_class;

PyObject *scope_new(PyObject *owned, PyObject *unused);

/* interpreter.c */

bool interpreter_init(void);
bool interpreter_is_closing(void);
cushim_client *interpreter_client(bool queued);
/* From any thread. False, with no exception, once the interpreter is going away. */
bool interpreter_attach(PyGILState_STATE *state);

/* callback.c */

struct closure;

/* How many closures a library thread might be running right now. */
extern atomic_size_t direct_closures;

/* Whether this thread is inside a direct closure's call or drop. */
bool is_in_direct_callback(void);
bool is_python_callable(PyObject *value);
struct closure *closure_new(PyObject *callable, PyObject *data, bool queued);
/* From any thread. */
void closure_drop(void *pointer);
/* Sets the closure of this thread's callbacks without user data, and returns the previous one. */
struct closure *closure_lend(struct closure *closure);
/* Visits the callback fields of a record and of those nested in it, until a visit fails. */
typedef bool callback_visitor(void *state, char *base, const struct field *field);
bool each_callback_field(const struct type *type, char *base, callback_visitor *visit, void *state);
/* Turns the trampolines in a record that the library filled back into Python objects. */
bool closures_recover(struct record *record);

/* binding.c, call.c, scalar.c, inputs.c, outputs.c, variant.c and registration.c */

enum { ANSWER_BITS = 5 };

/* The `self` of a function of the module. Constant once made, but for its atomic fields. */
struct binding {
    PyObject ob_base;
    const struct function *function;
    struct library *library;
    PyObject *bare_success; /* (ok,), shared by all calls without outputs */
    PyObject *doc;
    PyMethodDef method;
    uint8_t arguments, outputs;
    bool owned;
    bool is_bare;                   /* a success has nothing to return or write back */
    const struct type *only_output; /* of a scalar call, or NULL */
    _Atomic any_function warm_shim; /* of a getter, set once a call has succeeded */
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
    void **data_at;                       /* where its closure goes; NULL if there is no place */
    cushim_ref ref;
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

/* The shim, if the thread may stay attached for this call. Even a getter can wait: for the dynamic
 * loader on its first call, and, when it fails, for a log callback on another thread, which may
 * itself be waiting for the interpreter. */
static inline any_function attached_shim(const struct binding *binding)
{
    return atomic_load(&direct_closures) == 0 ? atomic_load(&binding->warm_shim) : NULL;
}

extern PyTypeObject binding_class;

PyObject *binding_new(struct library *library, const struct member *member);
/* Puts positional and keyword arguments in the order of the parameters. */
bool binding_sort(const struct binding *binding, PyObject *const *arguments, Py_ssize_t count,
                  PyObject *keywords, PyObject **sorted, bool *queued);
PyObject *call(PyObject *self, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords);
/* The fastest function that can serve the binding. */
PyCFunction choose_entry(struct binding *binding);
int64_t call_plain(struct binding *binding, union slot *slots);
any_function call_shim(struct library *library, const struct form *form);
bool inputs_convert(struct frame *frame, PyObject *const *arguments);
/* The value of the integer parameter `index`, whether it is passed by value or by pointer. */
int64_t frame_integer(const struct frame *frame, int index);
/* A result tuple that holds only the status so far. */
PyObject *outputs_start(const struct binding *binding, int64_t status);
PyObject *outputs_convert(const struct binding *binding, struct frame *frame, int64_t status);
bool variant_prepare(struct frame *frame, int index);
PyObject *variant_output(const struct frame *frame, int index);
bool options_check(struct frame *frame, int index);
bool registration_from_arguments(struct frame *frame, int index);
bool registration_from_record(struct frame *frame, int index, struct record *record);

/* library.c, runtime.c and module.c */

extern PyTypeObject library_class;

PyObject *library_new(struct library *library, PyObject *globals);
/* Whether a class is one of the enums of any library. Sets no error. */
bool is_our_enum(const PyTypeObject *class);
/* Borrowed, or NULL with no error while nothing has made the class. */
PyTypeObject *enum_class_if_made(const struct type *type);
bool runtime_init(PyObject *module);

#endif
