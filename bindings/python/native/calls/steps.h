/* The steps of a call, in the order in which call.c takes them. */
#ifndef CUSHIM_PYTHON_STEPS_H
#define CUSHIM_PYTHON_STEPS_H

#include "calls/frame.h"
#include "owned/loan.h"
#include "values/pins.h"

/* keywords.c */

/* Puts positional and keyword arguments in the order of the parameters. */
bool keywords_sort(const struct binding *binding, PyObject *const *arguments, Py_ssize_t count,
                   PyObject *keywords, PyObject **sorted, bool *queued);

/* inputs.c, with the help of variant.c and registration.c */

bool inputs_convert(struct frame *frame, PyObject *const *arguments);
bool variant_prepare(struct frame *frame, int index);
/* Whether the list that a parameter's selector names holds its one choice. */
bool option_is_chosen(const struct frame *frame, int index);
/* operands.c: holds kernels' arguments and device arrays against what the call does with them. Sets
 * `*index` to the parameter at fault. */
bool operands_check(const struct frame *frame, int *index);
bool options_check(struct frame *frame, int index);
bool registration_from_arguments(struct frame *frame, int index);
bool registration_from_record(struct frame *frame, int index, struct record *record);

/* effects.c, after a call that has succeeded */

/* Has the frame's loan last as long as what the call queued or registered. */
void effect_keep_loan(const struct binding *binding, struct frame *frame, struct loan *loan);
/* Ends the loans, up to `so_far`, of the work that the call has waited for. */
void effect_end_loans(const struct binding *binding, const struct frame *frame, uint64_t so_far);

/* outputs.c, with the help of variant.c */

/* A result tuple that holds only the status so far. */
PyObject *outputs_start(const struct binding *binding, int64_t status);
PyObject *outputs_convert(const struct binding *binding, struct frame *frame, int64_t status);
PyObject *variant_output(const struct frame *frame, int index);

#endif
