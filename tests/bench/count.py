#!/usr/bin/env python3
"""Usage: count.py BUILD

Counts what cushim adds to each operation of bench_driver, on all threads, with callgrind on the
simulator: its instructions and atomic operations, libc's on its behalf included, and its own calls
to the driver. Unlike a time, these hardly depend on the machine or its load."""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

CALLS = 4000


def tally(profile: Path) -> tuple[int, int, Counter[str]]:
    instructions = atomics = 0
    calls: int | None = None  # set if the next costs are a callee's
    driver_calls: Counter[str] = Counter()
    caller = callee = function = ""
    for line in profile.read_text().splitlines():
        key, _, value = line.partition("=")
        if key == "ob":
            caller = callee = Path(value).name
        elif key == "cob":
            callee = Path(value).name
        elif key == "cfn":
            function = value
        elif key == "calls":
            calls = int(value.split()[0])
        elif line[:1].isdigit():
            costs = [*map(int, line.split()[1:]), 0, 0]
            is_ours = caller.startswith("libcushim")
            if is_ours and (calls is None or re.match(r"libc\.|ld-", callee)):
                instructions += costs[0]
                atomics += costs[1]
            elif (
                calls
                and caller.startswith("libcushim.")
                and callee.startswith("libcuda.")
            ):
                driver_calls[function.removeprefix("entry_")] += calls
            callee, calls = caller, None
    return instructions, atomics, driver_calls


def count(build: Path, settings: dict[str, str]) -> None:
    environment = {k: v for k, v in os.environ.items() if not k.startswith("CUSHIM_")}
    environment |= {"LD_LIBRARY_PATH": str(build / "simulator"), **settings}
    with tempfile.TemporaryDirectory() as folder:
        command = (
            "valgrind -q --tool=callgrind --collect-bus=yes --compress-strings=no --compress-pos=no"
            " --zero-before=counted_trial --dump-after=counted_trial --callgrind-out-file=profile"
        ).split()
        command += [str(build / "tests/bench/bench_driver"), str(CALLS)]
        output = subprocess.check_output(
            command, cwd=folder, env=environment, text=True
        )
        number = 0
        for line in output.splitlines():
            if not line.startswith("counted "):
                print(line)
                continue
            number += 1
            instructions, atomics, calls = tally(Path(folder, f"profile.{number}"))
            usual = [
                name
                for name, times in calls.items()
                for _ in range(round(times / CALLS))
            ]
            print(
                f"{line.removeprefix('counted '):44}{instructions / CALLS:6.0f} instructions"
                f"{atomics / CALLS:5.1f} atomics{sum(calls.values()) / CALLS:5.1f} driver calls",
                *sorted(usual),
            )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    count(Path(sys.argv[1]).resolve(), {})
    count(Path(sys.argv[1]).resolve(), {"CUSHIM_CHECK": "1"})
