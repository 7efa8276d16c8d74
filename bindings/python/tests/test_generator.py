"""`--target python` on a small header: what rules do, and how wrong ones are reported."""

import json
import os
import subprocess

import pytest

GENERATOR = os.environ.get("CUSHIM_GENERATOR")
pytestmark = pytest.mark.skipif(not GENERATOR, reason="CUSHIM_GENERATOR names no cushim program")

HEADER = """
typedef enum { TOY_OK, TOY_BAD } toy_status;
typedef struct toy_st *toy;
typedef struct chain { struct chain *next; int from; unsigned bit : 1; } chain;
toy_status toy_open(toy *out, const char *path, float lambda);
toy_status toy_sum(const int *values, int count, double scale, long *sum);
toy_status toy_list(toy *toys, int count);
toy_status toy_wide(long double value);
int toy_count(void);
typedef void (*toy_listener)(void *data, const char *text, int size, const char *more, int *left);
toy_status toy_listen(toy_listener listener, void *data);
"""
FAILURES = dict.fromkeys(["no_library", "no_function", "invalid", "out_of_memory"], "TOY_BAD")


@pytest.fixture
def generate(tmp_path):
    def run(rules, lengths=None, **more):
        spec = {"format": 1, "name": "toy", "headers": ["toy.h"], "library": "libtoy.so"}
        spec["status"] = {"type": "toy_status", "ok": "TOY_OK", **FAILURES}
        spec["parameters"] = {"module": "toy", "counts": ["count"], "rules": rules, **more}
        spec["callbacks"] = {
            "types": {"toy_listener": {"lengths": lengths or {}}},
            "functions": {"toy_listen": {"lifetime": "manual"}},
        }
        (tmp_path / "toy.h").write_text(HEADER)
        (tmp_path / "toy.json").write_text(json.dumps(spec, indent=1))
        command = [GENERATOR, "generate", "./toy.json", "--target", "python", "-I.", "-o", "out"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_what_cannot_be_bound_is_listed_with_its_reason(generate, tmp_path):
    assert generate({}).returncode == 0
    tables = (tmp_path / "out/cushim_toy_python.c").read_text()
    assert """{"toy_sum", "the spec gives no length for 'values'"}""" in tables
    assert """{"toy_list", "the spec does not say whether 'count' counts 'toys'"}""" in tables
    assert """{"toy_wide", "Python cannot represent the type of 'value'"}""" in tables
    assert """{"toy_count", "it returns no status, text or struct"}""" in tables


def test_types_and_the_most_specific_rule_decide(generate, tmp_path):
    rules = {"toy_sum.v*": {"length": "count"}, "*.values": {"length": 9, "optional": True}}
    assert generate(rules).returncode == 0
    stubs = (tmp_path / "out/toy.pyi").read_text()
    assert "def toy_open(path: _Text, lambda_: float) -> tuple[toy_status, toy | None]" in stubs
    assert "(values: _List[_Int], count: _Int, scale: float) -> tuple[toy_status, int | N" in stubs
    assert "def from_(self) -> int" in stubs
    assert "ROLE_LIST, .length = 1}" in (tmp_path / "out/cushim_toy_python.c").read_text()


def test_a_callbacks_text_takes_its_length_from_the_callbacks_section(generate, tmp_path):
    assert generate({}, {"text": "size", "more": "left"}).returncode == 0
    tables = (tmp_path / "out/cushim_toy_python.c").read_text()
    assert '{"text", &type_string, .role = ROLE_BUFFER, .length = 1}' in tables
    assert '{"more", &type_string, .role = ROLE_VALUE}' in tables


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"toy_sum.valeus": {"length": "count"}}, 'did you mean "toy_sum.values"'),
        ({"toy_sum.values": {"length": "cuont"}}, 'did you mean "count"'),
        ({"toy_sum.values": {"length": "scale"}}, '"scale" of toy_sum is not an integer'),
        ({"toy_sum.*": {"length": "toy_open()"}}, "toy_open cannot measure for toy_sum"),
        ({"toy_sum.values": {"variant": "count"}}, 'not of an enum that "variants" lists'),
        ({"toy_sum.values": {"direction": "up"}}, "inout"),
        ({"toy_open.out": {"keeps": "paht"}}, 'did you mean "path"'),
        ({"toy_sum.values": {"length": "count", "keeps": "scale"}}, '"keeps" is for a handle'),
        ({"chain.next": {"box": {"x": "from"}}}, 'a box needs a "width"'),
        ({"toy_open.path": {"kernel": "out"}}, '"kernel" is for a kernel'),
        ({"toy_open.path": {"kept": True, "when": {"lambda": "TOY_OK"}}}, "needs a list"),
        ({"chain.next": {"box": {"width": "from"}, "when": {"from": ["TOY_OK"] * 3}}}, "or two"),
        ({"chain.next": {"data": "from"}}, "only a function pointer"),
    ],
)
def test_a_wrong_rule_is_an_error_and_writes_nothing(generate, tmp_path, rules, message):
    done = generate(rules)
    assert done.returncode == 2
    assert message in done.stderr
    assert "toy.json" in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"answers": {"toy_open": "TOY_BAD"}}, "toy_open has outputs"),
        ({"answers": {"toy_listen": "TOY_BDA"}}, 'did you mean "TOY_BAD"'),
        ({"blocking": {"toy_opne": "Blocks."}}, 'did you mean "toy_open"'),
        ({"log": {"of": "toy_open", "read": "toy_listen"}}, "cannot read the log of toy_open"),
    ],
)
def test_a_wrong_entry_for_help_or_raising_is_an_error(generate, section, message):
    done = generate({}, **section)
    assert done.returncode == 2
    assert message in done.stderr


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"fields": {"chain.from": {"is": "text"}}}, 'chain.from cannot be "text"'),
        ({"fields": {"chain.next": {"is": "counted"}}}, 'chain.next cannot be "counted"'),
        ({"fields": {"chain.next": {"is": "paired"}}}, 'chain.next cannot be "paired"'),
        ({"fields": {"chain.form": {"is": "one"}}}, 'no field matches "chain.form"'),
        ({"aliases": {"toy_name": "string"}}, "a class, an integer or an address"),
        ({"types": {"toy": {"base": "CUstream"}}}, 'needs "driver_module"'),
        ({"driver_module": "cushim.driver"}, 'needs a "driver" section'),
    ],
)
def test_so_is_a_wrong_field_alias_or_base(generate, tmp_path, more, message):
    done = generate({}, **more)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert not (tmp_path / "out").exists()
