#include "other.h"

#define API_CONSTANT 1
int demoUse(otherReached *reached);
