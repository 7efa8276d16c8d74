/* Its part cannot be listed, so a pattern has to reach it. */
#define INSIDE_API
#include <core.h>
#undef INSIDE_API
