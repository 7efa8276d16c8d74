"""The real NVRTC, which needs no GPU."""

import weakref

import pytest

from cushim import nvrtc
from support import Token, ok, together

SOURCE = b'#include "n.h"\ntemplate <int I> __global__ void fill(int *out) { *out = I + N; }'


def create(source=SOURCE):
    return ok(nvrtc.nvrtcCreateProgram_owned(source, b"fill.cu", 1, [b"#define N 1000"], ["n.h"]))


def compile_to_ptx(number):
    with create() as program:
        name = f"fill<{number}>"
        ok(nvrtc.nvrtcAddNameExpression(program, name))
        ok(nvrtc.nvrtcCompileProgram(program, 1, [b"--std=c++17"]))
        ptx = b" " * ok(nvrtc.nvrtcGetPTXSize(program))
        ok(nvrtc.nvrtcGetPTX(program, ptx))
        return ptx, ok(nvrtc.nvrtcGetLoweredName(program, name))


def test_eight_threads_compile():
    for number, (ptx, name) in enumerate(together(8, compile_to_ptx)):
        assert b".entry " + name in ptx
        assert b" %d;" % (1000 + number) in ptx


def test_an_error_comes_with_its_log():
    with create(b"nonsense") as program:
        (status,) = nvrtc.nvrtcCompileProgram(program, 0, None)
        assert nvrtc.nvrtcGetErrorString(status) == (0, b"NVRTC_ERROR_COMPILATION")
        log = bytearray(ok(nvrtc.nvrtcGetProgramLogSize(program)))
        ok(nvrtc.nvrtcGetProgramLog(program, log))
        assert b"fill.cu(1)" in log
        with pytest.raises(ValueError, match="'log': too short"):
            nvrtc.nvrtcGetProgramLog(program, log[1:])


def test_an_empty_log_leaves_the_shared_one_byte_object_alone():
    with create() as program:
        ok(nvrtc.nvrtcCompileProgram(program, 0, []))
        assert ok(nvrtc.nvrtcGetProgramLogSize(program)) == 1
        ok(nvrtc.nvrtcGetProgramLog(program, b" "))
    assert b" "[0] == 32


def test_destroying_clears_the_handle():
    program = ok(nvrtc.nvrtcCreateProgram(b"", None, 0, None, None))
    ok(nvrtc.nvrtcDestroyProgram(program))
    assert int(program) == 0


def test_a_flow_callback_cancels_and_lives_as_long_as_its_program():
    token = Token()
    alive = weakref.ref(token)
    with create() as program:
        ok(nvrtc.nvrtcSetFlowCallback(program, lambda data, _: data is alive(), token))
        del token
        assert nvrtc.nvrtcCompileProgram(program, 0, None) == (
            nvrtc.nvrtcResult.NVRTC_ERROR_CANCELLED,
        )
        assert alive()
    assert not alive()
