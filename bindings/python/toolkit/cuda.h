/* Stands in for the toolkit's header, for the package's copy of the simulator. */
#include <cushim_cuda_types.h>
