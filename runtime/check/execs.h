/* What each executable graph will do. */
#ifndef CUSHIM_CHECK_EXECS_H
#define CUSHIM_CHECK_EXECS_H

#include "arguments.h"

CSM_PRIVATE_BEGIN

enum step_type { STEP_KERNEL, STEP_COPY, STEP_FILL, STEP_VALUE };

/* One node, or one operation of a node of values. Other than for a kernel, its bytes are the
 * addresses of the first and last byte that it touches: a copy's destination, then its source. */
struct step {
    enum step_type type;
    bool is_disabled, is_outdated;     /* the second: its node has parameters that are not known */
    const struct signature *signature; /* of a kernel; may be NULL */
    cushim_ref code;                   /* a kernel's module or library, or 0 */
    const cushim_kind *code_kind;
    uint64_t code_handle;
    uint32_t size;
};

struct step_copy {
    struct step step;
    unsigned char bytes[ARGUMENT_BYTES];
};

/* False past the last, and for an exec that is not known. */
bool csm_exec_step(cushim_ref exec, size_t index, struct step_copy *copy);
/* `launch` is a serial. */
bool csm_exec_has_changed_since(cushim_ref exec, uint64_t launch);

/* Whether its steps are known to be sound, given csm_burials() as it is now; and the news of that.
 */
bool csm_exec_is_cleared(cushim_ref exec, uint64_t burials);
void csm_exec_clear(cushim_ref exec, uint64_t burials);

/* 0 unless cushim saw it made. */
cushim_ref csm_exec_with_handle(uint64_t handle);

CSM_PRIVATE_END

#endif
