/* A garbage collection before the library reports that it is out of memory. */
#ifndef CUSHIM_PYTHON_PRESSURE_H
#define CUSHIM_PYTHON_PRESSURE_H

#include "base/cpython.h"

bool pressure_init(void);

#endif
