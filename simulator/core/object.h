/* Everything that has a handle.
 *
 * A handle is the address of a slot. Slots are never given back to malloc, so any value can be
 * checked, and an ended object stays readable. The slot that ended last is the next one to be
 * used, as in the real driver. An object ends its children when it ends. */
#ifndef SIM_OBJECT_H
#define SIM_OBJECT_H

#include "core/core.h"

/* A kind for what the caller did not create and cannot destroy. */
enum { BORROWED = CUSHIM_SIM_KINDS };

enum end { END_FREED, END_RECLAIMED };

struct object {
    atomic_bool live; /* may be read without the lock; must come first */
    int kind;
    enum end end;
    uint64_t serial;
    struct type *type;
    struct object *parent, *children;
    struct object *previous, *next; /* siblings; `next` also links free slots */
};

enum { MAX_CHUNKS = 24 };

struct type {
    const char *name;
    size_t size;
    CUresult bad_handle;        /* the answer to a null handle */
    bool crashes;               /* on any other that is not live, instead of that answer */
    bool keeps_slot;            /* `finish` or its like calls object_recycle */
    void (*finish)(void *self); /* runs once the children have ended */

    unsigned char *_Atomic chunks[MAX_CHUNKS]; /* each twice the size of the one before */
    struct object *free_slots;
    struct type *next;
};

uint64_t next_serial(void);

/* Zeroed and live. */
void *object_create(struct type *type, int kind, void *parent);
/* Makes an ended object that kept its slot live again, as a new one. */
void object_revive(void *self);
void object_end(void *self, enum end end);
void object_recycle(void *self);

/* The slot, live or not, or NULL. This and object_live need no lock. */
void *object_slot(const struct type *type, const void *handle);
void *object_live(const struct type *type, const void *handle);

/* Succeeds if the handle is a live object of the type, which it may then be used as. */
CUresult object_check(const struct type *type, const void *handle);
/* The same for a call that destroys it: a failure counts as an invalid free of that kind. */
CUresult object_check_free(const struct type *type, int kind, const void *handle);
void count_invalid_free(int kind);

static inline CUresult invalid_free(int kind, CUresult status)
{
    count_invalid_free(kind);
    return status;
}

/* Whether the object that had this serial is still live, after a wait. */
bool object_survives(const void *self, uint64_t serial);

#endif
