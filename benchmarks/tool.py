"""Time the generator beside PSyclone: start-up, whole files, and one routine of a large file."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

from workload import PSYTRANS, WORKLOADS

VISIT = """from psyclone.psyir.nodes import Node
def trans(psyir): psyir.walk(Node)
"""
ONE_ROUTINE = """from psyclone.psyir.nodes import Loop, Routine
from psyclone.psyir.transformations import OMPParallelLoopTrans
def trans(psyir):
    routine = next(r for r in psyir.walk(Routine) if r.name == "helmholtz")
    OMPParallelLoopTrans().apply(routine.walk(Loop)[0])
"""
COPIES = 12


def large_file():
    """Every workload's module, many times over, under different names."""
    texts = {workload.name: (workload / "kernel.f90").read_text() for workload in WORKLOADS}
    return "".join(
        text.replace(f"module {name}", f"module {name}_{copy}")
        for copy in range(COPIES)
        for name, text in texts.items()
    )


def cost(command, folder):
    """The least CPU seconds and peak megabytes of a few runs."""
    usages = []
    for _ in range(3):
        process = subprocess.Popen(command, cwd=folder)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            raise RuntimeError(f"{command} failed")
        usages.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    return [min(column) for column in zip(*usages, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--psyclone", help="the command of PSyclone 3.4.0")
    tools = [PSYTRANS, *([(peer,)] if (peer := parser.parse_args().psyclone) else [])]
    tiny, large = "program tiny\ninteger :: i\ni = 1\nend program\n", large_file()
    lines = large.count("\n")
    cases = {
        "A tiny file, no script": (tiny, None),
        "A tiny file, every node visited": (tiny, VISIT),
        f"{lines:,} lines, every node visited": (large, VISIT),
        f"{lines:,} lines, one loop given OpenMP": (large, ONE_ROUTINE),
    }
    print("| The command | psytrans | PSyclone | Speed-up |\n|---|---|---|---|")
    for title, (source, script) in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "in.f90").write_text(source)
            Path(folder, "script.py").write_text(script or "")
            flags = ["-s", "script.py"] * bool(script) + ["-o", "out.f90", "in.f90"]
            costs = [cost([*tool, *flags], folder) for tool in tools]
        cells = [f"{seconds:.2f} s, {megabytes:.0f} MB" for seconds, megabytes in costs]
        cells += [f"{costs[1][0] / costs[0][0]:.1f}x"] if peer else ["", ""]
        print(f"| {title} | " + " | ".join(cells) + " |")


if __name__ == "__main__":
    main()
