/* What a create does when memory has run out. Its entry point is cushim_create_retry. */
#ifndef CUSHIM_PRESSURE_H
#define CUSHIM_PRESSURE_H

#include "../base/platform.h"

CSM_PRIVATE_BEGIN

void csm_pressure_start(void);

CSM_PRIVATE_END

#endif
