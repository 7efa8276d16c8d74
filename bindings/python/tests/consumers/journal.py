"""A pytest plugin for compare.py: notes each outcome at once, so that a crash loses nothing."""

import dataclasses
import faulthandler
import json
import os
import re
from pathlib import Path

import pytest
from compare import read
from sitecustomize import ON_SIMULATOR

JOURNAL = Path(os.environ["COMPARE_JOURNAL"])
PATIENCE = 300  # seconds, after which a test counts as crashed
hangs = open(JOURNAL.with_name("hangs"), "a")  # noqa: SIM115


def note(test, outcome, why=""):
    why = re.sub(r"0x[0-9a-f]+|\b\d{9,}\b|/tmp/\S+", "*", " ".join(why.replace("\0", "").split()))
    with JOURNAL.open("a") as file:
        print(json.dumps([test, outcome, why[:300]]), file=file)


def name_of(item):
    return f"{item.path.stem}::{item.nodeid.partition('::')[2]}"


def link_to_ptx():
    """The simulator loads no cubin, so hand on the PTX that has the kernels."""
    from cuda.core.experimental import Linker, ObjectCode

    start, link, inputs = Linker.__init__, Linker.link, {}

    def remember(self, *codes, options=None):
        start(self, *codes, options=options)
        inputs[id(self)] = codes, options

    def finish(self, target):
        linked, (codes, options) = link(self, target), inputs[id(self)]
        if target != "cubin":
            return linked
        if options.link_time_optimization:
            return link(Linker(*codes, options=dataclasses.replace(options, ptx=True)), "ptx")
        texts = [code.code for code in codes if isinstance(code.code, bytes)]
        return next((ObjectCode.from_ptx(text) for text in texts if b".entry" in text), linked)

    Linker.__init__, Linker.link = remember, finish


def pytest_configure():
    from cuda.bindings import driver

    # Python goes on after an error in sitecustomize.
    assert (driver.__name__ == "cushim.driver") == bool(os.environ["COMPARE_REPLACE"])
    if ON_SIMULATOR:
        link_to_ptx()


@pytest.fixture(scope="class")
def initialize_from_pytest_config(request):
    """numba-cuda's tests ask for this, and its wheel lacks the conftest.py that has it."""
    request.cls._dump_failed_filechecks = False


def pytest_collection_modifyitems(items):
    done = read(JOURNAL)
    items[:] = [item for item in items if name_of(item) not in done]


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    if report.failed:
        note(name_of(collector), "failed", report.longreprtext.splitlines()[-1])
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    note(name_of(item), "crashed")
    faulthandler.dump_traceback_later(PATIENCE, exit=True, file=hangs)
    item.outcome = ("passed",)
    result = yield
    faulthandler.cancel_dump_traceback_later()
    note(name_of(item), *item.outcome)
    return result


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if not report.passed and item.outcome[0] != "failed":
        item.outcome = report.outcome, call.excinfo.exconly() if call.excinfo else ""
    return report
