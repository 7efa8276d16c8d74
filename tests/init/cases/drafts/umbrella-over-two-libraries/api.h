/* Listing the part makes what it includes in quotes look like a part too. */
#include <api_draw.h>
