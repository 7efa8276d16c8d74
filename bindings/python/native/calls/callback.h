/* Python callables as closures. */
#ifndef CUSHIM_PYTHON_CALLBACK_H
#define CUSHIM_PYTHON_CALLBACK_H

#include "values/pins.h"

struct closure;

bool closures_init(void);
struct closure *closure_new(PyObject *callable, PyObject *data, bool queued, bool listens);
/* From any thread. */
void closure_drop(void *pointer);
/* Sets the closure of this thread's callbacks without user data, and returns the previous one. */
struct closure *closure_lend(struct closure *closure);
/* Visits the callback fields of a record and of those nested in it, until a visit fails. */
typedef bool callback_visitor(void *state, char *base, const struct field *field);
bool each_callback_field(const struct type *type, char *base, callback_visitor *visit, void *state);
bool has_callback_field(const struct type *type);
/* No closure is freed between these, which go around the library's call and the next function. */
void closures_begin_reading(void);
void closures_end_reading(void);
/* Turns the trampolines in a record that the library filled back into Python objects. */
bool closures_recover(struct record *record);

#endif
