"""Build the model twice through the API: build/openmp/model, and build/opencl/model for a GPU."""

import json
import subprocess
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psytrans
from psytrans.config import load_config

HERE = Path(__file__).parent
#: In the order that USE statements call for.
SOURCES = [HERE / "src" / f"{name}.f90" for name in ("stencils", "heat", "report", "main")]
SETTINGS = {"openmp": {}, "opencl": {"device_kind": "gpu"}}


def is_stale(output: Path, inputs: list[Path]) -> bool:
    if not all(path.exists() for path in [output, *inputs]):
        return True
    return any(path.stat().st_mtime_ns > output.stat().st_mtime_ns for path in inputs)


def generate(source: Path, schedule: str) -> Path:
    """Transform a source, unless nothing that it was made from has changed."""
    output = HERE / "build" / schedule / source.name
    record = output.with_suffix(".json")
    if record.exists() and not is_stale(output, list(map(Path, json.loads(record.read_text())))):
        return output
    print(f"Transforming {source.name} for {schedule}", flush=True)
    result = psytrans.transform(
        source,
        include_dirs=[source.parent],
        script=HERE / "inline.py",
        schedule=schedule,
        line_markers=True,
        config=load_config(overrides=SETTINGS[schedule]),
    )
    output.parent.mkdir(parents=True, exist_ok=True)
    record.write_text(json.dumps([__file__, *map(str, result.dependencies)]))
    result.save(output)
    return output


def link(files: list[Path], schedule: str) -> None:
    folder = files[0].parent
    if not is_stale(folder / "model", files):
        return
    print(f"Compiling for {schedule}", flush=True)
    flags = ["-fopenmp"]
    if schedule == "opencl":
        (folder / "runtime.f90").write_text(psytrans.runtime_source())
        files, flags = [folder / "runtime.f90", *files], ["-lOpenCL"]
    subprocess.run(
        ["gfortran", "-I", HERE / "src", *files, *flags, "-o", "model"], cwd=folder, check=True
    )


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        made = {name: pool.map(generate, SOURCES, [name] * len(SOURCES)) for name in SETTINGS}
        for name, files in made.items():
            link(list(files), name)
