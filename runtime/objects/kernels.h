/* What a launch of a kernel uses: its module, and whatever its arguments point into. */
#ifndef CUSHIM_KERNELS_H
#define CUSHIM_KERNELS_H

#include "graphs.h"

CSM_PRIVATE_BEGIN

void csm_kernels_start(void);

/* With the holders' lock: a library has handed this out, perhaps for another kernel than before. */
void csm_kernel_handed_out(uint64_t kernel, cushim_ref whole);
/* With the holders' lock. SIZE_MAX unless it has been learnt. */
size_t csm_known_parameter_count(uint64_t kernel, const char *name);

CSM_PRIVATE_END

#endif
