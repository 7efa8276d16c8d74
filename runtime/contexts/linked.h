/* The driver links a graph to its clones and execs, and does not lock those links. To destroy one
 * of them while another thread copies or destroys another can crash it, though the two threads
 * share no handle. A binding cannot keep its finalizers clear of that, so the gate does:
 * - the release of a linked kind is an exclusive access with this key;
 * - a shim that makes or destroys one, or adds, sets or removes a node, raises a barrier with it.
 * The key is the same for all, since child graphs and updates tie one family to another. */
#ifndef CUSHIM_LINKED_H
#define CUSHIM_LINKED_H

#include "gate.h"

CSM_PRIVATE_BEGIN

static inline bool csm_is_linked(const cushim_kind *kind)
{
    return kind->traits && kind->traits->linked;
}

static inline struct gate_key csm_linked_key(void)
{
    return (struct gate_key){GATE_LINKED, 0};
}

CSM_PRIVATE_END

#endif
