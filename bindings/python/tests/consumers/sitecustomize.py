"""Prepares each process of compare.py, also those that the tests spawn."""

import ctypes
import os

import numpy

numpy.row_stack = numpy.vstack  # NumPy 2.5 dropped it, and numba-cuda names it

# Loaded first, so that NVIDIA's bindings find the same library under its soname.
library = ctypes.CDLL(os.environ.get("CUSHIM_CUDA_LIBRARY", "libcuda.so.1"))
ON_SIMULATOR = hasattr(library, "cushim_sim_table")

if os.environ["COMPARE_REPLACE"]:
    import cushim

    cushim.replace_cuda_bindings()
