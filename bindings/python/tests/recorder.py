"""A library that only reports its calls, and a way to have cuda-bindings call any library.

In a process of its own, report() calls every function of one module through cushim and through
cuda-bindings, with the same arguments. It prints what each gave the library and what each returned.
"""

import ctypes
import functools
import importlib
import inspect
import json
import subprocess
import sys
from pathlib import Path

GENERATED = Path(__file__).parents[3] / "generated/c"
SPECS = {"driver": "cuda", "runtime": "cudart", "nvrtc": "nvrtc"}
COUNT = 3  # every length that a call is given or reports
# For these cuda-bindings takes one item where C has an array.
SINGLES = ("apResources", "BatchDecompressAsync")
KEYWORDS = {"bytes": "numbytes", "format": "pformat", "from": "from_", "input": "input_"}
KEYWORDS |= {"len": "length", "type": "typename"}
ADDRESSES = {"kernelParams", "extra"}  # pointers that are given as integers
VARIANTS = {"value", "data", "handle", "handle_out", "shareableHandle"}
SELECTORS = ["attr", "attrib", "attribute", "attributes", "handleType"]
VALUES = [
    lambda module: 1,
    lambda module: importlib.import_module(".driver", module.__package__).cuuint64_t(1),
    lambda module: b"text",
]
# The model has the types beneath these macros.
MACROS = {"cudaStreamSetAttribute": "cudaStreamAttrValue"}
MACROS |= {"cudaGraphKernelNodeSetAttribute": "cudaKernelNodeAttrValue"}


@functools.cache
def model_of(module):
    return json.loads((GENERATED / f"cushim_{SPECS[module]}.json").read_text())


def redirect(module, library):
    """Has cuda.bindings.MODULE call this library. Its runtime is linked in statically otherwise,
    and needs more of the driver than the simulator has.

    Cython modules call each other through capsules, which they read as they are imported.
    """
    assert f"cuda.bindings.{module}" not in sys.modules
    symbols = {function["name"]: function["symbol"] for function in model_of(module)["functions"]}
    set_pointer = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)(
        ("PyCapsule_SetPointer", ctypes.pythonapi)
    )
    for name, capsule in importlib.import_module(f"cuda.bindings.cy{module}").__pyx_capi__.items():
        if name in symbols and hasattr(library, symbols[name]):
            set_pointer(capsule, ctypes.cast(getattr(library, symbols[name]), ctypes.c_void_p))


def build(module, path):
    """The function that is `wanted` passes `hook` the addresses of its result and arguments. The
    others, which cushim calls to track objects, say that the library is not initialised."""
    lines = [
        f'#include "cushim_{SPECS[module]}_types.h"',
        "int wanted = -1; void (*hook)(void **);",
    ]
    for index, function in enumerate(model_of(module)["functions"]):
        types = [parameter["type"]["spelling"] for parameter in function["parameters"]]
        declared = ", ".join(f"__typeof__({type}) p{i}" for i, type in enumerate(types))
        addresses = "".join(f", (void *)&p{i}" for i in range(len(types)))
        result = function["result"]["spelling"]
        lines.append(
            f"{result} {function['symbol']}({declared or 'void'}) {{"
            f" {result} r = {{{3 if function.get('returns_status') else 0}}};"
            f" if (wanted == {index}) hook((void *[]){{&r{addresses}}}); return r; }}"
        )
    command = ["cc", "-w", "-shared", "-fPIC", f"-I{GENERATED}", "-xc", "-", "-o", path]
    subprocess.run(command, input="\n".join(lines), text=True, check=True)
    return ctypes.CDLL(path)


def is_handle(type):
    pointee = type.get("pointee", {})
    return pointee.get("opaque") or pointee.get("kind") == "function"


def pointee_of(type):
    return None if is_handle(type) else type.get("pointee") or type.get("element")


def is_char(type):
    return type["kind"] == "int" and type["size"] == 1


def is_void(parameter):
    return parameter["type"]["spelling"].replace("const ", "").startswith("void *")


def word(address):
    return ctypes.c_uint64.from_address(address)


class Calls:
    """Arguments and answers that follow from the C types, and differ from place to place."""

    def __init__(self, module, library):
        model = model_of(module)
        self.library, self.functions = library, model["functions"]
        self.records = {record["name"]: record for record in model["records"]}
        self.enums = {enum["name"]: enum["values"] for enum in model["enums"]}
        self.memory = ctypes.create_string_buffer(b"text", 4096)
        self.array = ctypes.create_string_buffer(bytes(range(1, 200)), 4096)
        self.hook = ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_void_p))(self.answer)
        ctypes.c_void_p.in_dll(library, "hook").value = word(ctypes.addressof(self.hook)).value

    def can_be_followed(self, type):
        """Whether it holds a pointer to data or code of the host, which must not be garbage."""
        if type["kind"] == "record":
            fields = self.records[type["record"]].get("fields", [])
            return any(self.can_be_followed(field["type"]) for field in fields)
        if type["kind"] == "array":
            return self.can_be_followed(type["element"])
        pointee = type.get("pointee")
        return bool(pointee) and not pointee.get("opaque") and pointee["kind"] != "void"

    def pattern(self, type, seed):
        if type["kind"] == "record":
            if self.can_be_followed(type):
                return bytes(type["size"])
            return bytes((seed + i) % 100 + 1 for i in range(type["size"]))
        if type["kind"] == "enum":
            values = self.enums[type["enum"]]
            number = values[seed % len(values)]["value"]
        elif type["kind"] == "pointer" and not is_handle(type):
            number = ctypes.addressof(self.memory if is_char(type["pointee"]) else self.array)
        else:
            number = seed
        return number.to_bytes(type["size"], "little", signed=number < 0)

    def value(self, module, type, seed):
        kind = type["kind"]
        name = type.get("typedef") or type.get(kind)
        if kind == "record":
            record = getattr(module, MACROS.get(self.function["name"], name))()
            ctypes.memmove(record.getPtr(), self.pattern(type, seed), type["size"])
            return record
        if kind == "enum":
            return getattr(module, name)(int.from_bytes(self.pattern(type, seed), "little"))
        if kind == "float":
            return seed + 0.5
        if kind == "pointer" and not is_handle(type):
            return (
                b"text%d" % seed
                if is_char(type["pointee"])
                else ctypes.addressof(self.memory) + seed
            )
        return getattr(module, name)(seed) if name and hasattr(module, name) else seed

    def argument(self, module, parameter, seed):
        type, pointee = parameter["type"], pointee_of(parameter["type"])
        if parameter["name"] in self.counts:
            return self.count
        if parameter["name"].lower().endswith("options") and pointee["kind"] == "enum":
            return [self.value(module, pointee, 1)] * COUNT  # in each enum, one that takes a number
        if parameter["name"].endswith("Values"):
            return [seed + i for i in range(COUNT)]
        if not pointee or pointee["kind"] == "void" or parameter["name"] in ADDRESSES:
            return self.value(module, type, seed)
        if is_char(pointee):
            return bytearray(64) if parameter["direction"] != "in" else b"text%d" % seed
        if ("length" in parameter and self.count > 1) or "element" in type:
            return [self.value(module, pointee, seed + 30 * i) for i in range(COUNT)]
        return self.value(module, pointee, seed)

    def seen(self, type, at, parameter=None):
        """What the library can read at an address."""
        pointee = pointee_of(type) if type["kind"] != "array" or parameter else None
        name = parameter and parameter["name"]
        # Either binding may put its own function and data in place of the caller's.
        is_code = type.get("pointee", {}).get("kind") == "function"
        if is_code or (name == "userData" and "closure_shim" in self.function):
            return word(at).value != 0
        if not pointee or not word(at).value or name in ADDRESSES:
            return ctypes.string_at(at, 8 if pointee else type["size"]).hex()
        at = word(at).value
        if parameter and name not in self.given:
            return "room"
        if pointee["kind"] == "void":
            return ctypes.string_at(at, 1).hex() if name in self.changed else at
        if is_char(pointee):
            return ctypes.string_at(at).decode()
        count = (
            self.count - parameter["length"].get("less", 0) if "length" in (parameter or {}) else 1
        )
        return [self.seen(pointee, at + i * pointee["size"]) for i in range(count)]

    def write(self, parameter, at, seed):
        pointee = pointee_of(parameter["type"])
        if pointee["kind"] == "void" or is_char(pointee):
            data = b"\1\0"
        elif parameter["name"] in self.counts:
            data = self.pattern(pointee, self.count)
        elif pointee.get("pointee", {}).get("kind") == "void" and "length" in parameter:
            at, data = word(at).value, b"\1"
        else:
            data = self.pattern(pointee, seed)
        ctypes.memmove(at, data, len(data))

    def answer(self, addresses):
        function, self.reached = self.function, []
        for i, parameter in enumerate(function["parameters"], 1):
            self.reached.append(self.seen(parameter["type"], addresses[i], parameter))
        for i, parameter in enumerate(function["parameters"], 1):
            changes = parameter.get("direction") == "inout" and "length" not in parameter
            if (changes or parameter["name"] not in self.given) and word(addresses[i]).value:
                self.write(parameter, word(addresses[i]).value, 40 + i)
        result = function["result"]
        data = bytes([self.status, 0, 0, 0]) if function.get("returns_status") else None
        ctypes.memmove(addresses[0], data or self.pattern(result, 9), result["size"])

    def plain(self, value):
        """Classes go by the name that cushim gives them, of the several that each has."""
        if isinstance(value, list | tuple):
            return [type(value).__name__, *map(self.plain, value)]
        if value is None or type(value) in (int, float, bool, bytes):
            return repr(value)
        home = importlib.import_module("cushim." + type(value).__module__.split(".")[-1])
        ours = getattr(home, type(value).__name__)
        if hasattr(value, "__int__"):
            return [ours.__name__, int(value)]
        return [ours.__name__, ctypes.string_at(value.getPtr(), home.sizeof(ours)).hex()]

    def call(self, module, function, status, changes):
        callee = getattr(module, function["name"])
        keywords = [name for name in inspect.signature(callee).parameters if name != "queued"]
        given = [
            p for p in function["parameters"] if KEYWORDS.get(p["name"], p["name"]) in keywords
        ]
        self.function, self.status, self.reached = function, status, None
        self.count = 1 if function["name"].endswith(SINGLES) else COUNT
        self.changed = changes.keys()
        self.given = {parameter["name"] for parameter in given}
        self.counts = {p.get("length", {}).get("parameter") for p in function["parameters"]}
        try:
            arguments = [
                changes[p["name"]](module) if p["name"] in changes else self.argument(module, p, i)
                for i, p in enumerate(given, 4)
            ]
            returned = self.plain(callee(*arguments))
        except Exception as error:
            returned = repr(error)
        names = [parameter["name"] for parameter in function["parameters"]]
        reached = self.reached and dict(zip(names, self.reached, strict=True))
        return {"reached": reached, "returned": returned}

    def variations(self, function):
        """Where an enum selects the type of a value: for each member, the values to try."""
        parameters = {parameter["name"]: parameter for parameter in function["parameters"]}
        variant = next((p for n, p in parameters.items() if n in VARIANTS and is_void(p)), None)
        selector = next((parameters[name] for name in SELECTORS if name in parameters), None)
        if not variant or not selector or "Import" in function["name"]:
            return {"": [{}]}
        type = pointee_of(selector["type"]) or selector["type"]
        values = [None] if variant.get("direction") == "out" else VALUES

        def member(module, name):
            member = getattr(getattr(module, type.get("typedef") or type["enum"]), name)
            return member if type is selector["type"] else [member] * COUNT

        return {
            name: [
                {selector["name"]: functools.partial(member, name=name), variant["name"]: value}
                for value in values
            ]
            for name in (enumerator["name"] for enumerator in self.enums[type["enum"]])
        }


def compare(name, path):
    library = build(name, path)
    redirect(name, library)
    modules = [importlib.import_module(f"{home}.{name}") for home in ("cushim", "cuda.bindings")]
    modules[0].load_library(path)
    calls, wanted = Calls(name, library), ctypes.c_int.in_dll(library, "wanted")
    for wanted.value, function in enumerate(calls.functions):
        if not hasattr(modules[1], function["name"]):
            continue
        for label, attempts in calls.variations(function).items():
            for status in 0, 1:
                for changes in attempts:
                    ours, theirs = (calls.call(m, function, status, changes) for m in modules)
                    if theirs["reached"] is not None:
                        break
                yield function["name"], f"{label} status {status}".strip(), ours, theirs
    wanted.value = -1


def report(name, path):
    json.dump(list(compare(name, path)), sys.stdout)
