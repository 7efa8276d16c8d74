/* What a launch's arguments lead to. */
#ifndef CUSHIM_CHECK_ARGUMENTS_H
#define CUSHIM_CHECK_ARGUMENTS_H

#include "../objects/kernels.h"
#include "check.h"

CSM_PRIVATE_BEGIN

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
