/* `_ptr` gives only an address. If that lies in a record, the view must share the record's pins,
 * so every owner whose address has been given out is in a tree, sorted by address.
 *
 * The tree holds no references: an owner leaves it before its memory is freed. So the ranges never
 * overlap, but an owner that is found may be on its way out. */
#include "values/exposed.h"

#include "base/system.h"

#include <search.h>

/* Its holder never detaches, so os.fork waits until it is free. One of Python's own could be handed
 * to a thread that the child lacks. */
static system_mutex lock = SYSTEM_MUTEX_INIT;
static void *owners; /* guarded by the lock */

#if PY_VERSION_HEX < 0x030e0000
#define PyUnstable_EnableTryIncRef(object) ((void)0)
#define PyUnstable_TryIncRef(object) (Py_REFCNT(object) > 0 && Py_NewRef(object))
#endif

/* Records that overlap are equal. */
static int compare(const void *left, const void *right)
{
    const struct record *a = left, *b = right;
    if ((uintptr_t)a->data < (uintptr_t)b->data)
        return (uintptr_t)b->data - (uintptr_t)a->data < a->size ? 0 : -1;
    return a->data != b->data && (uintptr_t)a->data - (uintptr_t)b->data >= b->size;
}

bool exposed_add(struct record *record)
{
    struct record *owner = record->root ? record->root : record;
    if (!owner->allocation || atomic_load(&owner->exposed))
        return true;
    PyUnstable_EnableTryIncRef((PyObject *)owner);
    system_lock(&lock);
    bool added = tsearch(owner, &owners, compare) != NULL;
    system_unlock(&lock);
    if (added)
        atomic_store(&owner->exposed, true);
    return added || PyErr_NoMemory();
}

void exposed_remove(struct record *owner)
{
    if (!atomic_load(&owner->exposed))
        return;
    system_lock(&lock);
    tdelete(owner, &owners, compare);
    system_unlock(&lock);
}

struct record *exposed_find(char *address)
{
    const struct record key = {.data = address};
    struct record *owner = NULL;
    system_lock(&lock);
    struct record **node = (struct record **)tfind(&key, &owners, compare);
    if (node && PyUnstable_TryIncRef((PyObject *)*node))
        owner = *node;
    system_unlock(&lock);
    return owner;
}
