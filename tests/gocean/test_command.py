"""`psytrans -api gocean`, on the shallow-water example."""

import shutil
import subprocess
from textwrap import dedent

import pytest
from gocean_support import ENVIRONMENT, EXAMPLE, run

GENERATE = ("psytrans", "-api", "gocean", "-d", "kernels", "shallow.f90")
FILES = ("-oalg", "alg.f90", "-opsy", "psy.f90")
MPI = ("FC=mpif90 -DWITH_MPI", "RUN=mpirun --oversubscribe -n 2")


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "example", ignore=shutil.ignore_patterns("build"))


def check_sums(build, *settings):
    printed = run(["make", "-s", f"BUILD={build}", "FFLAGS=-fopenmp", *settings], EXAMPLE)
    return [float(line.split()[1]) for line in printed.splitlines()]


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    return check_sums(tmp_path_factory.mktemp("serial"), "SCHEDULE=-nodm")


def test_the_example_moves_its_water_and_loses_none(serial):
    depth, u, v = serial
    assert depth == pytest.approx(100 * 120 * 90 + 50 * 3.14159265, abs=1e-3)
    assert min(u, v) > 1


@pytest.mark.parametrize(
    "settings",
    [["SCHEDULE=--openmp"], ["SCHEDULE=--opencl"], ["SCHEDULE=-s fuse_and_share.py", *MPI]],
)
def test_the_example_gives_the_same_every_way(serial, tmp_path, settings):
    assert check_sums(tmp_path, *settings) == pytest.approx(serial, rel=1e-8)


def fails(folder, *arguments, status=1):
    done = subprocess.run(arguments, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
    assert not (folder / "psy.f90").exists()
    return done.stderr


def test_without_files_both_layers_are_printed_in_the_order_of_compiling(folder):
    printed = run(GENERATE, folder)
    run([*GENERATE, *FILES], folder)
    assert printed == (folder / "psy.f90").read_text() + (folder / "alg.f90").read_text()
    assert "halo_exchange" in printed
    assert "halo_exchange" not in run([*GENERATE, "-nodm"], folder)


def test_the_depfile_lists_the_kernels_and_no_earlier_output(folder):
    for _ in range(2):
        run([*GENERATE, *FILES, "--depfile", "psy.d"], folder)
    rules = (folder / "psy.d").read_text().replace("\\\n", "").splitlines()
    kernels = [f"kernels/{name}_mod.f90" for name in ("continuity", "flux", "momentum")]
    assert [rule.split() for rule in rules[:2]] == [
        [output, "shallow.f90", *kernels] for output in ("psy.f90:", "alg.f90:")
    ]


def test_a_kernel_folder_hides_the_include_paths(folder):
    (folder / "old").mkdir()
    (folder / "old" / "flux.f90").write_text("module flux_mod\nend module\n")
    assert run([*GENERATE, "-I", "old"], folder) == run(GENERATE, folder)


def test_okern_gets_a_copy_of_the_kernels(folder):
    run([*GENERATE, *FILES, "--opencl", "-okern", "cl"], folder)
    assert "kernel void" in (folder / "cl" / "psy_shallow.cl").read_text()


def test_an_old_script_with_psyclone_s_own_settings(folder):
    (folder / "psyclone.cfg").write_text(
        "[DEFAULT]\nDISTRIBUTED_MEMORY = false\nPSYIR_ROOT_NAME = tmp\n"
        "[lfric]\nCOMPUTE_ANNEXED_DOFS = false\n"
        "[gocean]\ngrid-properties = go_grid_data: {0}%%values: array: real,\n"
        "    go_grid_nx: {0}%%grid%%nx: scalar: integer\nDEBUG_MODE = false\n"
    )
    script = """
        from psyclone.configuration import Config
        from psyclone.domain.common.algorithm.psyir import AlgorithmInvokeCall
        from psyclone.gocean1p0 import GOKern
        from psyclone.psyGen import TransInfo

        def trans_alg(psyir, label):
            print(label, len(calls := psyir.walk(AlgorithmInvokeCall)))
            calls[0].arguments[1].detach()

        def trans(psy, label):
            schedule = psy.invokes.get("invoke_mass").schedule
            print(Config.get().distributed_memory, *(k.name for k in schedule.walk(GOKern)))
            TransInfo().get_trans_name("KernelModuleInlineTrans").apply(schedule.kernels()[0])
            return psy
        """
    (folder / "old.py").write_text(dedent(script))
    flags = ["-c", "psyclone.cfg", "-s", "old.py", "--script-kwargs", "label: 'seen'"]
    flags += ["--record", "steps.json"]
    printed = run([*GENERATE, *FILES, *flags], folder)
    assert printed.split() == ["seen", "2", "False", "flux_east_code", "continuity_code"]
    assert '"<algorithm>"' in (folder / "steps.json").read_text()
    assert "call flux_east_code_inlined_(i, j, east%values," in (folder / "psy.f90").read_text()


@pytest.mark.parametrize("action", ["pass", "calls[0].arguments[1].detach()"])
def test_a_log_is_not_replayed_without_the_changes_to_its_algorithm(folder, action):
    script = f"""
        from psyclone.domain.common.algorithm.psyir import AlgorithmInvokeCall
        def trans_alg(psyir):
            calls = psyir.walk(AlgorithmInvokeCall)
            {action}
        def trans(psyir): pass
        """
    (folder / "edit.py").write_text(dedent(script))
    scripted = run([*GENERATE, "-s", "edit.py", "--record", "steps.json"], folder)
    replay = [*GENERATE, "--replay", "steps.json"]
    if action == "pass":
        assert run(replay, folder) == scripted
    else:
        assert "edits the tree directly" in fails(folder, *replay)


def test_a_script_that_finds_local_fields_and_inlines_every_call(folder):
    script = """
        from psyclone.core import AccessType
        from psyclone.psyir.nodes import Call, Routine
        from psyclone.psyir.transformations import InlineTrans, LoopFuseTrans
        from psyclone.transformations import KernelModuleInlineTrans

        def trans_alg(psyir):
            routine = psyir.lower_to_language_level().walk(Routine)[0]
            uses = routine.reference_accesses()
            print(*{name[0] for name in uses if name[0] == "depth"})
            assert AccessType.WRITE in AccessType.all_write_accesses()

        def trans(psyir):
            invoke = psyir.invokes.get("mass").schedule
            LoopFuseTrans().apply(invoke[0], invoke[1])
            for call in invoke.walk(Call):
                KernelModuleInlineTrans().apply(call)
                InlineTrans().apply(call)
            print(len(invoke.kernels()))
        """
    (folder / "all.py").write_text(dedent(script))
    assert run([*GENERATE, *FILES, "-nodm", "-s", "all.py"], folder).split() == ["depth", "0"]


def test_a_log_is_replayed(folder):
    scripted = run([*GENERATE, "-s", "fuse_and_share.py", "--record", "steps.json"], folder)
    assert run([*GENERATE, "--replay", "steps.json"], folder) == scripted != run(GENERATE, folder)


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["-oalg", "shallow.f90"], 2, "would overwrite an input"),
        (["-oalg", "psy.f90"], 2, "would overwrite another output"),
        (["-oalg", "kernels/flux_mod.f90"], 1, "would overwrite a file that this run reads"),
        (["-d", "nowhere"], 1, "nowhere: this kernel path is not a folder"),
        (["--out-dir", "out"], 2, "one algorithm file at a time"),
    ],
)
def test_a_mistake_writes_nothing(folder, flags, status, message):
    assert message in fails(folder, *GENERATE, "-opsy", "psy.f90", *flags, status=status)


def test_a_missing_kernel_is_placed(folder):
    message = fails(folder, "psytrans", "-api", "gocean", *FILES, "shallow.f90")
    assert message.startswith("shallow.f90:32: the module 'flux_mod' of 'flux_east' was not found")


def test_plain_fortran_does_without_this_package(folder):
    script = "import sys\ndef trans(psyir): print('psytrans.gocean' in sys.modules)"
    (folder / "modules.py").write_text(script)
    assert (
        run(["psytrans", "-s", "modules.py", "-o", "out.f90", "shallow.f90"], folder) == "False\n"
    )
