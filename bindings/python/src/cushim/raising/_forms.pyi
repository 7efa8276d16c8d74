# For type checkers only. These derive a raising function's type from the plain one's, so that the
# stubs spell each list of parameters once.
from collections.abc import Callable
from typing import ParamSpec, TypeVar, TypeVarTuple, overload

_P = ParamSpec("_P")
_Ts = TypeVarTuple("_Ts")
_A = TypeVar("_A")
_B = TypeVar("_B")
_C = TypeVar("_C")
_D = TypeVar("_D")
_E = TypeVar("_E")
_F = TypeVar("_F")

def answers(f: Callable[_P, tuple[int]], /) -> Callable[_P, bool]: ...

# For a function whose outputs can be None after a success too.
@overload
def keeps_none(f: Callable[_P, tuple[int, _A]], /) -> Callable[_P, _A]: ...
@overload
def keeps_none(
    f: Callable[_P, tuple[int, _A, _B, *_Ts]], /
) -> Callable[_P, tuple[_A, _B, *_Ts]]: ...
@overload
def raises(f: Callable[_P, tuple[int]], /) -> Callable[_P, None]: ...
@overload
def raises(f: Callable[_P, tuple[int, _A | None]], /) -> Callable[_P, _A]: ...
@overload
def raises(f: Callable[_P, tuple[int, _A | None, _B | None]], /) -> Callable[_P, tuple[_A, _B]]: ...
@overload
def raises(
    f: Callable[_P, tuple[int, _A | None, _B | None, _C | None]], /
) -> Callable[_P, tuple[_A, _B, _C]]: ...
@overload
def raises(
    f: Callable[_P, tuple[int, _A | None, _B | None, _C | None, _D | None]], /
) -> Callable[_P, tuple[_A, _B, _C, _D]]: ...
@overload
def raises(
    f: Callable[_P, tuple[int, _A | None, _B | None, _C | None, _D | None, _E | None]], /
) -> Callable[_P, tuple[_A, _B, _C, _D, _E]]: ...
@overload
def raises(
    f: Callable[_P, tuple[int, _A | None, _B | None, _C | None, _D | None, _E | None, _F | None]], /
) -> Callable[_P, tuple[_A, _B, _C, _D, _E, _F]]: ...

# For a function that is written in Python, and may have no status.
@overload
def written(f: Callable[_P, tuple[int, _A | None]], /) -> Callable[_P, _A]: ...
@overload
def written(f: Callable[_P, _A], /) -> Callable[_P, _A]: ...
