"""The CUDA driver API, with the calling convention of cuda.bindings.driver."""

from cushim._native import open_library as _open_library

# Each function, class and constant is made when it is first used.
_library = _open_library("cuda", globals())
__getattr__ = _library.lookup
load_library = _library.load_library
has_function = _library.has_function
function_pointers = _library.function_pointers
unbound_functions = _library.unbound_functions


def __dir__() -> list[str]:
    return sorted({*globals(), *_library.names()})
