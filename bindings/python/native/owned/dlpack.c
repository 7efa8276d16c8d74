/* DLPack capsules. A tensor refers to no Python object, so its deleter needs no interpreter: any
 * thread may call it, attached or not, also after the interpreter has ended. */
#include "base/number.h"
#include "owned/share.h"

#include <stdlib.h>

/* The layouts of DLPack's ABI: the one that has no version, and 1.0. */

struct dl_tensor {
    void *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t type_code, type_bits;
    uint16_t type_lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
};

struct dl_legacy {
    struct dl_tensor tensor;
    void *manager;
    void (*deleter)(struct dl_legacy *);
};

struct dl_versioned {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(struct dl_versioned *);
    uint64_t flags;
    struct dl_tensor tensor;
};

enum { DL_READ_ONLY = 1 };

struct managed_tensor {
    union {
        struct dl_legacy legacy;
        struct dl_versioned versioned;
    };
    struct share *share;
    int64_t extents[]; /* the shape, then the strides */
};

static const char legacy_name[] = "dltensor", versioned_name[] = "dltensor_versioned";

static void delete_tensor(struct managed_tensor *managed)
{
    share_put(managed->share);
    free(managed);
}

static void delete_legacy(struct dl_legacy *legacy)
{
    delete_tensor(legacy->manager);
}

static void delete_versioned(struct dl_versioned *versioned)
{
    delete_tensor(versioned->manager);
}

/* A consumer that takes the tensor renames the capsule. */
static void delete_if_unused(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, legacy_name) || PyCapsule_IsValid(capsule, versioned_name))
        delete_tensor(PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule)));
}

static bool read_extents(PyObject *shape, const struct dl_tensor *tensor)
{
    uint64_t stride = 1;
    for (int32_t i = tensor->rank; i-- > 0; stride *= (uint64_t)tensor->shape[i]) {
        if (!integer_to_c(sizeof(int64_t), true, PyTuple_GET_ITEM(shape, i), &tensor->shape[i]))
            return false;
        tensor->strides[i] = (int64_t)stride;
    }
    return true;
}

PyObject *dlpack_capsule(PyObject *self, PyObject *arguments)
{
    struct dl_tensor tensor = {.type_lanes = 1};
    unsigned long long address;
    PyObject *shape;
    int is_versioned;
    if (!PyArg_ParseTuple(arguments, "K(ii)(bb)O!p", &address, &tensor.device_type,
                          &tensor.device_id, &tensor.type_code, &tensor.type_bits, &PyTuple_Type,
                          &shape, &is_versioned))
        return NULL;
    tensor.data = (void *)(uintptr_t)address;
    tensor.rank = (int32_t)PyTuple_GET_SIZE(shape);
    struct managed_tensor *managed =
        malloc(sizeof *managed + 2 * (size_t)tensor.rank * sizeof(int64_t));
    if (!managed)
        return PyErr_NoMemory();
    tensor.shape = managed->extents;
    tensor.strides = managed->extents + tensor.rank;
    struct share *share = managed->share = share_of(self);
    atomic_fetch_add(&share->users, 1);
    if (is_versioned)
        managed->versioned = (struct dl_versioned){
            1, 0, managed, delete_versioned, share->is_readonly ? DL_READ_ONLY : 0, tensor};
    else
        managed->legacy = (struct dl_legacy){tensor, managed, delete_legacy};

    PyObject *capsule =
        read_extents(shape, &tensor)
            ? PyCapsule_New(managed, is_versioned ? versioned_name : legacy_name, delete_if_unused)
            : NULL;
    if (!capsule)
        delete_tensor(managed);
    return capsule;
}
