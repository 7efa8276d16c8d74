"""What `cushim run` costs, beside CUDA_LAUNCH_BLOCKING and compute-sanitizer.

The processes of all ways take turns. A process counts with its best turn, and a figure is the median over
a way's processes. The exit status is 1 if a target is missed, and 77 if nothing could run.
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from statistics import median
from subprocess import PIPE

from machine import RUN, tool, what_is_missing

ROUNDS, STEPS, SECONDS = 6, 20, 0.05
# Processes of one way differ by as much as a target allows, so a way that decides one gets this many.
PROCESSES = 7
BLOCKING = "CUDA_LAUNCH_BLOCKING=1"
# The command's start, the way that it is compared with, and the highest ratio that meets the target.
WAYS = {
    "plain": ([], "plain", None),
    "cushim run": (RUN, "plain", 1.05),
    "cushim run with stacks": (["env", "CUSHIM_STACKS=1", *RUN], "plain", None),
    BLOCKING: (["env", BLOCKING], "plain", None),
    "cushim run --check sync": ([*RUN, "--check=sync"], BLOCKING, 1.10),
    "compute-sanitizer": ([tool("compute-sanitizer")], "plain", None),
}


def torch_step():
    import torch

    nn = torch.nn
    model = nn.Sequential(nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 10)).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    x, labels = torch.randn(64, 256).cuda(), torch.randint(10, (64,)).cuda()

    def step():
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x), labels).backward()
        optimizer.step()

    return step, torch.cuda.synchronize


def cupy_step():
    import cupy

    x = cupy.ones(1024, dtype="float32")
    return (lambda: x + x), cupy.cuda.Device().synchronize


WORKLOADS = {"torch": torch_step, "cupy": cupy_step}


def time_steps(step, synchronize):
    times, end = [], time.perf_counter() + SECONDS
    while time.perf_counter() < end:
        start = time.perf_counter()
        for _ in range(STEPS):
            step()
        synchronize()
        times.append((time.perf_counter() - start) / STEPS)
    return median(times)


def serve(workload):
    """Takes a turn for each line of the input."""
    steps = WORKLOADS[workload]()
    time_steps(*steps)  # warms up, and starts the library's threads
    # PyTorch hands each backward pass to another thread, and where that runs moves a step by half.
    core = max(os.sched_getaffinity(0))
    for thread in os.listdir("/proc/self/task"):
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), [core])
    for _ in sys.stdin:
        print("seconds", time_steps(*steps), flush=True)


def start(prefix, workload):
    command = [*prefix, sys.executable, __file__, workload]
    return subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True)


def take_turn(process):
    print(file=process.stdin, flush=True)
    for line in process.stdout:
        if line.startswith("seconds "):
            return float(line.split()[1])
    sys.exit(f"{process.args} failed")


def measure(workload):
    """By way, the time of a step in each of its processes."""
    ways = [way for way, (prefix, _, _) in WAYS.items() if None not in prefix]
    deciding = [w for way, (_, base, goal) in WAYS.items() if goal for w in (base, way)]
    started = [
        (way, start(WAYS[way][0], workload))
        for way in ways + deciding * (PROCESSES - 1)
    ]
    for _, process in started:
        take_turn(process)  # not timed, since others are still starting
    rounds = [[take_turn(process) for _, process in started] for _ in range(ROUNDS)]
    times = {way: [] for way in ways}
    for (way, process), turns in zip(started, zip(*rounds)):
        process.stdin.close()
        times[way].append(min(turns))
    for _, process in started:
        process.wait()
    return times


def compare(workload):
    """Prints a table, and returns whether every target is met."""
    times = measure(workload)
    is_met = True
    print(f"\n{workload}: microseconds a step (least to most), and the ratio")
    for way, (_, base, target) in WAYS.items():
        if way not in times:
            print(f"  {way:24} not installed")
            continue
        ratio = median(times[way]) / median(times[base])
        verdict = (
            f"; target {target:.2f}x {'MISSED' if ratio > target else 'met'}"
            if target
            else ""
        )
        least, middle, most = (pick(times[way]) * 1e6 for pick in (min, median, max))
        print(
            f"  {way:24} {middle:8.1f} ({least:.1f} to {most:.1f})  {ratio:.2f}x {base}{verdict}"
        )
        is_met &= not target or ratio <= target
    return is_met


def main():
    if len(sys.argv) > 1:
        serve(sys.argv[1])
        return 0
    verdicts = []
    for workload in WORKLOADS:
        if reason := what_is_missing(workload):
            print(f"{workload}: skipped, since {reason}")
        else:
            verdicts.append(compare(workload))
    return int(not all(verdicts)) if verdicts else 77


if __name__ == "__main__":
    sys.exit(main())
