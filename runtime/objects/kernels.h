/* Each kernel's name and parameters, for graphs and for check mode. No lock may be held. */
#ifndef CUSHIM_KERNELS_H
#define CUSHIM_KERNELS_H

#include "../base/table.h"

CSM_PRIVATE_BEGIN

/* Of a kernel's arguments, check mode keeps those that end within so many bytes. */
enum { ARGUMENT_BYTES = 4096 };

/* Immutable and never freed, so that it outlasts its module. Kernels that are alike share one. */
struct signature {
    struct link link;
    uint64_t hash;
    const char *name;
    uint32_t total;       /* of its slots */
    uint32_t count, size; /* of those that check mode keeps, and their bytes */
    struct argument_slot {
        uint32_t offset, size;
    } slots[];
};

struct known_kernel {
    const struct signature *signature; /* NULL if the driver will not say */
    uint64_t handle;                   /* the driver's */
    bool is_function;                  /* and not a library's kernel */
    bool is_in_bundle;                 /* only from csm_know_kernel_in: it was asked that before */
};

void csm_kernels_start(void);

/* See cushim_launch for `function_of`. Most drivers tell where parameters end only by failing,
 * which log callbacks hear; unless `insist`, a signature then has none. */
struct known_kernel csm_know_kernel(cushim_driver *driver, uint64_t handle,
                                    uint64_t (*function_of)(uint64_t), bool insist);
/* Insists, for a launch that goes into this bundle. */
struct known_kernel csm_know_kernel_in(uint64_t bundle, cushim_driver *driver, uint64_t handle,
                                       uint64_t (*function_of)(uint64_t));

/* Copies a launch's arguments, given in either form, into `signature->size` bytes. */
void csm_pack_arguments(const cushim_driver *driver, const struct signature *signature,
                        const void *parameters, const void *extra, unsigned char *bytes);

/* A library has handed this part out, perhaps for another kernel than before. The holders' lock
 * may be held. */
void csm_kernel_handed_out(uint64_t handle, cushim_ref whole);

/* Grows when a context ends; in check mode also whenever a new part is handed out, or an object
 * ends that may have had some. */
extern _Atomic uint64_t csm_code_edition;

CSM_PRIVATE_END

#endif
