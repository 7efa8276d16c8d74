/* What the command and the forwarder share: the generated description of the driver's functions,
 * and the names by which the one tells the other what to do. */
#ifndef CUSHIM_RUN_TABLES_H
#define CUSHIM_RUN_TABLES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The forwarder links the real driver by this name, since it has taken the driver's own. */
#define RUN_DRIVER_NAME "libcushim_driver.so"
/* "-", a real path, or for a file with no name, such as a pipe, DEVICE:INODE:/proc/PID/fd/N. */
#define RUN_TRACE_VARIABLE "CUSHIM_RUN_TRACE"
#define RUN_FAIL_VARIABLE "CUSHIM_RUN_FAIL"

enum run_form {
    RUN_SIGNED,
    RUN_UNSIGNED,
    RUN_FLOAT,
    RUN_ADDRESS,
    RUN_TEXT,      /* a pointer to a string */
    RUN_CHARACTER, /* of a buffer that holds one */
    RUN_ENUM,
    RUN_RECORD,
    RUN_ARRAY,
    RUN_BYTES
};

/* An enumerator, or a field with its offset. A list of them ends with a NULL name. */
struct run_member {
    const char *name;
    int64_t value;
    const struct run_type *type;
};

struct run_type {
    enum run_form form;
    uint32_t size;
    const struct run_type *item;
    const struct run_member *members;
};

/* For all but the first, the argument's word is the address of a value of the type. */
enum run_passing { RUN_VALUE, RUN_COPY, RUN_IN, RUN_OUT, RUN_INOUT };

/* A list of them ends with a NULL name. */
struct run_parameter {
    const char *name;
    const struct run_type *type;
    enum run_passing passing;
    uint8_t counter; /* the position, from 1, of the parameter that counts its items; or 0 */
    int8_t length;   /* to be added to that count; without a counter, 0 means a single value */
};

struct run_function {
    const char *symbol, *name;
    const char *family; /* the name without its ABI version */
    const struct run_parameter *parameters;
    bool per_thread;
};

struct run_library {
    const char *soname, *variable;
    const char *probe; /* a function that every driver has */
    const struct run_type *statuses;
    size_t function_count;
};

extern const struct run_function run_functions[];
extern const struct run_library run_library;

/* Whether `name` is the function's symbol, its name or that of its family. */
bool run_is_called(const struct run_function *function, const char *name);
/* NULL if no enumerator has that value. */
const char *run_enumerator(const struct run_type *type, int64_t value);

#endif
