/* When a getter may stay attached to the interpreter although callbacks exist. */
#ifndef CUSHIM_PYTHON_SEATS_H
#define CUSHIM_PYTHON_SEATS_H

#include "base/cpython.h"

/* Only seats_init needs an attached thread, or sets an exception. */

enum callback_class {
    CALLBACK_OF_WORK, /* the GPU's work waits for it, as for a host function */
    CALLBACK_LISTENS, /* it stays registered, and may run under a lock of the library's */
    CALLBACK_OPAQUE,  /* nothing says when it is about to attach, or it cannot be put off */
};

struct seat {
    _Alignas(64) const void *_Atomic thread;
};

/* How many callbacks a thread inside the library may run. With none, a getter needs no seat. */
extern atomic_size_t direct_callbacks;

bool seats_init(void);
void seats_add_callback(enum callback_class class);
void seats_remove_callback(enum callback_class class);

/* NULL if the getter must detach. `ignores_work` says that it never waits for the GPU's work. */
struct seat *seat_take(bool ignores_work);

static inline void seat_leave(struct seat *seat)
{
    /* Pairs with the load in seats_are_vacated. */
    atomic_store_explicit(&seat->thread, NULL, memory_order_release);
}

/* Around all that a callback does in the interpreter. No seat is taken meanwhile. */
void seats_close(void);
void seats_open(void);
/* While they are closed. False if another thread's getter does not return, and so may be waiting
 * for this thread. */
bool seats_are_vacated(void);

#endif
