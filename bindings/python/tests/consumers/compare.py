"""Runs users of cuda.bindings without and with cushim.replace_cuda_bindings(), and compares them
test by test. It needs cuda-bindings and pytest; "core" needs cuda.core 0.3, and "numba" numba-cuda,
filecheck and cffi.

It uses the GPU, or the simulator if CUSHIM_CUDA_LIBRARY names that. The simulator runs no kernels,
so many tests fail there; they must fail with the same words.

Exit status: 0 no test is worse with the replacement, 1 some are, 2 the comparison shows nothing.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
SUITES = {"core": str(HERE / "core_program.py"), "numba": "numba.cuda.tests.cudadrv"}


def read(journal):
    """By test, its outcome and why. The last line about a test counts."""
    lines = journal.read_text().splitlines() if journal.exists() else []
    return {test: (outcome, why) for test, outcome, why in map(json.loads, lines)}


def run(target, folder, replace):
    folder.mkdir(parents=True)
    journal = folder / "journal"
    inherited = [os.path.abspath(p) for p in os.getenv("PYTHONPATH", "").split(os.pathsep) if p]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(HERE), *inherited]),
        "PYTHONHASHSEED": "0",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "COMPARE_JOURNAL": str(journal),
        "COMPARE_REPLACE": "1" if replace else "",
    }
    command = [sys.executable, "-m", "pytest", "-p", "journal", "-p", "no:cacheprovider"]
    command += ["-c", os.devnull, "-o", "consider_namespace_packages=true"]
    command += ["--continue-on-collection-errors", "--pyargs", target]
    with (folder / "log").open("w") as log:
        while True:  # a test that crashes ends only its process; the next takes up after it
            before = len(read(journal))
            subprocess.run(command, cwd=folder, env=environment, stdout=log, stderr=log)
            results = read(journal)
            if len(results) == before or list(results.values())[-1][0] != "crashed":
                return results


def compare(name, folder, jobs):
    with ThreadPoolExecutor(jobs) as pool:
        theirs, ours = pool.map(
            lambda side: run(SUITES.get(name, name), folder / side, side == "with"),
            ["without", "with"],
        )
    worse = 0
    for test in theirs | ours:
        a, b = (side.get(test, ("missing", "")) for side in (theirs, ours))
        if a != b:
            worse += b[0] != "passed"
            print(f"{'better' if b[0] == 'passed' else 'WORSE'}: {test}")
            print(f"  without: {' '.join(a)}\n  with:    {' '.join(b)}")
        elif a[0] == "crashed":
            print(f"crashed both times: {test}")
    for label, side in ("without", theirs), ("with", ours):
        counts = Counter(outcome for outcome, _ in side.values())
        print(f"{name} {label}:", ", ".join(f"{n} {word}" for word, n in sorted(counts.items())))
    if 2 * [outcome for outcome, _ in theirs.values()].count("passed") <= len(theirs):
        print(f"{name}: too few tests pass even without the replacement; see {folder}/without/log")
        return 2
    return 1 if worse else 0


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suite", nargs="*", help="core, numba, or a module of tests; default: both")
    parser.add_argument("--logs", type=Path, help="an empty folder for pytest's output")
    parser.add_argument("--jobs", type=int, default=1, help="2 runs both sides at once")
    options = parser.parse_args()
    logs = (options.logs or Path(tempfile.mkdtemp(prefix="cushim-compare-"))).resolve()
    if logs.exists() and any(logs.iterdir()):
        parser.error(f"{logs} is not empty")
    print(f"The logs are in {logs}")
    return max(
        compare(name, logs / Path(name).name, options.jobs) for name in options.suite or SUITES
    )


if __name__ == "__main__":
    sys.exit(main())
