"""A program with a mistake, which knows nothing of cushim. `cushim run` explains it."""

import ctypes as c

cuda = c.CDLL("libcuda.so.1")
context, stream = c.c_void_p(), c.c_void_p()
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(c.byref(context), 0)
cuda.cuCtxSetCurrent(context)
cuda.cuStreamCreate(c.byref(stream), 0)
cuda.cuStreamDestroy_v2(stream)
cuda.cuStreamSynchronize(stream)
