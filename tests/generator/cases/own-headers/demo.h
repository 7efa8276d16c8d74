#include <stdlib.h>

#include "demo_api.h"
#include "other.h"
#include "types.h"
