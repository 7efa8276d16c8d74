/* A kernel's name and parameters, and what its arguments lead to. */
#ifndef CUSHIM_CHECK_SIGNATURES_H
#define CUSHIM_CHECK_SIGNATURES_H

#include "check.h"

CSM_PRIVATE_BEGIN

/* Of a kernel's arguments, those that end within so many bytes are kept. */
enum { ARGUMENT_BYTES = 4096 };

/* Immutable and never freed, so that it outlasts its module. Kernels that are alike share one. */
struct signature {
    struct link link;
    uint64_t hash;
    const char *name;
    uint32_t count, size;
    struct argument_slot {
        uint32_t offset, size;
    } slots[];
};

struct known_kernel {
    const struct signature *signature; /* NULL if the driver will not say */
    uint64_t handle;                   /* the driver's */
    bool is_function;                  /* and not a library's kernel */
};

void csm_signatures_start(void);

/* See cushim_launch for `function_of`. Needs no lock to be held. Most drivers tell where parameters
 * end only by failing, which log callbacks hear; unless `insist`, a signature then has none. */
struct known_kernel csm_know_kernel(cushim_driver *driver, uint64_t handle,
                                    uint64_t (*function_of)(uint64_t), bool insist);

/* Copies a launch's arguments, given in either form, into `signature->size` bytes. */
void csm_pack_arguments(const cushim_driver *driver, const struct signature *signature,
                        const void *parameters, const void *extra, unsigned char *bytes);

/* arguments.c */

/* An aligned word among the arguments. Starts as {0}. */
struct argument_word {
    uint64_t value;
    uint32_t index, offset, size; /* of its argument; within that; of that */
    uint32_t next;
};

bool csm_next_word(const struct signature *signature, const unsigned char *bytes,
                   struct argument_word *word);
/* "argument 1 = 0x..." */
void csm_say_word(struct message *message, const struct argument_word *word);

/* A line for each pointer among them; unless `in_full`, only for those that look wrong. `serial` is
 * that of their launch. */
void csm_say_arguments(struct message *message, int indent, const struct signature *signature,
                       const unsigned char *bytes, uint64_t serial, bool in_full);

CSM_PRIVATE_END

#endif
