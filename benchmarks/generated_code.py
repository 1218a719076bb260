"""Time what psytrans generates, through each interface, beside what users can build without it."""

import argparse
import json
import math
import os
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

from bandwidth import main_kernel_bandwidth, triad_bandwidth
from workload import PSYTRANS, WORKLOADS, Program, captured_call, run_from_python

import psytrans

PEERS = ("gfortran", "autopar", "psyclone")
OURS = ("--fuse", "--openmp", "--opencl", "load")


def recipes(psyclone, device_kind):
    """For each build, the tool that the kernel goes through and the compiler's extra flags."""
    cores = len(os.sched_getaffinity(0))
    found = {
        "gfortran": ((), ()),
        "autopar": ((), (f"-ftree-parallelize-loops={cores}",)),
        "psyclone": ((psyclone, "-s", Path(__file__).with_name("share_loops.py")), ("-fopenmp",)),
        "--fuse": ((*PSYTRANS, "--fuse"), ()),
        "--openmp": ((*PSYTRANS, "--openmp"), ("-fopenmp",)),
        "--opencl": ((*PSYTRANS, "--opencl", "--device-kind", device_kind), ()),
    }
    return {name: recipe for name, recipe in found.items() if None not in recipe[0]}


def checked_time(program, size, reference):
    try:
        report = program.run(size)
    except RuntimeError as error:
        print(error, file=sys.stderr)
        return math.inf
    return report.seconds if report.agrees_with(reference) else math.inf


def measure(workload, options, folder):
    """The best time of each contender at each size. One that fails, or is wrong, has none."""
    programs = {}
    for name, recipe in recipes(options.psyclone, options.device_kind).items():
        try:
            programs[name] = Program.build(folder / name, workload, *recipe)
        except RuntimeError:
            if name != "psyclone":
                raise
            print(f"{workload.name}: PSyclone's version cannot be built", file=sys.stderr)
    routine = psytrans.load(workload / "kernel.f90", device_kind=options.device_kind).run
    for size in options.sizes:
        reference = programs["gfortran"].run(size)
        timers = {name: partial(checked_time, p, size, reference) for name, p in programs.items()}
        timers["load"] = partial(
            run_from_python, routine, *captured_call(folder / size, workload, size)
        )
        timers["load"]()
        rounds = [{name: timer() for name, timer in timers.items()} for _ in range(options.rounds)]
        best = {name: min(times[name] for times in rounds) for name in timers}
        yield size, best | {"GB/s": main_kernel_bandwidth(timers["load"])}


def speed_ups(times):
    """--fuse runs on one thread, so its peer is gfortran alone. The rest face the fastest peer."""
    best = min(times[name] for name in PEERS if name in times)
    return {name: (times["gfortran"] if name == "--fuse" else best) / times[name] for name in OURS}


def print_table(size, results, triad):
    heads = [size, "gfortran", "Best peer", *(f"`{name}`" for name in OURS), "Of a triad"]
    print(f"\n| {' | '.join(heads)} |\n{'|---' * len(heads)}|")
    ratios = {name: speed_ups(times) for name, times in results.items()}
    for name, times in results.items():
        best = min(times[peer] for peer in PEERS if peer in times)
        cells = [
            f"{times['gfortran']:.3f} s",
            f"{best:.3f} s",
            *(f"{r:.1f}x" for r in ratios[name].values()),
            f"{times['GB/s'] / triad:.0%}",
        ]
        print(f"| {name} | " + " | ".join(cells) + " |")
    for title, summary in (("Geometric mean", statistics.geometric_mean), ("Worst", min)):
        cells = [
            f"**{summary([max(row[ours], 1e-9) for row in ratios.values()]):.2f}x**"
            for ours in OURS
        ]
        print(f"| {title} | | | " + " | ".join(cells) + " | |")


def print_chart(size, results):
    """A Mermaid bar chart of --opencl, with a line for the best peer."""
    ratios = [round(speed_ups(times)["--opencl"], 1) for times in results.values()]
    print(f'\n```mermaid\nxychart-beta horizontal\n  title "--opencl, {size} inputs"')
    print(f"  x-axis {json.dumps(list(results))}")
    print(f'  y-axis "Speed-up over the best peer" 0 --> {math.ceil(max(ratios))}')
    print(f"  bar {ratios}\n  line {[1] * len(ratios)}\n```")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", type=Path, default=WORKLOADS)
    parser.add_argument("--psyclone", help="the command of PSyclone 3.4.0, to have it as a peer")
    parser.add_argument("--sizes", nargs="+", default=["large", "small"])
    parser.add_argument("--device-kind", default="cpu", choices=["cpu", "gpu"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", type=Path, help="also save the times here")
    options = parser.parse_args()
    device, triad = triad_bandwidth(options.device_kind)
    print(f"{device}: a triad moves {triad:.0f} GB/s")
    results = {size: {} for size in options.sizes}
    for workload in options.workloads:
        with tempfile.TemporaryDirectory() as folder:
            for size, times in measure(workload.resolve(), options, Path(folder)):
                results[size][workload.name] = times
    for size, table in results.items():
        print_table(size, table, triad)
        print_chart(size, table)
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
