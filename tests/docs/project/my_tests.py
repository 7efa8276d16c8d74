import ctypes

assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
