"""Reports name Python lines, though ctypes gives up the interpreter's lock as frameworks do."""

import ctypes
import sys
import threading

shims = ctypes.CDLL(sys.argv[1])
reports = []
handler = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_void_p)(
    lambda text, _: reports.append(text.decode())
)
shims.cushim_set_report_handler(handler, None)

context = ctypes.c_void_p()
assert shims.cushim_cuInit(0) == 0
assert shims.cushim_cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0

FRAMEWORK = """
class Tensor:
    def __init__(self):
        self.address = ctypes.c_uint64()
        shims.cushim_cuMemAlloc_v2(ctypes.byref(self.address), ctypes.c_size_t(64))

    def free(self):
        return shims.cushim_cuMemFree_v2(self.address)
"""
PROGRAM = """
def train():
    shims.cushim_cuCtxSetCurrent(context)
    tensor = Tensor()
    list(map(Tensor.free, [tensor]))
    tensor.free()
"""
names = {"ctypes": ctypes, "shims": shims, "context": context}
exec(compile(FRAMEWORK, "/env/site-packages/framework.py", "exec"), names)
exec(compile(PROGRAM, "/home/caf\u00e9\n.py", "exec"), names)
thread = threading.Thread(target=names["train"])
thread.start()
thread.join()
shims.cushim_set_report_handler(None, None)

(report,) = reports
for verb, line, inner in (
    ("created", 4, "5 in __init__"),
    ("destroyed", 5, "8 in free"),
    ("called", 6, "8 in free"),
):
    expected = (
        f"\n  {verb} at\n    /home/caf\u00e9?.py:{line} in train"
        f"\n    /env/site-packages/framework.py:{inner}\n"
    )
    assert expected in report, report
