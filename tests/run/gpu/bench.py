"""What `cushim run` costs, beside CUDA_LAUNCH_BLOCKING and compute-sanitizer.

The ways to run take turns, each in a fresh process. A figure is the median over those processes of
the median step. The exit status is 1 if a target is missed, and 77 if nothing could run.
"""

import subprocess
import sys
import time
from statistics import median

from machine import RUN, tool, what_is_missing

ROUNDS, STEPS, SECONDS = 5, 20, 1.0
BLOCKING = "CUDA_LAUNCH_BLOCKING=1"
# The command's start, the way that it is compared with, and the highest ratio that meets the target.
WAYS = {
    "plain": ([], "plain", None),
    "cushim run": (RUN, "plain", 1.05),
    "cushim run --stacks": ([*RUN, "--stacks"], "plain", None),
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
    while time.perf_counter() < end or len(times) < 3:
        start = time.perf_counter()
        for _ in range(STEPS):
            step()
        synchronize()
        times.append((time.perf_counter() - start) / STEPS)
    return median(times)


def measure(prefix, workload):
    command = [*prefix, sys.executable, __file__, workload]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    lines = [line for line in result.stdout.splitlines() if line.startswith("seconds ")]
    if not lines:
        sys.exit(f"{command} failed:\n{result.stdout}{result.stderr}")
    return float(lines[0].split()[1])


def compare(workload):
    """Prints a table, and returns whether every target is met."""
    times = {way: [] for way, (prefix, _, _) in WAYS.items() if None not in prefix}
    for turn in range(ROUNDS):
        for way, samples in times.items():
            if turn == 0 or way != "compute-sanitizer":
                samples.append(measure(WAYS[way][0], workload))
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
        steps = WORKLOADS[sys.argv[1]]()
        time_steps(*steps)  # warms up
        print("seconds", time_steps(*steps))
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
