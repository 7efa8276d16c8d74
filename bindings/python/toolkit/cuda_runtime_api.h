/* Stands in for the toolkit's header, for the package's copy of the simulator. */
#include <cushim_cudart_types.h>
