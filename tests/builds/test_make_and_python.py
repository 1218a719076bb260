"""The Makefile and the Python build script in examples/builds, and the API that the latter uses."""

import multiprocessing
import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pytest
from build_sources import LIBRARY, ONE, USER

import psytrans
from psytrans.config import load_config
from psytrans.transformations import TransformationError

ANSWER = " 0.0000 0.2500 0.5000 0.2500 0.0000\n"
EVERYTHING = {"main", "heat", "report", "stencils"}


@pytest.mark.parametrize(
    ("command", "step", "programs"),
    [
        ("make -j2", r"^psytrans .* src/(\w+)", ["build/model"]),
        (
            f"{sys.executable} build.py",
            r"Transforming (\w+)",
            ["build/openmp/model", "build/opencl/model"],
        ),
    ],
    ids=["make", "python"],
)
def test_only_what_depends_on_a_change_is_made_again(site, command, step, programs):
    def build():
        return set(re.findall(step, site(command), re.M))

    def answers():
        return {site(program, PSYTRANS_OFFLOAD="always") for program in programs}

    site.copy_example()
    assert build() == EVERYTHING
    assert answers() == {ANSWER}
    assert site(command) in ("", "make: 'build/model' is up to date.\n")
    site.edit("src/stencils.f90", "0.25d0", "0.125d0")
    assert {"stencils", "heat"} <= build() <= EVERYTHING - {"report"}
    assert answers() == {" 0.0000 0.1250 0.7500 0.1250 0.0000\n"}
    site.edit("inline.py")
    assert build() == EVERYTHING
    assert build() == set()


def test_the_makefile_links_the_runtime_once_the_schedule_changes(site):
    site.copy_example()
    site("make SCHEDULE=fuse FFLAGS=")
    site("make SCHEDULE=opencl FFLAGS=")
    assert "advance_new_kernel" in site(
        "build/model", PSYTRANS_OFFLOAD="always", PSYTRANS_PROFILE="1"
    )


def test_the_function_gives_what_the_command_gives(site, monkeypatch):
    site.copy_example()
    monkeypatch.chdir(site.folder)
    site.write("my.cfg", "[psytrans]\ndevice_kind = gpu\n")
    flags = "-s inline.py --opencl -c my.cfg -I src --line-markers"
    summary = site(f"psytrans {flags} -o out.f90 src/heat.f90")
    result = psytrans.transform(
        "src/heat.f90",
        ["src"],
        script="inline.py",
        schedule="opencl",
        config="my.cfg",
        line_markers=True,
    )
    assert result.text == Path("out.f90").read_text()
    assert list(result.summary) == summary.splitlines()
    needs = ["src/heat.f90", "inline.py", "my.cfg", "src/stencils.f90"]
    assert result.dependencies == tuple(map(Path, needs))
    loaded = psytrans.transform("src/report.f90", config=load_config("my.cfg"))
    assert Path("my.cfg") in loaded.dependencies


def test_a_skipped_file_is_saved_byte_for_byte(site):
    content = b"! caf\xe9\r\nnot Fortran (\r\n"
    (site.folder / "odd.f90").write_bytes(content)
    site.write("skip.py", "FILES_TO_SKIP = ['odd.f90']\ndef trans(psyir): raise ValueError\n")
    result = psytrans.transform(site.folder / "odd.f90", script=site.folder / "skip.py")
    result.save(site.folder / "out.f90")
    assert (site.folder / "out.f90").read_bytes() == content


def two_projects(site):
    """Their files have the same names, and differ in all else."""
    jobs = []
    for name, width, defines in [("a", 72, {"LARGE": "1"}), ("b", 132, {"LARGE": None})]:
        site.write(f"{name}/library.F90", LIBRARY)
        site.write(f"{name}/user.f90", USER)
        site.write(f"{name}/helper.py", f"NAME = '{name}'\n")
        site.write(
            f"{name}/script.py",
            (site.folder / "inline.py").read_text()
            + "    import time; time.sleep(0.005)\n"
            + "    import helper\n"
            + "    from psyclone.configuration import Config\n"
            + "    from psytrans.config import current_config\n"
            + "    note = f'{helper.NAME} {current_config().fixed_line_length}'\n"
            + "    psyir.walk(Loop)[0].preceding_comment = note\n",
        )
        folder = site.folder / name
        options = {
            "path": folder / "user.f90",
            "include_dirs": [folder],
            "script": folder / "script.py",
            "schedule": "openmp" if name == "a" else "fuse",
            "defines": defines,
            "config": load_config(overrides={"fixed_line_length": width}),
        }
        jobs.append((options, f"! {name} {width}", "= 100" if name == "a" else "= 5"))
    return jobs


POOLS = {
    "in turn": lambda: ThreadPoolExecutor(1),
    "threads": lambda: ThreadPoolExecutor(4),
    "processes": lambda: ProcessPoolExecutor(2, multiprocessing.get_context("spawn")),
}


@pytest.mark.parametrize("kind", POOLS)
def test_two_projects_do_not_meet(site, kind, monkeypatch):
    jobs = two_projects(site) * 6
    monkeypatch.syspath_prepend(site.folder / "a")  # As for a build script beside its own script.
    path = list(sys.path)
    with POOLS[kind]() as pool:
        futures = [pool.submit(psytrans.transform, **options) for options, _, _ in jobs]
    for future, (options, note, value) in zip(futures, jobs, strict=True):
        text, dependencies, _ = future.result()
        assert note in text
        assert f"value_inlined_ {value}" in text
        assert {path.parent for path in dependencies} == {options["path"].parent}
        assert "helper.py" in [path.name for path in dependencies]
    assert sys.path == path
    assert {"helper", "psyclone"}.isdisjoint(sys.modules)


def test_threads_that_start_together_agree_with_one_alone(site):
    """In a new process, so that they race to load the libraries."""
    site.write(
        "race.py",
        """
        import sys
        from concurrent.futures import ThreadPoolExecutor
        import psytrans

        def work(job):
            return psytrans.transform(job[0], schedule=job[1]).text

        sys.setswitchinterval(1e-5)
        jobs = [(path, kind) for kind in ("opencl", "openmp", "fuse") for path in sys.argv[1:]]
        with ThreadPoolExecutor(len(jobs)) as pool:
            print(list(pool.map(work, jobs)) == list(map(work, jobs)))
        """,
    )
    site.write("deep.f90", "subroutine s(x)\nx = x" + " &\n + x" * 2000 + "\nend\n")
    examples = Path(psytrans.__file__).parents[1] / "examples"
    files = f"deep.f90 {examples}/match_schedule/smooth.f90 {examples}/mpi_halo/diffusion.f90"
    assert site(f"{sys.executable} race.py {files}") == "True\n"


def test_errors_come_back_from_a_pool(site):
    site.write("p.f90", "real a(9)\ndo i = 2, 9\na(i) = a(i-1)\nend do\nend\n")
    site.write("open.f90", ONE.replace("k = 1", "do"))
    site.write(
        "refused.py",
        """
        from psyclone.psyir.nodes import Loop
        from psyclone.transformations import OMPParallelLoopTrans
        def trans(psyir):
            OMPParallelLoopTrans().apply(psyir.walk(Loop)[0])
        """,
    )
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        script = site.folder / "refused.py"
        refusal = pool.submit(psytrans.transform, site.folder / "p.f90", script=script).exception()
        fault = pool.submit(psytrans.transform, site.folder / "open.f90").exception()
    assert isinstance(refusal, TransformationError)
    assert refusal.code == "carried-dependence"
    assert "p.f90:3" in str(refusal)
    assert os.path.basename(fault.place.path) == "open.f90"
