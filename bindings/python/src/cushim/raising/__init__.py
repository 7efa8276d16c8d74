"""The same functions, which return only their outputs and raise cushim.Error after a failure.

Classes and constants are the very objects of the plain modules, so the two styles mix freely.
"""

from cushim import Error
from cushim.raising import driver, nvrtc, runtime

__all__ = ["Error", "driver", "nvrtc", "runtime"]
