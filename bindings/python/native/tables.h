/* What `cushim generate --target python` writes: tables that describe a library's types and
 * functions. The rest of this folder interprets them, and knows no library by name.
 *
 * One entry names another of the same array by its distance, so 0 means none. */
#ifndef CUSHIM_PYTHON_TABLES_H
#define CUSHIM_PYTHON_TABLES_H

#include <cushim.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TABLES_FORMAT 2
#define MAX_PARAMETERS 36

_Static_assert(sizeof(void *) == 8 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "a narrow value is stored at the start of a 64-bit slot");

typedef void (*any_function)(void);

/* One C argument. A record is here by its address. */
union slot {
    uint64_t integer;
    float single;
    double real;
    void *pointer;
    any_function function;
};

enum kind {
    KIND_INT,
    KIND_BOOL,
    KIND_FLOAT,
    KIND_ENUM,
    KIND_HANDLE, /* a typedef of an integer or a pointer, which has a class of its own */
    KIND_RECORD,
    KIND_ADDRESS,
    KIND_STRING,
    KIND_BYTES,     /* char[count] */
    KIND_ARRAY,     /* element[count] */
    KIND_LIST,      /* a pointer to elements */
    KIND_ARGUMENTS, /* a kernel's arguments */
};

/* What else a handle or an address takes in place of itself. */
enum protocol { PROTOCOL_NONE, PROTOCOL_NUMBER, PROTOCOL_STREAM, PROTOCOL_DEVICE_MEMORY };

struct constant {
    const char *name;
    int64_t value;
};

struct type {
    const char *name; /* with its module, if it has a class */
    uint8_t kind, protocol;
    bool is_signed, is_pointer;
    uint8_t inner; /* further fields, of nested structs, that a box of this record needs */
    uint32_t size, align;
    uint32_t count;       /* of elements, fields or enumerators */
    struct type *element; /* of an array or list; for a handle, another that it accepts */
    struct type *base;    /* of a handle or enum: the driver's type for the same thing, or NULL */
    const struct field *fields;
    const struct constant *enumerators;
    const char *const *docs;         /* of each enumerator; it, or any of them, may be NULL */
    const struct callback *callback; /* set if this is a function pointer */
    void *_Atomic made;              /* the class; written once, by lazy_publish */
};

/* The siblings that say which bytes a strided copy touches, while `tag` holds either value.
 * `element` holds the bytes in a unit of the width. */
struct box {
    int8_t x, width, pitch, y, height, rows, z, depth, element, tag;
    int64_t tag_values[2];
};

enum manner {
    MANNER_PLAIN,
    MANNER_TEXT,    /* bytes that are read up to the first null */
    MANNER_COUNTED, /* a list that sets its length's field when it is assigned */
    MANNER_ONE,     /* an integer, or a struct of them, that starts as 1 */
    MANNER_PAIRED,  /* a list that a method sets together with the next field and their length */
};

struct field {
    const char *name;
    struct type *type;
    uint32_t offset;
    int8_t length;               /* the field that counts this one's items or bytes */
    int8_t data;                 /* of a callback: the field with its user data */
    int8_t kernel, other_kernel; /* of arguments: the first of these that is not null takes them */
    bool or_next;                /* of arguments: the next field may hold them instead */
    uint8_t unit;                /* the bytes in a unit of the length or width, if not 1 */
    uint8_t manner;
    bool is_data, is_kernel, writable;
    const struct box *box;
};

/* Roles before ROLE_OUT take a Python argument. Those from ROLE_INOUT to ROLE_RESULT give one. */
enum role {
    ROLE_VALUE,
    ROLE_REFERENCE, /* a pointer to one value, which the library may change in place */
    ROLE_BUFFER,
    ROLE_LIST,
    ROLE_OPTIONS, /* a list of addresses, each explained by an item of the selector */
    ROLE_VARIANT, /* a pointer to a value whose type the selector picks */
    ROLE_CALLBACK,
    ROLE_USER_DATA,
    ROLE_INOUT,
    ROLE_OUT,
    ROLE_OUT_BYTES,
    ROLE_OUT_LIST,
    ROLE_OUT_BORROWED, /* receives a pointer to the library's own array */
    ROLE_OUT_VARIANT,
    ROLE_OUT_VARIANTS,
    ROLE_RESULT,       /* what a function without a status returns */
    ROLE_VARIANT_SIZE, /* a pointer to the size of the selector, which is a variant */
};

/* What one value of a selector means. */
struct choice {
    int64_t key;
    struct type *type;
    int64_t size_key; /* for options: the option that holds this buffer's size */
};

struct parameter {
    const char *name;
    struct type *type; /* for pointers with a role, of what they point to */
    uint8_t role;
    int8_t length;   /* the parameter that counts this one's items or bytes */
    int8_t sizes;    /* the list with the size of each variant or piece of memory */
    int8_t selector; /* of a variant, options or a kept buffer; of a callback, its user data */
    int8_t kernel;   /* the parameter that takes these arguments */
    int8_t whole;    /* the parameter whose owner this output keeps alive */
    int16_t extra;   /* added to the length */
    uint8_t unit;    /* the bytes in a unit of the length or width, if not 1 */
    uint8_t choice_count;
    uint8_t tag_field; /* of a record that holds a callback only while this is the one choice */
    bool nullable, writable;
    bool kept;                    /* must live as long as the object that the call makes */
    bool or_next;                 /* of arguments: the next parameter may hold them instead */
    bool on_failure;              /* an output that explains a failure */
    const struct choice *choices; /* of a variant or options; the option that keeps a buffer */
    const struct box *box;
    const struct function *measure; /* gives the length, from the same first arguments */
    const char *former_name;        /* a second keyword, or NULL */
};

struct callback {
    any_function trampoline;
    struct type *result; /* or NULL */
    const struct parameter *parameters;
    uint8_t count;
};

/* A shim for the legacy default stream, then for the per-thread one if there is such. */
struct form {
    int64_t (*call)(any_function shim, union slot *arguments);
    any_function shims[2];
};

/* What a function means for the host buffers that the GPU reads and writes. */
enum effect {
    EFFECT_NONE,
    EFFECT_QUEUES,         /* work on a stream, which may use the call's buffers */
    EFFECT_SETS_NODE,      /* the same, in a graph or an exec */
    EFFECT_AWAITS_STREAM,  /* if it succeeds, the stream's earlier work is done */
    EFFECT_AWAITS_CONTEXT, /* likewise */
};

struct function {
    const char *name;
    const struct parameter *parameters;
    uint8_t count;     /* of parameters */
    uint8_t optional;  /* how many of the last Python arguments default to 0 */
    uint8_t handle;    /* the parameter that `owned` owns */
    bool never_blocks; /* so the thread may stay attached to the interpreter */
    bool loads_code;   /* so a kernel's handle may come to stand for another */
    uint8_t effect;
    int8_t on; /* the parameter with the effect's stream or context; -1 for the current context */
    bool answers;           /* its status is a yes, or else... */
    int32_t no;             /* ...this, neither of which is a failure */
    uint8_t blocking, owns; /* for help(): one of the library's sentences, or 0 */
    struct form plain, owned, closure;
};

/* A name of the module: a class or a function. */
struct member {
    const char *name;
    struct type *type;
    const struct function *function;
    bool owned;
};

/* A name that the module takes from one that is written in Python. */
struct written {
    const char *name, *module;
};

struct unbound {
    const char *name, *reason;
};

struct library {
    const char *name, *module;
    struct library *driver; /* which answers the queries below; the library itself if no other */
    struct type *status;
    int64_t ok, invalid;
    const char *per_thread_switch; /* an environment variable, or NULL */
    uint64_t per_thread_stream;    /* what stream 0 means under that switch */
    const struct function *stream_id, *context_of_stream; /* (stream, &answer); may be NULL */
    /* (kernel, index, &offset, &size) and (kernel, &count), for both types of kernel; likewise */
    const struct function *function_parameter, *function_parameter_count;
    const struct function *kernel_parameter, *kernel_parameter_count;
    /* (handle, ...), whose failure (handle, text) explains; likewise */
    const struct function *log_writer, *log_reader;
    const char *const *sentences;
    cushim_status (*load)(const char *path);
    int (*has)(const char *name);
    const struct member *members; /* sorted by name */
    size_t member_count;
    const struct constant *constants; /* ends with a NULL name */
    const struct written *written;    /* likewise */
    const struct unbound *unbound;    /* likewise */
    _Atomic int per_thread;           /* 0 until the switch is read, then 1 + its value */
};

/* Where every trampoline leads. */
union slot callback_run(const struct callback *callback, const union slot *arguments);

#endif
